"""Local shards that pass for remote ones, so that the read-ahead is tested without a server."""

import copy
import threading
from dataclasses import replace
from pathlib import Path

import stoker
from stoker._files import Members


class Object:
    """Stands in for a RemoteObject. `log` has each range that was read."""

    def __init__(self, url, content, version="1"):
        self.url, self.content, self.size, self.version = url, content, len(content), version
        self.log = []
        self.before = lambda start, end, stop: None

    def read(self, start, end, stop=None):
        self.before(start, end, stop)
        self.log.append((start, min(end, self.size)))
        return memoryview(self.content[start:end])

    @property
    def fetched(self):
        return sum(end - start for start, end in self.log)


def far_away(*paths):
    """The dataset, and its objects."""
    source = copy.copy(stoker.open(list(paths))._source)
    objects = [Object(f"far://{path}", Path(path).read_bytes()) for path in paths]
    moved = {
        column: replace(column, storage=replace(column.storage, objects=objects))
        for column in source.columns.values()
        if isinstance(column.storage, Members)
    }
    source.columns = {name: moved.get(column, column) for name, column in source.columns.items()}
    return stoker.Dataset(source), objects


def stall(start, end, stop):
    stop.wait(60)
    raise stoker.StorageError("stopped")


def fetchers():
    return sum(thread.name == "stoker-fetch" for thread in threading.enumerate())
