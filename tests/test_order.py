"""Reproducibility, exactly once, epochs, ranks and resuming."""

import hashlib
import itertools
import json
import os
import pickle

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import stoker
from loading import flat
from samples import MEAN, STD, labelled_shard, photos, run_python
from stoker import transforms as T
from stoker._cpus import available_cpus

TRAIN = T.Compose(
    [T.RandomResizedCrop(24), T.RandomHorizontalFlip(), T.ToTensor(), T.Normalize(MEAN, STD)]
)


def numbers(count, batch_size=4, **options):
    data = stoker.open({"x": np.arange(count)})
    return stoker.Loader(data, batch_size, **{"fields": ["x"], "shuffle": True, **options})


def order_of(epoch, count=20):
    loader = numbers(count)
    loader.set_epoch(epoch)
    return flat(loader)


def train(data, batch_size, **options):
    options = {"fields": ["label", "image"], "transform": TRAIN, "shuffle": True, **options}
    return stoker.Loader(data, batch_size, **options)


def pixels_by_label(batches):
    return [
        (int(label), image.tobytes())
        for batch in batches
        for label, image in zip(*batch, strict=True)
    ]


@pytest.fixture
def shard(tmp_path):
    return labelled_shard(tmp_path / "a.tar", photos(37))


def test_threads_batch_size_prefetch_and_io_change_nothing(shard):
    expected = pixels_by_label(train(stoker.open(shard), 8, threads=1))
    for io, batch_size, threads, prefetch in (("pread", 37, 7, 1), ("mmap", 3, 2, 9)):
        loader = train(stoker.open(shard, io=io), batch_size, threads=threads, prefetch=prefetch)
        assert pixels_by_label(loader) == expected


def test_world_size_changes_nothing(shard):
    data = stoker.open(shard)
    expected = pixels_by_label(train(data, 8))
    for rank in range(3):
        assert pixels_by_label(train(data, 4, rank=rank, world_size=3)) == expected[rank::3]


def digest_of(shard):
    return hashlib.sha256(
        b"".join(images for _, images in train(stoker.open(shard), 8))
    ).hexdigest()


def test_the_simd_level_changes_nothing(shard, monkeypatch):
    expected = digest_of(shard)
    code = """
        import sys, stoker, test_order
        print(stoker._core.simd_level(), test_order.digest_of(sys.argv[1]))
    """
    monkeypatch.setenv("STOKER_SIMD", "c")
    assert run_python(code, shard).split() == ["c", expected]
    monkeypatch.setenv("STOKER_SIMD", "mmx")
    with pytest.raises(AssertionError, match="STOKER_SIMD=mmx is not a level"):
        run_python("import stoker; stoker._core.simd_level()")


def test_neighbouring_seeds_and_epochs_are_unrelated():
    orders = []
    for seed, epoch in itertools.product(range(4), repeat=2):
        loader = numbers(2000, 2000, seed=seed)
        loader.set_epoch(epoch)
        orders.append(flat(loader))
    correlations = np.corrcoef([*orders, range(2000)]) - np.eye(17)
    assert np.abs(correlations).max() < 0.1
    assert max(np.equal(a, b).sum() for a, b in itertools.combinations(orders, 2)) < 10


def test_augmentation_is_fresh_each_epoch(shard):
    loader = train(stoker.open(shard), 37, shuffle=False)
    assert not set(pixels_by_label(loader)) & set(pixels_by_label(loader))


def test_every_permutation_of_a_tiny_dataset_is_as_likely():
    loader = numbers(4, 4, threads=1)
    _, counts = np.unique([flat(loader) for _ in range(2400)], axis=0, return_counts=True)
    assert len(counts) == 24
    assert ((counts - 100) ** 2 / 100).sum() < 60  # 23 degrees of freedom


@pytest.mark.parametrize("count", [1, 2, 255, 256, 257, 70001])
def test_an_epoch_is_a_permutation(count):
    assert sorted(flat(numbers(count, 4096))) == list(range(count))
    assert flat(numbers(count, 4096, shuffle=False)) == list(range(count))


