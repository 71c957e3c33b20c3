"""Tables as a source, wherever their blocks come from."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from stoker._blocks import Blocked, Row
from stoker._source import Column, Source
from stoker._sources.pixels import stacked_images
from stoker._sources.tables.blocks import TableBlocks
from stoker._sources.tables.fields import TableField, label_among
from stoker._storage import Storage


class TableSource(Source):
    def _take(
        self, fields: dict[str, TableField], blocks: TableBlocks, apart: Mapping[str, Storage]
    ) -> None:
        """`apart` has the pictures that are not read in blocks."""
        self.size = int(blocks.ends[-1])
        self.absent: dict[str, str] = {}
        self.columns = {
            name: _of_files(field, apart[name]) if name in apart else self._column(name, blocks)
            for name, field in fields.items()
        }
        self._add_image()
        videos = [name for name, field in fields.items() if field.is_video]
        if len(videos) == 1 and "video" not in fields:
            self.columns = {"video": self.columns[videos[0]], **self.columns}
        self._add_label(fields)
        self.field_classes = {name: each.classes for name, each in fields.items() if each.classes}
        usual = {self.columns[name]: name for name in fields if not fields[name].is_member}
        aliases = {self.columns[name]: name for name in ("image", "label") if name in self.columns}
        self.default_fields = tuple((usual | aliases).values())

    def _column(self, name: str, blocks: TableBlocks) -> Column:
        field = blocks.fields[name]
        storage = Blocked(blocks, name, field.row)
        if field.form == "picture":
            return _of_files(field, storage)
        if field.form == "text" or field.form == "bytes":
            return Column(field.form, storage)
        if field.row is None:
            members = (other for other, each in blocks.fields.items() if each.is_member)
            parts = tuple(other for other in members if other.startswith(f"{name}."))
            return Column("object", storage, parts=parts)
        if name == "image":
            shape, dtype = field.row
            pixels = stacked_images(np.broadcast_to(np.zeros(1, dtype), (self.size, *shape)))
            if isinstance(pixels, Column):
                return Column("image", replace(storage, form=Row((*shape, 1)[:3], dtype)))
            self.absent["image"] = pixels
        return Column("array", storage)

    def _add_image(self) -> None:
        pictures = [name for name, column in self.columns.items() if column.kind == "image"]
        if "image" in self.columns:
            if "image" not in pictures:
                self.absent.setdefault(
                    "image", 'the column "image" holds neither bytes nor struct<bytes, path>'
                )
        elif len(pictures) == 1:
            self.columns = {"image": self.columns[pictures[0]], **self.columns}
        else:
            self.absent["image"] = _explain_absence(pictures, "pictures")

    def _add_label(self, fields: dict[str, TableField]) -> None:
        classed = [name for name, field in fields.items() if field.classes]
        if label := label_among(fields):
            self.columns = {**self.columns, "label": self.columns[label]}
            self.classes = fields[label].classes or None
            return
        self.classes = fields[classed[0]].classes if len(classed) == 1 else None
        single = [name for name in classed if fields[name].row is not None]
        self.absent["label"] = _explain_absence(single, "one class for each row")


def _of_files(field: TableField, storage: Storage) -> Column:
    return Column("bytes" if field.is_video else "image", storage)


def _explain_absence(candidates: list[str], what: str) -> str:
    if not candidates:
        return f"no column has that name, or is known to hold {what}"
    return f"it could be {' or '.join(map(repr, candidates))}, so ask for one by its name"
