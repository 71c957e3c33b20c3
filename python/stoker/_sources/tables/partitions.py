"""The columns that Hive keeps in the names of folders, as in year=2024/part-0.parquet."""

from __future__ import annotations

import os
import re
from collections.abc import Sequence
from typing import Any
from urllib.parse import unquote

import pyarrow as pa

from stoker._sources.names import shared_folder

_NULL = "__HIVE_DEFAULT_PARTITION__"
# Any such number fits an int64. One with leading zeros counts too, as for pyarrow and Spark.
_NUMBER = re.compile(r"-?[0-9]{1,18}")


def base_of(roots: Sequence[str]) -> str:
    """What the names of all the files start with."""
    return shared_folder([os.path.join(root, "") for root in roots])


def partition_columns(names: Sequence[str], base: str) -> dict[str, Any]:
    """Arrays with a value for each file. Only the folders below the base count."""
    found = [_partition(name[len(base) :]) for name in names]
    for name, partition in zip(names, found, strict=True):
        if partition.keys() != found[0].keys():
            raise ValueError(
                f"{names[0]} is partitioned by {list(found[0])}, but {name} by {list(partition)}; "
                "open them separately"
            )
    return {column: _array([each[column] for each in found]) for column in found[0]}


def _partition(name: str) -> dict[str, str | None]:
    pairs = (folder.partition("=") for folder in name.split("/")[:-1])
    return {
        unquote(column): None if value == _NULL else unquote(value)
        for column, equals, value in pairs
        if column and equals
    }


def _array(values: list[str | None]) -> Any:
    if all(value is None or _NUMBER.fullmatch(value) for value in values):
        return pa.array([None if value is None else int(value) for value in values], pa.int64())
    return pa.array(values, pa.string())
