"""Learning a controller for a plant."""
