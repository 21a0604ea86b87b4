"""All that runs C: compilers, simulators, boards, and the comparison with the reference.

It uses `loop`, `compiler` and what they use.
"""
