"""The lowering of each neural kind of model."""
