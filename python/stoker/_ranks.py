"""This process's place among those of a distributed job."""

from __future__ import annotations

import os
import re
import sys
from dataclasses import dataclass

from stoker._arguments import whole

# The variables that hold the rank, the world size and the ranks on this machine.
_LAUNCHERS = (
    ("RANK", "WORLD_SIZE", "LOCAL_WORLD_SIZE"),
    ("OMPI_COMM_WORLD_RANK", "OMPI_COMM_WORLD_SIZE", "OMPI_COMM_WORLD_LOCAL_SIZE"),
    ("PMI_RANK", "PMI_SIZE", "MPI_LOCALNRANKS"),
    # SLURM_NTASKS is also set in a batch script that starts only one process.
    ("SLURM_PROCID", "SLURM_STEP_NUM_TASKS", "SLURM_STEP_TASKS_PER_NODE"),
)
_WHERE_TO_MAKE_IT = (
    "Make the loader in each process, after init_process_group() under mp.spawn, and in "
    "train_dataloader() or the like under Lightning"
)
_LOCAL_RANKS = ("LOCAL_RANK", "OMPI_COMM_WORLD_LOCAL_RANK", "MPI_LOCALRANKID", "SLURM_LOCALID")


@dataclass(frozen=True)
class Job:
    rank: int | None
    world_size: int
    evidence: str


def _variable(name: str) -> int | None:
    # SLURM writes "4(x2)" for four tasks on each of two machines.
    digits = re.match(r"\d+", os.environ.get(name, ""))
    return int(digits[0]) if digits else None


def _torch_job() -> Job | None:
    module = sys.modules.get("torch.distributed")
    if module is None or not (module.is_available() and module.is_initialized()):
        return None
    return Job(module.get_rank(), module.get_world_size(), "torch.distributed is initialised")


def _jax_job() -> Job | None:
    # jax.process_count() would start the devices, and wait for every other process to do so.
    state = getattr(sys.modules.get("jax._src.distributed"), "global_state", None)
    if state is None or state.client is None or state.num_processes == 1:
        return None
    return Job(state.process_id, state.num_processes, "jax.distributed is initialised")


def _initialised_job() -> Job | None:
    return _torch_job() or _jax_job()


def _launched_job() -> Job | None:
    jobs = [
        Job(_variable(rank), world_size, f"{size}={world_size}")
        for rank, size, _ in _LAUNCHERS
        if (world_size := _variable(size))
    ]
    return jobs[0] if jobs else None


def ranks_on_machine() -> int:
    for _, _, local in _LAUNCHERS:
        if count := _variable(local):
            return count
    if (job := _torch_job()) is None:
        return 1
    # Without a launcher's word, there is a rank a GPU, or else just one machine.
    return min(job.world_size, int(sys.modules["torch"].cuda.device_count()) or job.world_size)


def local_rank() -> int:
    """This process's number on its machine or, without a launcher's word, its rank."""
    for name in _LOCAL_RANKS:
        if (number := _variable(name)) is not None:
            return number
    job = _initialised_job() or _launched_job()
    return (job and job.rank) or 0


def resolve_ranks(
    distributed: bool | None, rank: int | None, world_size: int | None
) -> tuple[int, int]:
    """The rank and the world size that a loader's arguments ask for."""
    if rank is not None or world_size is not None:
        if rank is None or world_size is None:
            raise ValueError("rank and world_size must be given together")
        world_size = whole("world_size", world_size, 1)
        if distributed is False and world_size > 1:
            raise ValueError(f"distributed=False contradicts world_size={world_size}")
        return whole("rank", rank, 0, world_size - 1), world_size
    if distributed is not None and not distributed:
        return 0, 1
    job = _initialised_job() or _launched_job()
    if distributed is None:
        if job is not None and job.world_size > 1:
            raise ValueError(
                f"this is one of {job.world_size} processes ({job.evidence}); pass "
                "distributed=True to give each its share of the data, or distributed=False to "
                "give this one all of it" + f". {_WHERE_TO_MAKE_IT}" * (job.rank is None)
            )
        return 0, 1
    if job is None or job.rank is None:
        raise ValueError(
            "distributed=True, but nothing gives this process's rank; start it with a launcher "
            "such as torchrun, initialise torch.distributed or jax.distributed first, or pass rank "
            f"and world_size. {_WHERE_TO_MAKE_IT}"
        )
    return whole("the launcher's rank", job.rank, 0, job.world_size - 1), job.world_size


def confirm_ranks(distributed: bool | None, rank: int, world_size: int) -> None:
    """For a loader that found its own rank: it may have been made before its job, or copied."""
    job = _initialised_job()
    if job is None or job.world_size == 1 or (distributed is not None and not distributed):
        return
    if (job.rank, job.world_size) != (rank, world_size):
        raise RuntimeError(
            f"this loader was made as rank {rank} of {world_size}, but runs in rank {job.rank} of "
            f"{job.world_size}, so ranks would get the same samples. {_WHERE_TO_MAKE_IT}, with "
            "distributed=True; or pass distributed=False to give each rank all the data"
        )
