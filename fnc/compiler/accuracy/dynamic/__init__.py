"""Models with memory against their float form: one step at a time, from the same state."""
