"""An Arrow table, or a Hugging Face dataset, as a source."""

from __future__ import annotations

from typing import Any

import numpy as np
import pyarrow as pa

from stoker._source import Indices
from stoker._sources.index import fingerprint
from stoker._sources.tables import features, single_rows, trees
from stoker._sources.tables.fields import plan_fields
from stoker._sources.tables.memory import MemoryBlocks, Rows
from stoker._sources.tables.source import TableSource

# A fingerprint reads this much of a table, which may be a mapping of terabytes.
_SAMPLED_ROWS = 16
_SAMPLED_CHARACTERS = 1024


class MemoryTableSource(TableSource):
    def __init__(self, given: Any, images: list[str]) -> None:
        rows, known = (
            _of_stream(given) if hasattr(given, "__arrow_c_stream__") else _of_dataset(given)
        )
        if not rows.size or not rows.table.num_columns:
            raise ValueError("the table holds no samples")
        fields = plan_fields(rows.table.schema, known, lambda path: len(rows.holed(path)) > 0)
        blocks = MemoryBlocks(rows, fields, images)
        found = {
            name: single_rows.as_named_files(blocks, field.file_names, self.locate)
            for name, field in fields.items()
            if field.file_names and len(rows.null(field.path)) == rows.size
        }
        apart = {name: files for name, files in found.items() if files is not None}
        if apart:
            rest = {name: field for name, field in fields.items() if name not in apart}
            blocks = MemoryBlocks(rows, rest, images)
        self._take(fields, blocks, apart)
        self.ignored = {}
        self.has_keys = "key" in fields
        self.fingerprint = _fingerprint(rows)

    def keys(self, samples: Indices) -> list[str]:
        return list(map(str, samples.tolist()))

    def locate(self, sample: int) -> str:
        return f"row {sample} of the table"


def _of_stream(given: Any) -> tuple[Rows, features.Features]:
    table = (
        given if isinstance(given, pa.Table) else pa.RecordBatchReader.from_stream(given).read_all()
    )
    return Rows(table, None), features.of_schema(table.schema)


def _of_dataset(dataset: Any) -> tuple[Rows, features.Features]:
    if dataset.format["type"] == "custom":
        raise ValueError(
            "the dataset has a transform, which Stoker would not run; pass "
            "dataset.with_format(None), and give the Loader a transform= or a map="
        )
    # `datasets` has no public way to the indices but a copy of all the data.
    mapping = dataset._indices
    indices = None if mapping is None else mapping.column(0).to_numpy().astype(np.int64)
    return Rows(dataset.data.table, indices), dataset.features.to_dict()


def _fingerprint(rows: Rows) -> str:
    table = rows.table
    samples = np.linspace(0, len(table) - 1, min(len(table), _SAMPLED_ROWS), dtype=np.int64)
    excerpts = [_excerpt(column[row]) for column in table.columns for row in samples.tolist()]
    columns = [(field.name, trees.signature(field.type)) for field in table.schema]
    return fingerprint(
        [len(table), columns, excerpts], [] if rows.indices is None else [rows.indices]
    )


def _excerpt(scalar: Any) -> Any:
    """Some of a value, as JSON can hold it."""
    if isinstance(scalar, pa.ExtensionScalar | pa.DictionaryScalar) and scalar.is_valid:
        return _excerpt(scalar.value)
    if not scalar.is_valid:
        return None
    if isinstance(scalar, pa.StructScalar):
        return [_excerpt(value) for _, value in scalar.items()]
    if isinstance(scalar, pa.ListScalar):
        middle = len(scalar) // 2
        return [len(scalar), *map(_excerpt, scalar.values[middle : middle + 2])]
    if isinstance(scalar, pa.BinaryScalar):
        return memoryview(scalar.as_buffer())[-_SAMPLED_CHARACTERS:].hex()
    return ascii(scalar.value if pa.types.is_temporal(scalar.type) else scalar.as_py())
