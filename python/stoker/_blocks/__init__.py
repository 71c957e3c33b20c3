"""Data that can only be read a block of rows at a time, such as a Parquet file's row groups.

A source subclasses `Blocks`, and makes each column as `Column(kind, Blocked(blocks, name, row))`:

    kind                            row     the values that `load` gives
    "array"                         any     an array with a row a sample
    "image"                         HWC     an array of as many pixels, in one of CORE_DTYPES
    "image", "bytes", "text", ...   None    Spans
    "object"                        None    a sequence, which may make each item on demand
"""

from stoker._blocks.cells import Cells, Spans
from stoker._blocks.storage import Blocked, Blocks
from stoker._storage import Row

__all__ = ["Blocked", "Blocks", "Cells", "Row", "Spans"]
