"""What each column of a table becomes. That is settled once, so it is the same in every batch."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from typing import Any, Literal

import numpy as np
import pyarrow as pa
from pyarrow import types

import stoker
from stoker._arrow.tensors import FIXED_SHAPE, TensorType, read_tensor_type
from stoker._blocks import Row
from stoker._sources.columns import MAX_AXES
from stoker._sources.names import FINE_LABEL, kind_of, names_a_video
from stoker._sources.tables import features, trees
from stoker._sources.tables.features import Features
from stoker._sources.tables.trees import Path

# "array" is of one shape, "arrays" differ in length, and "objects" are pyarrow's Python values.
Form = Literal["picture", "text", "bytes", "array", "arrays", "objects"]

# These are stored like pictures, and without metadata only their names tell them apart.
_OTHER_MEDIA = frozenset({"audio", "pdf", "wav", "flac", "mp3"})


@dataclass(frozen=True)
class TableField:
    path: Path
    form: Form
    # Of a row's array. For "arrays", that of one item of the row's list.
    tensor: TensorType | None = None
    dtype: np.dtype[Any] | None = None
    is_member: bool = False
    is_text: bool = False
    is_video: bool = False  # which is stored and found as a picture is
    classes: tuple[str, ...] = ()
    # For a picture: the text that names a file where a row has no bytes.
    file_names: TableField | None = None

    @property
    def row(self) -> Row | None:
        if self.form != "array" or self.tensor is None or self.dtype is None:
            return None
        axes = self.tensor.permutation or range(len(self.tensor.shape))
        return Row(tuple(self.tensor.shape[axis] for axis in axes), self.dtype)


def plan_fields(
    schema: Any, known: Features, has_nulls: Callable[[Path], bool]
) -> dict[str, TableField]:
    """The columns by their names, each followed by its members as "column.member"."""
    for name, count in Counter(schema.names).items():
        if count > 1:
            raise ValueError(f"{count} columns of the table are named {name!r}; rename the others")
    trees.refuse_deep_nesting(schema)
    fields = {}
    for path, field in _walk(schema, (), 0, known):
        name = ".".join(path)
        if len(path) == 1 or name not in schema.names:
            fields[name] = replace(
                field, is_member=len(path) > 1, classes=features.class_names(known, path)
            )
    label = label_among(fields)
    for name, field in fields.items():
        # Only floats have a value for a null. A sample without its label or its image is bad.
        exact = field.row is not None and field.row.dtype.kind != "f"
        dense = field.form in ("text", "bytes") or (exact and name not in (label, "image"))
        if dense and has_nulls(field.path):
            fields[name] = replace(field, form="objects")
    return {_own_name(name, field): field for name, field in fields.items()}


def _own_name(name: str, field: TableField) -> str:
    """As in a tar, what clashes with a built-in field gets a dot."""
    return f".{name}" if name == "index" or (name == "key" and not field.is_text) else name


def label_among(fields: dict[str, TableField]) -> str | None:
    classed = [name for name, each in fields.items() if each.classes and each.form == "array"]
    if "label" in fields:
        return "label"
    if FINE_LABEL in classed:
        return FINE_LABEL
    return classed[0] if len(classed) == 1 else None


def _walk(
    fields: Iterable[Any], above: Path, lists: int, known: Features
) -> Iterator[tuple[Path, TableField]]:
    """The fields lie within so many lists."""
    fields = list(fields)
    counts = Counter(field.name for field in fields)
    for field in (each for each in fields if counts[each.name] == 1):
        path = (*above, field.name)
        if not lists and (picture := _picture(field, path, known)):
            yield path, picture
            continue
        yield path, _numbers(field, path, lists, known) or _other(field, path, lists)
        inner = lists + trees.is_list(trees.plain(field.type))
        yield from _walk(trees.members(field.type), path, inner, known)


def _other(field: Any, path: Path, lists: int) -> TableField:
    kind = trees.decoded(field.type)
    if not lists and trees.is_text(kind):
        return TableField(path, "text", is_text=True)
    return TableField(path, "bytes" if not lists and trees.is_bytes(kind) else "objects")


def _picture(field: Any, path: Path, known: Features) -> TableField | None:
    kind, name = trees.decoded(field.type), field.name.lower()
    video = names_a_video(name)
    if trees.is_bytes(kind):
        wanted = video or kind_of(name)[0] == "image"
        return TableField(path, "picture", is_video=video) if wanted else None
    members = (
        {each.name: trees.decoded(each.type) for each in kind} if types.is_struct(kind) else {}
    )
    by_name = "Video" if video else "" if name in _OTHER_MEDIA else "Image"
    declared = features.type_name(known, path) or by_name
    if declared not in ("Image", "Video") or members.keys() != {"bytes", "path"}:
        return None
    if not all(map(types.is_null, members.values())) and (
        trees.is_bytes(members["bytes"]) or types.is_null(members["bytes"])
    ):
        names = TableField((*path, "path"), "objects") if trees.is_text(members["path"]) else None
        return TableField(
            (*path, "bytes"), "picture", is_video=declared == "Video", file_names=names
        )
    return None


def _numbers(field: Any, path: Path, lists: int, known: Features) -> TableField | None:
    kind = trees.decoded(field.type)
    sides: list[int | None] = [None] * lists
    while trees.is_list(kind) or types.is_fixed_size_list(kind):
        sides.append(getattr(kind, "list_size", None))
        kind = trees.decoded(kind.value_type)
    tensor = _tensor_type(field, path, known)
    if tensor is not None:
        sides[lists:] = tensor.shape
    ragged = sides[:1] == [None]
    shape = tuple(side for side in sides if side is not None)
    if not _is_number(kind) or len(shape) + ragged != len(sides) or len(sides) >= MAX_AXES:
        return None
    if 0 in shape:
        return None
    dtype = np.dtype(stoker.collate(pa.nulls(0, kind), threads=0).dtype)
    return TableField(path, "arrays" if ragged else "array", tensor or TensorType(shape, ()), dtype)


def _is_number(kind: Any) -> bool:
    times = (types.is_timestamp, types.is_date, types.is_time, types.is_duration)
    return any(
        test(kind) for test in (types.is_integer, types.is_floating, types.is_boolean, *times)
    )


def _tensor_type(field: Any, path: Path, known: Features) -> TensorType | None:
    kind, metadata = field.type, field.metadata or {}
    if isinstance(kind, pa.FixedShapeTensorType):
        return TensorType(tuple(kind.shape), tuple(kind.permutation or ()))
    if not trees.is_list(trees.plain(kind)):
        return None
    name, details = metadata.get(b"ARROW:extension:name"), metadata.get(b"ARROW:extension:metadata")
    if isinstance(kind, pa.ExtensionType):
        name, details = kind.extension_name.encode(), kind.__arrow_ext_serialize__()
    if name in FIXED_SHAPE:
        return read_tensor_type(field.name, name, details or b"")
    shape = features.array_shape(known, path)
    depth = trees.signature(kind).count("list<")
    return TensorType(shape, ()) if shape and len(shape) == depth else None
