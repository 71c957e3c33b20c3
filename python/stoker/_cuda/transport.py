"""Sends a batch's values to the GPU, and hands them over once they are there."""

from __future__ import annotations

import functools
import logging
import operator
import struct
import time
import weakref
from collections import deque
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from stoker import _core
from stoker._cuda import card
from stoker._cuda.placement import Placement
from stoker._mixing import Mix, pack
from stoker._parcels import Parcels
from stoker._pixels import ALL_DTYPES, is_tensor

STATS = ("pinned_bytes", "device_bytes", "gpu_decoded")
_STACK = struct.Struct("P4i?7x")  # stoker_stack

# A batch's memory is reused only once the consumer's stream is past it. So a consumer that queues
# work faster than the GPU does it is held back, when that is this many batches behind.
_MOST_BEHIND = 3
_POLL_SECONDS = 0.0002
# After so many samples, a loader that has given nvJPEG few says so.
_SAMPLES_JUDGED = 256


def _map_values(function: Callable[[Any], Any], value: Any) -> Any:
    """Reaches the tensors and parcels in a batch, and copies no container that has none."""
    if type(value) not in (list, tuple, dict):
        return function(value) if isinstance(value, Parcels) or is_tensor(value) else value
    old = list(value.values()) if isinstance(value, dict) else value
    new = [_map_values(function, item) for item in old]
    if all(map(operator.is_, new, old)):
        return value
    return type(value)(zip(value, new, strict=True) if isinstance(value, dict) else new)


class Cargo:
    """Collects the tensors of one batch, and what the courier is to write into them."""

    def __init__(self, device: Any) -> None:
        self.tensors: list[Any] = []
        self.parcels: list[bytes] = []
        self.addresses: list[bytes] = []
        self.stacks: list[bytes] = []
        self.images = 0
        self.casts: dict[int, str] = {}  # by the id of a tensor
        self._device = device
        # Two names for one field give one value.
        self._placed: dict[int, Any] = {}

    def place(self, value: Any) -> Any:
        if id(value) not in self._placed:
            self._placed[id(value)] = self._place(value)
        return self._placed[id(value)]

    def cast(self, tensor: Any) -> Any:
        """For a tensor that has been written."""
        import torch

        if id(tensor) not in self.casts:
            return tensor
        self.tensors.append(tensor.to(getattr(torch, self.casts[id(tensor)])))
        return self.tensors[-1]

    def _place(self, value: Any) -> Any:
        if not isinstance(value, Parcels):
            self.tensors.append(value.to(self._device, non_blocking=True))
            return self.tensors[-1]
        if value.stacked:
            return self._noted(value, self._allocate(value, value.listed))
        rows = value.listed.reshape(-1, 1)
        return [self._noted(value, self._allocate(value, row)[0]) for row in rows]

    def _noted(self, parcels: Parcels, tensor: Any) -> Any:
        if parcels.cast:
            self.casts[id(tensor)] = parcels.cast
        return tensor

    def _allocate(self, parcels: Parcels, listed: NDArray[np.void]) -> Any:
        import torch

        sides, dtype, channels_first, planar = listed["form"][0].tolist()
        height, width, channels = sides.tolist()
        shape = (channels, height, width) if planar else (height, width, channels)
        kind = getattr(torch, ALL_DTYPES[dtype])
        tensor = torch.empty((len(listed), *shape), dtype=kind, device=self._device)
        start, size = tensor.data_ptr(), height * width * channels * kind.itemsize
        self.tensors.append(tensor)
        self.parcels.append(listed.tobytes())
        self.addresses.append((start + size * np.arange(len(listed), dtype=np.uint64)).tobytes())
        if parcels.mixed:
            self.stacks.append(_STACK.pack(start, height, width, channels, dtype, planar))
            self.images = len(listed)
        if parcels.is_mask and channels == 1:
            return tensor.view(len(listed), height, width)
        return tensor.permute(0, 3, 1, 2) if channels_first and not planar else tensor


class Transport:
    """One loader's way to its GPU."""

    def __init__(self, placement: Placement) -> None:
        index = card.own_index() if placement.index is None else placement.index
        self._unreached: deque[Callable[[], bool]] = deque()
        self._unjudged = _SAMPLES_JUDGED if placement.nvjpeg else 0
        nvjpeg = card.find_nvjpeg() if placement.nvjpeg else None
        self.courier = card.with_room(lambda: _core.Courier(index, nvjpeg))
        self._card = card.Card(index, self.courier.stream())
        # This also runs at exit, before CUDA shuts down.
        self.stop = weakref.finalize(self, self.courier.stop)

    def send(
        self, values: dict[str, Any], samples: int, mixes: Sequence[Mix], owners: object
    ) -> Callable[[], dict[str, Any]]:
        """The result waits for the values, and gives them to the current stream. Dropping it
        cancels the work. `owners` keeps the parcels' contents alive."""
        while len(self._unreached) >= _MOST_BEHIND:
            reached = self._unreached.popleft()
            while not reached():
                time.sleep(_POLL_SECONDS)
        cargo = Cargo(self._card.device)
        with self._card.allocating():
            placed = {name: _map_values(cargo.place, value) for name, value in values.items()}
        ship = functools.partial(
            self.courier.send,
            b"".join(cargo.parcels),
            b"".join(cargo.addresses),
            b"".join(cargo.stacks),
            cargo.images,
            pack(mixes),
            (owners, cargo.tensors),
        )
        sent = [ship()]

        def receive() -> dict[str, Any]:
            card.with_room(lambda: (sent.pop() if sent else ship()).wait())
            self._judge(samples)
            received = placed
            if cargo.casts:
                with self._card.allocating():
                    received = _map_values(cargo.cast, placed)
                self._card.settle()
            self._unreached.append(self._card.hand_over(cargo.tensors))
            return received

        return receive

    def _judge(self, samples: int) -> None:
        if 0 < self._unjudged <= samples and self.stats()["gpu_decoded"] < _SAMPLES_JUDGED / 10:
            logging.getLogger("stoker").warning(
                'with decode="gpu", nearly every sample is decoded on the CPU: the GPU takes '
                "baseline JPEGs whose transform only crops, flips, resizes once and normalises"
            )
        self._unjudged -= samples

    def stats(self) -> dict[str, int]:
        return dict(zip(STATS, self.courier.stats(), strict=True))
