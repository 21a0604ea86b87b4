"""The integer program that every model lowers to, and the proof of its bounds."""
