"""Tar samples with their members' bytes as they are stored, whichever members each has."""

from __future__ import annotations

import copy
import re
from collections.abc import Iterator
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from stoker._dataset import Dataset
from stoker._files import MEMBER_SIZE_BITS, Members
from stoker._loader import Loader
from stoker._source import Column
from stoker._sources import Layout, StorageOptions, open_source
from stoker._sources.names import is_picture
from stoker._sources.tar import TarSource

# The extensions of pictures such as cat.17.png and cat.flipped.jpg, but not of cat.seg.png.
_PART_OF_A_NAME = re.compile(r"\d.*\.|\.jpe?g$")


class StoredSample(NamedTuple):
    key: str
    number: int
    members: dict[str, bytes]  # by extension
    picture: bytes | None  # the member that is its image
    image: NDArray[Any] | None  # if it was decoded


def _raw(extension: str) -> str:
    """A field's name that no member can have."""
    return f"/{extension}"


class StoredSamples:
    def __init__(
        self, paths: Any, layout: Layout | None, storage_options: StorageOptions = None
    ) -> None:
        source = open_source(paths, layout=layout or "webdataset", storage_options=storage_options)
        if not isinstance(source, TarSource):
            raise ValueError("tar_paths must name tar files; for others use stoker.Loader")
        self._extensions: list[str] = source._index.facts["extensions"]
        self._whole_names = layout == "folders"
        if layout is None:
            self._refuse_merged_pictures()
        assert source.shards is not None
        self._storage = source.shards
        tags = self._storage.members["size_and_tag"] >> np.uint64(MEMBER_SIZE_BITS)
        counts = np.bincount(tags.astype(np.uint16), minlength=len(self._extensions))
        self._common = [self._extensions[tag] for tag in np.flatnonzero(counts == source.size)]
        self._pictures = self._picture_extensions(source)
        self._source = copy.copy(source)
        self._source.columns = {**source.columns, **self._added_columns(source)}
        self._data = Dataset(self._source)

    def __len__(self) -> int:
        return len(self._data)

    def loader(self, batch_size: int, decode: bool, **options: Any) -> Loader:
        """Workers read only what every sample has, since a missing member makes a sample bad."""
        fields = ["key", "index", *map(_raw, self._common), *(["image"] if decode else [])]
        return Loader(self._data, batch_size, fields=fields, **options)

    def samples(self, batch: tuple[Any, ...]) -> Iterator[StoredSample]:
        """From a batch of such a loader."""
        for key, number, *values in zip(batch[0], batch[1].tolist(), *batch[2:], strict=True):
            image = values.pop() if len(values) > len(self._common) else None
            members = dict(zip(self._common, values, strict=True))
            if len(members) < len(self._extensions):
                members |= self._read_others(number)
            picture = next((members[name] for name in self._pictures if name in members), None)
            if self._whole_names:
                key, _, extension = key.rpartition(".")
                members = {extension.lower(): members["image"]}
            yield StoredSample(key, number, members, picture, image)

    def _read_others(self, number: int) -> dict[str, bytes]:
        return {
            name: self._data._read(name, self._source.columns[_raw(name)], number)
            for name in (self._extensions[tag] for tag in self._storage.tags_of(number))
            if name not in self._common
        }

    def _refuse_merged_pictures(self) -> None:
        for name in self._extensions:
            if is_picture(name) and _PART_OF_A_NAME.search(name):
                raise ValueError(
                    f"a member's key ends at the first dot of its name, so all that end in .{name} "
                    'would be parts of other samples; pass layout="folders" if every picture is a '
                    'sample of its own, or layout="webdataset" if this is right'
                )

    def _picture_extensions(self, source: TarSource) -> list[str]:
        """Beside another picture, such as a mask, the JPEG is the image."""
        jpegs = [name for name in ("jpg", "jpeg") if name in self._extensions]
        return list(source._index.facts["fields"].get("image", jpegs))

    def _added_columns(self, source: TarSource) -> dict[str, Column]:
        def storage(names: list[str]) -> Members:
            return replace(self._storage, tags=tuple(map(self._extensions.index, names)))

        columns = {_raw(name): Column("bytes", storage([name])) for name in self._extensions}
        if self._pictures and "image" not in source.columns:
            columns["image"] = Column("image", storage(self._pictures))
        return columns
