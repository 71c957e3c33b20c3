"""Arrow tables to tensors, beside Ray Data's default and a threaded memcpy."""

import math
from collections.abc import Iterable, Iterator

from bench import process, report
from bench.collation import (
    CASES,
    DISTINCT_COLUMNS,
    FEW_COLUMNS,
    IMAGE,
    LEAST_SECONDS,
    ROWS,
    THREADS,
)
from bench.job import BenchError
from bench.options import Options
from bench.process import Result
from bench.report import MEGABYTE, cell

COLUMNS = (1, 2, 4, 8, 32, 128)
TARGET_FROM_COLUMNS = 8
TARGET_OVER_RAY = 3
TARGET_OF_MEMCPY = 0.8

_THREADS = [f"{count} thread{'s' * (count != 1)}" for count in THREADS]
TIMES = ("columns", *_THREADS, "Ray at its best", "its num_workers, combine_chunks", "memcpy")
SUMMARY = (
    *("table", "Stoker gives", "Ray gives", "over Ray"),
    *("columns that miss Ray's target", "columns that miss memcpy's"),
)
SPEED_UPS = ("columns", *_THREADS[1:], "over Ray", "of memcpy's rate")


def run(options: Options) -> None:
    arguments = {"columns": sorted(set(options.columns or COLUMNS)), "rounds": options.rounds}
    results = {
        side: _measure(side, "collate", {"side": side, **arguments}, options)
        for side in ("Stoker", "Ray")
    }
    results["memcpy"] = _measure("memcpy", "memcpy", arguments, options)
    report.publish("collate", options, {"sides": results}, _parts(results))


def _measure(side: str, function: str, arguments: Result, options: Options) -> Result:
    report.progress(side)
    result = process.call(f"bench.collation:{function}", arguments, options.cores)
    if "error" in result:
        raise BenchError(f"{side} does not run: {result['error']}")
    return result


def _times(ours: Result, ray: Result, memcpy: float) -> list[str]:
    *times, copy = (
        cell(each * 1e3, 2) for each in (*ours["seconds"].values(), ray["seconds"], memcpy)
    )
    return [*times, f"{ray['num_workers']}, {ray['combine_chunks']}", copy]


def _best(ours: Result) -> float:
    seconds: float = min(ours["seconds"].values())
    return seconds


def _ratio(value: float) -> str:
    return cell(value, 2 if value >= 0.1 else 4, "x")


def _speed_ups(ours: Result, ray: Result, memcpy: float) -> list[str]:
    alone, *threaded = ours["seconds"].values()
    ratios = [*(alone / each for each in threaded), ray["seconds"] / _best(ours)]
    return [*map(_ratio, ratios), f"{memcpy / _best(ours):.0%}" if ours["copies"] else "no copy"]


def meets_targets(columns: int, ours: Result, ray: Result, memcpy: float) -> tuple[bool, bool]:
    """Ray's, and memcpy's."""
    target = TARGET_OVER_RAY if columns >= TARGET_FROM_COLUMNS else 1
    return (
        ray["seconds"] >= target * _best(ours),
        not ours["copies"] or memcpy >= TARGET_OF_MEMCPY * _best(ours),
    )


def _returns(side: Iterable[Result]) -> str:
    return " or ".join(sorted({"a copy" if row["copies"] else "a view" for row in side}))


def _rows(name: str, results: Result) -> dict[str, tuple[Result, Result, float]]:
    ours = results["Stoker"]["cases"][name]
    ray = results["Ray"]["cases"][CASES[name].shares or name]
    return {count: (ours[count], ray[count], results["memcpy"]["seconds"][count]) for count in ours}


def _summary(name: str, results: Result) -> list[str]:
    rows = _rows(name, results)
    gives = [_returns(side) for side in list(zip(*rows.values(), strict=True))[:2]]
    ratios = [ray["seconds"] / _best(ours) for ours, ray, _ in rows.values()]
    met = [meets_targets(int(count), *row) for count, row in rows.items()]
    missed = [
        ", ".join(count for count, each in zip(rows, target, strict=True) if not each) or "none"
        for target in zip(*met, strict=True)
    ]
    return [CASES[name].title, *gives, f"{_ratio(min(ratios))} to {_ratio(max(ratios))}", *missed]


def _case(name: str, results: Result) -> Iterator[str]:
    rows = _rows(name, results)
    shape = (ROWS, math.prod(IMAGE)) if CASES[name].lists else (ROWS, *IMAGE)
    yield f"## {CASES[name].title}"
    yield f"Both sides give one contiguous uint8 tensor of shape {shape} for each column."
    yield "Milliseconds a batch:"
    yield report.table(TIMES, ([count, *_times(*row)] for count, row in rows.items()))
    yield "Stoker's speed-up over its own 0 threads, and then at its best number of threads:"
    yield report.table(SPEED_UPS, ([count, *_speed_ups(*row)] for count, row in rows.items()))


def _parts(results: Result) -> Iterator[str]:
    yield "# Arrow to tensors"
    yield (
        f"`stoker.ray.CollateFn` beside Ray Data's `DefaultCollateFn`, on {ROWS} rows of "
        f"{'x'.join(map(str, IMAGE))} uint8, which are {ROWS * math.prod(IMAGE) / MEGABYTE:.1f} MB "
        f"a column. The targets are {TARGET_OVER_RAY}x Ray's best from {TARGET_FROM_COLUMNS} "
        f"columns up, no slower below that, and {TARGET_OF_MEMCPY:.0%} of a threaded `memcpy` "
        "wherever Stoker copies. By default it always does, so that a batch can be written to."
    )
    yield (
        "The targets are set for columns of lists, on which Ray's developers measured their own "
        "threads, and for `CollateFn`'s defaults: the first two rows. A row compares like with "
        "like only if both sides give the same. A view of the table costs almost nothing, and no "
        "copy can match it, but a write to it changes the table."
    )
    yield report.table(SUMMARY, (_summary(name, results) for name in CASES))
    for name in CASES:
        yield from _case(name, results)
    yield "## Method"
    yield report.bullets(
        [
            "A call is what `iter_torch_batches` does with a batch on the CPU: the collate "
            "function, then Ray's move to the device, which joins any chunks that are left. No "
            "cluster runs, and nothing reads the tensors while the clock does.",
            "Each side has a process of its own. A figure is the median of one call a round, or of "
            f"as many as fill {LEAST_SECONDS:g} s, after an untimed one. So Stoker writes into "
            "pooled buffers, as it does from the second batch of an epoch on.",
            f"Ray is tried with `num_workers` of {', '.join(map(str, THREADS))} and with "
            f"`combine_chunks` on and off; above {FEW_COLUMNS} columns, with the better half of "
            "those settings. The fastest is then timed.",
            "Each timed setting's tensors are compared with the pixels that the table was made "
            f"from, in every column or in at least {FEW_COLUMNS} that are spread evenly.",
            f"The first {DISTINCT_COLUMNS} columns have memory of their own, and later ones read "
            "that again in turn. Every column of a copy has its own.",
            "`memcpy` copies the same bytes into memory that is already mapped, at its best "
            "number of threads.",
        ]
    )
