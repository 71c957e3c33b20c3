"""Each side's loader of clips, and the timing of an epoch."""

import ctypes
import functools
import itertools
import os
import random
import sys
import time
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any

import torch
from torchvision.transforms import v2

from bench import memory, timing
from bench.job import SIZE, BenchError
from bench.process import Result

FRAMES, BATCH_SIZE, WARM_BATCHES = 16, 8, 2
_PAUSE_SECONDS = 0.2
MEAN, DEVIATION = [0.45] * 3, [0.225] * 3

# Takes a path, a stride, and whether to scale while converting. Gives TCHW.
Read = Callable[[str, int, bool], Any]


def _steps(module: Any, recipe: str) -> list[Any]:
    if recipe == "resize":
        return [module.Resize((SIZE, SIZE))]
    return [
        module.RandomResizedCrop(SIZE),
        module.RandomHorizontalFlip(),
        module.ToDtype(torch.float32, scale=True),
        module.Normalize(MEAN, DEVIATION),
    ]


def _numbers(total: int, stride: int) -> list[int]:
    first = random.randrange(total - (FRAMES - 1) * stride)
    return list(range(first, first + FRAMES * stride, stride))


def _torchcodec() -> Read:
    # The environment's own FFmpeg is as new as PyAV's, and the system's may be years older.
    for library in sorted(Path(sys.prefix, "ffmpeg", "lib").glob("libavdevice.so.??")):
        ctypes.CDLL(str(library))
    from torchcodec.decoders import VideoDecoder
    from torchcodec.transforms import Resize

    def read(path: str, stride: int, scaled: bool) -> Any:
        steps = [Resize((SIZE, SIZE))] if scaled else None
        video = VideoDecoder(path, seek_mode="approximate", num_ffmpeg_threads=1, transforms=steps)
        return video.get_frames_at(_numbers(len(video), stride)).data

    return read


def _decord() -> Read:
    from decord import VideoReader

    def read(path: str, stride: int, scaled: bool) -> Any:
        side = SIZE if scaled else -1
        video = VideoReader(path, width=side, height=side, num_threads=1)
        frames = video.get_batch(_numbers(len(video), stride))
        return torch.from_dlpack(frames.to_dlpack()).permute(0, 3, 1, 2)

    return read


class _Clips(torch.utils.data.Dataset):
    def __init__(self, folder: str, read: Read, stride: int, recipe: str) -> None:
        self._paths = sorted(Path(folder).glob("*/*"))
        self._read, self._stride, self._scaled = read, stride, recipe == "resize"
        self._transform = v2.Compose(_steps(v2, recipe))

    def __len__(self) -> int:
        return len(self._paths)

    def __getitem__(self, index: int) -> tuple[Any, int]:
        path = self._paths[index]
        frames = self._read(str(path), self._stride, self._scaled)
        return self._transform(frames), int(path.parent.name)


def _peer(name: str, folder: str, stride: int, recipe: str) -> Iterable[Any]:
    read = {"torchcodec": _torchcodec, "decord": _decord}[name]()
    return torch.utils.data.DataLoader(
        _Clips(folder, read, stride, recipe),
        BATCH_SIZE,
        shuffle=True,
        num_workers=len(os.sched_getaffinity(0)),
        persistent_workers=True,
    )


def _stoker(folder: str, stride: int, recipe: str) -> Iterable[Any]:
    import stoker

    return stoker.Loader(
        stoker.open(folder),
        BATCH_SIZE,
        fields=("video", "label"),
        clip=stoker.Clip(FRAMES, stride=stride, start="random"),
        transform=stoker.transforms.Compose(_steps(stoker.transforms, recipe)),
        shuffle=True,
        output="torch",
    )


def _drain(loader: Iterable[Any], recipe: str) -> int:
    dtype = torch.uint8 if recipe == "resize" else torch.float32
    count = 0
    for clips, labels in loader:
        if clips.shape != (len(labels), FRAMES, 3, SIZE, SIZE) or clips.dtype != dtype:
            raise BenchError(f"a batch is {clips.dtype} {tuple(clips.shape)}")
        if not clips.numpy().reshape(-1)[:: timing.VALUES_A_PAGE].any():
            raise BenchError("a batch is blank")
        count += len(labels)
    return count


def _time(loader: Iterable[Any], recipe: str) -> Result:
    """Starting its processes, and their first batches, cost a peer nothing."""
    _drain(itertools.islice(loader, WARM_BATCHES), recipe)
    while _is_busy():
        pass
    memory.warm_free_pages()
    start = timing.now(0)
    return timing.rates(start, timing.now(_drain(loader, recipe)))


def _is_busy() -> bool:
    """Whether the workers are still at batches that were abandoned."""
    before = timing.now(0).cpu
    time.sleep(_PAUSE_SECONDS)
    return timing.now(0).cpu - before > _PAUSE_SECONDS / 4


def measure(name: str, folder: str, stride: int, recipes: list[str]) -> Result:
    make = _stoker if name == "Stoker" else functools.partial(_peer, name)
    return {recipe: _time(make(folder, stride, recipe), recipe) for recipe in recipes}
