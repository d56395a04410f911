"""Samplers on R^d."""
