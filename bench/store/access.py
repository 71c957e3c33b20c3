"""Writing and reading: everything at once, in large batches, and at random."""

from functools import partial

import numpy as np

from bench.process import Result
from bench.store import sides
from bench.store.contest import Stopwatch, contest
from bench.store.data import Rows
from bench.store.layouts import Layout
from bench.store.shelf import Shelf

SMALL_SIZES = {False: (1, 4, 16, 64, 256), True: (1, 16, 256)}  # by whether the data is remote
# The store that a whole write leaves is the one that is read, since TileDB then has one fragment.
WRITE_BATCHES, WRITE_WHOLE = ("write in batches", "write whole")
WRITE_TRANSACTION = "write in batches, with one commit"
READ_WHOLE, READ_BATCHES = ("read whole", "read in batches")


class Tasks:
    """Each is repeated until it has taken `seconds`. Every result is checked, off the clock."""

    def __init__(self, shelf: Shelf, seconds: float) -> None:
        self._shelf = shelf
        self._data = shelf.data
        self._seconds = seconds

    def write(self, batch: int, side: str, layout: Layout) -> Result:
        watch = Stopwatch()
        while watch.seconds < self._seconds:
            self._shelf.write(side, layout, batch, watch)
        # What a whole write leaves is checked by the reads that follow.
        if batch < len(self._data):
            reader = sides.module(side).open_reader(self._shelf.filled(side, layout))
            self._data.check(side, slice(None), reader(slice(0, len(self._data))))
        return watch.rates()

    def read(self, batch: int, side: str, layout: Layout) -> Result:
        url, module = self._shelf.filled(side, layout), sides.module(side)
        watch = Stopwatch()
        while watch.seconds < self._seconds:
            with watch:
                reader = module.open_reader(url)
            for rows in self._data.slices(batch):
                self._read(side, reader, rows, watch)
        return watch.rates()

    def sample(self, size: int, side: str, layout: Layout, in_order: bool = False) -> Result:
        """From a store that is open. Every side reads the same rows."""
        reader = self._shelf.reader(side, layout)
        rng = np.random.default_rng(size)
        slices = self._data.slices(size) if in_order else []
        watch = Stopwatch()
        while watch.seconds < self._seconds:
            if in_order:
                rows = slices[rng.integers(len(slices))]
            else:
                rows = rng.choice(len(self._data), min(size, len(self._data)), replace=False)
            self._read(side, reader, rows, watch)
        return watch.rates()

    def _read(self, side: str, reader: sides.Reader, rows: Rows, watch: Stopwatch) -> None:
        with watch:
            got = reader(rows)
        watch.samples += len(got[1])
        self._data.check(side, rows, got)


def measure(scratch: str, dataset: str, remote: bool, rounds: int, seconds: float) -> Result:
    shelf = Shelf(scratch, dataset, remote)
    tasks, batch, whole = Tasks(shelf, seconds), shelf.data.batch, len(shelf.data)
    bulk = {
        WRITE_BATCHES: partial(tasks.write, batch),
        WRITE_WHOLE: partial(tasks.write, whole),
        READ_WHOLE: partial(tasks.read, whole),
        READ_BATCHES: partial(tasks.read, batch),
    }
    timed = partial(contest, rounds=rounds)
    own = {sides.SUBJECT: [Layout(one_commit=True)]}
    results = {WRITE_TRANSACTION: timed(own, bulk[WRITE_BATCHES])}
    results |= {name: timed(shelf.layouts(True), task) for name, task in bulk.items()}
    for size in SMALL_SIZES[remote]:
        results[str(size)] = timed(shelf.layouts(False), partial(tasks.sample, size))
    return {"tasks": results}
