"""Hands an array to the framework that `output=` names, without a copy."""

from __future__ import annotations

import importlib
from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from stoker._pixels import as_bfloat16
from stoker._program import Program

Output = Literal["numpy", "torch", "jax", "tensorflow"]

# TensorFlow aborts the process on memory that is aligned to less. The core's buffers never are.
_ALIGNMENT = 64
_WITHOUT_STRIDES = ("jax", "tensorflow")


@dataclass(frozen=True)
class BatchForm:
    """What a loader's options settle about its batches, for an adapter to a framework."""

    output: Output
    on_gpu: bool
    strided: bool  # images may have CHW axes over channels-last memory
    views: int | None  # if the transform is a list
    always_full: bool


def holds_numbers(array: NDArray[Any]) -> bool:
    """Whether the frameworks have its dtype, as they have none for dates or text."""
    return array.dtype.kind in "biufc" and array.dtype.type not in (np.longdouble, np.clongdouble)


def _to_numpy(array: NDArray[Any], bfloat16: bool) -> Any:
    return as_bfloat16(array) if bfloat16 else array


def _to_torch(array: NDArray[Any], bfloat16: bool) -> Any:
    import torch

    if bfloat16:
        return torch.from_numpy(array.view(np.int16)).view(torch.bfloat16)
    return torch.from_numpy(array) if holds_numbers(array) else array


def _narrowed(array: NDArray[Any], dtype: np.dtype[Any]) -> NDArray[Any]:
    """Rounds floats as JAX would, but refuses the values that it would wrap or make infinite."""
    with np.errstate(over="ignore"):
        narrow = array.astype(dtype)
    lost = narrow != array if dtype.kind in "iu" else np.isfinite(narrow) != np.isfinite(array)
    if lost.any():
        raise OverflowError(
            f"a batch holds {array[lost][0]}, which does not fit {dtype}, and JAX has no "
            f'{array.dtype} until you call jax.config.update("jax_enable_x64", True); do that, '
            'or use output="numpy"'
        )
    return narrow


def _to_jax(array: NDArray[Any], bfloat16: bool) -> Any:
    import jax

    if bfloat16:
        array = as_bfloat16(array)
    elif not holds_numbers(array):
        return array
    elif (dtype := jax.dtypes.canonicalize_dtype(array.dtype)) != array.dtype:
        array = _narrowed(array, dtype)
    # This shares the memory if the default device is the CPU, and otherwise starts the transfer.
    # DLPack would commit the array to the CPU, and a jitted step would follow it there.
    return jax.device_put(array)


def _shareable(array: NDArray[Any]) -> NDArray[Any]:
    """The array itself if TensorFlow can use its memory, and otherwise a copy that it can."""
    if array.flags.carray and array.dtype.isnative and array.ctypes.data % _ALIGNMENT == 0:
        return array
    memory = np.empty(array.nbytes + _ALIGNMENT, np.uint8)
    offset = -memory.ctypes.data % _ALIGNMENT
    copy: NDArray[Any] = np.ndarray(array.shape, array.dtype.newbyteorder("="), memory, offset)
    copy[...] = array
    return copy


def _to_tensorflow(array: NDArray[Any], bfloat16: bool) -> Any:
    import tensorflow as tf

    if not holds_numbers(array):
        return array
    tensor = tf.experimental.dlpack.from_dlpack(_shareable(array).__dlpack__())
    if not bfloat16:
        return tensor
    with tf.device(tensor.device):
        return tf.bitcast(tensor, tf.bfloat16)


OUTPUTS: dict[str, Callable[[NDArray[Any], bool], Any]] = {
    "numpy": _to_numpy,
    "torch": _to_torch,
    "jax": _to_jax,
    "tensorflow": _to_tensorflow,
}


def require_packages(output: Output, bfloat16: bool) -> None:
    """Reports a missing package before the first batch.

    It makes no tensor, since JAX and TensorFlow cannot set up their devices or ranks after that.
    """
    importlib.import_module(output)
    if output == "numpy" and bfloat16:
        as_bfloat16(np.zeros(1, np.uint16))


def fit_axes(programs: Iterable[Program], output: Output, channels_last: bool) -> None:
    """A framework without strides can share channels-last memory only under NHWC axes."""
    if not channels_last or output not in _WITHOUT_STRIDES:
        return
    for program in programs:
        if program.form.channels_first is not False:
            program.add("channels_last")
            program.form = replace(program.form, channels_first=False)
