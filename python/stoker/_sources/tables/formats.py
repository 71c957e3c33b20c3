"""Tells a table's format by its contents."""

from __future__ import annotations

import struct
import threading
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any

import pyarrow as pa

from stoker._blocks import Cells, Spans
from stoker._errors import StorageError
from stoker._sources.tables import ipc, parquet
from stoker._sources.tables.fields import TableField
from stoker._sources.tables.files import Reader, TableFile
from stoker._sources.tables.layout import Layout
from stoker._sources.tables.trees import pick
from stoker._sources.tables.values import convert, with_valid_text

# Most footers fit, and then a file costs one request.
_TAIL_BYTES = 64 << 10
_START_BYTES = 64
_BY_START = {
    b"version https://git-lfs": "only a Git LFS pointer; fetch the data with git lfs pull",
    b"FEA1": "in Feather's first format; write it again with pyarrow.feather",
    b"PARE": "encrypted Parquet, which is not supported",
    parquet.MAGIC: "a Parquet file without its footer, so it is truncated or still being written",
    ipc.MAGIC: "an Arrow file without its footer, so it is truncated or still being written",
}


def survey(file: TableFile, stop: threading.Event) -> Layout:
    with file.open(stop) as reader:
        reader.expect([(max(file.size - _TAIL_BYTES, 0), file.size)])
        tail = bytes(reader.read(max(file.size - len(ipc.MAGIC), 0), file.size))
        if not tail.endswith((parquet.MAGIC, ipc.MAGIC)):
            _refuse_by_start(reader)
        with explaining_damage(file):
            return (parquet.survey if tail.endswith(parquet.MAGIC) else ipc.survey)(reader)


def _refuse_by_start(reader: Reader) -> None:
    start = bytes(reader.read(0, min(_START_BYTES, reader.file.size)))
    what = next((what for magic, what in _BY_START.items() if start.startswith(magic)), None)
    if what or not start:
        raise ValueError(f"{reader.file.name} is {what or 'empty'}")


@contextmanager
def explaining_damage(file: TableFile) -> Iterator[None]:
    try:
        yield
    except (pa.ArrowException, OSError, ValueError, struct.error) as error:
        # pyarrow also reports damage as an OSError, but one without a number.
        if isinstance(error, StorageError | MemoryError) or getattr(error, "errno", None):
            raise
        raise ValueError(f"{file.name} is damaged, or neither Parquet nor Arrow: {error}") from None


def read(
    file: TableFile, place: Mapping[str, Any], fields: Sequence[TableField], stop: threading.Event
) -> list[Cells]:
    """One part of the file."""
    if not fields:
        return []
    paths = [field.path for field in fields]
    with file.open(stop) as reader:
        if "group" not in place:
            return list(map(_cells, fields, ipc.read(reader, place, paths)))
        blobs = [field.path for field in fields if field.form == "picture"]
        return list(map(_cells, fields, parquet.read(reader, place, paths, blobs)))


def _cells(field: TableField, column: list[Any] | Spans) -> Cells:
    if isinstance(column, Spans):
        return Cells(column)
    chunks = [pick(chunk, field.path[1:]) for chunk in column]
    cells = convert(field, chunks)
    return with_valid_text(cells, chunks) if field.is_text and field.form == "objects" else cells


def describe(file: TableFile, place: Mapping[str, Any]) -> str:
    if "group" in place:
        return f"row group {place['group']} of {file.name}"
    return f"the batch at byte {place['batch']} of {file.name}"
