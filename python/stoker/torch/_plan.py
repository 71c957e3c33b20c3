"""Decides who does the work of a pass, and says why.

A user's own Python runs where torch would run it. On our threads it would queue for the GIL, draw
from the global generators in no fixed order, and find no worker's information.
"""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any, Literal

from torch.utils.data import IterableDataset, default_collate, default_convert

from stoker import _core
from stoker._cpus import default_threads
from stoker.torch._layout import Layout
from stoker.torch._steps import Run, Steps
from stoker.torch._user_code import mentions
from stoker.torch._watch import Watch

# Stoker's threads in this process; Stoker inside torch's workers; or torch's loader alone.
Route = Literal["threads", "workers", "torch"]

_NAMES_THAT_CHANGE_LOADING = ("dataset", "transform", "target_transform", "LOAD_TRUNCATED_IMAGES")
_NAMES_THAT_NEED_A_WORKER = (
    *("get_worker_info", "random", "rand", "randn", "randint", "randrange", "randperm"),
    *("rand_like", "randn_like", "randint_like", "bernoulli", "multinomial", "choice", "choices"),
    *("normal", "normal_", "uniform", "uniform_", "gauss", "sample", "shuffle"),
)


class Plan:
    """For the dataset as it is now."""

    def __init__(self, loader: Any) -> None:
        self._loader = loader
        self.layout = Layout(loader.dataset)
        divided: dict[tuple[int, bool], Steps] = {}
        self.steps: list[Steps] = []
        for part in self.layout.parts:
            key = id(part.transform), part.obstacle is None
            divided[key] = divided.get(key) or Steps(part.transform, key[1], loader.collate_fn)
            self.steps.append(divided[key])
        self.route, self._reason = self._choose_route()

    @property
    def threads(self) -> int:
        """In each process that loads."""
        total = self._loader.threads or default_threads()
        return int(-(-total // self._loader.num_workers) if self.route == "workers" else total)

    def watch(self) -> Watch:
        called = (step for steps in self.steps for step in steps.tail)
        return Watch(self.layout.datasets, [part.transform for part in self.layout.parts], called)

    def explain(self) -> str:
        return "\n".join([f"runs: {self._where()}", *self._notes()])

    def fallbacks(self) -> list[str]:
        """What is slower than it might be."""
        if self.route == "torch":
            return [self._where()]
        return list(dict.fromkeys(note for note in self._notes() if ": in Python" in note))

    def _where(self) -> str:
        workers = self._loader.num_workers
        if self.route == "torch":
            return f"in Python, under torch's own loader, because {self._reason}"
        threads = f"{self.threads} thread{'s' * (self.threads > 1)} ({_core.simd_level()})"
        if self.route == "workers":
            return (
                f"natively inside torch's workers, {workers} with {threads} each, because "
                f"{self._reason}"
            )
        return f"natively on {threads}, without worker processes"

    def _notes(self) -> Iterator[str]:
        if self.route == "torch":
            return
        for name, reason in self.layout.others:
            yield f"{name}: in Python, because {reason}"
        for part, steps in zip(self.layout.parts, self.steps, strict=True):
            cause = part.obstacle or "no native step takes the image first"
            where = "native" if steps.head else f"in Python, because {cause}"
            yield f"reading {part.name} ({len(part.images):,} samples): {where}"
            yield from (f"transform: {note}" for note in steps.notes)
            if part.target_transform is not None:
                yield "target_transform: called for each sample"

    def _choose_route(self) -> tuple[Route, str]:
        loader = self._loader
        if not any(steps.any_native for steps in self.steps):
            return "torch", self._why_nothing_is_native()
        if not loader.num_workers:
            return "threads", ""
        if mentions(loader.worker_init_fn, *_NAMES_THAT_CHANGE_LOADING):
            return "torch", "worker_init_fn may change what the dataset gives"
        reason = next(self._needs_of_workers(), None)
        return ("workers", reason) if reason else ("threads", "")

    def _why_nothing_is_native(self) -> str:
        if isinstance(self._loader.dataset, IterableDataset):
            return f"{type(self._loader.dataset).__name__} is an iterable dataset"
        reasons = [f"{name} cannot be read natively: {why}" for name, why in self.layout.others]
        for part, steps in zip(self.layout.parts, self.steps, strict=True):
            notes = "; ".join(filter(None, (part.obstacle, *steps.notes))) or "it has no transform"
            reasons.append(f"no step of {part.name} is native: {notes}")
        return ", and ".join(dict.fromkeys(reasons)) or "there are no samples"

    def _needs_of_workers(self) -> Iterator[str]:
        for name, _ in self.layout.others:
            yield f"{name} is Python code"
        for part, steps in zip(self.layout.parts, self.steps, strict=True):
            if steps.head is None or any(not isinstance(step, Run) for step in steps.tail):
                yield f"some steps of {part.name} are Python code"
            if mentions(part.target_transform, *_NAMES_THAT_NEED_A_WORKER):
                yield "target_transform may draw random numbers or ask for its worker"
        if self._loader.collate_fn not in (default_collate, default_convert):
            yield "collate_fn is Python code"
