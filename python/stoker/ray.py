"""Stoker in Ray Data: `CollateFn` for `iter_torch_batches`, and `TransformFn` for `map_batches`.

docs/ray.md describes both.
"""

from __future__ import annotations

from typing import Any

try:
    from ray.data.collate_fn import ArrowBatchCollateFn
except ImportError as error:
    raise ImportError("stoker.ray needs Ray Data: pip install 'ray[data]'") from error

from stoker._arguments import whole
from stoker._arrow import collate
from stoker._pixels import is_tensor
from stoker._ray.transform import TransformFn

__all__ = ["CollateFn", "TransformFn"]


def _make_one_tensor(chunks: list[Any]) -> bool:
    return all(is_tensor(chunk) and chunk.shape[1:] == chunks[0].shape[1:] for chunk in chunks)


class CollateFn(ArrowBatchCollateFn):  # type: ignore[misc]
    """Gives the tensors of Ray's default, which Ray then pins and moves to the device.

    The options are those of `stoker.collate`. Several threads may call it at once.
    """

    def __init__(
        self,
        *,
        dtypes: Any = None,
        fill: Any = None,
        threads: int | None = None,
        copy: bool | None = True,
        combine_chunks: bool = True,
    ) -> None:
        self.dtypes = dtypes
        self.fill = fill
        self.threads = None if threads is None else whole("threads", threads)
        self.copy = copy
        self.combine_chunks = bool(combine_chunks)

    def __call__(self, batch: Any) -> dict[str, Any]:
        tensors: dict[str, Any] = collate(
            batch,
            threads=self.threads,
            dtypes=self.dtypes,
            output="torch",
            combine_chunks=self.combine_chunks,
            fill=self.fill,
            copy=self.copy,
        )
        if not self.combine_chunks and batch.num_rows:
            # An empty chunk of lists has no row to take its shape from.
            tensors = {name: list(filter(len, chunks)) for name, chunks in tensors.items()}
        # Beside anything but tensors, Ray would silently leave the batch on the CPU; and it would
        # join the rows of a ragged column as if they were chunks.
        for name, value in tensors.items():
            if not _make_one_tensor([value] if self.combine_chunks else value):
                raise TypeError(
                    f"column {name!r}, of {batch[name].type}, does not make one tensor, as it "
                    "holds text, a struct or rows of different sizes; drop it with drop_columns, "
                    "or call stoker.collate in an ArrowBatchCollateFn of your own"
                )
        return tensors
