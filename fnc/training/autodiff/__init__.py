"""The differentiable form: a model written as a graph of scalar operations, which numba runs.

`graph` records a formula and `kernels` differentiates it. `terms`, `stages` and `classical` write
the parts of a model in it, and `controller` a whole one. `optimisers` moves its parameters.
"""
