"""What opening a file finds out about it."""

from __future__ import annotations

from typing import Any, NamedTuple

# In place of a number of nulls.
UNKNOWN = -1


class Part(NamedTuple):
    """Rows that are read together. The lists have an item for each leaf of the schema."""

    rows: int
    sizes: list[int]  # in memory
    nulls: list[int]  # in a list of any length, these may be empty lists
    place: dict[str, Any]  # what its format needs to read it, as JSON can hold it


class Layout(NamedTuple):
    schema: Any
    parts: list[Part]
    checksum: int  # of enough to tell the file from others
