"""Changes to a column's values, which are made as each block is loaded."""

from __future__ import annotations

import struct
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from stoker._blocks.cells import Cells, Spans
from stoker._blocks.storage import Blocked
from stoker._pixels import CORE_DTYPES

_SHAPE = struct.Struct("4i")  # a stoker_shape


def _shaped(convert: Callable[[Any], NDArray[Any]], cells: Cells) -> Cells:
    failures, values = dict(cells.failures), []
    for row in range(len(cells.values)):
        try:
            array = None if row in failures else convert(cells.values[row])
        except ValueError as error:
            array, failures[row] = None, str(error)
        values.append(b"" if array is None else _with_shape(array))
    return Cells(Spans.pack(values), failures)


def _with_shape(array: NDArray[Any]) -> bytes:
    return _SHAPE.pack(*array.shape, CORE_DTYPES[array.dtype]) + array.tobytes()


def as_pixels(storage: Blocked, convert: Callable[[Any], NDArray[Any]]) -> Blocked:
    """`convert` makes an HWC array of a value. If it raises ValueError, the sample is bad."""
    return storage.changed(partial(_shaped, convert), None, shaped=True)


def as_strings(cells: Cells) -> Cells:
    failures, values = dict(cells.failures), []
    for row, value in enumerate(cells.values):
        try:
            values.append(value.decode())
        except UnicodeDecodeError:
            values.append(None)
            failures[row] = "its text is not UTF-8"
    return Cells(values, failures)


def renumbered(numbers: tuple[int, ...], cells: Cells) -> Cells:
    """Class i becomes `numbers[i]`. A negative label stands for no class, and stays."""
    labels = np.asarray(cells.values).astype(np.int64)
    unknown = (labels >= len(numbers)).reshape(len(labels), -1).any(axis=1)
    failures = {
        row: f"the label {labels[row]} is none of the {len(numbers)} classes"
        for row in np.flatnonzero(unknown).tolist()
    }
    changed = np.where(labels < 0, labels, np.take(np.array(numbers), labels, mode="clip"))
    return Cells(changed, {**failures, **cells.failures})
