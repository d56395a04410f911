"""Draws as labelled arrays, for xarray and ArviZ."""

from __future__ import annotations

import math
import re
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from ggs.errors import optional

if TYPE_CHECKING:
    import xarray


def grouped(columns: dict[str, NDArray[Any]]) -> dict[str, NDArray[Any]]:
    """Join the columns ``b[0]``, ``b[1]``, ... or ``b[0, 0]``, ... where they fill an array."""
    members: dict[str, dict[tuple[int, ...], str]] = {}
    for name in columns:
        match = re.fullmatch(r"(.+)\[(\d+(?:, ?\d+)*)\]", name)
        if match and match[1] not in columns:
            members.setdefault(match[1], {})[tuple(map(int, match[2].split(",")))] = name
        else:
            members[name] = {(): name}
    found = {}
    for stem, names in members.items():
        shape = tuple(index + 1 for index in max(names))
        if shape and math.prod(shape) == len(names) and sorted(names) == list(np.ndindex(shape)):
            stacked = np.stack([columns[names[index]] for index in sorted(names)], axis=2)
            found[stem] = stacked.reshape(*stacked.shape[:2], *shape)
        else:
            found |= {name: columns[name] for name in names.values()}
    return found


def dataset(
    variables: Mapping[str, ArrayLike], leading: tuple[str, ...] = ("chain", "draw")
) -> xarray.Dataset:
    """Arrays with ArviZ's names for their dimensions, and a coordinate along each."""
    labelled = {}
    coords: dict[str, Any] = {}
    for name, values in variables.items():
        array = np.asarray(values)
        dims = (*leading, *(f"{name}_dim_{axis}" for axis in range(array.ndim - len(leading))))
        labelled[name] = (dims, array)
        coords |= dict(zip(dims, map(np.arange, array.shape), strict=True))
    found: xarray.Dataset = optional("xarray", "xarray").Dataset(labelled, coords)
    return found.assign_attrs(inference_library="ggs")


def for_arviz(groups: Mapping[str, Mapping[str, ArrayLike]]) -> Any:
    """Groups of variables as an ``InferenceData`` for ArviZ 0.x, or a ``DataTree`` for 1.x."""
    arviz = optional("arviz", "arviz")
    datasets = {
        group: dataset(
            # In a tree a slash separates groups.
            {name.replace("/", "\N{DIVISION SLASH}"): value for name, value in variables.items()},
            () if group in ("observed_data", "constant_data") else ("chain", "draw"),
        )
        for group, variables in groups.items()
        if variables
    }
    if arviz.__version__.startswith("0."):
        return arviz.InferenceData(**datasets)
    return optional("xarray", "xarray").DataTree.from_dict(datasets)
