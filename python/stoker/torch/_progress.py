"""How far a pass has come, as a state from which another loader can go on.

Torch's samplers cannot jump, so a pass is resumed by running its sampler again with the draws that
it made at first, and dropping the indices that were handed over.
"""

from __future__ import annotations

import contextlib
import copy
import itertools
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import Any

from stoker._arguments import whole
from stoker.torch._digests import digest_batch, digest_index
from stoker.torch._generators import States
from stoker.torch._orderers import Orderers
from stoker.torch._streams import Bookmarks

KIND, VERSION = "stoker.torch", 1
_WAY_OUT = "To go on now, load {} instead, which starts the epoch afresh"


def check_state(state: Mapping[str, Any], length: int | None, orderers: Orderers) -> None:
    if not isinstance(state, Mapping) or state.get("kind") != KIND:
        raise ValueError("this is not the state of a stoker.torch.DataLoader; {} starts afresh")
    if state["version"] != VERSION:
        raise ValueError(f"the state has version {state['version']}; it needs a newer Stoker")
    if state["finished"] or not whole("batches", state["batches"]):
        return
    for name, present in {"length": length, **orderers.batching}.items():
        if state[name] != present:
            raise ValueError(
                f"the state is from the middle of a pass whose {name} was {state[name]}, and this "
                f"loader's is {present}; use the same data, arguments and number of ranks, or a "
                "state from the end of an epoch"
            )
    if not state.get("in_order", True) and _own_bookmarks(state, orderers) is None:
        raise ValueError(
            "the state is from the middle of a pass with in_order=False, and does not say which "
            f"batches were handed over; save with in_order=True. {_WAY_OUT}"
        )


def _own_bookmarks(state: Mapping[str, Any], orderers: Orderers) -> Any:
    """Those of the workers, if this process can go on from them."""
    saved = state.get("workers")
    if saved is None or not orderers.workers_have_states or not orderers.saved_here(state):
        return None
    # A worker without a state is read again, which needs the seed that it had: that of its first
    # pass. If all are, it is better done in order, where that is checked.
    known = [place["state"] is not None for place in saved["places"]]
    has_seeds = bool(state["draws"].get("open"))
    return saved if all(known) or (has_seeds and (any(known) or not state["in_order"])) else None


