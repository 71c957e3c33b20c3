"""Makes the batch that torch's loader would make of some indices."""

from __future__ import annotations

import logging
from collections import defaultdict
from collections.abc import Hashable
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray
from PIL import Image
from torch.utils.data import default_collate

from stoker._cache import trim_cache
from stoker._engine import ITEM, Engine, Ticket
from stoker._errors import StorageError
from stoker._feed import Feed
from stoker._fields import Rows
from stoker._order import Order
from stoker._source import Indices
from stoker.torch._feeds import Feeds, join_images
from stoker.torch._layout import UNKNOWN, Places, as_integers, look_up, unknown_places
from stoker.torch._plan import Plan
from stoker.torch._steps import signature

logger = logging.getLogger("stoker")

# Only decides how far ahead to load, where a batch sampler does not say.
_USUAL_BATCH_SIZE = 32
_NO_FEED = -1


class Wanted(NamedTuple):
    index: Any  # whatever the sampler or the batch sampler gave
    seed: int
    number: int  # of the batch in its pass


class Share(NamedTuple):
    """The slots of a batch that one engine fills."""

    slots: Indices
    engine: Engine
    ticket: Ticket


@dataclass
class Pending:
    wanted: Wanted
    indices: list[Any]
    places: Places
    keys: NDArray[np.uint64]
    shares: list[Share]


class Reader:
    def __init__(self, loader: Any, plan: Plan, feeds: Feeds) -> None:
        self.dataset = loader.dataset
        self._collate = loader.collate_fn
        self._batched = loader.batch_sampler is not None
        self._places, self._parts, self._steps = plan.layout.places, plan.layout.parts, plan.steps
        self._stacks = (self._batched and self._collate is default_collate) and all(
            steps.head and not steps.tail and steps.head.kind is not Image.Image
            for steps in self._steps
        )
        self._feeds: list[Feed] = []
        # By part, with a last entry for UNKNOWN: its feed, and where its rows begin in that.
        self._feed_numbers = np.full(len(self._parts) + 1, _NO_FEED)
        self._offsets = np.zeros(len(self._parts) + 1, np.int64)
        self._reported: set[tuple[int, int]] = set()
        size = getattr(loader.batch_sampler, "batch_size", None) if self._batched else 1
        self._open_feeds(feeds, size if isinstance(size, int) else _USUAL_BATCH_SIZE, plan.threads)

    @property
    def prefetch(self) -> int:
        return max((feed.prefetch for feed in self._feeds), default=1)

    def submit(self, wanted: Wanted) -> Pending:
        indices = list(wanted.index) if self._batched else [wanted.index]
        numbers = as_integers(indices)
        places = unknown_places(len(indices)) if numbers is None else look_up(self._places, numbers)
        slots = np.arange(len(indices))
        keys = Order(max(len(slots), 1), False, wanted.seed).items(wanted.number, slots)["key"]
        items = np.zeros(len(indices), ITEM)
        items["sample"], items["key"] = places[:, 1] + self._offsets[places[:, 0]], keys
        feed_numbers, shares = self._feed_numbers[places[:, 0]], []
        for number in set(feed_numbers.tolist()) - {_NO_FEED}:
            chosen, engine = slots[feed_numbers == number], self._feeds[number].running_engine()
            shares.append(Share(chosen, engine, engine.submit(items[chosen])))
        again = wanted._replace(index=indices) if self._batched else wanted
        return Pending(again, indices, places, keys, shares)

    def collect(self, pending: Pending) -> Any:
        places, keys = pending.places.tolist(), pending.keys.tolist()
        loaded: dict[int, Any] = {}
        for share in pending.shares:
            rows = self._rows(share, places)
            if self._stacks and isinstance(rows, np.ndarray) and len(rows) == len(places):
                targets = tuple(self._parts[part].target(row) for part, row in places)
                return [torch.from_numpy(rows), default_collate(targets)]
            loaded.update(zip(share.slots.tolist(), rows, strict=True))
        samples = [
            self.dataset[pending.indices[slot]]
            if part == UNKNOWN
            else self._sample(part, row, loaded.get(slot), keys[slot])
            for slot, (part, row) in enumerate(places)
        ]
        return self._collate(samples if self._batched else samples[0])

    def end_pass(self) -> None:
        if any(feed.stats()["surveyed"] for feed in self._feeds):
            trim_cache()

    def _open_feeds(self, feeds: Feeds, batch_size: int, threads: int) -> None:
        """Parts that are stored and transformed alike share an engine, which stacks them."""
        groups: dict[tuple[Hashable, Hashable], list[int]] = defaultdict(list)
        for number, (part, steps) in enumerate(zip(self._parts, self._steps, strict=True)):
            if steps.head is not None and len(part.images):
                shape = getattr(part.images, "shape", ())[1:]
                groups[signature(steps.head.program), shape].append(number)
        feeds.renew()
        for (alike, _), numbers in groups.items():
            images, head = (
                [self._parts[each].images for each in numbers],
                self._steps[numbers[0]].head,
            )
            assert head is not None
            self._feed_numbers[numbers] = len(self._feeds)
            self._offsets[numbers] = np.cumsum([0, *map(len, images[:-1])])
            self._feeds.append(
                feeds.get(join_images(images), head.program, alike, batch_size, threads)
            )

    def _rows(self, share: Share, places: list[Any]) -> Rows:
        """None stands for an image that is left to Pillow, which either loads it as it does for
        torch, or raises what a script written for torch expects."""
        try:
            loaded = share.engine.collect(share.ticket)
        except StorageError:
            return [None] * len(share.slots)
        if not loaded.bad:
            return loaded.rows[0]
        for slot, error in loaded.bad.items():
            part, row = places[share.slots[slot]]
            if (part, row) not in self._reported:
                self._reported.add((part, row))
                logger.warning("leaving to Pillow %s", error)
        return [None if slot in loaded.bad else row for slot, row in enumerate(loaded.rows[0])]

    def _sample(self, number: int, row: int, pixels: NDArray[Any] | None, key: int) -> Any:
        part, steps = self._parts[number], self._steps[number]
        if steps.head is None:
            image = part.open(row)
        else:
            image = (
                steps.head(part.open(row), key) if pixels is None else steps.head.present(pixels)
            )
        return steps.finish(image, key), part.target(row)
