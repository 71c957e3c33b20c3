"""What a map returns besides pictures and targets: kept on a worker, and then collated."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from stoker._map.encoded import Encoded
from stoker._numbers import exact_array
from stoker._pixels import is_tensor

_NUMBERS = (int, float, complex, np.number, np.bool_)
_NUMBER_KINDS = "biufc"

Convert = Callable[[NDArray[Any]], Any]


@dataclass(frozen=True)
class Document:
    """The data's own JSON or object, which comes in a list as it does without a map."""

    value: Any


def _array_of(numbers: Any) -> NDArray[Any] | None:
    """None unless one array holds them exactly."""
    try:
        array = exact_array(numbers)
    except ValueError:  # ragged
        return None
    return array if array.dtype.kind in _NUMBER_KINDS else None


def _of_tensor(tensor: Any) -> NDArray[Any]:
    tensor = tensor.detach().cpu()
    # NumPy lacks bfloat16, whose values float32 holds exactly.
    array: NDArray[Any] = (tensor.float() if "bfloat16" in str(tensor.dtype) else tensor).numpy()
    return array.copy()


def _kept_items(items: list[Any] | tuple[Any, ...]) -> Any:
    if items and isinstance(items[0], _NUMBERS) and (array := _array_of(items)) is not None:
        return array
    kept = [keep(item) for item in items]
    arrays = kept and all(isinstance(item, np.ndarray) for item in kept)
    if arrays and (array := _array_of(kept)) is not None:
        return array
    return kept if isinstance(items, list) else tuple(kept)


def keep(value: Any) -> Any:
    """A copy that the map cannot change later, with tensors and lists of numbers as arrays."""
    if isinstance(value, (*_NUMBERS, str, bytes)):
        return value
    if type(value) in (list, tuple):
        return _kept_items(value)
    if isinstance(value, Encoded):
        raise TypeError(
            f'it is {value!r}, and only "image", the data\'s own pictures and targets are decoded; '
            "return it under such a name, or return bytes(...) or stoker.decode(...) of it"
        )
    if isinstance(value, Mapping):
        return {name: keep(item) for name, item in value.items()}
    if is_tensor(value):
        return _of_tensor(value)
    if hasattr(value, "__array__"):
        array = np.asarray(value)
        return array.astype(array.dtype.newbyteorder("="), order="C")
    return value


def _hand_over(value: Any, convert: Convert) -> Any:
    if isinstance(value, Document):
        return value.value
    if isinstance(value, np.ndarray):
        return convert(value)
    if type(value) is dict:
        return {name: _hand_over(item, convert) for name, item in value.items()}
    if type(value) in (list, tuple):
        return type(value)(_hand_over(item, convert) for item in value)
    return value


def _empty_as_arrays(values: list[Any]) -> list[Any]:
    """An empty list says nothing of its items, so it takes the form of the other samples'."""
    model = next((each for each in values if isinstance(each, np.ndarray) and each.ndim), None)
    if model is None:
        return values
    return [
        model[:0].copy() if type(each) in (list, tuple) and not each else each for each in values
    ]


def _stack(values: list[Any]) -> NDArray[Any] | None:
    if all(isinstance(each, _NUMBERS) for each in values):
        return _array_of(values)
    if all(isinstance(each, np.ndarray) for each in values):
        first = values[0]
        if all(each.shape == first.shape and each.dtype.kind in _NUMBER_KINDS for each in values):
            return _array_of(values)
    return None


def collate(values: list[Any], convert: Convert) -> Any:
    """Takes what `keep` gave for each sample."""
    first = values[0]
    if all(type(each) is dict and each and each.keys() == first.keys() for each in values):
        return {name: collate([each[name] for each in values], convert) for name in first}
    if (stacked := _stack(values)) is not None:
        return convert(stacked)
    return [_hand_over(each, convert) for each in _empty_as_arrays(values)]
