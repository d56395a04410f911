"""Exact checks of a sampler."""
