"""Describes a batch to tf.data, and makes each batch what that description says."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import tensorflow as tf
from numpy.typing import NDArray

from stoker._numbers import exact_array, unrounded
from stoker._outputs import OUTPUTS, holds_numbers

# A last axis up to this long holds channels or coordinates, and so does not vary.
_LONGEST_DENSE_AXIS = 4


def _is_text(value: Any) -> bool:
    return isinstance(value, str | bytes)


def _is_bfloat16(array: NDArray[Any]) -> bool:
    return array.dtype.name == "bfloat16"


def _refuse_items(array: NDArray[Any], where: str) -> TypeError:
    kinds = sorted({type(item).__name__ for item in array.flat}) or [array.dtype.name]
    found = f"the type {kinds[0]}" if len(kinds) == 1 else f"the types {' and '.join(kinds)}"
    if set(kinds) <= {"int", "float"}:
        found += " with too many digits for one dtype"
    return TypeError(
        f"{where} holds values of {found}, which no tensor can; leave it out with fields=, or "
        "turn it into numbers or text with map="
    )


def _array(value: Any, where: str) -> NDArray[Any]:
    """Of numbers, or of objects that are all text."""
    try:
        array = exact_array(value)
    except ValueError as error:
        raise ValueError(
            f"a sample of {where} holds lists of several lengths; pad them with map="
        ) from error
    if holds_numbers(array) or _is_bfloat16(array):
        return array
    if array.dtype.kind in "SU":
        # NumPy's own strings lose their trailing zero bytes, and make text of numbers.
        array = np.array(value, object)
    if array.dtype != object or not all(map(_is_text, array.flat)):
        raise _refuse_items(array, where)
    return array


def _joined(arrays: list[NDArray[Any]]) -> NDArray[Any]:
    joined = np.concatenate(arrays)
    if all(array.dtype == joined.dtype for array in arrays):
        return joined
    return unrounded(joined, [row for array in arrays for row in array.tolist()])


def _fitted(array: NDArray[Any], dtype: Any) -> NDArray[Any]:
    """A list of numbers has no dtype of its own, and one batch's may happen to be all whole."""
    if dtype is None or array.dtype.kind not in "iu" or not (dtype.is_floating or dtype.is_integer):
        return array
    with np.errstate(over="ignore", invalid="ignore"):
        cast = array.astype(dtype.as_numpy_dtype, copy=False)
        exact = (cast == array).all() and (cast.astype(array.dtype) == array).all()
    return cast if exact else array


def _strings(texts: Sequence[str | bytes]) -> NDArray[Any]:
    encoded = [
        text.encode(errors="surrogateescape") if isinstance(text, str) else text for text in texts
    ]
    return np.array(encoded, object)


def _tensor(value: Any, where: str, dtype: Any = None) -> Any:
    """Whole numbers take the `dtype`, if that changes none."""
    if tf.is_tensor(value):
        return value
    if isinstance(value, list) and all(map(_is_text, value)):
        return tf.constant(_strings(value), tf.string)
    array = _fitted(_array(value, where), dtype)
    if array.dtype == object:
        return tf.constant(_strings(array.ravel().tolist()).reshape(array.shape), tf.string)
    bfloat16 = _is_bfloat16(array)
    return OUTPUTS["tensorflow"](array.view(np.uint16) if bfloat16 else array, bfloat16)


def _arrays(rows: Any, where: str) -> list[NDArray[Any]]:
    """An empty list has no dtype or shape of its own, so it takes those of its neighbours."""
    arrays = [_array(row, where) for row in rows]
    model = max(arrays, key=np.size)
    blank = np.empty((0, *model.shape[1:]), model.dtype)
    arrays = [blank if array.shape == (0,) else array for array in arrays]
    if len({array.ndim for array in arrays}) > 1:
        raise ValueError(f"the samples of {where} differ in their number of axes")
    return arrays


def _ragged(rows: Any, ragged_rank: int, where: str, dtype: Any = None) -> Any:
    arrays = _arrays(rows, where)
    shapes = np.array([array.shape for array in arrays], np.int64)
    lengths = [
        _tensor(np.repeat(shapes[:, axis], shapes[:, :axis].prod(axis=1)), where)
        for axis in range(ragged_rank)
    ]
    counts = shapes[:, :ragged_rank].prod(axis=1)
    flat = [
        array.reshape(count, *array.shape[ragged_rank:])
        for array, count in zip(arrays, counts, strict=True)
    ]
    values = _tensor(_joined(flat), where, dtype)
    return tf.RaggedTensor.from_nested_row_lengths(values, lengths, validate=False)


