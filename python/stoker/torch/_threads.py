"""A pass on Stoker's threads. Like torch's iterators, it goes on after a batch that raised."""

from __future__ import annotations

import itertools
import os
import warnings
from collections import deque
from collections.abc import Callable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Any

import torch
from torch.utils.data._utils.pin_memory import pin_memory

from stoker.torch._reader import Pending, Reader, Wanted

# One thread copies about as fast as a dozen decode.
_PINNING_THREADS = 2


class Prefetched:
    """Samplers and users' code are only ever called on the consumer's thread.

    `present_reader` gives another once the dataset has been edited.
    """

    def __init__(
        self, present_reader: Callable[[], Reader], wanted: Iterator[Wanted], looks_ahead: bool
    ) -> None:
        self._present_reader = present_reader
        self._reader = present_reader()
        self._wanted = wanted
        self._pending: deque[Pending] = deque()
        self._failure: Exception | None = None
        self._submit(self._reader.prefetch if looks_ahead else 0)

    def __iter__(self) -> Iterator[Any]:
        return self

    def __next__(self) -> Any:
        if (reader := self._present_reader()) is not self._reader:
            self._reader = reader
            self._pending = deque(reader.submit(each.wanted) for each in self._pending)
        self._submit(1)
        if not self._pending:
            failure, self._failure = self._failure, None
            self._reader.end_pass()
            raise failure or StopIteration
        pending = self._pending.popleft()
        try:
            return reader.collect(pending)
        except KeyboardInterrupt:
            # A notebook may go on with this iterator.
            self._pending.appendleft(reader.submit(pending.wanted))
            raise

    def _submit(self, count: int) -> None:
        """A sampler's exception waits until the batches before it have been handed over."""
        try:
            for wanted in itertools.islice(self._wanted, 0 if self._failure else count):
                self._pending.append(self._reader.submit(wanted))
        except Exception as failure:
            self._failure = failure


def can_pin() -> bool:
    """Warns where torch would."""
    if torch.accelerator.is_available() and torch.accelerator.current_accelerator().type != "mps":
        return True
    warnings.warn(
        "'pin_memory' argument is set as true but no accelerator is found that takes pinned "
        "memory, so batches are not pinned",
        stacklevel=1,
    )
    return False


def _prepare_thread(device: int) -> None:
    # A team of OpenMP threads for each copy would take the cores from the decoders.
    torch.set_num_threads(1)
    torch.accelerator.set_device_index(device)


class Pinned:
    """Copies batches ahead into torch's pinned memory, which outlives a copy that is in flight."""

    def __init__(self, batches: Iterator[Any]) -> None:
        self._batches = batches
        self._copies: deque[Future[Any]] = deque()
        self._process = os.getpid()
        device = torch.accelerator.current_device_index()
        self._pool = ThreadPoolExecutor(_PINNING_THREADS, "stoker-pin", _prepare_thread, (device,))

    def __iter__(self) -> Iterator[Any]:
        return self

    def __next__(self) -> Any:
        if self._process != os.getpid():
            raise RuntimeError("this pass was begun before a fork; call iter() for a new one")
        while len(self._copies) <= _PINNING_THREADS:
            try:
                self._copies.append(self._pool.submit(pin_memory, next(self._batches)))
            except StopIteration:
                break
            except Exception as failure:
                self._copies.append(Future())
                self._copies[-1].set_exception(failure)
        if not self._copies:
            self._pool.shutdown()
            raise StopIteration
        return self._copies.popleft().result()
