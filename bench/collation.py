"""The measurements of the collate suite. Each side has its own process, and none starts Ray."""

import statistics
import time
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import partial
from itertools import cycle, islice, product
from typing import Any

import numpy as np
from numpy.typing import NDArray

from bench.job import BenchError
from bench.process import Result

ROWS = 256
IMAGE = (224, 224, 3)
THREADS = (0, 1, 2, 4)
MANY_CHUNKS = 8
# Past so many columns only some are compared, and only the better half of Ray's settings is tried.
FEW_COLUMNS = 8
# Far more than a cache holds. With all of them distinct, Ray's side would take over 16 GB.
DISTINCT_COLUMNS = 31
LEAST_SECONDS = 0.05

Pixels = NDArray[np.uint8]


@dataclass(frozen=True)
class Case:
    title: str
    lists: bool
    chunks: int
    # If given, Stoker may share the table's memory, and Ray's figures are those of this case.
    shares: str | None = None


CASES = {
    "lists": Case("Lists, in one chunk", True, 1),
    "lists_in_chunks": Case(f"Lists, in {MANY_CHUNKS} chunks", True, MANY_CHUNKS),
    "lists_shared": Case("Lists, in one chunk, with `copy=False`", True, 1, "lists"),
    "tensors_in_chunks": Case(f"Ray's tensor type, in {MANY_CHUNKS} chunks", False, MANY_CHUNKS),
    "tensors": Case("Ray's tensor type, in one chunk", False, 1),
    "tensors_shared": Case(
        "Ray's tensor type, in one chunk, with `copy=False`", False, 1, "tensors"
    ),
}


def _make_pixels(columns: int) -> list[Pixels]:
    first = np.random.default_rng(0).integers(0, 256, (ROWS, *IMAGE), np.uint8)
    distinct = [first + np.uint8(column) for column in range(min(columns, DISTINCT_COLUMNS))]
    return list(islice(cycle(distinct), columns))


def _seconds(work: Callable[[], Any], least_calls: int) -> float:
    """Freeing the result is not timed."""
    times: list[float] = []
    end = time.perf_counter() + LEAST_SECONDS
    while len(times) < least_calls or time.perf_counter() < end:
        start = time.perf_counter()
        result = work()
        times.append(time.perf_counter() - start)
        del result
    return statistics.median(times)


class Batch:
    """An Arrow table over the pixels' own memory."""

    def __init__(self, case: Case, pixels: Sequence[Pixels]) -> None:
        import pyarrow as pa
        from ray.data.extensions import ArrowTensorArray

        def as_lists(part: Pixels) -> Any:
            offsets = np.arange(len(part) + 1, dtype=np.int32) * part[0].size
            return pa.ListArray.from_arrays(offsets, part.reshape(-1))

        wrap = as_lists if case.lists else ArrowTensorArray.from_numpy
        columns = [pa.chunked_array(map(wrap, np.split(each, case.chunks))) for each in pixels]
        self._table = pa.table({f"image_{place}": each for place, each in enumerate(columns)})
        self._expected = [each.reshape(ROWS, -1) if case.lists else each for each in pixels]

    def collate(self, function: Callable[[Any], Any]) -> dict[str, Any]:
        """The two steps of `iter_torch_batches` on the CPU."""
        from ray.data.util.torch_utils import move_tensors_to_device

        return move_tensors_to_device(function(self._table), "cpu")

    def check(self, function: Callable[[Any], Any]) -> bool:
        """Refuses a wrong result, and says whether a right one is a copy."""
        batch = self.collate(function)
        if list(batch) != self._table.column_names:
            raise BenchError("the batch has other columns than the table")
        pairs = list(zip((each.numpy() for each in batch.values()), self._expected, strict=True))
        for found, expected in pairs[:: -max(len(pairs) // FEW_COLUMNS, 1)]:
            dense = found.flags.c_contiguous and found.dtype == expected.dtype
            if not (dense and np.array_equal(found, expected)):
                raise BenchError("a tensor does not hold its column's pixels")
        return not any(np.may_share_memory(*pair) for pair in pairs)


def _stoker(case: Case, sizes: list[list[Pixels]], rounds: int) -> Result:
    from stoker.ray import CollateFn

    results = {}
    for pixels in sizes:
        batch, seconds, copies = Batch(case, pixels), {}, False
        for threads in THREADS:
            function = CollateFn(threads=threads, copy=not case.shares)
            copies |= batch.check(function)
            seconds[threads] = _seconds(partial(batch.collate, function), rounds)
        results[str(len(pixels))] = {"seconds": seconds, "copies": copies}
    return results


def _ray(case: Case, sizes: list[list[Pixels]], rounds: int) -> Result:
    from ray.data.collate_fn import DefaultCollateFn

    results = {}
    settings = [
        DefaultCollateFn(combine_chunks=combine, num_workers=threads)
        for combine, threads in product((True, False), THREADS)
    ]
    for pixels in sizes:
        batch = Batch(case, pixels)
        # Memory that a process touches for the first time would count against the first setting.
        batch.collate(settings[0])
        tried = (
            settings[: len(settings) // 2] if results and len(pixels) > FEW_COLUMNS else settings
        )
        trials = {each: _seconds(partial(batch.collate, each), 1) for each in tried}
        settings[: len(tried)] = sorted(tried, key=trials.__getitem__)
        best = settings[0]
        results[str(len(pixels))] = {
            "copies": batch.check(best),
            "seconds": _seconds(partial(batch.collate, best), rounds),
            "num_workers": best.num_workers,
            "combine_chunks": best.combine_chunks,
        }
    return results


def collate(side: str, columns: list[int], rounds: int) -> Result:
    """By case, and then by the number of columns."""
    pixels = _make_pixels(max(columns))
    sizes = [pixels[:count] for count in columns]
    measure = {"Stoker": _stoker, "Ray": _ray}[side]
    cases = {name: case for name, case in CASES.items() if side == "Stoker" or not case.shares}
    return {"cases": {name: measure(case, sizes, rounds) for name, case in cases.items()}}


def _copy(pool: ThreadPoolExecutor, pairs: list[tuple[Pixels, Pixels]], threads: int) -> None:
    def copy_share(share: int) -> None:
        rows = slice(ROWS * share // threads, ROWS * (share + 1) // threads)
        for target, source in pairs:
            target[rows] = source[rows]

    others = [pool.submit(copy_share, share) for share in range(1, threads)]
    copy_share(0)
    for other in others:
        other.result()


def memcpy(columns: list[int], rounds: int) -> Result:
    """Into memory that is already mapped, at the best number of threads. NumPy drops the GIL."""
    pairs = [(each.copy(), each) for each in _make_pixels(max(columns))]
    with ThreadPoolExecutor(max(THREADS)) as pool:
        seconds = {
            str(count): min(
                _seconds(partial(_copy, pool, pairs[:count], threads), rounds)
                for threads in THREADS[1:]
            )
            for count in columns
        }
    return {"seconds": seconds}
