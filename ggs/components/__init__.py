"""Models with an unknown number of components."""
