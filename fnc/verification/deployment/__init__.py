"""Test firmware for a board: building it, flashing it, and running cases on it over its UART."""
