"""What Ray knows of the task or actor that is running."""

from __future__ import annotations

import math

import ray
from ray.data import DataContext

from stoker._cpus import available_cpus


def given_cpus() -> int:
    """Those that Ray has set aside, or all where this is no task or actor. It never starts Ray."""
    context = ray.get_runtime_context() if ray.is_initialized() else None
    if context is None or context.worker.mode != ray.WORKER_MODE:
        return available_cpus()
    given: float = context.get_assigned_resources().get("CPU", 0)
    return max(1, math.ceil(given))


def passes_so_far() -> int:
    """How often the dataset has been iterated over. Ray reseeds its own shuffles by this count,
    but gives it no public name."""
    count: int | None = getattr(DataContext.get_current(), "_execution_idx", None)
    if count is None:
        raise RuntimeError(
            f"Ray {ray.__version__} does not say which pass over a dataset is running, so every "
            "epoch would get the same random draws; give TransformFn an epoch=, or no seed"
        )
    return count
