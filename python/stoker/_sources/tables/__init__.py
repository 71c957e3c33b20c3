"""Parquet and Arrow data as a source. pyarrow is imported when a table is opened."""

from __future__ import annotations

import os
import sys
from collections import Counter
from collections.abc import Sequence
from typing import Any

from stoker._source import Source
from stoker._sources.places import Place
from stoker._sources.tables.choosing import Group, choose


def is_in_memory(source: object) -> bool:
    """Refuses the kinds of Hugging Face dataset that are not one table."""
    datasets: Any = sys.modules.get("datasets")
    # A project may well have a module of its own by that name.
    if hasattr(datasets, "IterableDatasetDict"):
        if isinstance(source, datasets.DatasetDict):
            raise ValueError(f"a DatasetDict holds splits, {list(source)}; pass one of them")
        if isinstance(source, datasets.IterableDataset | datasets.IterableDatasetDict):
            raise TypeError(
                "a streaming dataset has no rows to choose from; open its files instead"
            )
        if isinstance(source, datasets.Dataset):
            return True
    return hasattr(source, "__arrow_c_stream__")


def open_in_memory(table: object, images: object) -> Source:
    _require_pyarrow()
    from stoker._sources.tables.from_memory import MemoryTableSource

    return MemoryTableSource(table, _image_folders(images))


def open_files(
    groups: Sequence[Group], place: Place, images: object, mapped: bool, ignored: Counter[str]
) -> tuple[Source, list[str]]:
    chosen = choose(groups, place.has_folder)
    for path in chosen.paths:
        if not place.is_file(path):
            raise FileNotFoundError(f"{path} is a broken link, a pipe or a device, not a file")
    _require_pyarrow()
    from stoker._sources.tables.from_files import FileTableSource

    shards = place.shards(chosen.paths)
    return FileTableSource(chosen, shards, _image_folders(images), mapped, ignored), chosen.notes


def _require_pyarrow() -> None:
    try:
        import pyarrow  # noqa: F401
    except ImportError as error:
        raise ImportError("Parquet and Arrow data need pyarrow: pip install pyarrow") from error


def _image_folders(images: object) -> list[str]:
    if images is None:
        return []
    if not isinstance(images, str | os.PathLike) or not os.path.isdir(os.path.expanduser(images)):
        raise FileNotFoundError("images= must be a local folder that exists")
    return [os.path.abspath(os.path.expanduser(images))]
