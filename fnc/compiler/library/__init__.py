"""The generated folder: what is in it, and how it is written and read."""