def _has_array_rows(value: Any) -> bool:
    return isinstance(value, list) and any(
        isinstance(row, list | tuple) or len(getattr(row, "shape", ())) for row in value
    )


@dataclass(frozen=True)
class Describer:
    """Learns the specs of all batches from one."""

    samples: int  # in that batch
    views: int | None  # if the transform is a list
    always_full: bool

    def spec(self, value: Any, where: str = "batch", depth: int = 0) -> Any:
        if isinstance(value, Mapping):
            return {
                name: self.spec(part, f"{where}[{name!r}]", depth + 1)
                for name, part in value.items()
            }
        if isinstance(value, tuple) or self._holds_parts(value, depth):
            return tuple(
                self.spec(part, f"{where}[{place}]", depth + 1) for place, part in enumerate(value)
            )
        if _has_array_rows(value):
            value = self._ragged(value, where)
        tensor = _tensor(value, where)
        if isinstance(tensor, tf.RaggedTensor):
            shape = self._shape(tensor)
            return tf.RaggedTensorSpec(
                shape, tensor.dtype, tensor.ragged_rank, tensor.row_splits.dtype
            )
        kind = tf.SparseTensorSpec if isinstance(tensor, tf.SparseTensor) else tf.TensorSpec
        return kind(self._shape(tensor), tensor.dtype)

    def _holds_parts(self, value: Any, depth: int) -> bool:
        """Whether it is a list of fields or of views, and not one with an item for each sample."""
        if not isinstance(value, list):
            return False
        if depth == 0:
            return True
        if not _has_array_rows(value):
            return False
        whole_batches = all(len(part) == self.samples for part in value)
        return whole_batches and (
            len(value) != self.samples or (depth == 1 and len(value) == self.views)
        )

    def _ragged(self, rows: list[Any], where: str) -> Any:
        shapes = [array.shape for array in _arrays(rows, where)]
        axes, last = len(shapes[0]), {shape[-1] for shape in shapes}
        dense = axes > 1 and len(last) == 1 and max(last) <= _LONGEST_DENSE_AXIS
        return _ragged(rows, axes - dense, where)

    def _shape(self, tensor: Any) -> list[int | None]:
        shape = list(tensor.shape)
        return shape if self.always_full or not shape else [None, *shape[1:]]


def _with_empty_rows(rows: Any, spec: Any) -> Any:
    """In a batch of only empty lists, nothing but the spec tells their dtype and shape."""
    if not isinstance(rows, list) or not all(isinstance(row, list) and not row for row in rows):
        return rows
    shape = [0, *(size or 0 for size in spec.shape[2:])]
    dtype = bytes if spec.dtype == tf.string else spec.dtype.as_numpy_dtype
    return [np.empty(shape, dtype)] * len(rows)


def _mismatch(spec: Any, found: str, where: str) -> ValueError:
    return ValueError(
        f"{where} is {found}, but the dataset's elements have {spec} there. Make the batches "
        "alike, or give as_dataset() an element_spec= with None for each size that varies, a "
        "tf.RaggedTensorSpec for each field whose samples differ in size, and tf.float64 for "
        "lists that mix whole numbers and fractions"
    )


def conform(value: Any, spec: Any, where: str = "batch") -> Any:
    """The batch as tensors in the structure of `spec`."""
    if isinstance(spec, Mapping):
        if not isinstance(value, Mapping) or value.keys() != spec.keys():
            raise _mismatch(spec, "not a dict with the same keys", where)
        return {name: conform(value[name], spec[name], f"{where}[{name!r}]") for name in spec}
    if isinstance(spec, tuple):
        if not isinstance(value, tuple | list) or len(value) != len(spec):
            raise _mismatch(spec, f"not a tuple of {len(spec)}", where)
        return tuple(
            conform(value[place], part, f"{where}[{place}]") for place, part in enumerate(spec)
        )
    if isinstance(spec, tf.RaggedTensorSpec) and not isinstance(value, tf.RaggedTensor):
        value = _ragged(_with_empty_rows(value, spec), spec.ragged_rank, where, spec.dtype)
    elif _has_array_rows(value) and len(set(map(np.shape, value))) > 1:
        raise _mismatch(spec, "a list of arrays of several sizes", where)
    tensor = _tensor(value, where, spec.dtype if isinstance(value, list) else None)
    if not spec.is_compatible_with(tensor):
        raise _mismatch(spec, f"{tensor.dtype.name} of the shape {tensor.shape}", where)
    return tensor
