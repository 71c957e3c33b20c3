"""The settings of a run, after the command line has been checked."""

from dataclasses import dataclass
from pathlib import Path

from bench import sources
from bench.job import BenchError
from bench.prepare import Prepared
from bench.process import REPOSITORY

SHARED_DATA = REPOSITORY.parent / "shared" / "data"
DEFAULT_DATA = SHARED_DATA / "photos"


@dataclass(frozen=True)
class Options:
    command: str  # For a page to cite: without the options that name local files.
    name: str | None
    data: str | None
    images: int | None  # None is the whole dataset.
    rounds: int
    cores: list[int]
    out: Path
    prepared: Path
    loaders: list[str] | None
    recipes: list[str] | None
    full: bool
    samples: int
    columns: list[int] | None
    paths: list[str] | None
    seeds: list[int] | None
    batches: int | None
    quick: bool
    report_only: bool
    cells: Path
    catalogue: Path
    parts: list[str] | None
    fashion: Path

    def dataset(self) -> Prepared:
        if not self.data and not DEFAULT_DATA.is_dir():
            raise BenchError(
                "name some photos with --data (or `make bench DATA=...`): an image folder, or tar "
                "shards as a glob or brace pattern. A few hundred do; a small set is repeated."
            )
        source = sources.find(self.data or str(DEFAULT_DATA), self.images)
        return Prepared(source, self.images, self.prepared)
