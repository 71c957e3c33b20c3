"""A transform as a function for `map_batches`."""

from __future__ import annotations

import itertools
from collections.abc import Sequence
from dataclasses import replace
from typing import Any, Literal

import pyarrow as pa

from stoker import _core
from stoker._arguments import as_sequence, number, one_of, whole
from stoker._bad_samples import BadSamples
from stoker._cpus import MOST_THREADS
from stoker._engine import Loaded
from stoker._ray.decoder import Decoder, Seeding
from stoker._ray.images import Images, to_arrow
from stoker._ray.runtime import given_cpus, passes_so_far
from stoker._recipe import Mode, Recipe
from stoker.transforms._compose import compile_views


def _without_rows(table: pa.Table, rows: list[int]) -> pa.Table:
    """pyarrow slices every type, but cannot filter those with views of text."""
    gaps = itertools.pairwise([-1, *rows, table.num_rows])
    runs = [table[before + 1 : after] for before, after in gaps if after > before + 1]
    return pa.concat_tables(runs or [table[:0]])


class TransformFn:
    """Decodes and transforms a column of images, for `map_batches(batch_format="pyarrow")`.

    Ray runs an instance in tasks, and the class with `fn_constructor_kwargs` in actors.
    docs/ray.md describes the options.
    """

    __module__ = "stoker.ray"

    def __init__(
        self,
        transform: Any = None,
        *,
        column: str = "image",
        into: str | Sequence[str] | None = None,
        key: str | None = None,
        seed: int | None = None,
        epoch: int | None = None,
        mode: Mode | None = None,
        exif: bool = True,
        threads: int | None = None,
        on_error: Literal["raise", "skip"] = "raise",
        max_bad_share: float = 0.05,
        max_pixels: int = _core.MAX_PIXELS,
        max_scans: int = _core.MAX_SCANS,
        max_bytes: int = _core.MAX_BYTES,
    ) -> None:
        if on_error == "replace":  # type: ignore[comparison-overlap]
            raise ValueError(
                'a substitute would depend on how Ray cuts batches; use on_error="skip", after '
                "which Ray fills the batches up again"
            )
        if seed is None and epoch is not None:
            raise ValueError("epoch= needs a seed=; without one, every draw is new")
        self._transform = transform
        self._recipe = Recipe(mode, exif, max_pixels, max_scans)
        self._column, self._key = column, key
        self._into: list[str] = as_sequence(column if into is None else into)
        self._seed = None if seed is None else whole("seed", seed, -(2**63), 2**64 - 1) % 2**64
        self._epoch = None if epoch is None else whole("epoch", epoch)
        self._threads = None if threads is None else whole("threads", threads, 1, MOST_THREADS)
        self._max_bytes = whole("max_bytes", max_bytes, 1)
        self._bad_samples = BadSamples(
            one_of("on_error", on_error, ("raise", "skip")),
            number("max_bad_share", max_bad_share, 0, 1),
            pass_size=0,
            several_ranks=False,
        )
        self._decoder: Decoder | None = None
        # A mistake is reported here, rather than from every worker.
        self._views()

    def __getstate__(self) -> dict[str, Any]:
        return {**self.__dict__, "_decoder": None}

    def __call__(self, batch: pa.Table) -> pa.Table:
        if not isinstance(batch, pa.Table):
            raise TypeError(
                f"TransformFn takes an Arrow table, not a {type(batch).__name__}; give "
                'map_batches batch_format="pyarrow"'
            )
        images = Images(batch, self._column, self._key)
        if self._decoder is None:
            self._decoder = Decoder(self._views(), self._threads or given_cpus(), self._max_bytes)
        loaded = self._decoder.run(images, batch.num_rows, self._seeding())
        self._bad_samples.judge(loaded, batch.num_rows)
        return self._assemble(batch, loaded)

    def _seeding(self) -> Seeding | None:
        if self._seed is None:
            return None
        return Seeding(self._seed, passes_so_far() if self._epoch is None else self._epoch)

    def _views(self) -> list[Recipe]:
        programs = compile_views(self._transform)
        if len(programs) != len(self._into) or len(set(self._into)) < len(self._into):
            raise ValueError(
                f"into= must name a column for each of the {len(programs)} views of the "
                f"transform, not {self._into}"
            )
        if any(program.form.dtype == "bfloat16" for program in programs):
            raise ValueError("Arrow has no bfloat16; use float16, or give CollateFn the dtype")
        if any(program.needs_boxes for program in programs):
            raise ValueError("the transform needs boxes, which only a Loader has as targets=")
        return [replace(self._recipe, program=program) for program in programs]

    def _assemble(self, batch: pa.Table, loaded: Loaded) -> pa.Table:
        """The views stand where the images stood."""
        place = batch.column_names.index(self._column)
        others = batch.remove_column(place)
        if taken := set(self._into).intersection(others.column_names):
            raise ValueError(f"the batch already has a column {min(taken)!r}; choose another into=")
        if loaded.bad and others.num_columns:
            others = _without_rows(others, sorted(loaded.bad))
        fields, columns = list(others.schema), others.columns
        views = list(map(to_arrow, loaded.rows, self._into))
        columns[place:place] = views
        fields[place:place] = map(pa.field, self._into, (view.type for view in views))
        return pa.Table.from_arrays(columns, schema=pa.schema(fields))
