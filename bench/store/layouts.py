"""The ways in which the peers are asked to lay out a dataset."""

from dataclasses import dataclass

from bench.store.data import Data

KIB, MIB = 1 << 10, 1 << 20


@dataclass(frozen=True)
class Layout:
    """How many samples a chunk or tile holds, and a shard. Labels are in chunks of a batch."""

    chunk: int = 0  # 0 leaves everything to the library
    shard: int = 0
    zstd: bool = False
    one_commit: bool = False  # for Stoker: all batches are one transaction

    def __str__(self) -> str:
        if not self.chunk:
            return "default"
        return f"{self.chunk}" + f" in {self.shard}" * bool(self.shard) + ", zstd" * self.zstd


def _rows(data: Data, size: int) -> int:
    """The most samples within so many bytes that divide a batch, so that no write is partial."""
    most = max(size // data.images[0].nbytes, 1)
    return max(rows for rows in range(1, most + 1) if data.batch % rows == 0)


def for_bulk(data: Data, side: str, remote: bool) -> list[Layout]:
    """Tried for writes, and for reads of everything or of large batches."""
    medium = _rows(data, 2 * MIB)
    if remote and side == "TileDB":
        # Its time goes to round trips, of which any layout takes as many.
        return [Layout(medium)]
    return list(dict.fromkeys([Layout(data.batch), Layout(medium), Layout(medium, zstd=True)]))


def for_sampling(data: Data, side: str, remote: bool) -> list[Layout]:
    """Tried for small reads."""
    small = _rows(data, 16 * KIB)
    layouts = [Layout(_rows(data, 2 * MIB)), Layout(_rows(data, 160 * KIB))]
    if side != "TileDB":
        layouts.append(Layout(small, data.batch))
    # From S3 a request costs more than the bytes that smaller chunks would save.
    if not remote:
        layouts.append(Layout(small))
    # zarr-python would take too long to write 70,000 chunks.
    if not remote and side == "tensorstore" and small > 1:
        layouts.append(Layout(1, _rows(data, 256 * KIB)))
    return list(dict.fromkeys(layouts))
