"""The fields that several sources have in common, each in one form and with one meaning."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, Literal

import numpy as np

from stoker._source import Column, Find, Joined, Source
from stoker._sources.joined_forms import (
    as_objects,
    cast,
    has_strings_in_blocks,
    row_of,
    with_numbers,
)
from stoker._storage import Values

# What makes two sources' labels the same class.
Labels = Literal["names", "numbers"]

_KEEP_NUMBERS = 'if a number means the same in every part, give stoker.mix labels="numbers"'


class _UnlikeError(Exception):
    """Says why columns cannot be one field."""


def _scalars(column: Column, kinds: str) -> bool:
    """Whether it has one number a sample, of one of NumPy's kinds."""
    row = row_of(column)
    return row is not None and not row.shape and row.dtype.kind in kinds


def _fits_int64(column: Column) -> bool:
    row = row_of(column)
    return row is not None and _scalars(column, "biu") and np.can_cast(row.dtype, np.int64)


def _holds_strings(column: Column) -> bool:
    storage = column.storage
    listed = column.kind == "object" and isinstance(storage, Values)
    return listed and all(isinstance(value, str) for value in getattr(storage, "values", ()))


def _as_text(column: Column) -> Column:
    if column.kind == "text" or not isinstance(column.storage, Values):
        return column
    return Column("text", Values([value.encode() for value in column.storage.values]))


def _form(column: Column) -> str:
    if row := row_of(column):
        return f"{row.dtype} arrays of the shape {row.shape}"
    kind = column.content if column.kind == "image" else column.kind
    return f"{'gzipped ' * column.gzipped}{kind} values"


def _alike(columns: Sequence[Column]) -> list[Column]:
    """The columns in one form. Only numbers and strings are copied for it, never pixels."""
    forms = list(dict.fromkeys(map(_form, columns)))
    if len(forms) == 1:
        return list(columns)
    # NumPy would take uint64 and int64 to float64, which rounds large identifiers.
    if all(_fits_int64(column) or _scalars(column, "f") for column in columns):
        dtype = np.result_type(*(row.dtype for row in map(row_of, columns) if row))
        return [cast(column, dtype) for column in columns]
    if all(column.kind in ("array", "object") for column in columns):
        return list(map(as_objects, columns))
    if not any(column.gzipped for column in columns):
        if all(column.kind == "integer" or _fits_int64(column) for column in columns):
            return [cast(column, np.int64) for column in columns]
        if all(column.kind == "text" or _holds_strings(column) for column in columns):
            return list(map(_as_text, columns))
    # A table's text or bytes are objects if one of them is null.
    if all(column.kind == "object" or has_strings_in_blocks(column) for column in columns):
        return list(map(as_objects, columns))
    raise _UnlikeError(f"it holds {forms[0]} in one part of the mix and {forms[1]} in another")


def _holds_classes(source: Source, name: str) -> bool:
    column = source.columns[name]
    if column is source.columns.get("label"):
        return not _scalars(column, "f")
    return name == "labels" or column.content == "object classes"


def _classes_of(sources: Sequence[Source], labels: Labels) -> tuple[str, ...] | None:
    named = {source.classes for source in sources}
    if len(named) == 1:
        return sources[0].classes
    if labels == "numbers" or not all(each.classes and "label" in each.columns for each in sources):
        return None
    return tuple(sorted({name for classes in named for name in classes or ()}))


def _target_of(sources: Sequence[Source], name: str) -> Any:
    """Boxes and keypoints have a format, which no part may leave open if another states it."""
    joints = list(dict.fromkeys(each.joints for each in sources if any(each.joints)))
    if name == "keypoints" and len(joints) > 1:
        one, other = (", ".join(each) for each in joints[:2])
        raise _UnlikeError(f"its joints are {one} in one part of the mix, and {other} in another")
    targets = [source.targets.get(name) for source in sources]
    known = next((target for target in targets if target is not None), None)
    allowed = (known, None) if isinstance(known, str) else (known,)
    if unlike := [target for target in targets if target not in allowed]:
        raise _UnlikeError(f"one part of the mix declares it as {known}, another as {unlike[0]}")
    return known


