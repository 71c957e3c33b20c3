"""Finding each side's best setting for a task, and timing the sides in turns."""

import time
from collections.abc import Callable, Mapping, Sequence
from typing import Any, TypeVar

from bench import report
from bench.process import Result

Setting = TypeVar("Setting")


class Stopwatch:
    """Adds up the time inside `with`, and the samples that are counted."""

    def __init__(self) -> None:
        self.seconds = self.cpu_seconds = 0.0
        self.samples = 0

    def __enter__(self) -> None:
        self._start = time.perf_counter(), time.process_time()

    def __exit__(self, *exception: Any) -> None:
        self.seconds += self.running()
        self.cpu_seconds += time.process_time() - self._start[1]

    def running(self) -> float:
        return time.perf_counter() - self._start[0]

    def rates(self) -> Result:
        return {
            "rate": self.samples / self.seconds,
            "cpu_microseconds": self.cpu_seconds / self.samples * 1e6,
        }


def contest(
    settings: Mapping[str, Sequence[Setting]],
    measure: Callable[[str, Setting], Result],
    rounds: int,
) -> dict[str, Result]:
    """The first round tries each side's settings, and the others repeat its fastest."""
    tried = {side: {each: measure(side, each) for each in settings[side]} for side in settings}
    best = {side: max(own, key=lambda each: own[each]["rate"]) for side, own in tried.items()}
    results = {side: [tried[side][best[side]]] for side in settings}
    for turn in range(1, rounds):
        for side in report.rotated(list(settings), turn):
            results[side].append(measure(side, best[side]))
    return {
        side: {
            **report.medians(results[side]),
            "setting": str(best[side]),
            "tried": {str(each): round(result["rate"], 1) for each, result in tried[side].items()},
        }
        for side in settings
    }
