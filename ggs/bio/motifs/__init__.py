"""Motif discovery, naming and scanning."""
