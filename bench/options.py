"""The settings of a run, after the command line has been checked."""

from dataclasses import dataclass
from pathlib import Path

from bench import sources
from bench.job import BenchError
from bench.prepare import Prepared
from bench.process import REPOSITORY

DEFAULT_DATA = REPOSITORY.parent / "shared" / "data" / "photos"


@dataclass(frozen=True)
class Options:
    data: str | None
    images: int | None  # None is the whole dataset.
    rounds: int
    cores: list[int]
    out: Path
    prepared: Path
    loaders: list[str] | None
    recipes: list[str]
    full: bool
    samples: int

    def dataset(self) -> Prepared:
        if not self.data and not DEFAULT_DATA.is_dir():
            raise BenchError(
                "name some photos with --data (or `make bench DATA=...`): an image folder, or tar "
                "shards as a glob or brace pattern. A few hundred do; a small set is repeated."
            )
        source = sources.find(self.data or str(DEFAULT_DATA), self.images)
        return Prepared(source, self.images, self.prepared)
