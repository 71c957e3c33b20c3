"""Finds the GPU, and samples its memory through NVML."""

import contextlib
import ctypes
import threading
from collections.abc import Iterator
from typing import Any

from bench import process

SECONDS_BETWEEN_SAMPLES = 0.05


def find(cores: list[int]) -> dict[str, str] | None:
    """The name and UUID of the GPU that PyTorch would use, if there is one."""
    # CUDA does not survive a fork, so only a process that then ends may ask.
    return process.call(f"{__name__}:describe", {}, cores).get("gpu")


def describe() -> dict[str, Any]:
    try:
        ctypes.CDLL("libcuda.so.1")
    except OSError:
        return {"gpu": None}
    import torch

    if not torch.cuda.is_available():
        return {"gpu": None}
    properties = torch.cuda.get_device_properties(0)
    return {"gpu": {"name": properties.name, "uuid": f"GPU-{properties.uuid}"}}


@contextlib.contextmanager
def sampling_memory(gpu: dict[str, str] | None) -> Iterator[dict[str, Any]]:
    """Gives a dict that afterwards holds the most memory in use, beyond what was at the start.

    That is the whole device's, as NVML cannot tell a container's processes apart.
    """
    figures: dict[str, Any] = {}
    if gpu is None:
        yield figures
        return
    import pynvml

    stop = threading.Event()

    def sample(device: Any, before: int) -> None:
        peak = before
        try:
            while not stop.wait(SECONDS_BETWEEN_SAMPLES):
                peak = max(peak, pynvml.nvmlDeviceGetMemoryInfo(device).used)
            figures["peak_gpu_bytes"] = peak - before
        except pynvml.NVMLError as error:
            figures["gpu_memory_error"] = str(error)

    with contextlib.ExitStack() as stack:
        try:
            pynvml.nvmlInit()
            stack.callback(pynvml.nvmlShutdown)
            device = pynvml.nvmlDeviceGetHandleByUUID(gpu["uuid"])
            before = pynvml.nvmlDeviceGetMemoryInfo(device).used
        except pynvml.NVMLError as error:
            figures["gpu_memory_error"] = str(error)
        else:
            sampler = threading.Thread(target=sample, args=(device, before))
            sampler.start()
            stack.callback(sampler.join)
            stack.callback(stop.set)
        yield figures
