"""What `stoker.open(..., stream=True)` gives."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import Any, NoReturn

from numpy.typing import ArrayLike

from stoker import _core
from stoker._dataset import Dataset
from stoker._stream.segments import Route
from stoker._stream.source import StreamSource
from stoker._stream.windows import Bookmark, Reader

_SAMPLES_AT_ONCE = 64


def refuse(what: str, remedy: str = "") -> NoReturn:
    raise TypeError(
        f"{what} needs an index, and stream=True reads shards without one; "
        f"{remedy}{', or ' * bool(remedy)}leave stream=True out"
    )


class Stream(Dataset):
    """Samples that can only be read from front to back."""

    _source: StreamSource

    def __bool__(self) -> bool:
        return True

    def __len__(self) -> NoReturn:
        refuse("the number of samples")

    def __repr__(self) -> str:
        count = len(self._source.stored.names)
        return f"<stoker.Dataset: a stream of {count:,} shards of {', '.join(self.fields)}>"

    def __getitem__(self, index: int) -> NoReturn:
        refuse("a sample by its number", "iterate over the dataset")

    def __iter__(self) -> Iterator[dict[str, Any]]:
        route = Route(self._source.stored, shuffle=False, seed=0)
        reader = Reader(self._source, route, Bookmark(0), once=True, most_held=_core.MAX_BYTES)
        try:
            while len((taken := reader.take(_SAMPLES_AT_ONCE))[0]):
                yield from map(self._whole_sample, taken[0].tolist())
        finally:
            reader.stop.set()

    def subset(self, indices: ArrayLike | slice) -> NoReturn:
        refuse("a subset", "open only some of the shards")

    def split(self, fractions: Sequence[float], seed: int = 0, stratify: bool = False) -> NoReturn:
        refuse("a split", "open some of the shards for each part")
