"""Small real data sets for examples. Each loader's docstring gives the source."""

from __future__ import annotations

from pathlib import Path

_FOLDER = Path(__file__).parent
