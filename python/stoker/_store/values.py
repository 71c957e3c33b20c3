"""From what users give to what is stored. Whatever does not fit its field is refused here."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from numbers import Number
from typing import Any

import numpy as np
from numpy.typing import NDArray

from stoker._numbers import exact_array
from stoker._pixels import is_tensor
from stoker._store.pictures import as_files
from stoker._store.schema import MAX_SAMPLE_BYTES, ClassLabel, Feature, Image, Tensor, Text

# One a row: an array of the field's type, or bytes.
Values = NDArray[Any] | list[bytes]

BYTES = (bytes, bytearray, memoryview)


def accept(name: str, feature: Feature, given: Any, threads: int) -> Values:
    """`given` has a value for each row."""
    try:
        if isinstance(feature, Tensor):
            return _tensors(given, feature)
        if isinstance(feature, ClassLabel):
            return _labels(given, feature)
        if isinstance(feature, Image):
            return _bounded(as_files(given, feature, threads))
        return _bounded(list(map(_text if isinstance(feature, Text) else _bytes, given)))
    except (TypeError, ValueError) as error:
        kind = TypeError if isinstance(error, TypeError) else ValueError
        raise kind(f"field {name!r}: {error}") from None


def count_rows(name: str, given: Any) -> int:
    single = isinstance(given, (str, Mapping, set, frozenset, *BYTES))
    if single or not hasattr(given, "__len__") or getattr(given, "ndim", 1) == 0:
        raise TypeError(
            f"field {name!r} takes a list or an array with a value for each row, not a single "
            f"{type(given).__name__}; for one row, pass [value]"
        )
    return len(given)


def as_array(given: Any) -> NDArray[Any]:
    if is_tensor(given):
        given = given.detach().cpu()
        # NumPy has no bfloat16, and float32 holds all its values.
        given = given.float() if "bfloat16" in str(given.dtype) else given
    elif isinstance(given, list | tuple) and given and is_tensor(given[0]):
        given = list(map(as_array, given))
    if isinstance(given, np.ndarray) and type(given) is not np.ndarray and np.ma.is_masked(given):
        raise ValueError("a store has no masked values; pass array.filled(...)")
    try:
        return exact_array(given)
    except ValueError:
        raise ValueError("the values differ in shape, and a Tensor has one; pad them") from None


def exactly(given: Any, dtype: str) -> NDArray[Any]:
    """In that type, with no value changed. Only Python's own floats, which have no declared
    precision, are rounded."""
    array, wanted = as_array(given), np.dtype(dtype)
    if array.dtype == wanted or not array.size:
        return array.astype(wanted, copy=False)
    if array.dtype.kind == "O" and array.ndim and isinstance(array.flat[0], Iterable):
        array = as_array(array.tolist())  # a column of arrays, as pandas keeps them
    if array.dtype.kind == "O" and all(isinstance(item, Number) for item in array.flat):
        return _from_objects(array, wanted)
    if array.dtype.kind not in "biufc" and not np.can_cast(array.dtype, np.float32):
        raise TypeError(f"the values must be numbers that fit {dtype}, not {array.dtype}")
    # NumPy calls it safe to make a float64 of an int64.
    if np.can_cast(array.dtype, wanted) and array.dtype.name not in ("int64", "uint64"):
        return array.astype(wanted)
    from_python = array.dtype.kind in "fc" and _is_python_number(given)
    with np.errstate(all="ignore"):
        cast = _cast(array, wanted)
        if from_python and np.can_cast(array.dtype, wanted, "same_kind"):
            same = np.isfinite(cast) == np.isfinite(array)
        else:
            # Either comparison alone passes one of: -1 as uint8, 2**53 + 1 as float64.
            same = (cast == array) & (_cast(cast, array.dtype) == array)
            same |= (cast != cast) & (array != array)
    if not same.all():
        raise ValueError(
            f"the {array.dtype} value {array[~same].flat[0]} would change as {dtype}; if that is "
            f"meant, convert the values with astype({dtype!r})"
        )
    return cast


def _cast(array: NDArray[Any], dtype: np.dtype[Any]) -> NDArray[Any]:
    """Drops an imaginary part without a warning."""
    return (array if dtype.kind == "c" else array.real).astype(dtype)


def _from_objects(numbers: NDArray[Any], wanted: np.dtype[Any]) -> NDArray[Any]:
    try:
        cast = numbers.astype(wanted)
        if (cast == numbers).all():
            return cast
    except (OverflowError, TypeError, ValueError):
        pass
    raise ValueError(f"the values do not fit {wanted}")


def _is_python_number(given: Any) -> bool:
    while isinstance(given, list | tuple) and given:
        given = given[0]
    return type(given) in (bool, int, float, complex)


def _tensors(given: Any, tensor: Tensor) -> NDArray[Any]:
    array = exactly(given, tensor.dtype)
    if len(array) and array.shape[1:] != tensor.shape:
        raise ValueError(
            f"a sample has the shape {tensor.shape}, and these {len(array)} have {array.shape[1:]}"
            + ("; for one row, pass [value]" if array.shape == tensor.shape else "")
        )
    return array.reshape(len(array), *tensor.shape)


def _labels(given: Any, label: ClassLabel) -> NDArray[Any]:
    if not is_tensor(given) and getattr(getattr(given, "dtype", None), "kind", "O") not in "biuf":
        given = [_number_of(each, label) if isinstance(each, str) else each for each in given]
    numbers = _tensors(given, Tensor((), "int64"))
    unknown = numbers[(numbers < 0) | (numbers >= len(label.classes))]
    if unknown.size:
        raise ValueError(
            f"there is no class {unknown[0]} among {len(label.classes)}; to keep other numbers, "
            "make the field a stoker.Tensor((), 'int64')"
        )
    return numbers


def _number_of(name: str, label: ClassLabel) -> int:
    number = label._numbers.get(name, -1)
    if number is None:
        raise ValueError(f"several classes are named {name!r}; give the label as a number")
    if number < 0:
        known = ", ".join(map(repr, label.classes[:5])) + ", ..." * (len(label.classes) > 5)
        raise ValueError(f"there is no class {name!r}; the classes are {known}")
    return number


def _text(value: Any) -> bytes:
    if not isinstance(value, str):
        raise TypeError(f"text must be a str, not {type(value).__name__}")
    return value.encode()


def _bytes(value: Any) -> bytes:
    if not isinstance(value, BYTES):
        raise TypeError(f"the values must be bytes, not {type(value).__name__}")
    return bytes(value)


def _bounded(values: list[bytes]) -> list[bytes]:
    if (largest := max(map(len, values), default=0)) > MAX_SAMPLE_BYTES:
        raise ValueError(f"a value has {largest:,} bytes, and the limit is {MAX_SAMPLE_BYTES:,}")
    return values


def size_of(values: Values) -> int:
    return values.nbytes if isinstance(values, np.ndarray) else sum(map(len, values))


def joined(parts: Sequence[Values]) -> Values:
    if len(parts) == 1:
        return parts[0]
    if isinstance(parts[0], np.ndarray):
        return np.concatenate(parts)
    return [value for part in parts for value in part]
