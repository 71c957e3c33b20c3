"""The promises of order, ownership and interruption, with batches on the device."""

import ctypes
import gc
import pickle
import time

import numpy as np
import pytest
from on_device import TRAIN, assert_same, labelled

import stoker
from samples import photos, run_python
from stoker._cuda import card

pytestmark = pytest.mark.full

OPTIONS = {"transform": TRAIN, "fields": ("image", "index"), "shuffle": True}
BUSY_CYCLES = 20_000_000


def on_cpu(data, size=4):
    return list(stoker.Loader(data, size, output="torch", **OPTIONS))


def slowly(loader):
    """So that the next batch is ready, and is sent ahead."""
    for batch in loader:
        time.sleep(0.02)
        yield batch


def test_the_state_counts_what_was_handed_over(gpu):
    data = labelled(24)
    loader = stoker.Loader(data, 4, device="cuda", **OPTIONS)
    batches = slowly(loader)
    first = [next(batches) for _ in range(3)]
    assert loader.stats()["batches"] == 3
    resumed = pickle.loads(pickle.dumps(loader))
    resumed.load_state_dict(loader.state_dict())
    loader.close()
    with pytest.raises(RuntimeError, match="closed"):
        next(batches)
    assert_same(first + list(resumed), on_cpu(data))


def test_a_failure_waits_for_its_turn(gpu):
    files = photos(16)
    files[13] = b"junk"
    handed = []
    with pytest.raises(stoker.BadSampleError, match="'13'"):
        handed += slowly(stoker.Loader(stoker.open({"image": files}), 4, device="cuda"))
    assert len(handed) == 3


@pytest.mark.parametrize("decode", ["cpu", "gpu"])
def test_memory_does_not_grow(gpu, decode):
    with stoker.Loader(labelled(32), 4, device="cuda", decode=decode, **OPTIONS) as loader:
        for epoch in range(30):
            for step, _ in enumerate(loader):
                if step == epoch % 10:
                    break
        assert loader.stats()["pinned_bytes"] < 4 << 20
    assert loader.stats()["device_bytes"] == 0


def test_torchs_cache_is_emptied_when_the_gpu_is_full(gpu, monkeypatch):
    import torch

    data, emptied = labelled(4), []
    list(stoker.Loader(data, 4, device="cuda", threads=1, **OPTIONS))
    loader = stoker.Loader(data, 4, device="cuda", **OPTIONS)
    if gpu:
        torch.empty(torch.cuda.mem_get_info()[0] - (12 << 20), dtype=torch.uint8, device="cuda")
    else:
        # Two streams, two events, a crate and the tasks come before the scratch memory.
        ctypes.CDLL("libcuda.so.1").host_driver_fail_after(ctypes.c_int64(6))
    empty = torch.cuda.empty_cache
    monkeypatch.setattr(torch.cuda, "empty_cache", lambda: emptied.append(empty()))
    assert_same(list(loader), on_cpu(data))
    assert gpu or emptied
    empty()


def test_bad_arguments(gpu):
    refusals = {
        "there is no cuda:99": {"device": "cuda:99"},
        "leave output='numpy' out": {"device": "cuda", "output": "numpy"},
        "two ways": {"device": "cuda", "decode": "gpu", "draft": True},
        "fitted the cache": {"device": "cuda", "decode": "gpu", "cache": "1MB"},
        "several views": {"device": "cuda", "decode": "gpu", "transform": [TRAIN, TRAIN]},
    }
    for message, options in refusals.items():
        with pytest.raises(ValueError, match=message):
            stoker.Loader(labelled(), 4, **options)


@pytest.mark.parametrize(
    ("current", "in_use", "local_rank", "own"),
    [(0, [], 0, 0), (0, [], 3, 3), (2, [], 1, 2), (0, [], 5, 1), (0, [0], 1, 0), (0, [0, 1], 1, 1)],
)
def test_each_rank_takes_its_own_gpu(monkeypatch, current, in_use, local_rank, own):
    import torch

    monkeypatch.setattr(torch.cuda, "memory_reserved", in_use.count)
    monkeypatch.setattr(torch.cuda, "current_device", lambda: current)
    monkeypatch.setattr(torch.cuda, "device_count", lambda: 4)
    monkeypatch.setenv("LOCAL_RANK", str(local_rank))
    assert card.own_index() == own