def test_ranks_take_equal_steps_none_empty_and_nothing_twice():
    for count, world, size in itertools.product(range(1, 30), (2, 3, 5), (1, 2, 4)):
        if count < world or (size == 1 and count % world):
            with pytest.raises(ValueError, match=r"fewer ranks|drop_last=True"):
                numbers(count, size, rank=0, world_size=world)
            continue
        loaders = [numbers(count, size, rank=r, world_size=world, threads=1) for r in range(world)]
        passes = [list(loader) for loader in loaders]
        assert (
            {len(steps) for steps in passes} == {len(loaders[0])} == {-(-count // (world * size))}
        )
        assert all(1 <= len(batch) <= size for steps in passes for (batch,) in steps)
        assert sorted(flat(itertools.chain(*passes))) == list(range(count))


def test_drop_last_gives_only_full_batches():
    passes = [list(numbers(29, 4, rank=r, world_size=3, drop_last=True)) for r in range(3)]
    assert [[len(batch) for (batch,) in steps] for steps in passes] == [[4, 4]] * 3
    assert len(set(flat(itertools.chain(*passes)))) == 24
    with pytest.raises(ValueError, match='"replace"'):
        numbers(29, drop_last=True, on_error="skip")
    with pytest.raises(ValueError, match="leaves no step"):
        numbers(3, drop_last=True)


def test_a_pass_that_yielded_moves_the_epoch():
    loader = numbers(20)
    iter(loader)
    assert flat(loader) == order_of(0)
    next(iter(loader))
    assert loader.epoch == 2
    assert flat(loader) == order_of(2) != order_of(0)


def test_set_epoch_counts_up_to_the_first_batch():
    loader = numbers(20)
    batches = iter(loader)
    loader.set_epoch(7)
    first = next(batches)
    loader.set_epoch(3)
    assert flat([first, *batches]) == order_of(7)
    assert flat(loader) == order_of(3)
    assert flat(loader) == order_of(4)


@pytest.mark.parametrize("count", [20, 6])
def test_one_ranks_look_at_a_batch_does_not_count(count):
    loader = numbers(count, rank=1, world_size=2)
    before = loader.state_dict()
    next(iter(loader))
    assert loader.state_dict() == before
    assert flat(loader) == order_of(0, count)[1::2]
    assert flat(loader) == order_of(1, count)[1::2]


def test_two_batches_count_with_several_ranks():
    loader = numbers(20, rank=0, world_size=2)
    list(itertools.islice(loader, 2))
    assert flat(loader) == order_of(1)[::2]


def test_two_passes_may_be_open_at_once():
    loader = numbers(20)
    first, second = zip(*zip(loader, loader, strict=True), strict=True)
    assert (flat(first), flat(second)) == (order_of(0), order_of(1))


@pytest.mark.parametrize(
    "variables",
    [
        ("RANK", "WORLD_SIZE"),
        ("OMPI_COMM_WORLD_RANK", "OMPI_COMM_WORLD_SIZE"),
        ("PMI_RANK", "PMI_SIZE"),
        ("SLURM_PROCID", "SLURM_STEP_NUM_TASKS"),
    ],
)
def test_no_guessing_under_a_launcher(monkeypatch, variables):
    with pytest.raises(ValueError, match="nothing gives this process's rank"):
        numbers(9, distributed=True)
    monkeypatch.setenv(variables[0], "1")
    monkeypatch.setenv(variables[1], "3")
    with pytest.raises(ValueError, match=f"{variables[1]}=3.*distributed=True.*distributed=False"):
        numbers(9)
    assert flat(numbers(9, shuffle=False, distributed=True)) == [1, 4, 7]
    assert len(flat(numbers(9, distributed=False))) == 9
    assert flat(numbers(9, shuffle=False, rank=0, world_size=9)) == [0]


def test_threads_follow_the_quota_and_are_shared_among_ranks(tmp_path, monkeypatch):
    monkeypatch.setattr(os, "sched_getaffinity", lambda process: range(32))
    monkeypatch.setenv("LOCAL_WORLD_SIZE", "8")
    assert numbers(9, distributed=False).threads <= 4
    assert available_cpus(8, tmp_path) == 4
    for name, text in {
        "proc/self/cgroup": "0::/job/step\n",
        "sys/fs/cgroup/job/cpu.max": "600000 100000\n",
        "sys/fs/cgroup/job/step/cpu.max": "max 100000\n",
    }.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text)
    assert (available_cpus(1, tmp_path), available_cpus(2, tmp_path)) == (6, 3)
    monkeypatch.setattr(os, "sched_getaffinity", lambda process: range(32 if process else 4))
    assert available_cpus(8, tmp_path / "unlimited") == 4


def test_resuming_at_another_size_gives_the_rest_with_the_same_pixels(shard):
    data = stoker.open(shard)
    expected = pixels_by_label(train(data, 37, seed=5))
    before = [train(data, 3, seed=5, rank=rank, world_size=2, prefetch=5) for rank in range(2)]
    seen = [batch for loader in before for batch in itertools.islice(loader, 2)]
    state = json.loads(json.dumps(before[0].state_dict()))
    assert state == before[1].state_dict() and state["position"] == 12
    for rank in range(3):
        loader = train(data, 4, rank=rank, world_size=3, threads=1)
        loader.load_state_dict(state)
        loader.set_epoch(0)
        seen += loader
        assert loader.epoch == 1
    assert sorted(pixels_by_label(seen)) == sorted(expected)


def test_a_state_from_any_step_resumes_exactly():
    loader = numbers(17, 4, rank=1, world_size=2)
    states, batches = [loader.state_dict()], []
    for _ in range(2):
        for batch in loader:
            batches.append(batch)
            states.append(loader.state_dict())
    for step, state in enumerate(states[:-1]):
        resumed = numbers(17, 4, rank=1, world_size=2)
        resumed.load_state_dict(state)
        assert resumed.state_dict() == state
        rest = [batch.tolist() for (batch,) in resumed]
        assert rest == [batch.tolist() for (batch,) in batches[step : (step // 3 + 1) * 3]]


def test_another_epoch_drops_the_restored_position():
    loader = numbers(20)
    next(iter(loader))
    loader.load_state_dict(loader.state_dict())
    loader.load_state_dict({})
    loader.set_epoch(1)
    assert flat(loader) == order_of(1)


def test_resuming_takes_no_time_or_memory_by_position():
    data = stoker.open({"x": np.broadcast_to(np.uint8(0), 10**12)})
    loader = stoker.Loader(data, 8, fields=["index"], shuffle=True)
    loader.load_state_dict({**loader.state_dict(), "position": 10**12 - 11})
    assert len(set(flat(loader))) == 11


def test_a_state_for_something_else_is_refused(tmp_path):
    state = numbers(20).state_dict()
    with pytest.raises(ValueError, match="samples 20 and this loader 21"):
        numbers(21).load_state_dict(state)
    with pytest.raises(ValueError, match="shuffle="):
        numbers(20, shuffle=False).load_state_dict(state)
    with pytest.raises(ValueError, match="lacks"):
        numbers(20).load_state_dict({"epoch": 1})
    halves = stoker.open({"x": np.arange(20)}).split([0.5, 0.5])
    with pytest.raises(ValueError, match="fingerprint"):
        stoker.Loader(halves[0], 2).load_state_dict(stoker.Loader(halves[1], 2).state_dict())
    crowded = numbers(20, rank=0, world_size=5)
    crowded.load_state_dict({**state, "position": 16})
    with pytest.raises(ValueError, match=r"4 samples are left.*set_epoch"):
        next(iter(crowded))


def test_a_pickled_loader_goes_on_where_it_was(shard):
    loader = train(stoker.open(shard), 8)
    list(loader)
    copy = pickle.loads(pickle.dumps(loader))
    assert_array_equal(next(iter(copy))[1], next(iter(loader))[1])


@pytest.mark.parametrize("world_size", [1, 2])
def test_a_look_or_set_epoch_in_mid_pass_leaves_the_state_on_that_pass(world_size):
    loader = numbers(40, rank=0, world_size=world_size)
    for step, _ in enumerate(itertools.islice(loader, 4), 1):
        if step == 2:
            next(iter(loader))
        if step == 3:
            loader.set_epoch(0)
        state = loader.state_dict()
        assert (state["epoch"], state["position"]) == (0, 4 * world_size * step)


def test_a_look_after_restoring_keeps_the_position_for_set_epoch():
    loader = numbers(20)
    loader.load_state_dict({**loader.state_dict(), "position": 8})
    next(iter(loader))
    loader.set_epoch(0)
    assert flat(loader) == order_of(0)[8:]
    loader.set_epoch(0)
    assert flat(loader) == order_of(0)
