"""How far a pass has come, as a state from which another loader can go on.

Torch's samplers cannot jump, so a pass is resumed by running its sampler again with the draws that
it made at first, and dropping the indices that were handed over.
"""

from __future__ import annotations

import contextlib
import copy
import itertools
import warnings
from collections import deque
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

from stoker import _core
from stoker._arguments import whole
from stoker.torch._generators import States
from stoker.torch._layout import as_integers
from stoker.torch._orderers import Orderers

KIND, VERSION = "stoker.torch", 1


def _digest(index: Any) -> int | None:
    numbers = as_integers(index if hasattr(index, "__len__") else [index])
    return None if numbers is None else _core.checksum(numbers) >> 1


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
    if state["num_workers"] and not state["draws"].get("open"):
        warnings.warn(
            "the state is from a later pass of persistent workers, whose generators cannot be "
            "restored; if the iterable dataset shuffles with those, this epoch may repeat or miss "
            "samples, which persistent_workers=False avoids",
            stacklevel=3,
        )


class Progress:
    """Of one pass. It holds no batch and no worker, so a loader may keep it after a `break`."""

    def __init__(self, orderers: Orderers, seed: int | None, saved: Mapping[str, Any]) -> None:
        self.orderers = orderers
        self.seed = seed
        self.batches: int = saved.get("batches", 0)
        self.finished = False
        # The index of each batch that is under way, with the sampler's state after it.
        self.drawn: deque[tuple[Any, Any]] = deque()
        self.latest: tuple[Any, Any] | None = None
        self._saved = saved
        self._epoch = saved.get("epoch", orderers.epoch)
        self._draws: dict[str, States] = dict(saved.get("draws", {}))
        self._indices: Iterator[Any] = iter(())
        self._peeked: list[Any] = []

    def open(self, source: Iterable[Any]) -> Iterator[Any]:
        """Iterates over a sampler or a stream, from where the saved pass had come to."""
        with self._repeatable("open"):
            iterator = iter(source)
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
            "epoch": self._epoch,
            "draws": {} if finished else self._draws,
            "latest": _digest(index) if self.latest else self._saved.get("latest"),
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
        own_state = self._saved.get("dataset" if self.orderers.is_stream else "sampler")
        holder = self.orderers.dataset if self.orderers.is_stream else self.orderers.sampler
        jumps = own_state is not None and holder is not None
        with self._repeatable("first"):
            dropped = deque(itertools.islice(iterator, 0 if jumps else self.batches), maxlen=1)
            first = list(itertools.islice(iterator, 1))
        if dropped and not self.orderers.is_stream:
            self._compare(dropped.pop())
        dropped.clear()
        if first:
            yield first.pop()

    def _compare(self, index: Any) -> None:
        # Lightning gives every rank the first one's state.
        if self._saved["rank"] == self.orderers.rank and self._saved["latest"] != _digest(index):
            warnings.warn(
                "the sampler did not repeat the order that the state was saved in, so the rest of "
                "this epoch may repeat or miss samples; give it state_dict and load_state_dict, "
                "or draw its order at its start, from a generator that is one of its attributes",
                stacklevel=1,
            )

    def _noted(self, indices: Iterator[Any]) -> Iterator[Any]:
        stateful = self.orderers.sampler is not None
        for index in indices:
            while True:
                self.drawn.append((index, self.orderers.sampler_state() if stateful else None))
                yield index
                if not self._peeked:
                    break
                index = self._peeked.pop()
