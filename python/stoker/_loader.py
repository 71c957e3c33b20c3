"""The loader: joins an order, an engine and a selection of fields."""

from __future__ import annotations

import copy
import functools
from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any, Literal, Self

from numpy.typing import ArrayLike

from stoker import _core
from stoker._arguments import one_of, whole
from stoker._bad_samples import OnError
from stoker._batch_transform import BatchTransform
from stoker._bundles import bundle_size
from stoker._cache import parse_size
from stoker._cuda.placement import Decode, resolve_placement
from stoker._dataset import Dataset
from stoker._engine import Loaded
from stoker._epochs import IndexedEpochs
from stoker._feed import Feed, Load, Request
from stoker._map.selection import MappedSelection
from stoker._order import Schedule, Step
from stoker._outputs import OUTPUTS, BatchForm, Output, fit_axes
from stoker._pixels import dtype_name
from stoker._progress import Pass, Progress
from stoker._ranks import confirm_ranks, resolve_ranks
from stoker._reading import Reading
from stoker._recipe import Mode, Recipe
from stoker._sampling import Shuffle, check_full_batches
from stoker._stream.dataset import Stream
from stoker._stream.epochs import StreamEpochs
from stoker._trainer import require_callback
from stoker._video.clip import Clip
from stoker._video.field import require_pyav
from stoker.transforms._compose import compile_views


def _check_decoding(recipe: Recipe, on_gpu: bool, cached: bool, several_views: bool) -> None:
    lossy = ["draft=True"] * bool(recipe.draft) + ['decode="gpu"'] * on_gpu
    if len(lossy) > 1:
        raise ValueError(f"{' and '.join(lossy)} are two ways to decode; choose one")
    if lossy and cached:
        raise ValueError(
            f"with both {lossy[0]} and cache=, a sample's pixels would depend on whether it "
            "fitted the cache; choose one"
        )
    if lossy and several_views:
        raise ValueError(f"several views share one full-size decode; leave {lossy[0]} out")
    if recipe.clip is None:
        return
    if not isinstance(recipe.clip, Clip):
        raise TypeError(f'clip must be like stoker.Clip(16, start="random"), not {recipe.clip!r}')
    if for_pictures := lossy + ["cache="] * cached:
        raise ValueError(f"{for_pictures[0]} is for pictures, and does not go with clip=")
    require_pyav()


