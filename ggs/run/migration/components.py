"""Format 1 to format 2 for `sample_components`."""

from __future__ import annotations

from dataclasses import replace
from typing import Any

import numpy as np

from ggs.run.record import UNKNOWN, Record

_STATE = "count", "z", "x", "log_likelihood", "log_density", "evaluations"
_TUNING = "moves", "scales", "shared_mixture", "component_mixture", "ordered", "warming", "crowd"
_NEW_MOVES = [6, 6, 8]  # where the mode jump and the two moves of layers go among the old kinds


def upgrade(record: Record) -> Record:
    """Each chain held a copy of the tuning."""
    old = record.chains[0].state
    archive = dict(zip(("values", "starts", "by_count"), old["past"], strict=True))
    tuning = {
        **{name: old[name] for name in _TUNING},
        "weights": np.insert(old["weights"], _NEW_MOVES, 0),
        "archive": {**archive, "key": old["key"]},
        "median_log_density": old["level"],
    }
    chains = [chain._replace(state=_state(chain.state)) for chain in record.chains]
    # That hash was made of tables that are no longer built. The kernel checks the states' scores.
    identity = {**record.identity, "set of priors": UNKNOWN}
    return replace(record, identity=identity, chains=chains, tuning=tuning)


def _state(old: dict[str, Any]) -> dict[str, Any]:
    tallies = {
        "moves": np.insert(old["tallies"], _NEW_MOVES, 0, axis=1),
        "steps": old["strides"],
        "turnover": old["turnover"],
        "turned": np.array([old["turned"]], np.int64),
    }
    return {
        **{name: old[name] for name in _STATE},
        "upward": np.insert(old["rising"], _NEW_MOVES, 1).astype(np.int64),
        "tallies": tallies,
        "count_prior": old["count_prior"],
    }
