"""A known motif that resembles one that was found."""

from __future__ import annotations

from dataclasses import dataclass


@dataclass(frozen=True)
class Match:
    """A known motif's identifier and name, and the E-value of its likeness."""

    id: str
    name: str
    evalue: float
