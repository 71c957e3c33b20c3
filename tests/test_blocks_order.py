"""Which blocks an order loads, and for how long. The rows claim to be far larger than they are."""

import os
import pickle
import signal
import threading
from collections import Counter

import numpy as np
import pytest

import stoker
from block_data import blocks_of, in_blocks
from sanitizing import forks

MIB, GIB = 2**20, 2**30


def numbered(blocks, rows, block_bytes):
    numbers = np.arange(blocks * rows)
    columns = {"number": numbers, "small": numbers}
    return in_blocks(columns, rows, row_bytes={"number": block_bytes // rows, "small": 0})


def run(data, batch_size=100, **options):
    """The samples of an epoch, and the most bytes of whole blocks that were in memory."""
    seen, most = [], 0
    # By default, batches that are really this small would be loaded many at a time.
    options["prefetch"] = 2
    with stoker.Loader(data, batch_size, fields=["number", "index"], **options) as loader:
        for numbers, indices in loader:
            assert numbers.tolist() == indices.tolist()
            seen += numbers.tolist()
            most = max(most, blocks_of(data).bytes_alive())
    return seen, most


def loads(data):
    return Counter(block for block, _ in blocks_of(data).loads)


def order_line(data, **options):
    return stoker.Loader(data, 10, **{"shuffle": True, **options}).explain().splitlines()[1]


@pytest.mark.parametrize(
    ("blocks", "block_bytes", "order"),
    [
        (8, 128 * MIB, "shuffled, seed 0"),
        (9, 128 * MIB, "9 blocks in 8 streams, shuffled 1 at a time (1,024 of 1,152 MiB)"),
        (500, 10 * MIB, "500 blocks in 96 streams, shuffled 1 at a time"),
        (2000, MIB, "2,000 blocks in 192 streams, shuffled 4 at a time"),
        (3, 2 * GIB, "3 blocks in 2 streams, shuffled 1 at a time"),
    ],
)
def test_the_order_follows_from_the_sizes_of_all_columns(blocks, block_bytes, order):
    data = numbered(blocks, 4, block_bytes)
    line = order_line(data, fields=["small"])
    assert line == order_line(data)
    assert order in line.replace(" as a whole (1,024 MiB of blocks, which stay in memory)", "")


def test_data_that_fits_is_shuffled_as_a_whole_and_loaded_once():
    data = numbered(40, 50, 100 * MIB).subset(slice(500))
    loader = stoker.Loader(data, 100, fields=["number"], shuffle=True)
    plain = stoker.Loader(stoker.open({"number": np.arange(500)}), 100, shuffle=True)
    for _ in range(2):
        assert [b.tolist() for (b,) in loader] == [b["number"].tolist() for b in plain]
    assert loads(data) == Counter(range(10))
    assert loader.stats()["loaded_blocks"] == 10
    loader.close()
    assert blocks_of(data).bytes_alive() == 0


def test_a_block_is_dropped_after_its_last_use():
    data = numbered(100, 50, 32 * MIB)
    seen, most = run(data, 25)
    assert seen == list(range(5000))
    assert loads(data) == Counter(range(100))
    assert most <= GIB / 2


@pytest.mark.parametrize(("blocks", "block_bytes"), [(200, 32 * MIB), (10, GIB // 2)])
def test_a_shuffle_keeps_to_the_window(blocks, block_bytes):
    rows = 6000 // blocks
    data = numbered(blocks, rows, block_bytes)
    seen, most = run(data, 40, shuffle=True)
    assert sorted(seen) == list(range(6000))
    assert most <= 2 * GIB
    # A block that two streams share is loaded for each.
    assert loads(data).total() <= blocks + GIB // block_bytes
    assert len({sample // rows for sample in seen[:40]}) >= GIB // block_bytes


@pytest.mark.parametrize(("world_size", "most_loads"), [(4, 60), (5, 60), (64, 12)])
def test_a_rank_loads_few_blocks(world_size, most_loads):
    seen = []
    for rank in range(world_size)[:5]:
        data = numbered(200, 32, 32 * MIB)
        seen += run(data, 32, shuffle=True, rank=rank, world_size=world_size)[0]
        assert loads(data).total() <= most_loads
    assert len(set(seen)) == len(seen) == min(6400, 6400 * 5 // world_size)


def test_a_state_resumes_at_any_world_size():
    data = numbered(30, 20, 100 * MIB)
    whole = run(data, shuffle=True, seed=3)[0]
    loader = stoker.Loader(data, 50, fields=["number"], shuffle=True, seed=3)
    next(batches := iter(loader)), next(batches)
    rest = []
    for rank in range(3):
        other = stoker.Loader(data, 7, fields=["number"], shuffle=True, rank=rank, world_size=3)
        other.load_state_dict(loader.state_dict())
        rest += [number for (batch,) in other for number in batch.tolist()]
    assert sorted(rest) == sorted(whole[100:])
    with pytest.raises(ValueError, match="same row groups or chunks"):
        stoker.Loader(numbered(20, 30, 100 * MIB), 7, shuffle=True).load_state_dict(
            loader.state_dict()
        )


def test_the_parts_of_a_weighted_mix_share_the_window():
    parts = [numbered(100, 20, 64 * MIB) for _ in range(2)]
    mixed = stoker.mix(parts, [0.8, 0.2], part_field="part")
    assert "in 8 streams" in order_line(mixed)
    fields = ["number", "index", "part"]
    batches = list(stoker.Loader(mixed, 100, fields=fields, shuffle=True, samples_per_epoch=2000))
    numbers, indices, which = map(np.concatenate, zip(*batches, strict=True))
    assert numbers.tolist() == indices.tolist()
    assert which.mean() == pytest.approx(0.2, abs=0.02)
    assert sum(loads(part).total() for part in parts) <= 100 + 2 * 16


@pytest.mark.parametrize("options", [{"shuffle": "full"}, {"weights": np.ones(2000)}])
def test_a_full_shuffle_of_larger_data_holds_copies_of_rows(options):
    data = numbered(100, 20, 40 * MIB)
    seen, most = run(data, **options)
    assert len(seen) == 2000
    assert most == 0
    assert max(loads(data).values()) <= 8


@pytest.mark.parametrize("options", [{"shuffle": "full"}, {"weights": np.ones(100_000)}])
def test_an_order_that_would_take_days_is_refused_before_any_load(options):
    data = numbered(1000, 100, 100 * MIB)
    with pytest.raises(ValueError, match=r"would load \d+ GiB for every .* shuffle=True"):
        run(data, **options)
    assert not loads(data)


@pytest.mark.parametrize("shuffle", [False, True])
def test_a_sparse_subset_is_not_refused(shuffle):
    data = numbered(1200, 100, 100 * MIB)
    seen, most = run(data.subset(slice(0, None, 100)), shuffle=shuffle)
    assert len(seen) == 1200
    assert most <= 2 * GIB
    assert loads(data) == Counter(range(1200))


def test_single_samples_keep_only_the_latest_blocks():
    data = numbered(20, 5, 100 * MIB)
    assert [sample["number"] for sample in data] == list(range(100))
    assert loads(data).total() == 2 * 20
    assert blocks_of(data).bytes_alive() == 100 * MIB


def stalled(on_stall):
    data = numbered(4, 10, MIB)
    ended = threading.Event()

    def stall(block, stop):
        if block == 2:
            on_stall()
            stop.wait(60)
            ended.set()

    blocks_of(data).before_load = stall
    return stoker.Loader(data, 10, threads=1, prefetch=2), ended


def test_closing_ends_a_wait_and_stops_the_load():
    loader, ended = stalled(lambda: loader.close())
    with pytest.raises(RuntimeError, match="closed"):
        list(loader)
    assert ended.wait(30)


def test_ctrl_c_ends_a_wait_and_stops_the_load():
    waiting = threading.Event()
    loader, ended = stalled(lambda: waiting.wait(30) and os.kill(os.getpid(), signal.SIGINT))
    batches = iter(loader)
    next(batches), next(batches)
    with pytest.raises(KeyboardInterrupt):
        waiting.set(), next(batches)
    batches.close()
    assert ended.wait(30)


@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
@forks
def test_a_fork_and_a_pickled_loader_begin_afresh():
    loader = stoker.Loader(numbered(20, 10, 100 * MIB), 10, fields=["number"], shuffle=True)
    next(batches := iter(loader))
    if (child := os.fork()) == 0:
        try:
            with pytest.raises(RuntimeError, match="fork"):
                list(batches)
            os._exit(len(list(loader)) != 20)
        finally:
            os._exit(2)
    assert os.waitpid(child, 0)[1] == 0
    assert len(list(batches)) == 19
    assert len(list(pickle.loads(pickle.dumps(loader)))) == 20
