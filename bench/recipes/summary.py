"""The arithmetic of the report. A cell without a rate is never a number."""

import statistics
from collections import defaultdict
from dataclasses import dataclass
from typing import Any

from bench.recipes.paths import BASELINE, SUBJECTS
from bench.recipes.store import Record

NOT_MEASURED = "not measured"


@dataclass(frozen=True)
class Outcome:
    """A path on a recipe, over all the seeds."""

    status: str
    rate: float | None = None
    reason: str = ""
    spread: float = 0  # From the slowest seed to the fastest, as a share of the rate.
    peak_gpu_bytes: int | None = None


def combine(records: list[Record], seeds: list[int]) -> Outcome:
    """The median, if every seed has a rate."""
    for status in ("failed", "unsupported"):
        if found := [record for record in records if record["status"] == status]:
            return Outcome(status, reason=found[0]["reason"])
    if {record["seed"] for record in records} != set(seeds):
        return Outcome(NOT_MEASURED)
    rates = [record["images_per_second"] for record in records]
    peaks = [record["peak_gpu_bytes"] for record in records if "peak_gpu_bytes" in record]
    median = statistics.median(rates)
    spread = (max(rates) - min(rates)) / median
    return Outcome("ok", median, spread=spread, peak_gpu_bytes=max(peaks, default=None))


class Summary:
    """Of `paths` and `recipes`, it keeps those that have a cell."""

    def __init__(
        self,
        records: list[Record],
        paths: list[str],
        recipes: list[str],
        common: list[str],
        seeds: list[int],
    ) -> None:
        self.records = [record for record in records if record["seed"] in seeds]
        grouped = defaultdict(list)
        for record in self.records:
            grouped[record["path"], record["recipe"]].append(record)
        self.paths = [path for path in paths if any(path == each for each, _ in grouped)]
        self.recipes = [name for name in recipes if any(name == each for _, each in grouped)]
        self.subjects = [path for path in self.paths if path in SUBJECTS]
        self.peers = [path for path in self.paths if path not in SUBJECTS]
        self.common = common
        self._outcomes = {key: combine(found, seeds) for key, found in grouped.items()}

    def outcome(self, path: str, recipe: str) -> Outcome:
        return self._outcomes.get((path, recipe), Outcome(NOT_MEASURED))

    def ratio(self, path: str, recipe: str, other: str = BASELINE) -> float | None:
        rate, others = self.outcome(path, recipe).rate, self.outcome(other, recipe).rate
        return rate / others if rate and others else None

    def common_ratios(self, path: str) -> list[float]:
        return [ratio for recipe in self.common if (ratio := self.ratio(path, recipe))]

    def mean_ratio(self, path: str) -> float | None:
        """Over all the common recipes, or else nothing: a mean of fewer would not compare."""
        ratios = self.common_ratios(path)
        return statistics.fmean(ratios) if ratios and len(ratios) == len(self.common) else None

    def wins(self, path: str, other: str) -> tuple[int, int]:
        """On how many recipes `path` is the faster, and on how many both have a rate."""
        ratios = [ratio for recipe in self.recipes if (ratio := self.ratio(path, recipe, other))]
        return sum(ratio > 1 for ratio in ratios), len(ratios)

    def leads(self, path: str) -> dict[str, float]:
        """By recipe, the ratio to the fastest peer, where `path` and a peer have a rate."""
        ratios = {
            recipe: [ratio for peer in self.peers if (ratio := self.ratio(path, recipe, peer))]
            for recipe in self.recipes
        }
        return {recipe: min(found) for recipe, found in ratios.items() if found}

    def count(self, path: str, status: str) -> int:
        return sum(self.outcome(path, recipe).status == status for recipe in self.recipes)

    def document(self) -> dict[str, Any]:
        return {
            "mean_ratios": {path: self.mean_ratio(path) for path in self.paths},
            "recipes": {
                recipe: {path: vars(self.outcome(path, recipe)) for path in self.paths}
                for recipe in self.recipes
            },
        }
