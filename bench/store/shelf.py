"""The stores of one dataset in one place: one for each side and layout, written when needed."""

import importlib.util
import shutil
from pathlib import Path

from obstore.store import S3Store

from bench.cloud_store import BUCKET
from bench.store import data as datasets
from bench.store import layouts, sides
from bench.store.contest import Stopwatch
from bench.store.layouts import Layout
from bench.store.sides import SUBJECT, Reader


def installed() -> list[str]:
    return [side for side, name in sides.PACKAGES.items() if importlib.util.find_spec(name)]


class Shelf:
    def __init__(self, scratch: str, dataset: str, remote: bool) -> None:
        self.data = datasets.load(scratch, dataset)
        self.remote = remote
        self._folder = Path(scratch, "remote" if remote else "local", dataset)
        self._folder.mkdir(parents=True, exist_ok=True)
        self._root = f"s3://{BUCKET}/{dataset}" if remote else str(self._folder)
        self._readers: dict[str, Reader] = {}

    def layouts(self, bulk: bool) -> dict[str, list[Layout]]:
        def of(side: str) -> list[Layout]:
            choices = layouts.for_bulk if bulk else layouts.for_sampling
            return [Layout()] if side == SUBJECT else choices(self.data, side, self.remote)

        return {side: of(side) for side in installed()}

    def write(self, side: str, layout: Layout, batch: int, watch: Stopwatch) -> None:
        """Replaces the store. Only making the new one is on the clock."""
        url, module = self._url(side, layout), sides.module(side)
        self._readers.pop(url, None)
        if self._mark(url).exists():
            _remove(url)
        with watch:
            module.write(url, self.data, layout, batch)
        watch.samples += len(self.data)
        self._mark(url).touch()

    def filled(self, side: str, layout: Layout) -> str:
        """The URL of a store that holds the data. Later processes find it too."""
        if not self._mark(self._url(side, layout)).exists():
            self.write(side, layout, len(self.data), Stopwatch())
        return self._url(side, layout)

    def reader(self, side: str, layout: Layout) -> Reader:
        """One that has read before, so that it has its threads and a connection."""
        url = self.filled(side, layout)
        if url not in self._readers:
            self._readers[url] = sides.module(side).open_reader(url)
            self._readers[url](slice(0, 1))
        return self._readers[url]

    def _url(self, side: str, layout: Layout) -> str:
        return f"{self._root}/{side}-{layout.chunk}-{layout.shard}-{layout.zstd}"

    def _mark(self, url: str) -> Path:
        return self._folder / f"{Path(url).name}.filled"


def _remove(url: str) -> None:
    if sides.is_remote(url):
        client = S3Store.from_url(url, **sides.s3_options(), client_options={"allow_http": True})
        client.delete([found["path"] for found in client.list().collect()])
    else:
        shutil.rmtree(url)
        # Otherwise the next write would wait for the file system to record this.
        sides.fsync(Path(url).parent)
