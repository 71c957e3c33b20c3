"""The parts of all of a dataset's files, in one index."""

from __future__ import annotations

import json
import re
from collections.abc import Sequence
from itertools import zip_longest
from typing import Any

import numpy as np
import pyarrow as pa

from stoker._files import Strings
from stoker._parallel import Job
from stoker._source import Indices
from stoker._sources.index import Index, cached, fingerprint, string_arrays
from stoker._sources.remote.lookup import REQUESTS_AT_ONCE
from stoker._sources.states import settle
from stoker._sources.tables import features, formats, trees
from stoker._sources.tables.files import TableFile
from stoker._sources.tables.layout import Layout
from stoker._sources.tar_shards import Shards

# Raise it when the same files would give other parts or facts.
_VERSION = 2
# pandas writes it only for rows that are not numbered evenly, as after a filter.
_UNNAMED_INDEX = re.compile(r"__index_level_\d+__")
_OPEN_APART = "open such files separately, and join them with stoker.mix"


class Catalogue:
    """`sizes` and `nulls` have a row for each part, and a column for each leaf of the schema."""

    def __init__(self, shards: Shards) -> None:
        self.files = TableFile.all_of(shards)
        self._states = shards.states
        index = cached(self.key("tables"), self.is_current, self._build)
        arrays = index.arrays
        self.rows: Indices = arrays["rows"]
        self.file_numbers: Indices = arrays["file_numbers"]
        self.sizes: Indices = arrays["sizes"].reshape(len(self.rows), -1)
        self.nulls: Indices = arrays["nulls"].reshape(len(self.rows), -1)
        self.fingerprint: str = index.facts["fingerprint"]
        self._schema = arrays["schema"].tobytes()
        self._places = index.strings("places")

    @property
    def schema(self) -> Any:
        return pa.ipc.read_schema(pa.py_buffer(self._schema))

    def part(self, number: int) -> tuple[TableFile, dict[str, Any]]:
        return self.files[self.file_numbers[number]], json.loads(self._places[number])

    def key(self, *details: object) -> list[object]:
        """Of an index of these files in the cache, which must have their "states"."""
        return [*details, _VERSION, [file.path for file in self.files]]

    def is_current(self, index: Index) -> bool:
        return np.array_equal(index.arrays["states"], self.states)

    @property
    def states(self) -> Indices:
        return self._states.ravel()

    def _build(self) -> Index:
        remote = self.files[0].remote is not None
        if not remote:
            settle(self._states)
        with Job("Indexing", len(self.files), " files", REQUESTS_AT_ONCE * remote) as job:
            layouts = job.map(lambda file: _survey(file, job), self.files)
        # Writers often leave the types of a file without rows undecided.
        filled = [number for number, layout in enumerate(layouts) if layout.parts]
        if not filled or not len(schema := _shared_schema([layouts[n].schema for n in filled])):
            raise ValueError(f"{self.files[0].name} holds no rows, nor does any other of the files")
        first = self.files[filled[0]], schema
        orders = {n: _leaf_order(*first, self.files[n], layouts[n].schema) for n in filled}
        parts = [(number, part) for number in filled for part in layouts[number].parts]
        arrays: dict[str, Any] = {
            "states": self.states,
            "schema": np.frombuffer(schema.serialize(), np.uint8),
            "rows": np.array([part.rows for _, part in parts], np.int64),
            "file_numbers": np.array([number for number, _ in parts], np.int64),
            "sizes": np.concatenate([np.take(part.sizes, orders[n]) for n, part in parts]),
            "nulls": np.concatenate([np.take(part.nulls, orders[n]) for n, part in parts]),
            **string_arrays(
                "places", Strings.pack([json.dumps(p.place).encode() for _, p in parts])
            ),
        }
        files = [(self.files[number].size, layouts[number].checksum) for number in filled]
        return Index({"fingerprint": fingerprint(files, [arrays["rows"]])}, arrays)


def _survey(file: TableFile, job: Job) -> Layout:
    job.advance(1)
    return formats.survey(file, job.stop)


def _shared_schema(schemas: Sequence[Any]) -> Any:
    """The first, apart from what pandas lets depend on the rows that a file happens to hold."""
    fields = [
        _as_text_elsewhere(field, schemas) if pa.types.is_null(field.type) else field
        for field in schemas[0]
        if not _UNNAMED_INDEX.fullmatch(field.name) or all(field.name in s.names for s in schemas)
    ]
    return pa.schema(fields, schemas[0].metadata)


def _as_text_elsewhere(field: Any, schemas: Sequence[Any]) -> Any:
    """The first column of its name that is text, or else itself."""
    alike = (other for schema in schemas for other in schema if other.name == field.name)
    return next((other for other in alike if trees.signature(other.type) == "string"), field)


def _leaf_order(first: TableFile, wanted: Any, file: TableFile, schema: Any) -> Sequence[int]:
    """For each leaf of the first file, its number in another."""
    if not schema.equals(wanted, check_metadata=True):
        _refuse_other_columns(first, wanted, file, schema)
        _refuse_other_classes(first, wanted, file, schema)
    leaves = trees.leaf_ranges(schema)
    return [leaf for name in wanted.names for leaf in leaves[name,]]


def _refuse_other_columns(first: TableFile, wanted: Any, file: TableFile, schema: Any) -> None:
    ours, theirs = ({f.name: trees.signature(f.type) for f in each} for each in (wanted, schema))
    for name in ours | theirs:
        left_out = name not in ours and _UNNAMED_INDEX.fullmatch(name)
        without_text = (ours.get(name), theirs.get(name)) == ("string", "null")
        if ours.get(name) != theirs.get(name) and not left_out and not without_text:
            raise ValueError(
                f"the files' schemas differ: column {name!r} is {ours.get(name, 'missing')} in "
                f"{first.name}, but {theirs.get(name, 'missing')} in {file.name}; {_OPEN_APART}"
            )


def _refuse_other_classes(first: TableFile, wanted: Any, file: TableFile, schema: Any) -> None:
    ours, theirs = features.of_schema(wanted), features.of_schema(schema)
    for path in trees.leaf_ranges(wanted):
        pairs = zip_longest(*(features.class_names(each, path) for each in (ours, theirs)))
        for number, (one, other) in enumerate(pairs):
            if one != other:
                raise ValueError(
                    f"the files' classes differ: {number} in column {'.'.join(path)!r} is {one!r} "
                    f"in {first.name}, but {other!r} in {file.name}; {_OPEN_APART}"
                )
