from collections.abc import Callable
from typing import Any, TypeAlias, final

from numpy.typing import NDArray

ORDER_VERSION: int
MAX_PIXELS: int
MAX_SCANS: int
MAX_BYTES: int

# Memory, height, width, channels, dtype, channels first, planar.
Value: TypeAlias = tuple[Any, int, int, int, int, bool, bool]

# Before Python 3.12, NumPy's stubs take only the buffers that they know by name.
@final
class Buffer(Any):  # type: ignore[misc]
    """Writable memory, aligned to 64 bytes. It returns to its pool when its last view dies."""

    def __buffer__(self, flags: int, /) -> memoryview: ...

# Format (empty for a dictionary), name, extension's name and metadata, children or dictionary.
ArrowType: TypeAlias = tuple[bytes, bytes, bytes, bytes, tuple[ArrowType, ...]]

@final
class ArrowTable:
    """Consumes the capsule of a stream, or those of a schema and an array."""

    def __new__(cls, *capsules: object) -> ArrowTable: ...
    def __len__(self) -> int:
        """The number of chunks."""

    def schema(self) -> ArrowType: ...
    def collate(
        self, leaves: tuple[Any, ...], first: int, end: int, threads: int, writable: bool, /
    ) -> list[tuple[Buffer, tuple[int, ...], bool]]:
        """Each leaf's memory, shape and `joined`. Shared memory is read-only unless `writable`."""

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
        self,
        items: NDArray[Any] | bytes,
        urgent: bool,
        pinned: tuple[tuple[Any, ...], NDArray[Any]] | None = None,
        mixes: bytes = ...,
        fields: bytes = ...,
        /,
    ) -> Batch:
        """`mixes` holds stoker_mix structs, and `fields` a size_t for each field to mix."""

    def mix(self, stack: NDArray[Any], dtype: int, planar: bool, mixes: bytes, /) -> None:
        """Mixes a contiguous array in place. Its axes are NTCHW if it is planar, else NTHWC."""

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
def lend(size: int, /) -> Buffer:
    """So many bytes, not cleared, from the process's pool."""

def split_text(text: Any, lengths: NDArray[Any], decode: bool, fill: object, /) -> list[Any]:
    """A str or bytes for each int64 length, and `fill` for each that is negative."""

def on_worker() -> bool: ...
def checksum(data: Any, seed: int = 0) -> int: ...
def unpack_snappy(packed: Any, out: Any, /) -> bool: ...
def crc32c(data: Any, /) -> int: ...
def has_zstd() -> bool: ...
def zarr_read(
    array: tuple[Any, ...],
    rows: tuple[bytes | None, int, int],
    threads: int,
    to: Any,
    numbers: bytes | None = None,
    chunks: bytes = ...,
    /,
) -> Buffer | None:
    """As stoker_zarr_read; gives the vlen items. `chunks` has an address and a size a number."""

def zarr_parse_index(
    array: tuple[Any, ...], position: int, file_size: int, data: Any, ranges: NDArray[Any], /
) -> int:
    """Gives how many rows the shard holds."""

def zarr_write(
    array: tuple[Any, ...],
    rows: tuple[bytes | None, int, int],
    threads: int,
    values: Any,
    kept: int,
    shards: tuple[tuple[int, bytes | None, bytes | None], ...],
    eager: bool,
    /,
) -> list[tuple[Buffer | None, int]]:
    """`values` has dense rows, or is a tuple of bytes. A shard is its position, its path and its
    old bytes, and becomes its memory and its size."""

def load_pages(path: bytes, place: int, seed: int, data: memoryview, /) -> bytes:
    """Reads pages of a cache file into `data`. Gives 1 for each that is right, and else 0."""

def save_pages(path: bytes, place: int, seed: int, data: memoryview, /) -> bool: ...
def fill_order(
    items: NDArray[Any],
    positions: NDArray[Any],
    samples: int,
    seed: int,
    epoch: int,
    shuffle: bool,
    length: int,
    groups: NDArray[Any] | bytes,
    runs: NDArray[Any] | bytes,
    streams: int,
    window: int,
    keep_few_runs: bool,
    attempt: int,
    /,
) -> None:
    """Writes the item at each position or, from attempt 1 on, its substitute."""

def arrange_runs(runs: NDArray[Any], /) -> None: ...
def encode(
    stacks: tuple[NDArray[Any], ...], format: int, quality: int, threads: int, /
) -> list[bytes]:
    """A file for each image of the NHWC stacks."""

def mix(stack: NDArray[Any], dtype: int, planar: bool, mixes: bytes, /) -> None:
    """As Engine.mix, on this thread alone."""

def mix_share(mix: bytes, height: int, width: int, /) -> float: ...
def tar_list(
    descriptor: int, size: int, report: Callable[[int], None], /
) -> tuple[bytes, bytes, bytes]:
    """The members, and their names' text and ends. `report` hears the position now and then."""

def tar_list_fetched(
    size: int, fetch: Callable[[int, int], memoryview], /
) -> tuple[bytes, bytes, bytes]:
    """Likewise. `fetch(offset, size)` gives the archive's bytes from there on, at least so many."""

def tar_list_part(data: bytes, offset: int, size: int, /) -> tuple[tuple[bytes, bytes, bytes], int]:
    """Likewise, for the headers in data that begins with one. Also how far the next one reaches."""

def tar_group(text: memoryview, ends: memoryview, part: int, /) -> tuple[bytes, bytes, bytes]:
    """Each name's group as a uint32, and the groups' text and ends."""

def tar_roles(text: memoryview, ends: memoryview, /) -> bytes:
    """The role that a file of each name would have."""

def check_leads(data: memoryview, leads: NDArray[Any], /) -> None:
    """Raises ValueError unless each int64 row of a start, a length and a checksum fits."""

def vouch(piece: bytes, ranges: NDArray[Any], vouchers: NDArray[Any], /) -> bytes:
    """As stoker_vouch. Gives the records."""

def release_free_memory() -> None: ...
def shut_entrance() -> None: ...
def open_entrance() -> None: ...
