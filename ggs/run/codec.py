"""Plain data as JSON text and raw array bytes. Decoding runs no code from the file."""

from __future__ import annotations

import hashlib
import json
import math
from typing import Any

import numpy as np

_COLLECTIONS: dict[str, Any] = {"tuple": tuple, "set": set, "frozenset": frozenset}


def encode(value: Any) -> tuple[str, bytes]:
    """The JSON tree of a value, and the bytes of its arrays, to which the tree points."""
    data = bytearray()

    def tree(node: Any) -> Any:
        kind = type(node)
        if node is None or kind in (bool, int, float, str):
            return node
        if kind is list:
            return [tree(item) for item in node]
        if kind in (tuple, set, frozenset):
            return {kind.__name__: [tree(item) for item in node]}
        if kind is dict:
            return {"dict": [[tree(key), tree(item)] for key, item in node.items()]}
        if kind is bytes:
            return {"bytes": node.hex()}
        if isinstance(node, np.generic):
            return {"scalar": tree(np.asarray(node))}
        if kind is np.ndarray and node.dtype.kind == "O":
            return {"objects": [node.shape, [tree(item) for item in node.flat]]}
        if kind is np.ndarray and node.dtype.kind != "V":
            offset = len(data)
            data.extend(np.ascontiguousarray(node).reshape(-1).view(np.uint8).data)
            return {"array": [node.shape, node.dtype.str, offset]}
        raise TypeError(
            f"a checkpoint cannot hold a {kind.__name__}; build states from numbers, strings, "
            "arrays, tuples, lists, sets and dicts"
        )

    return json.dumps(tree(value), separators=(",", ":")), bytes(data)


def decode(text: str, data: bytes) -> Any:
    """The value that `encode` was given."""

    def build(node: dict[str, Any]) -> Any:
        ((tag, content),) = node.items()
        if tag == "dict":
            return dict(content)
        if tag == "bytes":
            return bytes.fromhex(content)
        if tag == "scalar":
            return content[()]
        if tag == "objects":
            return np.fromiter(content[1], object, len(content[1])).reshape(content[0])
        if tag == "array":
            shape, dtype, offset = content
            return np.frombuffer(data, dtype, math.prod(shape), offset).reshape(shape).copy()
        return _COLLECTIONS[tag](content)

    return json.loads(text, object_hook=build)


def digest(value: Any) -> str:
    """A hash of plain data that is the same in every process."""

    def canonical(node: Any) -> Any:
        if type(node) in (set, frozenset):  # their order follows the process's string hashes
            return sorted(map(digest, node))
        if type(node) in (list, tuple):
            return [canonical(item) for item in node]
        if type(node) is dict:
            return {key: canonical(item) for key, item in node.items()}
        return node

    text, data = encode(canonical(value))
    hashed = hashlib.sha256(text.encode())
    hashed.update(data)
    return hashed.hexdigest()
