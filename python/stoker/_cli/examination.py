"""The work of `check`: the engine decodes whole samples, and only its complaints are kept."""

from __future__ import annotations

import bisect
import functools
import threading
import warnings
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import closing
from dataclasses import dataclass, replace
from typing import Any, cast

import numpy as np

from stoker import transforms as T
from stoker._blocks.lanes import Lanes
from stoker._blocks.storage import read
from stoker._cli.console import progress
from stoker._cli.report import describe_error
from stoker._cli.stored import holders_of, members_of, named_columns
from stoker._cli.values import items_of
from stoker._collation import Collator
from stoker._cpus import available_cpus
from stoker._engine import Engine, Loaded
from stoker._errors import BadSampleError, StorageError
from stoker._feed import Feed, Load, Request
from stoker._fields import Field
from stoker._files import Files, Members
from stoker._followers import TargetField
from stoker._recipe import Recipe
from stoker._remote import ChangedError, MissingError
from stoker._selection import Selection
from stoker._source import Column, Indices, Source, name_sample
from stoker._video.clip import Check
from stoker._video.field import as_frames, require_pyav, video_names
from stoker.transforms._compose import compile_views

# Shrinking needs every pixel but keeps few, so batches stay small however large the pictures are.
_SHRINK = T.Resize((16, 16))
_MOST_SAMPLES_A_BATCH = 64
_MOST_BYTES_A_BATCH = 16 << 20


@dataclass(frozen=True)
class Finding:
    index: int
    key: str
    location: str
    field: str
    cause: str


@dataclass(frozen=True)
class Unreadable:
    location: str
    cause: str


class _TolerantEngine(Engine):
    """Hands over a failure of storage with its sample, so that the others are still judged."""

    def _bad_sample(self, name: str, status: int, code: int, message: str) -> BadSampleError:
        try:
            return super()._bad_sample(name, status, code, message)
        except StorageError as failure:
            return cast(BadSampleError, failure.with_traceback(None))


def _decodable_videos(source: Source) -> set[Column]:
    videos = {source.columns[name] for name in video_names(source)}
    try:
        if videos:
            require_pyav()
    except ImportError as error:
        warnings.warn(f"the videos are read but not decoded, since {error}", stacklevel=1)
        return set()
    return videos


def _selection(
    source: Source, names: Sequence[str], targets: Mapping[str, Any], videos: set[Column]
) -> Selection:
    selection = Selection(source, names, [Recipe()], targets)
    shrinking = Recipe(program=compile_views(_SHRINK)[0])
    # Afterwards, as a Selection would shrink one picture, and only if the rest could follow it.
    selection.fields = [
        replace(field, recipe=shrinking)
        if field.recipe and not isinstance(field, TargetField)
        else field
        for field in selection.fields
    ]
    for place, field in enumerate(selection.fields):
        if field.column in videos:
            column = field.column.changed(functools.partial(as_frames, field.name))
            selection.fields[place] = Field(field.name, column, replace(shrinking, clip=Check()))
    selection.make_engine = functools.partial(_TolerantEngine, beside=selection.beside)
    return selection


