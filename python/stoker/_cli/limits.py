"""Says what limits a loader, from where its workers' time went, and what would cure it."""

from __future__ import annotations

import time
from collections.abc import Iterator
from dataclasses import dataclass, replace
from statistics import median
from typing import Any

from stoker import transforms as T
from stoker._cli import timing
from stoker._cli.console import progress
from stoker._cli.stored import is_remote
from stoker._cli.timing import Run, time_loader
from stoker._cli.workload import Workload
from stoker._engine import STAGES
from stoker._files import Files
from stoker.transforms._compose import _leaves, compile_views
from stoker.transforms._torchvision import ForTorch

# Steps are timed in batches so small that several fit their time, and of this size at most.
_BATCHES_A_STEP = 8
_LARGEST_STEP_BATCH = 16
_MOST_BATCHES_A_STEP = 200
_TRIALS = 3


@dataclass(frozen=True)
class Step:
    """What one step adds to a sample's time, in seconds."""

    name: str
    native: float
    python: float


@dataclass(frozen=True)
class Profile:
    python_decoding: float  # a sample's seconds in Python without any transform
    steps: list[Step]


def _flattened(transform: Any) -> Iterator[Any]:
    for step, for_torch in _leaves(transform):
        if type(step) is T.Compose:
            yield from (leaf for child in step.transforms for leaf in _flattened(child))
        else:
            yield ForTorch(step) if for_torch else step


def _name_of(step: Any) -> str:
    if isinstance(step, ForTorch):
        return _name_of(step.step)
    if isinstance(step, T.Lambda):
        return _name_of(step.lambd)
    return getattr(step, "__name__", None) or type(step).__name__


def _runs_python(step: Any) -> bool:
    return bool(compile_views(T.Compose([step]))[0].callables)


def _cost(work: Workload, steps: list[Any], seconds: float) -> Step:
    """Of all the steps together."""
    work = replace(work, transform=T.Compose(steps) if steps else None)
    used = time_loader(work.loader(_MOST_BATCHES_A_STEP * work.batch_size), seconds, True).usage
    samples = max(used["samples"], 1)
    # A stage's time includes its waiting for a core that another program has.
    native = min(used["transform"] + used["write"], used["process"] - used["consumer"])
    return Step("", native / samples, used["python"] / samples)


def _trials(work: Workload, beginnings: list[list[Any]], seconds: float) -> list[list[Step]]:
    """They take turns, so that a busy spell of the machine spoils few trials of any one."""
    trials: list[list[Step]] = [[] for _ in beginnings]
    turns = list(zip(beginnings, trials, strict=True)) * _TRIALS
    deadline = time.monotonic() + seconds * len(turns) + timing.GRACE_SECONDS
    with progress("Steps", len(turns), " trials") as advance:
        for steps, costs in turns:
            try:
                costs.append(_cost(work, steps, seconds))
            except (TypeError, ValueError):
                # What a step gives may be of use only to the next, which is then charged for it.
                if not steps:
                    raise
            advance(1)
            if time.monotonic() > deadline:
                break
    return trials


def _median(costs: list[Step]) -> Step:
    return Step("", median(each.native for each in costs), median(each.python for each in costs))


def profile(work: Workload, seconds: float, rate: float) -> Profile:
    """`rate` is the samples a second that the whole work was seen to reach.

    Steps are fused, so each is charged with what it adds to those before it.
    """
    views = work.transform if isinstance(work.transform, list | tuple) else [work.transform]
    chains = [list(_flattened(view)) for view in views if view is not None]
    beginnings = [chain[: count + 1] for chain in chains for count in range(len(chain))]
    share = seconds / (1 + len(beginnings)) / _TRIALS
    fitting = int(rate / work.threads * share / _BATCHES_A_STEP)
    # On one thread, no step waits for the GIL.
    work = replace(work, threads=1, batch_size=min(max(fitting, 1), _LARGEST_STEP_BATCH))
    plain, *trials = _trials(work, [[], *beginnings], share)
    start = replace(_median(plain), native=0)
    before, steps = start, []
    for (*earlier, step), costs in zip(beginnings, trials, strict=True):
        before = before if earlier else start
        if costs:
            after = _median(costs)
            python = max(after.python - before.python, 0) if _runs_python(step) else 0
            steps.append(Step(_name_of(step), max(after.native - before.native, 0), python))
            before = after
    return Profile(start.python, steps)


