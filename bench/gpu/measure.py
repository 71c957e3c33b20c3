"""Rates, GPU memory, a model's idle share, and how far nvJPEG's pixels are from the CPU's."""

import itertools
import time
from collections.abc import Callable, Iterable
from typing import Any

import torch
import torchvision

import stoker
from bench import timing
from bench.gpu.feeds import FEEDS, Batches, stoker_loader
from bench.job import SIZE, BenchError, Job, geometry

# In a turn, every worker of a DataLoader makes one batch.
WARM_TURNS = 1
LEAST_SECONDS = 1.0
PEER_SECONDS = 3.0
WARM_STEPS = 8
RESIDENT_STEPS = 20
FED_STEPS = 48


def _used_bytes() -> int:
    free, total = torch.cuda.mem_get_info()
    return total - free


def _start_cuda() -> int:
    """Gives the memory of the context."""
    bool(torch.zeros(1, device="cuda").isfinite().all())
    return _used_bytes() - torch.cuda.memory_reserved()


def _consume(batches: Iterable[Any]) -> int:
    count = 0
    for images, labels in batches:
        form = (
            images.dtype,
            images.shape[1:],
            images.is_cuda,
            images.is_contiguous(),
            labels.is_cuda,
        )
        if form != (torch.float32, (3, SIZE, SIZE), True, True, True):
            raise BenchError(f"a batch is not dense float32 NCHW on the GPU: {form}")
        count += len(images)
    if not bool(images[-1].isfinite().all()):
        raise BenchError("a batch holds values that are not finite")
    torch.cuda.synchronize()
    return count


def _rate(stretch: Callable[[], Iterable[Any]], seconds: float) -> dict[str, float]:
    """Over as many whole stretches as take that long."""
    start = timing.now(0)
    images = _consume(stretch())
    while time.perf_counter() - start.wall < seconds:
        images += _consume(stretch())
    return timing.rates(start, timing.now(images))


def rate(**fields: Any) -> dict[str, Any]:
    job, context = Job(**fields), _start_cuda()
    if job.loader.startswith("stoker"):
        loader = stoker_loader(job)
        result: dict[str, Any] = {"first": _rate(lambda: loader, 0)}
        result["later"] = _rate(lambda: loader, LEAST_SECONDS)
        stats = loader.stats()
        result["share_on_gpu"] = stats["gpu_decoded"] / stats["samples"]
        result["pinned_bytes"] = stats["pinned_bytes"]
        # Batches are all that Stoker asks torch for.
        result["beyond_batches"] = _used_bytes() - context - torch.cuda.memory_reserved()
    else:
        batches = FEEDS[job.loader](job)
        _consume(itertools.islice(batches, WARM_TURNS * job.threads))
        result = {"later": _rate(lambda: itertools.islice(batches, job.threads), PEER_SECONDS)}
    # Every allocator here keeps what it has had, so this is the peak.
    return result | {"gpu_bytes": _used_bytes() - context}


def _trainer() -> Callable[[Iterable[Any]], float]:
    """It takes a step for each batch, and gives the seconds of one."""
    model = torchvision.models.resnet50().to("cuda", memory_format=torch.channels_last)
    optimizer = torch.optim.SGD(model.parameters(), 0.01, momentum=0.9, fused=True)

    def train(batches: Iterable[Any]) -> float:
        start, steps = time.perf_counter(), 0
        for images, labels in batches:
            with torch.autocast("cuda", torch.bfloat16):
                loss = torch.nn.functional.cross_entropy(model(images), labels % 1000)
            optimizer.zero_grad()
            loss.backward()
            optimizer.step()
            steps += 1
        torch.cuda.synchronize()
        return (time.perf_counter() - start) / steps

    return train


def idle_share(**fields: Any) -> dict[str, Any]:
    """One less the ratio of a step on a batch that is already there to a step that is fed."""
    job, train = Job(**fields), _trainer()
    batches: Batches = FEEDS[job.loader](job)
    resident = tuple(each.clone() for each in next(batches))
    train([resident] * WARM_STEPS)
    alone = train([resident] * RESIDENT_STEPS)
    # What a DataLoader has prefetched meanwhile would hide how fast it makes more.
    _consume(itertools.islice(batches, 2 * job.threads + 2))
    train(itertools.islice(batches, max(job.threads, WARM_STEPS)))
    fed = train(itertools.islice(batches, FED_STEPS))
    return {"step_seconds": alone, "fed_step_seconds": fed, "idle_share": 1 - alone / fed}


def differences(files: list[str]) -> dict[str, Any]:
    """Between the two decoders, in levels of uint8."""
    data, results = stoker.open({"image": files}), {}
    train = stoker.transforms.Compose(geometry(stoker.transforms, "train"))
    for name, transform in (("whole", None), ("train", train)):
        options = {"fields": ("image",), "transform": transform, "device": "cuda"}
        loaders = (stoker.Loader(data, 1, decode=way, **options) for way in ("cpu", "gpu"))
        counts = sum(
            (ours[0].int() - theirs[0].int()).abs().view(-1).bincount(minlength=256)
            for (ours,), (theirs,) in zip(*loaders, strict=True)
        )
        shares = counts.double().cpu() / int(counts.sum())
        results[name] = {
            "mean": float(shares @ torch.arange(256.0).double()),
            "share_within_1": float(shares[:2].sum()),
            "share_within_3": float(shares[:4].sum()),
            "most": int(shares.nonzero().max()),
        }
    return results
