from collections.abc import Callable
from typing import Any, TypeAlias, final

from numpy.typing import NDArray

ORDER_VERSION: int
MAX_PIXELS: int
MAX_SCANS: int
MAX_BYTES: int

# Memory, height, width, channels, dtype, channels first, planar.
Value: TypeAlias = tuple[Any, int, int, int, int, bool, bool]

@final
class Batch:
    def wait(self) -> list[tuple[int, int, int, int, str]]:
        """The samples that failed, each as its slot, field, status, code and message."""

    def done(self) -> bool: ...
    def take(self, field: int, /) -> tuple[Value | None, list[tuple[int, Value]]]:
        """The field's stack, and the slots that have a buffer of their own."""

    def mixed(self) -> bool: ...
    def address(self) -> int:
        """What the map's hook knows it by."""

class LazyBytes:
    """Lends what its subclass's `__bytes__` returns, as a buffer."""

    def __buffer__(self, flags: int, /) -> memoryview: ...

@final
class Engine:
    def __new__(
        cls,
        fields: tuple[Any, ...],
        hook: object,
        threads: int,
        spares: int,
        max_bytes: int,
        cache_bytes: int,
        courier: Courier | None = None,
        /,
    ) -> Engine: ...
    def submit(
        self, items: NDArray[Any] | bytes, urgent: bool, mixes: bytes = ..., fields: bytes = ..., /
    ) -> Batch:
        """`mixes` holds stoker_mix structs, and `fields` a size_t for each field to mix."""

    def mix(self, stack: NDArray[Any], dtype: int, planar: bool, mixes: bytes, /) -> None:
        """Mixes a contiguous array in place. Its axes are NCHW if it is planar, else NHWC."""

    def stop(self) -> None: ...
    def stats(self) -> bytes:
        """A stoker_stats."""

@final
class Delivery:
    def wait(self) -> None: ...

@final
class Courier:
    def __new__(cls, device: int, nvjpeg: str | None, /) -> Courier: ...
    def send(
        self,
        parcels: bytes,
        addresses: bytes,
        stacks: bytes,
        images: int,
        mixes: bytes,
        owners: object,
        /,
    ) -> Delivery:
        """A stoker_shipment, and what keeps its memory alive."""

    def stop(self) -> None: ...
    def stream(self) -> int: ...
    def stats(self) -> tuple[int, int, int]:
        """A stoker_courier_stats."""

def check_cuda(with_nvjpeg: bool, /) -> None: ...
def simd_level() -> str: ...
def on_worker() -> bool: ...
def checksum(data: Any, seed: int = 0) -> int: ...
def fill_order(
    items: NDArray[Any],
    positions: NDArray[Any],
    samples: int,
    seed: int,
    epoch: int,
    shuffle: bool,
    length: int,
    groups: NDArray[Any] | bytes,
    attempt: int,
    /,
) -> None:
    """Writes the item at each position or, from attempt 1 on, its substitute."""

def mix(stack: NDArray[Any], dtype: int, planar: bool, mixes: bytes, /) -> None:
    """As Engine.mix, on this thread alone."""

def mix_share(mix: bytes, height: int, width: int, /) -> float: ...
def tar_list(
    descriptor: int, size: int, report: Callable[[int], None], /
) -> tuple[bytes, bytes, bytes]:
    """The members, and their names' text and ends. `report` hears the position now and then."""

def tar_group(text: memoryview, ends: memoryview, part: int, /) -> tuple[bytes, bytes, bytes]:
    """Each name's group as a uint32, and the groups' text and ends."""

def release_free_memory() -> None: ...
