"""All that is asked of torch: it chooses the GPU, and owns the memory that batches lie in."""

from __future__ import annotations

import contextlib
import importlib.util
from collections.abc import Callable, Iterator, Sequence
from typing import Any, TypeVar

from stoker._ranks import local_rank

_Result = TypeVar("_Result")


def count_cards() -> int:
    """Says what is missing if there is none. It does not start CUDA, so a fork may follow."""
    if importlib.util.find_spec("torch") is None:
        raise ImportError('device="cuda" gives torch tensors; install PyTorch with CUDA')
    import torch

    if torch.version.cuda is None:
        raise RuntimeError(
            f'device="cuda" needs a build of PyTorch with CUDA, and {torch.__version__} has none'
        )
    if not (count := int(torch.cuda.device_count())):
        raise RuntimeError(
            'device="cuda" needs a GPU, and torch sees none; check nvidia-smi and '
            "CUDA_VISIBLE_DEVICES"
        )
    return count


def find_nvjpeg() -> str:
    try:
        from cuda.pathfinder import load_nvidia_dynamic_lib

        return str(load_nvidia_dynamic_lib("nvjpeg").abs_path)
    except (ImportError, RuntimeError) as error:
        raise RuntimeError(
            'decode="gpu" needs the packages nvidia-nvjpeg and cuda-pathfinder '
            "(Stoker's `nvjpeg` extra)"
        ) from error


def own_index() -> int:
    """torch's current GPU. That is 0 until it is set, so then each rank takes its own, unless it
    has put its tensors on 0 instead."""
    import torch

    if current := int(torch.cuda.current_device()):
        return current
    own: int = local_rank() % torch.cuda.device_count()
    return 0 if torch.cuda.memory_reserved(0) and not torch.cuda.memory_reserved(own) else own


def with_room(attempt: Callable[[], _Result]) -> _Result:
    """For work that needs memory outside torch's, which may have cached all that there is."""
    import torch

    with contextlib.suppress(MemoryError):
        return attempt()
    torch.cuda.empty_cache()
    return attempt()


class Card:
    """Memory comes from a stream that does no other work. Memory of the consumer's stream could
    not be written before all that the model has queued there is done."""

    def __init__(self, index: int, stream: int) -> None:
        import torch

        self._cuda = torch.cuda
        self.device = torch.device("cuda", index)
        self._stream = torch.cuda.ExternalStream(stream, self.device)

    @contextlib.contextmanager
    def allocating(self) -> Iterator[None]:
        """For making tensors on `device`."""
        # Leaving only the stream would start a context on GPU 0, if that is the current one.
        with self._cuda.device(self.device), self._cuda.stream(self._stream):
            yield

    def settle(self) -> None:
        """Waits for the work that was done while allocating."""
        self._stream.synchronize()

    def hand_over(self, tensors: Sequence[Any]) -> Callable[[], bool]:
        """Keeps their memory from reuse for as long as the current stream may need it. The result
        tells whether that stream has yet come to this point."""
        current = self._cuda.current_stream(self.device)
        for tensor in tensors:
            tensor.record_stream(current)
        reached: Callable[[], bool] = current.record_event().query
        return reached
