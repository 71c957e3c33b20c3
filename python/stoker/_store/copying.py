"""`stoker.store`: any dataset into a new store."""

from __future__ import annotations

import itertools
from collections.abc import Generator, Iterable, Iterator, Mapping, Sequence
from contextlib import closing
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from stoker._dataset import Dataset
from stoker._open import open as open_dataset
from stoker._parallel import Job
from stoker._remote.urls import is_within
from stoker._sources.joined import opened_sources
from stoker._store import contents, from_stoker
from stoker._store.inference import Known, infer_schema, matched
from stoker._store.preparation import Preparation
from stoker._store.samples import (
    Columns,
    Map,
    as_columns,
    grouped,
    is_table,
    own,
    samples_of,
)
from stoker._store.schema import ClassLabel, Schema, checked_schema
from stoker._store.store import Store, Url, accept_columns, adopted, place_to_write, thread_count
from stoker._store.writer import Writer
from stoker._zarr.metadata import Place

_TASKS_A_THREAD = 4
# What a map or a transform makes of a sample may be far larger than the sample.
_CHANGED_A_THREAD = 16


def store(
    dataset: Any,
    url: Url,
    schema: Schema | None = None,
    *,
    fields: Sequence[str] | None = None,
    map: Map | None = None,
    transform: Any = None,
    targets: Mapping[str, Any] | None = None,
    overwrite: bool = False,
    storage_options: Mapping[str, Any] | None = None,
    threads: int | None = None,
    fsync: bool = True,
) -> Store:
    """Writes a whole dataset, in its order, to a new store, and gives that open for reading.

    `dataset` comes from `stoker.open`, or is any map-style or iterable dataset. `schema` names the
    fields that are not to be inferred. `fields` chooses those to keep, or names a tuple's items.
    As in a Loader, `map` goes from a sample to a dict, and `transform` is for the image, which
    `targets` follow. After a failure there is no new store. See docs/store.md.
    """
    if isinstance(fields, str) or (fields is not None and not fields):
        raise TypeError("fields must be a sequence of names, such as ('image', 'label')")
    given = checked_schema(schema) if schema else {}
    place, threads = place_to_write(url, storage_options), thread_count(threads)
    contents.find_replaced(place, (), overwrite)
    dataset = open_dataset(dataset) if isinstance(dataset, Store) or is_table(dataset) else dataset
    _refuse_own_source(dataset, place)
    with Job("Storing", _length(dataset), " samples", threads) as job:
        plan = _Plan(job, threads, fields, [*given], map, transform, targets)
        batches, known = plan.read(dataset)
        with closing(batches):
            first = next(batches, None)
            if first is None and not given:
                raise ValueError("the dataset has no samples; stoker.create makes an empty store")
            chosen = infer_schema(first, known, given) if first else given
            every = itertools.chain([first] if first else [], batches)
            accepted = _accepted(matched(every, known, given), chosen, threads)
            ahead = list(itertools.islice(accepted, 1))  # A schema that is wrong replaces nothing.
            with Writer.creating(place, chosen, overwrite, threads, fsync) as writer:
                for columns, rows in itertools.chain(ahead, accepted):
                    writer.append(columns, rows)
                    job.advance(rows)
    writer.close()
    return adopted(place, writer.manifest, threads)


def _length(dataset: Any) -> int | None:
    try:
        return len(dataset)
    except TypeError:
        return None


def _refuse_own_source(dataset: Any, place: Place) -> None:
    """A bucket has nowhere to keep the new shards until the old ones have been read."""
    if place.bucket and isinstance(dataset, Dataset) and _length(dataset):
        sources = (each.locate(0) for each in opened_sources(dataset._source) if each.size)
        if any(is_within(source, place.url) for source in sources):
            raise ValueError(f"the dataset is read from {place.url}; store it somewhere else")


def _accepted(batches: Iterable[Columns], schema: Schema, threads: int) -> Iterator[Any]:
    done = 0
    for batch in batches:
        batch = {n: from_stoker.without_added_channel(batch[n], schema.get(n)) for n in batch}
        try:
            columns, rows = accept_columns(schema, batch, threads)
        except (TypeError, ValueError) as error:
            error.add_note(
                f"in the samples from {done} on; what is not in schema= follows the first samples"
            )
            raise
        yield columns, rows
        done += rows


@dataclass
class _Plan:
    job: Job
    threads: int
    fields: Sequence[str] | None
    in_schema: Sequence[str]
    map: Map | None
    transform: Any
    targets: Mapping[str, Any] | None

    def read(self, dataset: Any) -> tuple[Generator[Columns], Known]:
        """The batches, and what is known of their fields."""
        if self.targets and (self.transform is None or not isinstance(dataset, Dataset)):
            raise ValueError("targets= goes with transform= and a dataset from stoker.open")
        if isinstance(self.transform, list | tuple):
            raise TypeError("a store keeps one view of an image; for several steps, use a Compose")
        known: Known
        if isinstance(dataset, Dataset):
            batches, known = self._read_stoker(dataset), from_stoker.known_features(dataset)
        else:
            samples, known = samples_of(dataset, as_files=self.map is None)
            batches = self._prepared(map(own, samples))
        if self.transform is not None:
            known = {
                name: each
                for name, each in known.items()
                if name != "image" and isinstance(each, ClassLabel | np.dtype)
            }
        # A map may give a field another meaning, such as other classes.
        return batches, {} if self.map else known

    def _refuse_leaving_out(self, data: Dataset) -> None:
        sees_all = self.map and self.transform is None
        if data._source.unbatched and not self.fields and not sees_all:
            raise ValueError(
                f"the store would lack {', '.join(map(repr, data._source.unbatched))}; name the "
                "fields to keep in fields=, and have map= fill in any that some samples lack"
            )

    def _read_stoker(self, data: Dataset) -> Generator[Columns]:
        self._refuse_leaving_out(data)
        if self.transform is not None:
            steps = {"map": self.map, "transform": self.transform, "targets": self.targets}
            batches = from_stoker.loaded_batches(data, self.fields, self.threads, **steps)
        elif self.map:
            plan = (
                self
                if self.fields
                else replace(self, map=from_stoker.without_extras(data, self.map))
            )
            batches = plan._prepared(from_stoker.stored_samples(data, self.threads))
        else:
            batches = from_stoker.stored_batches(data, self.fields, self.threads)
        with closing(batches):
            yield from (
                batches if self.fields else from_stoker.without_numbering(batches, data._source)
            )
        self._refuse_leaving_out(data)  # A stream may have met more.

    def _prepared(self, samples: Iterable[Any]) -> Generator[Columns]:
        """The dataset is read on this thread, as it may not be safe on others."""
        changes = bool(self.map) or self.transform is not None
        prepare = Preparation(self.job, self.fields, self.in_schema, self.map, self.transform)
        done = 0
        for group in grouped(samples, _CHANGED_A_THREAD * self.threads if changes else None):
            numbered = list(enumerate(group, done))
            step = -(-len(group) // (_TASKS_A_THREAD * self.threads))
            parts = [numbered[start : start + step] for start in range(0, len(group), step)]
            prepared = self.job.map(lambda part: list(itertools.starmap(prepare, part)), parts)
            yield as_columns(list(itertools.chain.from_iterable(prepared)), done)
            done += len(group)