class Loader:
    """Iterates over a dataset in batches, a new epoch with each pass.

    docs/loader.md describes the options, and docs/guarantees.md what may be relied on.
    """

    def __init__(
        self,
        data: Dataset,
        batch_size: int,
        *,
        fields: Sequence[str] | None = None,
        mode: Mode | None = None,
        exif: bool = True,
        clip: Clip | None = None,
        map: Callable[..., Mapping[str, Any]] | None = None,
        transform: Any = None,
        targets: Mapping[str, Any] | None = None,
        batch_transform: Any = None,
        shuffle: Shuffle = None,
        seed: int = 0,
        drop_last: bool = False,
        weights: ArrayLike | Literal["balanced"] | None = None,
        samples_per_epoch: int | None = None,
        distributed: bool | None = None,
        rank: int | None = None,
        world_size: int | None = None,
        threads: int | None = None,
        prefetch: int | None = None,
        output: Output | None = None,
        dtype: Any = None,
        channels_last: bool = False,
        device: Any = None,
        decode: Decode = "cpu",
        draft: bool = False,
        cache: str | int | None = None,
        on_error: OnError = "raise",
        max_bad_share: float = 0.05,
        max_pixels: int = _core.MAX_PIXELS,
        max_scans: int = _core.MAX_SCANS,
        max_bytes: int = _core.MAX_BYTES,
    ) -> None:
        if not isinstance(data, Dataset):
            raise TypeError(f"data must come from stoker.open(), not be a {type(data).__name__}")
        self.dataset = data
        self.batch_size = whole("batch_size", batch_size, 1)
        self.rank, self.world_size = resolve_ranks(distributed, rank, world_size)
        self._distributed = distributed if rank is None else False
        self._reading = Reading(map, threads, on_error, max_bad_share, max_bytes)
        self._cache_bytes = 0 if cache is None else parse_size(cache, "cache")
        self._placement = resolve_placement(device, decode, output)
        self._recipe = Recipe(
            mode=mode,
            exif=exif,
            max_pixels=max_pixels,
            max_scans=max_scans,
            dtype=None if dtype is None else dtype_name(dtype),
            channels_last=channels_last,
            draft=draft,
            packing=self._placement.packing if self._placement and not clip else None,
            clip=clip,
        )
        several_views = isinstance(transform, list | tuple) and len(transform) > 1
        _check_decoding(self._recipe, decode == "gpu", bool(self._cache_bytes), several_views)
        self._set_up_order(shuffle, seed, weights, samples_per_epoch, bool(drop_last))
        self._set_up_fields(fields, transform, targets, output)
        self._set_up_feed(batch_transform, prefetch)

    def __len__(self) -> int:
        """The steps of a whole epoch, the same on every rank."""
        if not self._epochs.has_length:
            raise TypeError(
                "nothing says how many samples a stream has; give the Loader samples_per_epoch="
            )
        return len(self._schedule)

    def __bool__(self) -> bool:
        return True

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def __iter__(self) -> Iterator[Any]:
        # A generator does nothing before its first batch is asked for, so set_epoch still counts.
        confirm_ranks(self._distributed, self.rank, self.world_size)
        require_callback(self.world_size)
        self._feed.running_engine()
        current = self._progress.begin()
        locality = current.order.locality(self.world_size)
        finished = False
        try:
            yield from self._feed.batches(self._requests(current), locality)
            finished = True
        finally:
            self._progress.end(current, finished)

    @property
    def epoch(self) -> int:
        """The epoch in progress or, between passes, the next one."""
        progress = self._progress
        return (progress.reached if self._in_a_pass else progress.upcoming).epoch

    def set_epoch(self, epoch: int) -> None:
        """Chooses the next pass's epoch. Naming a restored epoch keeps the restored position."""
        self._progress.set_epoch(epoch)

    def state_dict(self) -> dict[str, Any]:
        """A few numbers and strings that say which batches have been handed over."""
        return self._epochs.save(self._progress)

    def load_state_dict(self, state: Mapping[str, Any]) -> None:
        """Makes the next pass go on from a state, with its seed and its kind of shuffle. Any
        rank's state serves all, except for a stream."""
        if state and not isinstance(state, Mapping):
            raise TypeError(f"a state is the dict from state_dict(), not a {type(state).__name__}")
        if state:
            self._epochs.restore(self._progress, state)

    def stats(self) -> dict[str, Any]:
        """Totals so far: how long the consumer waited, and where the workers' time went."""
        return self._feed.stats()

    def explain(self) -> str:
        """Says what the loader will do, and which transforms run natively."""
        data, kind = self._epochs.describe(self._progress.order)
        steps = f"{len(self):,} steps" if self._epochs.has_length else "steps"
        lines = [
            f"data: {data}; fields {', '.join(self._selection.names)}",
            f"order: {kind}; rank {self.rank} of {self.world_size}; "
            f"{steps} of up to {self.batch_size}",
            f"threads: {self.threads}; kernels: {_core.simd_level()}; prefetch: {self.prefetch}",
        ]
        if isinstance(self._selection, MappedSelection):
            lines.append(f"map: {self._selection.mapper!r}: in Python, on the workers")
        if self._recipe.clip is not None:
            lines.append(f"clip: {self._recipe.clip!r}: decoded by PyAV, on the workers")
        if self._placement is not None:
            lines.append(f"device: {self._placement}")
        for program in self._programs:
            title = f"view {program.view}" if len(self._programs) > 1 else "transform"
            lines += (f"{title}: {note}" for note in program.notes)
        for column, target in self._selection.targets.items():
            lines.append(f"target: {self._selection.name_of(column)}, as {target}")
        if self._batch_transform is not None:
            lines += (f"batch: {note}" for note in self._batch_transform.notes())
        return "\n".join(lines)

    def close(self) -> None:
        """Stops the workers for good. Batches that were handed over stay valid."""
        self._feed.close()
        self._epochs.close()

    def _set_up_order(
        self, shuffle: Shuffle, seed: int, weights: Any, length: int | None, drop_last: bool
    ) -> None:
        data, reading, ranks = self.dataset, self._reading, (self.rank, self.world_size)
        self._epochs = (
            StreamEpochs(data, *ranks, reading.max_bytes, bool(self._cache_bytes))
            if isinstance(data, Stream)
            else IndexedEpochs(data, reading)
        )
        order = self._epochs.choose_order(shuffle, seed, weights, length)
        self._schedule = Schedule(0, order.length, self.batch_size, *ranks, drop_last)
        check_full_batches(self._schedule, reading.on_error)
        self._progress = Progress(order, self.world_size > 1)

    def _set_up_fields(
        self,
        names: Sequence[str] | None,
        transform: Any,
        targets: Mapping[str, Any] | None,
        output: Output | None,
    ) -> None:
        output = one_of("output", output or ("torch" if self._placement else "numpy"), OUTPUTS)
        self._programs = compile_views(transform, for_clips=self._recipe.clip is not None)
        fit_axes(self._programs, output, self._recipe.channels_last)
        views = [replace(self._recipe, program=program) for program in self._programs]
        self._selection = self._reading.select(self.dataset._source, names, views, targets)
        as_list = isinstance(transform, list | tuple)
        self._collator = self._reading.collator(self._selection, output, as_list)

    def _set_up_feed(self, batch_transform: Any, prefetch: int | None) -> None:
        selection, reading = self._selection, self._reading
        self._batch_transform = None
        if batch_transform is not None:
            self._batch_transform = BatchTransform(batch_transform, selection, self._collator)
        steps = reading.map, batch_transform, self._placement
        plain = all(step is None for step in steps) and not selection.beside
        self._feed = Feed(
            selection,
            self._collator,
            self.batch_size,
            batch_transform=self._batch_transform,
            threads=reading.threads,
            prefetch=prefetch,
            max_bytes=reading.max_bytes,
            cache_bytes=self._cache_bytes,
            placement=self._placement,
            bundle_size=bundle_size(selection.fields, self.batch_size) if plain else 1,
        )
        self.threads, self.prefetch = self._feed.threads, self._feed.prefetch

    @property
    def _form(self) -> BatchForm:
        planar = any(each.form.channels_first is not False for each in self._programs)
        return BatchForm(
            self._collator.output,
            on_gpu=self._placement is not None,
            strided=self._recipe.channels_last and planar,
            views=len(self._programs) if self._collator.several_views else None,
            always_full=self._schedule.drop_last,
        )

    @property
    def _in_a_pass(self) -> bool:
        return self._feed.open_passes > 0

    def _twin(self) -> Self:
        """One with the same data and options, but its own place, statistics and threads."""
        twin = copy.copy(self)
        twin._progress = Progress(self._progress.order, self.world_size > 1)
        twin._epochs = copy.copy(self._epochs)
        twin._feed = copy.copy(self._feed)
        twin._feed.counts = Counter()
        twin._feed.prefetch = 1
        return twin

    def _steps_left(self) -> int:
        """Those of the next pass, which are fewer than `len` if it goes on from a state."""
        return len(replace(self._schedule, start=self._progress.upcoming.position))

    def _requests(self, current: Pass) -> Iterator[Request]:
        seats = current.order.seats(self.world_size)
        schedule = replace(self._schedule, start=current.start.position, seats=seats)
        share = (schedule.boundary(len(schedule)) - schedule.start) // self.world_size
        bad = self._reading.bad_samples(share, self.world_size > 1)

        def mend(step: Step, loaded: Loaded, load: Load) -> Loaded:
            before = bad.count
            loaded = bad.mend(loaded, step.positions, lambda *which: load(step.items(*which)))
            self._feed.counts["bad_samples"] += bad.count - before
            return loaded

        for step in self._epochs.steps(current, schedule):
            draws = None
            if self._batch_transform is not None:
                draws = self._batch_transform.draw(
                    current.order.seed, current.start.epoch, self.rank, step.start
                )
            yield Request(
                step.first_items(),
                draws,
                functools.partial(mend, step),
                functools.partial(self._epochs.hand_over, self._progress, current, step),
            )