def _times(work: Workload, run: Run, steps: Profile) -> dict[str, float]:
    in_python = steps.python_decoding + sum(step.python for step in steps.steps)
    by_pillow = run.usage["python"] * steps.python_decoding / in_python if in_python else 0
    # Workers idle while the consumer's thread parses fields, or waits for remote data.
    idle = max(work.threads * run.usage["elapsed"] - sum(run.usage[each] for each in STAGES), 0)
    for_network = min(idle, work.threads * run.usage["network"])
    for_consumer = min(idle - for_network, work.threads * run.usage["consumer"])
    return {
        "storage": run.usage["read"] + for_network,
        "decoding": run.usage["survey"] + run.usage["decode"] + by_pillow,
        "transform": run.usage["transform"] + run.usage["write"],
        "python": run.usage["python"] - by_pillow + for_consumer,
    }


def _storage_cure(work: Workload) -> str:
    source = work.data._source
    if not work.clip and any(isinstance(each.storage, Files) for each in source.columns.values()):
        return "each sample is a file of its own: `stoker pack` makes shards, or use more threads"
    if is_remote(source):
        return (
            "train nearer to the data, or raise STOKER_CACHE_SIZE until it holds the data, so that "
            "only the first epoch fetches"
        )
    return "use more threads than cores, a faster disk, or smaller files"


def _decoding_cure(run: Run, steps: Profile) -> str:
    if steps.python_decoding and run.usage["python"] > run.usage["decode"] + run.usage["survey"]:
        return "Pillow decodes these files; JPEG, PNG and WebP are decoded natively"
    if run.usage["survey"] > run.usage["decode"]:
        return "most of it finds the JPEGs' entry points, once; `stoker index` does so beforehand"
    return 'use more cores, cache="8GB" if the pictures fit memory, or draft=True for large JPEGs'


def _transform_cure(run: Run) -> str:
    if run.usage["write"] > run.usage["transform"]:
        return 'most of it writes the batches: use dtype="float16", device="cuda" or smaller images'
    return "shrink the image before that step, keep the step before ToTensor, or use more cores"


def discount_fresh_memory(first: Run, later: Run) -> None:
    """A loader's first buffers cost page faults, once, which would pass for slow transforms."""
    usual = later.usage["write"] * first.samples / max(later.usage["samples"], 1)
    first.usage["write"] = min(first.usage["write"], usual)


def diagnose(work: Workload, run: Run, steps: Profile) -> dict[str, Any]:
    times = _times(work, run, steps)
    kind, step = max(times, key=times.__getitem__), None
    if kind == "storage":
        cure = _storage_cure(work)
    elif kind == "decoding" and work.clip:
        cure = "encode the videos with frequent keyframes, and no more pixels than the model needs"
    elif kind == "decoding":
        cure = _decoding_cure(run, steps)
    elif kind == "transform":
        step = max(steps.steps, key=lambda each: each.native, default=None)
        cure = _transform_cure(run)
    else:
        callables = (each for each in steps.steps if each.python)
        step = max(callables, key=lambda each: each.python, default=None)
        cure = "Python runs on one thread at a time; " + (
            "use its counterpart in stoker.transforms, or shrink the image before it"
            if step
            else "use larger batches, and leave out the JSON and text fields that are not needed"
        )
    total = sum(times.values()) or 1
    shares = {name: round(seconds / total, 3) for name, seconds in times.items()}
    return {"kind": kind, "step": step and step.name, "cure": cure, "shares": shares}