def test_a_torch_without_cuda_is_named(gpu, monkeypatch):
    import torch

    monkeypatch.undo()
    monkeypatch.setattr(torch.version, "cuda", None)
    with pytest.raises(RuntimeError, match="a build of PyTorch with CUDA"):
        stoker.Loader(labelled(), 4, device="cuda")


@pytest.mark.parametrize("keeps", [False, True])
@pytest.mark.parametrize("own_stream", [False, True])
def test_a_slow_consumer(real_gpu, own_stream, keeps):
    """Its stream reads each batch long after the loop has gone on, and perhaps dropped it."""
    import torch

    data = labelled(160)
    seen, kept = [], []
    with torch.cuda.stream(torch.cuda.Stream() if own_stream else None):
        for batch in stoker.Loader(data, 4, device="cuda", **OPTIONS):
            torch.cuda._sleep(BUSY_CYCLES)
            seen.append(tuple(each.clone() for each in batch))
            kept += [batch] * keeps
    torch.cuda.synchronize()
    expected = on_cpu(data)
    assert_same(seen, expected)
    assert_same(kept, expected * keeps)


def test_a_slow_consumer_holds_the_loader_back(real_gpu):
    import torch

    data = stoker.open({"image": np.zeros((64, 1024, 1024, 3), np.uint8)})
    addresses = set()
    for (images,) in stoker.Loader(data, 1, fields=("image",), device="cuda"):
        torch.cuda._sleep(BUSY_CYCLES)
        addresses.add(images.data_ptr())
    assert len(addresses) <= 8


def test_a_batch_arrives_while_the_consumers_stream_is_busy(real_gpu):
    import torch

    batches = iter(stoker.Loader(labelled(64), 4, device="cuda", **OPTIONS))
    for _ in range(8):
        next(batches)
    torch.cuda._sleep(200 * BUSY_CYCLES)
    next(batches), next(batches), next(batches)
    assert not torch.cuda.current_stream().query()
    torch.cuda.synchronize()


@pytest.mark.parametrize("decode", ["cpu", "gpu"])
def test_a_graph_is_captured_while_the_loader_works(real_gpu, decode):
    import torch

    total, graph = torch.zeros(1, device="cuda"), torch.cuda.CUDAGraph()
    loader = stoker.Loader(labelled(400), 8, device="cuda", decode=decode, prefetch=40, **OPTIONS)
    batches = iter(loader)
    with torch.cuda.stream(torch.cuda.Stream()):
        next(batches)
        graph.capture_begin()
        time.sleep(0.2)
        total += 1
        graph.capture_end()
    graph.replay()
    assert (total.item(), len(list(batches))) == (1, 49)


@pytest.mark.parametrize("decode", ["cpu", "gpu"])
def test_abandoned_loaders_give_their_memory_back(real_gpu, decode):
    import torch

    data, free = labelled(32), []
    for _ in range(12):
        next(iter(stoker.Loader(data, 4, device="cuda", decode=decode, **OPTIONS)))
        gc.collect()
        free.append(torch.cuda.mem_get_info()[0])
    assert free[1] - free[-1] < 16 << 20


def test_fork_and_exit_in_the_middle_of_a_pass(real_gpu):
    program = """
        import os, stoker
        from samples import photos
        data = stoker.open({"image": photos(64, 64, 99)})
        loader = stoker.Loader(data, 4, device="cuda", decode="gpu")
        batches = iter(loader)
        next(batches), next(batches)
        if not os.fork():
            for attempt in (batches, iter(loader)):
                try:
                    next(attempt)
                except RuntimeError:
                    print("refused", flush=True)
            os._exit(0)
        assert os.wait()[1] == 0
        print(len(next(batches)["image"]))
    """
    assert run_python(program).split() == ["refused", "refused", "4"]
