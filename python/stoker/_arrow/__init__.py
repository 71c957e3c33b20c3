"""stoker.collate: Arrow data as tensors."""

from __future__ import annotations

import functools
import os
from typing import Any

from stoker import _core
from stoker._arguments import one_of, whole
from stoker._arrow.forms import Padded, Reader
from stoker._arrow.options import ByColumn, Options
from stoker._arrow.plan import assemble, plan_for
from stoker._cpus import default_threads
from stoker._outputs import OUTPUTS, Output

__all__ = ["Padded", "collate"]

# More threads do not make the memory any faster.
_MOST_DEFAULT_THREADS = 16


@functools.cache
def _default_threads(process: int) -> int:
    """Finding them takes longer than a small table does, so each process does it once."""
    return default_threads(_MOST_DEFAULT_THREADS)


def _take(table: Any) -> _core.ArrowTable:
    if hasattr(table, "__arrow_c_array__"):
        return _core.ArrowTable(*table.__arrow_c_array__())
    if hasattr(table, "__arrow_c_stream__"):
        return _core.ArrowTable(table.__arrow_c_stream__())
    raise TypeError(
        "collate takes Arrow data, such as a pyarrow Table or RecordBatch, or anything else with "
        f"__arrow_c_stream__ or __arrow_c_array__, not {type(table).__name__}"
    )


def collate(
    table: Any,
    *,
    threads: int | None = None,
    dtypes: Any = None,
    output: Output = "numpy",
    combine_chunks: bool = True,
    fill: Any = None,
    ragged: Any = "auto",
    padding: Any = 0,
    copy: bool | None = None,
) -> Any:
    """Turns an Arrow table or batch into a dict of tensors, or a lone column into its tensor.

    `dtypes`, `fill`, `ragged` and `padding` take one value, or a dict by column. `fill` stands for
    nulls, which are otherwise NaN in floats and an error elsewhere. With `ragged` of "list", lists
    come as lists; with "pad" as `Padded`; and with "auto" as one tensor if they are equally long.
    Without `combine_chunks`, a column is a list with a value for each chunk.

    Arrow's memory is shared only with read-only NumPy arrays and with JAX. `copy=True` never shares
    it; `copy=False` also does with torch tensors, which you must then not write to.
    """
    one_of("output", output, OUTPUTS)
    one_of("copy", copy, (None, True, False))
    threads = _default_threads(os.getpid()) if threads is None else whole("threads", threads)
    # torch has no read-only tensors, and TensorFlow reuses an input's memory for its result.
    writable = output == "torch" and copy is not None and not copy
    share = writable or (output in ("numpy", "jax") and not copy)
    options = Options(
        ByColumn.of("dtypes", dtypes),
        ByColumn.of("fill", fill),
        ByColumn.of("ragged", ragged),
        ByColumn.of("padding", padding),
        output,
        share,
    )
    taken = _take(table)
    plan = plan_for(taken.schema(), options)
    if combine_chunks:
        values = Reader(taken, 0, len(taken), threads, writable).build(plan.forms, plan.leaves)
    else:
        chunks = [
            Reader(taken, chunk, chunk + 1, threads, writable).build(plan.forms, plan.leaves)
            for chunk in range(len(taken))
        ]
        values = [[chunk[place] for chunk in chunks] for place in range(len(plan.forms))]
    return assemble(plan.tree, values)
