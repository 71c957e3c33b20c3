"""The extension types that make tensors of lists: Arrow's two, and Ray's three."""

from __future__ import annotations

import json
import math
from dataclasses import dataclass
from typing import Any

from numpy.typing import NDArray

_ARROW_FIXED = b"arrow.fixed_shape_tensor"
_ARROW_VARIABLE = b"arrow.variable_shape_tensor"
FIXED_SHAPE = (_ARROW_FIXED, b"ray.data.arrow_tensor", b"ray.data.arrow_tensor_v2")
VARIABLE_SHAPE = (_ARROW_VARIABLE, b"ray.data.arrow_variable_shaped_tensor")

_PICKLE_START = b"\x80"
_PICKLED_INTEGERS = ("BININT", "BININT1", "BININT2", "LONG1")
_PICKLED_FRAMING = (
    *("PROTO", "FRAME", "MEMOIZE", "BINPUT", "MARK", "STOP", "EMPTY_LIST", "APPEND", "APPENDS"),
    *("EMPTY_TUPLE", "TUPLE", "TUPLE1", "TUPLE2", "TUPLE3"),
)


@dataclass(frozen=True)
class TensorType:
    shape: tuple[int, ...]  # as it is stored; empty too if it varies
    permutation: tuple[int, ...]  # which stored axis each one is, or empty for the same

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    def permute(self, array: NDArray[Any]) -> NDArray[Any]:
        """Views tensors, which are the array's last axes, with those in their proper order."""
        if not self.permutation:
            return array
        outer = array.ndim - len(self.permutation)
        return array.transpose(*range(outer), *(outer + axis for axis in self.permutation))


def _pickled_integers(data: bytes) -> list[int]:
    """Lists a pickle's instructions, and runs none of them."""
    import pickletools

    integers: list[Any] = []
    for instruction, argument, _ in pickletools.genops(data):
        if instruction.name in _PICKLED_INTEGERS:
            integers.append(argument)
        elif instruction.name not in _PICKLED_FRAMING:
            raise ValueError("it is a pickle of more than plain integers, which is never loaded")
    return integers


def _counts(values: Any) -> tuple[int, ...]:
    if not isinstance(values, list) or any(type(each) is not int or each < 0 for each in values):
        raise ValueError(f"{values!r} is not a list of whole numbers")
    return tuple(values)


def _read(extension: bytes, metadata: bytes) -> TensorType:
    if extension not in (_ARROW_FIXED, _ARROW_VARIABLE):
        if extension in VARIABLE_SHAPE:
            return TensorType((), ())
        pickled = metadata.startswith(_PICKLE_START)
        return TensorType(_counts((_pickled_integers if pickled else json.loads)(metadata)), ())
    described = json.loads(metadata or "{}")
    if not isinstance(described, dict):
        raise ValueError("it is not a JSON object")
    shape = _counts(described.get("shape")) if extension == _ARROW_FIXED else ()
    # Arrow's Rust library writes the plural.
    permutation = _counts(described.get("permutation") or described.get("permutations") or [])
    if permutation and sorted(permutation) != list(range(len(shape or permutation))):
        raise ValueError(f"{permutation} is not a permutation of its axes")
    return TensorType(shape, permutation)


def read_tensor_type(column: str, extension: bytes, metadata: bytes) -> TensorType:
    try:
        tensor = _read(extension, metadata)
        if math.prod(filter(None, tensor.shape)) >= 2**56:
            raise ValueError(f"the shape {tensor.shape} is too large")
    except (ValueError, RecursionError) as error:
        raise ValueError(
            f"column {column!r} is of type {extension.decode()}, but its metadata cannot be "
            f"read: {error}"
        ) from None
    return tensor
