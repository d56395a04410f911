"""Format 1 to format 2 for the continuous kernels."""

from __future__ import annotations

import math
from dataclasses import replace
from typing import Any

import numpy as np

from ggs.run.record import Chain, Record

Plain = dict[str, Any]


def upgrade(record: Record) -> Record:
    first = record.chains[0].state
    if "directions" in first:
        return _adaptive(record, first)
    warming = record.header.warming
    tuning = {"bracket": first["bracket"], "adapting": first["adapting"], "warming": warming}
    kept = ("x", "scalar", "values", "log_density", "widths", "turn", "evaluations")
    chains = [one._replace(state={key: one.state[key] for key in kept}) for one in record.chains]
    return replace(record, chains=chains, tuning=tuning)


def _adaptive(record: Record, first: Plain) -> Record:
    """The one Student-t of `ggs.sample` becomes a mixture of one. A warm-up goes on to a search."""
    size, warming = len(first["x"]), record.header.warming
    shape = {"directions": first["directions"], "inverse": first["inverse"]}
    volume = float(np.linalg.slogdet(first["directions"])[1])
    height = first["log_density"]
    fit = {
        "transform": {
            "shift": np.zeros(size),
            "kinds": first["warps"],
            "triangular": first["bend"] and _triangular(first["bend"]),
        },
        "students": [
            {**shape, "centre": first["centre"], "log_volume": volume, "dof": first["dof"]}
        ],
        "peak": {
            **shape,
            "point": first["x"],
            "log_density": height,
            "log_mass": height,
            "regular": False,
        },
        "log_mass": height,
        "ceiling": math.inf,
        "level": height,
        "draws": first["x"][None],
        "rates": {"correlation_time": 1.0, "local": 1.0, "cost": 1.0, "elliptical": 0.0},
    }
    if first["bend"]:
        # The map's output is now in the order of its input.
        places = np.argsort(_order(first["bend"]))
        fit["students"][0] |= {
            "centre": first["centre"][places],
            "directions": np.ascontiguousarray(first["directions"][:, places]),
            "inverse": first["inverse"][places],
        }
    moves = {"candidates": 1, "local": first["moves"], "elliptical": first["elliptical"]}
    tuning = {
        "fits": [fit],
        "moves": {**moves, "stuck": math.inf},
        "modes": np.zeros(1, np.int32),
        "searches": 0 if warming else 1,
        "frozen": not warming,
    }
    header = replace(record.header, kind="DensityTrace")
    return replace(record, header=header, chains=list(map(_chain, record.chains)), tuning=tuning)


def _order(bend: Plain) -> Any:
    return np.abs(bend["root"]).argmax(axis=1).astype(np.int64)


def _triangular(bend: Plain) -> Plain:
    same = {key: bend[key] for key in ("centre", "limits", "slopes", "log_scales")}
    return {**same, "scales": bend["root"].sum(axis=0), "order": _order(bend)}


def _chain(chain: Chain) -> Chain:
    state = {key: chain.state[key] for key in ("x", "scalar", "log_density", "evaluations")}
    seed = chain.generator["state"]["state"].tolist()
    state["candidates"] = dict(np.random.SFC64(seed).state)
    blocks = [
        {
            **block,
            "_log_weights": np.full((len(block["log_density"]), 2), np.nan, np.float32),
            "_mode": np.zeros(len(block["log_density"]), np.int32),
            "_missed": np.empty((0, 1 + len(state["x"]))),
        }
        for block in chain.blocks
    ]
    return chain._replace(state=state, blocks=blocks)
