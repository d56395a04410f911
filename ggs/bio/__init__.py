"""Sequence tools."""
