"""Columns in memory that pretend to be readable only a block at a time, and note each load."""

import threading

import numpy as np

import stoker
from stoker._blocks import Blocked, Blocks, Cells, Row, Spans
from stoker._source import Column, Source


class NotedBlocks(Blocks):
    """Each column claims to have `row_bytes` a row, so that little data can stand for much."""

    def __init__(self, data, ends, row_bytes, bad):
        counts = np.diff(ends, prepend=0)
        super().__init__(ends, {name: counts * row_bytes.get(name, 8) for name in data})
        self.data, self.bad = data, bad
        self.loads = []
        self.threads = set()
        self.before_load = None

    def load(self, block, names, stop):
        if self.before_load:
            self.before_load(block, stop)
        self.loads.append((block, tuple(names)))
        self.threads.add(threading.current_thread().name)
        return {name: self._cells(name, block) for name in names}

    def describe(self, block):
        return f"block {block}"

    def bytes_alive(self):
        keys = [reference.key for reference in self.alive.valuerefs()]
        return sum(int(self.sizes[name][block]) for block, name, *_ in keys)

    def _cells(self, name, block):
        end = int(self.ends[block])
        start = end - int(self.counts[block])
        values = self.data[name][start:end].copy()
        bad = {row - start: "it is null" for row in self.bad.get(name, ()) if start <= row < end}
        return Cells(Spans.pack(values) if isinstance(values[0], bytes) else values, bad)


class BlockSource(Source):
    def __init__(self, data, rows, row_bytes, bad, classes):
        self.size = len(next(iter(data.values())))
        ends = np.cumsum(rows) if np.ndim(rows) else [*range(rows, self.size, rows), self.size]
        self.blocks = NotedBlocks(data, np.array(ends), row_bytes, bad)
        self.columns = {name: self._column(name, values) for name, values in data.items()}
        self.default_fields = tuple(data)
        self.absent, self.ignored, self.classes = {}, {}, classes
        self.fingerprint = f"blocks of {self.size}"

    def keys(self, samples):
        return list(map(str, samples.tolist()))

    def locate(self, sample):
        return "/made/up"

    def _column(self, name, values):
        row, kind = None, "object"
        if isinstance(values, np.ndarray):
            row, kind = Row(values.shape[1:], values.dtype), "array"
        elif isinstance(values[0], bytes):
            kind = "text" if name == "text" else "bytes"
        return Column("image" if name == "image" else kind, Blocked(self.blocks, name, row))


def in_blocks(data, rows, *, row_bytes=None, bad=None, classes=None):
    """`rows` is the length of all blocks, or of each."""
    return stoker.Dataset(BlockSource(data, rows, row_bytes or {}, bad or {}, classes))


def blocks_of(data):
    return data._source.blocks
