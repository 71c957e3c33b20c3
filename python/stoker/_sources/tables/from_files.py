"""Parquet and Arrow files as a source."""

from __future__ import annotations

import os
from collections import Counter
from typing import Any

import numpy as np
import pyarrow as pa

from stoker._source import Indices
from stoker._sources.index import fingerprint
from stoker._sources.tables import features, single_rows, trees
from stoker._sources.tables.blocks import FileBlocks
from stoker._sources.tables.catalogue import Catalogue
from stoker._sources.tables.choosing import Chosen
from stoker._sources.tables.fields import TableField, plan_fields
from stoker._sources.tables.partitions import base_of, partition_columns
from stoker._sources.tables.source import TableSource
from stoker._sources.tar_shards import Shards
from stoker._storage import Storage


class FileTableSource(TableSource):
    def __init__(
        self, chosen: Chosen, shards: Shards, images: list[str], mapped: bool, ignored: Counter[str]
    ) -> None:
        self._catalogue = catalogue = Catalogue(shards)
        self._names = chosen.paths
        self._base = base_of(chosen.roots)
        counts = np.bincount(catalogue.file_numbers, catalogue.rows, len(chosen.paths))
        self._firsts = np.append(0, counts.astype(np.int64).cumsum())
        self._leaves = trees.leaf_ranges(schema := catalogue.schema)
        partitions = {
            name: values
            for name, values in partition_columns(chosen.paths, self._base).items()
            if name not in schema.names
        }
        fields = self._plan(schema, partitions)
        folders = _folders(chosen, shards, images)
        blocks = FileBlocks(catalogue, fields, partitions, folders)
        found = {name: self._apart(field, blocks, mapped) for name, field in fields.items()}
        apart = {name: storage for name, storage in found.items() if storage is not None}
        if apart:
            rest = {name: field for name, field in fields.items() if name not in apart}
            blocks = FileBlocks(catalogue, rest, partitions, folders)
        self._take(fields, blocks, apart)
        self.ignored = dict(ignored + chosen.ignored)
        values = {name: each.to_pylist() for name, each in partitions.items()}
        self.fingerprint = fingerprint([catalogue.fingerprint, values], [])

    def keys(self, samples: Indices) -> list[str]:
        files, rows = self._find(samples)
        start = len(self._base)
        return [f"{self._names[file][start:]}:{row}" for file, row in zip(files, rows, strict=True)]

    def locate(self, sample: int) -> str:
        return self._catalogue.files[self._find(np.array([sample]))[0][0]].name

    def _find(self, samples: Indices) -> tuple[list[int], list[int]]:
        files = np.searchsorted(self._firsts, samples, side="right") - 1
        return files.tolist(), (samples - self._firsts[files]).tolist()

    def _locate_row(self, sample: int) -> str:
        return f"row {self._find(np.array([sample]))[1][0]} of {self.locate(sample)}"

    def _plan(self, schema: Any, partitions: dict[str, Any]) -> dict[str, TableField]:
        def has_nulls(path: trees.Path) -> bool:
            partition = partitions.get(path[0])
            return bool(self._nulls(path).any() if partition is None else partition.null_count)

        whole = pa.schema([*schema, *((name, each.type) for name, each in partitions.items())])
        return plan_fields(whole, features.of_schema(schema), has_nulls)

    def _nulls(self, path: trees.Path) -> Indices:
        """In each part."""
        return self._catalogue.nulls[:, self._leaves[path].start]

    def _apart(self, field: TableField, blocks: FileBlocks, mapped: bool) -> Storage | None:
        if field.form != "picture":
            return None
        nulls = self._nulls(field.path)
        if field.file_names and (nulls >= self._catalogue.rows).all():
            return single_rows.as_named_files(blocks, field.file_names, self._locate_row)
        return None if nulls.any() else single_rows.as_members(self._catalogue, field.path, mapped)


def _folders(chosen: Chosen, shards: Shards, images: list[str]) -> list[list[str]]:
    """For each file, where the pictures that it names may be."""
    if shards.objects is not None:
        return [images] * len(chosen.paths)
    pairs = zip(map(os.path.dirname, shards.paths), map(os.path.abspath, chosen.roots), strict=True)
    return [[*images, *pair] for pair in pairs]
