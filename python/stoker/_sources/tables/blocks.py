"""The blocks of tables in files."""

from __future__ import annotations

import threading
from abc import abstractmethod
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pyarrow as pa

from stoker._blocks import Blocks, Cells
from stoker._source import Indices
from stoker._sources.tables import formats, linked, trees
from stoker._sources.tables.catalogue import Catalogue
from stoker._sources.tables.fields import TableField
from stoker._sources.tables.values import convert


class TableBlocks(Blocks):
    def __init__(
        self,
        ends: Indices,
        sizes: Mapping[str, Indices],
        fields: Mapping[str, TableField],
        remote: bool = False,
    ) -> None:
        super().__init__(ends, sizes, remote)
        self.fields = fields

    @abstractmethod
    def read(self, block: int, fields: Sequence[TableField], stop: threading.Event) -> list[Cells]:
        """As `load`, but a picture without bytes is a failure."""

    @abstractmethod
    def folders(self, block: int) -> list[str]:
        """Where the pictures may be that its rows only name."""

    def load(self, block: int, names: Sequence[str], stop: threading.Event) -> Mapping[str, Cells]:
        fields = [self.fields[name] for name in names]
        loaded = dict(zip(names, self.read(block, fields, stop), strict=True))
        for name, field in zip(names, fields, strict=True):
            if field.file_names and loaded[name].failures:
                paths = self.file_names(block, field.file_names, stop)
                folders = linked.Folders(self.folders(block))
                loaded[name] = linked.fill_in(loaded[name], paths, folders)
        return loaded

    def file_names(self, block: int, field: TableField, stop: threading.Event) -> list[Any]:
        (cells,) = self.read(block, [field], stop)
        return list(cells.values)

    @property
    def total_sizes(self) -> Indices:
        """A member is part of its struct."""
        outermost = (sizes for name, sizes in self.sizes.items() if not self.fields[name].is_member)
        return sum(outermost, np.zeros_like(self.ends))


class FileBlocks(TableBlocks):
    def __init__(
        self,
        catalogue: Catalogue,
        fields: Mapping[str, TableField],
        partitions: Mapping[str, Any],
        folders: Sequence[list[str]],
    ) -> None:
        """`partitions` and `folders` have an item for each file."""
        self._catalogue = catalogue
        self._partitions = partitions
        self._folders = folders
        leaves = trees.leaf_ranges(catalogue.schema)
        sizes = {name: self._sizes(field, leaves) for name, field in fields.items()}
        remote = catalogue.files[0].remote is not None
        super().__init__(catalogue.rows.cumsum(), sizes, fields, remote)

    def _sizes(self, field: TableField, leaves: Mapping[trees.Path, range]) -> Indices:
        catalogue, own = self._catalogue, leaves.get(field.path, range(0))
        if field.row is not None:
            return catalogue.rows * field.row.nbytes
        sizes: Indices = catalogue.sizes[:, own.start : own.stop].sum(axis=1)
        if field.file_names:
            sizes += catalogue.nulls[:, own.start].clip(0) * linked.USUAL_BYTES
        return sizes

    def read(self, block: int, fields: Sequence[TableField], stop: threading.Event) -> list[Cells]:
        stored = [field for field in fields if field.path[0] not in self._partitions]
        found = formats.read(*self._catalogue.part(block), stored, stop)
        cells = dict(zip(stored, found, strict=True))
        return [cells.get(field) or self._partition(field, block) for field in fields]

    def _partition(self, field: TableField, block: int) -> Cells:
        value = self._partitions[field.path[0]][self._catalogue.file_numbers[block]]
        return convert(field, [pa.repeat(value, self.counts[block])])

    def folders(self, block: int) -> list[str]:
        return self._folders[int(self._catalogue.file_numbers[block])]

    def describe(self, block: int) -> str:
        return formats.describe(*self._catalogue.part(block))