class JoinedFields:
    """Its attributes are those of a Source."""

    def __init__(self, sources: Sequence[Source], find: Find, labels: Labels) -> None:
        self._sources = sources
        self._find = find
        self._labels = labels
        self._made: dict[tuple[Column, ...], Column] = {}
        self.classes = _classes_of(sources, labels)
        self.field_classes = {
            name: classes
            for name, classes in sources[0].field_classes.items()
            if all(each.field_classes.get(name) == classes for each in sources)
        }
        self.columns: dict[str, Column] = {}
        self.targets: dict[str, Any] = {}
        self.absent = {name: why for source in sources for name, why in source.absent.items()}
        common = []
        for name in dict.fromkeys(name for source in sources for name in source.columns):
            if lacking := [source for source in sources if name not in source.columns]:
                self.absent[name] = f"the part of the mix with {lacking[0].locate(0)} lacks it"
            else:
                common.append(name)
                self._add(name)
        self.defaults = self._defaults(common)

    def _pieces(self, name: str) -> tuple[Column, ...]:
        return tuple(source.columns[name] for source in self._sources)

    def _add(self, name: str) -> None:
        pieces = self._pieces(name)
        try:
            target = _target_of(self._sources, name)
            if pieces not in self._made:
                self._made[pieces] = self._join(name, pieces)
        except _UnlikeError as reason:
            self.absent[name] = str(reason)
            return
        self.columns[name] = self._made[pieces]
        if target is not None:
            self.targets[name] = target

    def _join(self, name: str, pieces: Sequence[Column]) -> Column:
        sources = self._sources
        keys = tuple(map(Source.cache_key, sources, pieces))
        by_names = self._labels == "names" and len(sources) > 1
        if by_names and any(_holds_classes(source, name) for source in sources):
            pieces = [self._renumbered(source, name) for source in sources]
        elif by_names:
            self._refuse_other_classes([name, *(part for each in pieces for part in each.parts)])
        return Joined(tuple(_alike(pieces)), keys, self._find).column()

    def _refuse_other_classes(self, names: Sequence[str]) -> None:
        for name in names:
            named = any(name in source.field_classes for source in self._sources)
            if named and name not in self.field_classes:
                raise _UnlikeError(
                    f"the parts of the mix do not name the same classes for {name!r}; "
                    f"{_KEEP_NUMBERS}"
                )

    def _renumbered(self, source: Source, name: str) -> Column:
        column = source.columns[name]
        if not all(each.classes for each in self._sources):
            raise _UnlikeError(
                "not every part of the mix names its classes, so equal numbers may be different "
                f"classes; {_KEEP_NUMBERS}"
            )
        if source.classes == self.classes:
            return column
        # Labels that are members of shards are not at hand, to be numbered anew.
        at_hand = column is source.columns.get("label") and row_of(column) is not None
        if self.classes is None or not at_hand:
            raise _UnlikeError(
                f"the parts of the mix have different classes, and those of {source.locate(0)} "
                "cannot be numbered anew; pack or annotate the parts with one list of classes, or "
                f"{_KEEP_NUMBERS}"
            )
        numbers = {label: number for number, label in enumerate(self.classes)}
        return with_numbers(column, tuple(numbers[label] for label in source.classes or ()))

    def _defaults(self, common: list[str]) -> tuple[str, ...]:
        """Those that cannot be joined stay among them, to be refused rather than go missing."""
        usual = [{each.columns[name] for name in each.default_fields} for each in self._sources]
        preferred = [name for name in self._sources[0].default_fields if name in common]
        names: dict[tuple[Column, ...], str] = {}
        for name in (*preferred, *common):
            if all(map(set.__contains__, usual, self._pieces(name))):
                names.setdefault(self._pieces(name), name)
        return tuple(names.values())
