"""The lowering of models with a state, block by block."""