class Progress:
    """Of one pass. It holds no batch and no worker, so a loader may keep it after a `break`."""

    def __init__(self, orderers: Orderers, seed: int | None, saved: Mapping[str, Any]) -> None:
        self.orderers = orderers
        self.seed = seed
        self.batches: int = saved.get("batches", 0)
        self.finished = False
        self.in_order = True
        self.bookmarks: Bookmarks | None = None
        if orderers.workers_have_states:
            workers = orderers.batching["num_workers"] or 0
            self.bookmarks = Bookmarks(workers, _own_bookmarks(saved, orderers))
        # The index of each batch that is under way, with the sampler's state after it.
        self.drawn: deque[tuple[Any, Any]] = deque()
        self.latest: tuple[Any, Any] | None = None
        self._saved = saved
        self._opening: int | None = saved.get("opening")  # the digest of a stream's first batch
        self._epoch = saved.get("epoch", orderers.epoch)
        self._draws: dict[str, States] = dict(saved.get("draws", {}))
        self._indices: Iterator[Any] = iter(())
        self._peeked: list[Any] = []

    def open(
        self, source: Iterable[Any], iterate: Callable[[Any], Iterator[Any]] = iter
    ) -> Iterator[Any]:
        """Iterates over a sampler or a stream, from where the saved pass had come to."""
        with self._repeatable("open"):
            iterator = iterate(source)
        return itertools.chain(self._first(iterator), iterator)

    def open_indices(self, sampler: Iterable[Any]) -> Iterator[Any]:
        if self.orderers.sampler is not None and self._saved.get("sampler") is not None:
            # Torch opens a sampler twice, and the first time may use up its position.
            self.orderers.sampler.load_state_dict(copy.deepcopy(self._saved["sampler"]))
        self._indices = self.open(sampler)
        return self._noted(self._indices)

    def pass_over(self, count: int) -> None:
        """Counts batches that raised, which came before the one that is being handed over."""
        for _ in range(min(count, len(self.drawn) - 1)):
            self.drawn.popleft()
            self.batches += 1

    def save(self, length: int | None) -> dict[str, Any]:
        finished = self.finished or self.seed is None or self._is_at_end(length)
        index, sampler = self.latest or (None, self._saved.get("sampler"))
        dataset = self.orderers.dataset
        state = {
            "kind": KIND,
            "version": VERSION,
            "finished": finished,
            "batches": self.batches,
            "length": length,
            **self.orderers.batching,
            "seed": self.seed,
            "rank": self.orderers.rank,
            "process": self.orderers.process,
            "in_order": self.in_order,
            "epoch": self._epoch,
            "draws": {} if finished else self._draws,
            "latest": digest_index(index) if self.latest else self._saved.get("latest"),
            "opening": self._opening,
            "workers": None if finished or self.bookmarks is None else self.bookmarks.save(),
            "generators": self.orderers.generators.read_own(),
            "sampler": self.orderers.sampler_state() if finished else sampler,
            "dataset": None if dataset is None else dataset.state_dict(),
        }
        if self.seed is None:
            state["draws"] = {"upcoming": self.orderers.generators.read_all()}
        return copy.deepcopy(state)

    def _is_at_end(self, length: int | None) -> bool:
        """Lightning stops at the length, and never asks for a batch too many."""
        if self.batches != length or self.drawn:
            return False
        # This also lets the sampler make its last draws, which the next epoch's order follows.
        self._peeked = self._peeked or list(itertools.islice(self._indices, 1))
        return not self._peeked

    def _repeatable(self, moment: str) -> contextlib.AbstractContextManager[None]:
        if moment in self._saved.get("draws", ()):
            return self.orderers.generators.replaying(self._draws[moment])
        self._draws[moment] = {}
        return self.orderers.generators.recording(self._draws[moment])

    def _first(self, iterator: Iterator[Any]) -> Iterator[Any]:
        self._epoch = self.orderers.epoch
        repeats = 0 if self._jumps() else self.batches
        with self._repeatable("first"):
            for number, item in enumerate(itertools.islice(iterator, repeats)):
                if self.orderers.is_stream and number == 0:
                    self._compare("opening", digest_batch(item))
                elif not self.orderers.is_stream and number == repeats - 1:
                    self._compare("latest", digest_index(item))
            item = None
            first = list(itertools.islice(iterator, 1))
        if first and self.orderers.is_stream and not self.batches:
            self._opening = digest_batch(first[0])
        if first:
            yield first.pop()

    def _jumps(self) -> bool:
        """Whether state methods have already brought the order to the saved batch."""
        if self.bookmarks is not None:
            return self.bookmarks.is_restored
        if self.orderers.is_stream:
            return self.orderers.dataset is not None and self._saved.get("dataset") is not None
        return self.orderers.sampler is not None and self._saved.get("sampler") is not None

    def _compare(self, name: str, digest: int | None) -> None:
        saved, orderers = self._saved, self.orderers
        if orderers.saved_here(saved) and saved.get(name) not in (None, digest):
            culprit, remedy = "sampler", "from a generator that is one of its attributes"
            if orderers.is_stream:
                culprit, remedy = "dataset", "from a global generator, without persistent workers"
            raise RuntimeError(
                f"the {culprit} did not repeat the order that the state was saved in, so the rest "
                "of this epoch would repeat or miss samples; give it state_dict and "
                f"load_state_dict, or draw its order at its start, {remedy}. {_WAY_OUT}"
            )

    def _noted(self, indices: Iterator[Any]) -> Iterator[Any]:
        stateful = self.orderers.sampler is not None
        for index in indices:
            while True:
                # A batch sampler may fill one list again and again.
                noted = index.copy() if isinstance(index, list) else index
                self.drawn.append((noted, self.orderers.sampler_state() if stateful else None))
                yield index
                if not self._peeked:
                    break
                index = self._peeked.pop()
