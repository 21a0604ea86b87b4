"""The integer program against the float model: vectors, errors, and the choice of widths."""