def _batch_size(selection: Selection) -> int:
    """Values other than pictures are held whole."""
    whole = (field for field in selection.fields if not field.recipe or field.recipe.clip)
    storages = [field.column.storage for field in whole]
    largest = sum(
        max((int(sizes.max()) for _, sizes in members_of(storage)), default=0)
        for storage in storages
        if isinstance(storage, Members)
    )
    return max(1, min(_MOST_BYTES_A_BATCH // max(largest, 1), _MOST_SAMPLES_A_BATCH))


def _unseen_holders(storage: Members, needed: Iterable[Column]) -> Indices:
    """Without those whose member is read anyway: "image" is a sample's "jpg" or else its "png"."""
    holders = holders_of(storage)
    for other in (column.storage for column in needed):
        if isinstance(other, Members) and set(storage.tags) < set(other.tags):
            rivals = tuple(set(other.tags) - set(storage.tags))
            holders = np.intersect1d(holders, holders_of(replace(other, tags=rivals)), True)
    return holders


class Examination:
    def __init__(self, source: Source, targets: Mapping[str, Any], threads: int | None) -> None:
        self.bad: dict[tuple[int, str], Finding] = {}
        self.unreadable: dict[str, Unreadable] = {}  # by file
        self._source = source
        self._targets = {**source.targets, **targets}
        self._videos = _decodable_videos(source)
        self._threads = threads or available_cpus()
        self._judged = np.zeros(source.size, bool)

    @property
    def checked(self) -> int:
        return int(self._judged.sum())

    def run(self) -> None:
        source = self._source
        # A loader would ask every sample for these, so one that lacks any is bad.
        needed = {source.column(name) for name in (*source.default_fields, *self._targets)}
        required, optional = [], {}
        for column, (name, *_) in named_columns(source).items():
            if column in needed or not isinstance(column.storage, Members):
                required.append(name)
            elif len(holders := _unseen_holders(column.storage, needed | self._videos)):
                optional[name] = holders
        self._decode("Checking", required, np.arange(source.size), first=True)
        # The engine leaves a sample at its first bad field.
        bad = np.unique(np.array([sample for sample, _ in self.bad], np.int64))
        for name in required:
            if source.columns[name] not in map(source.column, self._targets):
                self._decode(f"Checking {name}", [name], bad)
        for name, holders in optional.items():
            self._decode(f"Checking {name}", [name], holders)

    def _decode(self, title: str, names: list[str], samples: Indices, first: bool = False) -> None:
        self._judged[samples] |= first and not names
        if not names or not len(samples):
            return
        selection = _selection(self._source, names, self._targets, self._videos)
        size = _batch_size(selection)
        collator = Collator(selection, "numpy", several_views=False)
        feed = Feed(selection, collator, size, threads=self._threads, prefetch=self._threads + 1)
        with closing(feed), progress(title, len(samples), " samples") as advance:

            def mend(loaded: Loaded, load: Load) -> Loaded:
                nonlocal samples
                samples = samples[len(loaded.samples) :]
                self._judged[loaded.samples] |= first
                self._judge(selection, loaded, load)
                advance(len(loaded.samples))
                return Loaded(loaded.samples[:0], [], {})

            while len(samples):
                try:
                    list(feed.batches(_requests(samples, size, mend)))
                except StorageError as failure:
                    if selection.reads_blocks:
                        samples = self._without_block(samples, size, selection, failure)
                    elif isinstance(failure, MissingError | ChangedError):
                        samples = self._without_object(samples, size, failure)
                    else:
                        raise

    def _without_block(
        self, samples: Indices, size: int, selection: Selection, failure: StorageError
    ) -> Indices:
        """A block fails the whole batch, which is the first of these, that needs it."""
        columns = [field.column for field in (*selection.fields, *selection.beside)]
        for visit in Lanes(columns, 0).visits(samples[:size]):
            blocks = visit.lane.blocks
            try:
                read(visit.lane.storages, visit.block, threading.Event())
            except StorageError as error:
                place = blocks.describe(visit.block)
                cause = describe_error(error).removeprefix(f"{place} ")
                self.unreadable.setdefault(place, Unreadable(place, cause))
                lost = blocks.find(samples)[0] == visit.block
                self._judged[samples[lost]] = False
                return np.delete(samples, lost)
        raise failure

    def _without_object(self, samples: Indices, size: int, failure: StorageError) -> Indices:
        """A remote object fails the whole batch, which is the first of these, that needs it."""
        source, message = self._source, describe_error(failure)
        urls = [source.locate(sample) for sample in samples[:size].tolist()]
        url = next((each for each in urls if f"{each}: " in message), None)
        if url is None:
            raise failure
        self.unreadable.setdefault(url, Unreadable(url, message.partition(f"{url}: ")[2]))
        start = urls.index(url)
        end = bisect.bisect(samples, False, start, key=lambda each: source.locate(each) != url)
        self._judged[samples[start:end]] = False
        return np.delete(samples, slice(start, end))

    def _judge(self, selection: Selection, loaded: Loaded, load: Load) -> None:
        lost = any(isinstance(failure, StorageError) for failure in loaded.bad.values())
        if lost and self._source.repair():
            loaded = load(items_of(loaded.samples))
        for slot, failure in loaded.bad.items():
            self._note(selection, int(loaded.samples[slot]), failure)

    def _note(self, selection: Selection, sample: int, failure: Exception) -> None:
        source = self._source
        field, cause = _field_and_cause(selection, sample, failure)
        storage = source.columns[field].storage
        location = source.locate(sample)
        if isinstance(storage, Files):
            location = storage.root + storage.paths[sample]
        if isinstance(failure, StorageError):
            self._judged[sample] = False
            self.unreadable.setdefault(location, Unreadable(location, cause))
        else:
            (key,) = source.keys(np.array([sample]))
            self.bad.setdefault((sample, field), Finding(sample, key, location, field, cause))


def _requests(
    samples: Indices, size: int, mend: Callable[[Loaded, Load], Loaded]
) -> Iterator[Request]:
    for start in range(0, len(samples), size):
        yield Request(items_of(samples[start : start + size]), mend=mend)


def _field_and_cause(selection: Selection, sample: int, failure: Exception) -> tuple[str, str]:
    message = getattr(failure, "strerror", None) or str(failure)
    for name in selection.source.columns:
        if message.startswith(start := name_sample(selection.source, sample, name) + ": "):
            return name, message.removeprefix(start)
    return selection.names[0], message
