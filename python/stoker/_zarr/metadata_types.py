"""Zarr's data types and fill values, as NumPy's. Problems are ValueErrors without the place."""

from __future__ import annotations

import base64
import re
import sys
from typing import Any, Literal

import numpy as np

Variable = Literal["text", "bytes"]

MAX_ITEM_BYTES = 1 << 30
OBJECT = np.dtype(object)

VARIABLE_TYPES: dict[str, Variable] = {
    "string": "text",
    "bytes": "bytes",
    "variable_length_bytes": "bytes",
}
_NUMBER = re.compile(r"bool|u?int(8|16|32|64)|float(16|32|64)|complex(64|128)")
_SMALL_NUMBER = re.compile(r"bfloat16|u?int[24]|float[468]_e\dm\d[a-z0-9]*")
_TYPE_STRING = re.compile(r"[<>|][biufcmMSUV]\d+(\[\w+\])?")
_SIZED_KINDS = {"null_terminated_bytes": "S", "raw_bytes": "V", "fixed_length_utf32": "U"}
_UTF32_BYTES = 4


def extension(value: Any) -> tuple[str, dict[str, Any]]:
    """The name and the configuration, from a bare name or an object."""
    if isinstance(value, str):
        return value, {}
    name, configuration = value["name"], value.get("configuration") or {}
    if not isinstance(name, str) or not isinstance(configuration, dict):
        raise TypeError("an extension needs a name, and an object as its configuration")
    return name, configuration


def dtype_of_v3(value: Any) -> np.dtype[Any]:
    """In this machine's byte order; the `bytes` codec gives the stored one."""
    name, settings = extension(value)
    if _NUMBER.fullmatch(name):
        return np.dtype(name)
    if name in ("numpy.datetime64", "numpy.timedelta64"):
        unit = settings["unit"].replace("μ", "u")
        step = "" if unit == "generic" else f"[{settings['scale_factor']:d}{unit}]"
        return np.dtype(name.removeprefix("numpy.") + step)
    if name in _SIZED_KINDS:
        kind = _SIZED_KINDS[name]
        return _sized(f"{kind}{settings['length_bytes'] // (_UTF32_BYTES if kind == 'U' else 1):d}")
    if bits := re.fullmatch(r"r(\d+)", name):
        return _sized(f"V{int(bits[1]) // 8}")
    if name in ("structured", "struct"):
        fields = [
            (field["name"], field["data_type"]) if isinstance(field, dict) else field
            for field in settings["fields"]
        ]
        return _sized([(field, dtype_of_v3(kind)) for field, kind in fields])
    return _small_number(name)


def dtype_of_v2(value: Any) -> np.dtype[Any]:
    """In the stored byte order."""
    if isinstance(value, list):
        return _sized([(name, dtype_of_v2(kind), *map(tuple, rest)) for name, kind, *rest in value])
    return _sized(value) if _TYPE_STRING.fullmatch(value) else _small_number(value)


def _sized(description: Any) -> np.dtype[Any]:
    dtype: np.dtype[Any] = np.dtype(description)
    if not 0 < dtype.itemsize <= MAX_ITEM_BYTES:
        raise ValueError(f"an element has {dtype.itemsize:,} bytes, not 1 to {MAX_ITEM_BYTES:,}")
    return dtype


def _small_number(name: str) -> np.dtype[Any]:
    if _SMALL_NUMBER.fullmatch(name):
        try:
            import ml_dtypes
        except ImportError:
            raise ImportError(f"{name} arrays need ml_dtypes: pip install ml_dtypes") from None
        if hasattr(ml_dtypes, name):
            return _sized(getattr(ml_dtypes, name))
    raise ValueError(f"the data type {name!r} is not supported")


def variable_fill(value: Any, variable: Variable) -> str | bytes:
    """Version 2 writes null or 0 for nothing."""
    if variable == "text":
        return value if isinstance(value, str) else ""
    return _bytes_of(value) if value else b""


def fixed_fill(value: Any, dtype: np.dtype[Any]) -> bytes:
    """One element in this machine's byte order. `dtype` has the order of a fill in base64."""
    native = dtype.newbyteorder("=")
    if value is None:
        return np.array("NaT", native).tobytes() if dtype.kind in "mM" else bytes(dtype.itemsize)
    if dtype.names and isinstance(value, dict):
        return b"".join(fixed_fill(value[name], dtype[name]) for name in dtype.names)
    if issubclass(dtype.type, np.bytes_ | np.void):
        stored = (_bytes_of(value) if value else b"").ljust(dtype.itemsize, b"\0")
        return np.frombuffer(stored, dtype, 1).astype(native).tobytes()
    if dtype.kind == "c":
        real, imaginary = value if isinstance(value, list) else (value, 0)
        part = np.dtype(f"f{dtype.itemsize // 2}")
        return fixed_fill(real, part) + fixed_fill(imaginary, part)
    if dtype.kind == "U":
        return np.array(value or "", native).tobytes()
    if isinstance(value, str) and value.startswith("0x"):
        return np.array(int(value, 16), f"u{dtype.itemsize}").tobytes()
    if isinstance(value, str) and dtype.kind not in "mM":
        value = int(value) if dtype.kind in "biu" else float(value)
    if isinstance(value, list | dict):
        raise TypeError(f"the fill value is no {dtype}")
    if dtype.kind in "mM" and value != "NaT":
        return np.array(value, np.int64).tobytes()
    if dtype.kind in "iu":
        # NumPy 1 would wrap a value that does not fit.
        return int(value).to_bytes(dtype.itemsize, sys.byteorder, signed=dtype.kind == "i")
    return np.array(value, native).tobytes()


def _bytes_of(value: Any) -> bytes:
    return bytes(value) if isinstance(value, list) else base64.b64decode(value, validate=True)
