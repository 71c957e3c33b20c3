"""What the core is asked for: one array of numbers for each leaf of the schema."""

from __future__ import annotations

import contextlib
import math
import struct
from typing import Any, NamedTuple

import numpy as np

# In the order of stoker_number and of stoker_ragged.
NUMBERS = (
    *("bool", "int8", "uint8", "int16", "uint16", "int32", "uint32", "int64", "uint64"),
    *("float16", "bfloat16", "float32", "float64"),
)
RAGGED = ("auto", "list", "pad")

_UNITS = {"s": "s", "m": "ms", "u": "us", "n": "ns"}
_TIMES = {
    "tdD": "datetime64[D]",
    "tdm": "datetime64[ms]",
    **{f"ts{letter}": f"datetime64[{unit}]" for letter, unit in _UNITS.items()},
    **{
        f"t{kind}{letter}": f"timedelta64[{unit}]"
        for kind in "tD"
        for letter, unit in _UNITS.items()
    },
}
_PLAIN = dict(zip("bcCsSiIlLefg", (name for name in NUMBERS if name != "bfloat16"), strict=True))


class Leaf(NamedTuple):
    """A stoker_leaf."""

    name: str
    path: bytes
    dtype: int
    ragged: int
    fill: bytes | None
    padding: bytes | None
    size: int  # of the innermost lists, or -1
    share: bool


def leaf_at(name: str, path: tuple[int, ...], dtype: str, ragged: str) -> Leaf:
    packed = struct.pack(f"{len(path)}I", *path)
    return Leaf(name, packed, NUMBERS.index(dtype), RAGGED.index(ragged), None, None, -1, False)


def stored_dtype(arrow_format: str) -> np.dtype[Any] | None:
    """None unless the format is that of numbers or of times."""
    name = _PLAIN.get(arrow_format) or _TIMES.get(arrow_format[:3])
    return np.dtype(name) if name else None


def number_name(dtype: Any, column: str) -> str:
    """Takes a name, or the dtype of NumPy, torch, JAX or TensorFlow."""
    name = str(getattr(dtype, "name", dtype)).removeprefix("torch.")
    if name not in NUMBERS:
        with contextlib.suppress(TypeError, ValueError):
            name = np.dtype(dtype).name
    if name not in NUMBERS:
        raise ValueError(
            f"the dtype of column {column!r} must be one of {', '.join(NUMBERS)}, not {dtype!r}"
        )
    return name


def carrier_of(dtype: str) -> np.dtype[Any]:
    """NumPy has no bfloat16 of its own, so its bits travel as integers."""
    return np.dtype("uint16" if dtype == "bfloat16" else dtype)


def _as_count(time: np.datetime64 | np.timedelta64, stored: np.dtype[Any]) -> int | None:
    if time.dtype.kind != stored.kind:
        return None
    converted = time.astype(stored)
    # Comparing takes both to the finer unit, where a far date wraps as it did in the conversion.
    exact = converted == time and converted.astype(time.dtype) == time
    return int(converted.astype(np.int64)) if exact or np.isnat(time) else None


def _pack_float(value: float, dtype: str) -> bytes | None:
    with np.errstate(over="ignore"):
        item = np.array(value, np.float64).astype("float32" if dtype == "bfloat16" else dtype)
    if dtype != "bfloat16":
        return item.tobytes() if np.isfinite(item) == math.isfinite(value) else None
    bits = int(item.view(np.uint32))
    rounded = (bits + 0x7FFF + (bits >> 16 & 1)) >> 16
    finite = rounded & 0x7F80 != 0x7F80
    return struct.pack("H", rounded) if finite == math.isfinite(value) else None


def pack_item(value: Any, dtype: str, stored: np.dtype[Any]) -> bytes | None:
    """The value's bytes, or None if the dtype cannot hold it."""
    if isinstance(value, np.datetime64 | np.timedelta64):
        value = _as_count(value, stored)
    elif isinstance(value, np.generic):
        value = value.item()
    if not isinstance(value, int | float):
        return None
    try:
        if "float" in dtype:
            return _pack_float(float(value), dtype)
        item = np.array(int(value)).astype(dtype)
    except (OverflowError, ValueError):
        return None
    return item.tobytes() if item.item() == value else None
