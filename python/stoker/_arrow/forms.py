"""Makes each leaf's value of the arrays that the core gives."""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

from stoker import _core
from stoker._arrow.leaves import Leaf
from stoker._arrow.tensors import TensorType

# Memory, shape, and whether the lists are joined.
Made: TypeAlias = tuple[Any, tuple[int, ...], bool]
Convert: TypeAlias = Callable[[NDArray[Any]], Any]


class Padded(NamedTuple):
    """Lists that were padded to the longest, and how long each was."""

    values: Any
    lengths: Any


class Reader(NamedTuple):
    """A range of a table's chunks."""

    table: _core.ArrowTable
    first: int
    end: int
    threads: int
    writable: bool

    def build(self, forms: tuple[Form, ...], leaves: tuple[Leaf, ...]) -> list[Any]:
        made = self.table.collate(leaves, *self[1:])
        return [form.build(each, self) for form, each in zip(forms, made, strict=True)]

    def integers(self, leaf: Leaf) -> NDArray[np.int64]:
        [(memory, shape, _)] = self.table.collate((leaf,), *self[1:])
        return np.ndarray(shape, np.int64, memory)


class Axis(NamedTuple):
    """A list on the way to a leaf."""

    lengths: Leaf  # negative for a null that is to be None
    size: int | None  # if the schema gives it


def _split(items: Any, lengths: list[int], convert: Convert) -> list[Any]:
    is_array = isinstance(items, np.ndarray)
    rows: list[Any] = []
    end = 0
    for length in lengths:
        if length < 0:
            rows.append(None)
            continue
        row = items[end : end + length]
        rows.append(convert(row) if is_array else row)
        end += length
    return rows


def _nest(items: Any, axes: tuple[Axis, ...], reader: Reader, convert: Convert, stack: bool) -> Any:
    """Groups joined items, from the inside out. They stay one array for as long as they can."""
    for axis in reversed(axes):
        lengths = reader.integers(axis.lengths).ravel()
        size = axis.size
        if size is None and stack and (lengths == lengths.max(initial=0)).all():
            size = int(lengths.max(initial=0))
        if size is not None and isinstance(items, np.ndarray):
            items = items.reshape(len(lengths), size, *items.shape[1:])
        else:
            sizes = lengths.tolist() if size is None else [size] * len(lengths)
            items = _split(items, sizes, convert)
    return convert(items) if isinstance(items, np.ndarray) else items


@dataclass(frozen=True)
class Numbers:
    leaf: Leaf
    carrier: np.dtype[Any]
    convert: Convert
    convert_lengths: Convert
    axes: tuple[Axis, ...]  # a tensor's is the last
    ragged: str
    tensor: TensorType | None

    def build(self, made: Made, reader: Reader) -> Any:
        memory, shape, joined = made
        array: NDArray[Any] = np.ndarray(shape, self.carrier, memory)
        axes = self.axes
        if self.tensor:
            outer = (reader.integers(axes[-1].lengths).size,) if joined else shape[:-1]
            array = self.tensor.permute(array.reshape(outer + self.tensor.shape))
            axes = axes[:-1]
        if joined:
            return _nest(array, axes, reader, self.convert, self.ragged == "auto")
        if self.ragged != "pad":
            return self.convert(array)
        varying = [axis.lengths for axis in axes if axis.size is None]
        lengths = tuple(self.convert_lengths(reader.integers(leaf)) for leaf in varying)
        return Padded(self.convert(array), lengths if len(lengths) > 1 else lengths[0])


@dataclass(frozen=True)
class Text:
    leaf: Leaf
    lengths: Leaf
    decode: bool
    fill: str | bytes | None
    axes: tuple[Axis, ...]
    size: int | None  # of binary values that have a fixed one

    def build(self, made: Made, reader: Reader) -> Any:
        lengths = reader.integers(self.lengths).ravel()
        try:
            spans = lengths if self.size is None else np.full_like(lengths, self.size)
            items = _core.split_text(made[0], spans, self.decode, self.fill)
        except UnicodeDecodeError as error:
            raise ValueError(
                f"column {self.leaf.name!r} has text that is not UTF-8: {error}; cast it to binary"
            ) from None
        if self.size is not None:
            for row in np.flatnonzero(lengths < 0):
                items[row] = self.fill
        return _nest(items, self.axes, reader, list, False)


@dataclass(frozen=True)
class ShapedTensors:
    """Tensors that each bring their shape."""

    items: Numbers
    sizes: Leaf
    shapes: Leaf
    tensor: TensorType
    keeps_nulls: bool

    @property
    def leaf(self) -> Leaf:
        return self.items.leaf

    def build(self, made: Made, reader: Reader) -> Any:
        memory, shape, _ = made
        items: NDArray[Any] = np.ndarray(shape, self.items.carrier, memory)
        sizes = reader.integers(self.sizes)
        shapes = self._checked(reader.integers(self.shapes), sizes)
        convert, permute = self.items.convert, self.tensor.permute
        if self.items.ragged == "auto" and (sizes >= 0).all() and (shapes == shapes[:1]).all():
            return convert(permute(items.reshape(len(sizes), *shapes.max(0, initial=0))))
        parts = _split(items, sizes.tolist(), np.asarray)
        rows = [
            None if part is None else part.reshape(sides)
            for part, sides in zip(parts, shapes.tolist(), strict=True)
        ]
        if self.items.ragged == "pad":
            lengths = shapes.take(self.tensor.permutation or range(shapes.shape[1]), axis=1)
            padded = permute(self._pad(rows, shapes))
            return Padded(convert(padded), self.items.convert_lengths(lengths))
        empty = np.empty((0,) * max(shapes.shape[1], 1), items.dtype)
        null = None if self.keeps_nulls else convert(empty)
        return [null if row is None else convert(permute(row)) for row in rows]

    def _checked(self, shapes: NDArray[np.int64], sizes: NDArray[np.int64]) -> NDArray[np.int64]:
        """With zeros for the nulls."""
        valid = sizes >= 0
        shapes[~valid] = 0
        axes = shapes.shape[1]
        if (
            (shapes < 0).any()
            or (shapes[valid].prod(1, np.float64) != sizes[valid]).any()
            or len(self.tensor.permutation) not in (0, axes)
        ):
            raise ValueError(f"column {self.leaf.name!r} has a tensor that does not fit its shape")
        return shapes

    def _pad(self, rows: list[NDArray[Any] | None], shapes: NDArray[np.int64]) -> NDArray[Any]:
        carrier = self.items.carrier
        shape = (len(rows), *shapes.max(0, initial=0).tolist())
        memory = _core.lend(math.prod(shape) * carrier.itemsize)
        padded: NDArray[Any] = np.ndarray(shape, carrier, memory)
        padded[...] = np.frombuffer(self.leaf.padding or b"", carrier)[0]
        for slot, row in enumerate(rows):
            if row is None:
                padded[slot] = np.frombuffer(self.leaf.fill or b"", carrier)[0]
            else:
                padded[slot][tuple(map(slice, row.shape))] = row
        return padded


Form: TypeAlias = Numbers | Text | ShapedTensors
