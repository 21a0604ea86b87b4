"""From a float model to a folder of C: lowering, sizing, the proof, the printer and the reference.

It uses `formats`, `models` and `base`, and runs no C.
"""
