"""The shuffle by runs, on local shards whose members are holes in the file."""

import itertools
import json
from dataclasses import replace

import numpy as np
import pytest

import stoker
from loading import flat
from samples import write_hollow_shard
from stoker._order import Schedule

MIB = 2**20


def shards(folder, counts, least=60_000, most=200_000):
    rng = np.random.default_rng(sum(counts))
    sizes = [rng.integers(least, most, count).tolist() for count in counts]
    return stoker.open([write_hollow_shard(folder / f"{n}.tar", s) for n, s in enumerate(sizes)])


@pytest.fixture(scope="module")
def data(tmp_path_factory):
    return shards(tmp_path_factory.mktemp("runs"), [1500, 1, 2499])


def loader_of(data, batch_size=64, **options):
    options = {"fields": ["index"], "shuffle": "runs", "threads": 1, **options}
    return stoker.Loader(data, batch_size, **options)


def shares(loader, world_size, batch_size=64, order=None):
    """Each rank's samples, without the threads that a loader for each would start."""
    order = order or loader._progress.order
    for rank in range(world_size):
        steps = Schedule(0, order.length, batch_size, rank, world_size, False)
        steps = replace(steps, seats=order.seats(world_size))
        positions = np.concatenate([steps.positions(step) for step in range(len(steps))])
        yield loader.dataset._samples(order.items(0, positions)["sample"])


def most_fetched(data, parts):
    """The runs that a rank touches, over its even share of those that any does."""
    ends = data._source.run_ends()
    runs = [set(np.searchsorted(ends, part, side="right").tolist()) for part in parts]
    return max(map(len, runs)) * len(runs) / len(set().union(*runs))


def test_runs_are_about_a_mebibyte_of_one_shard(tmp_path):
    sizes = [[300_000] * 10, [5], [3 * MIB, 3 * MIB, 9, 9]]
    paths = [write_hollow_shard(tmp_path / f"{n}.tar", each) for n, each in enumerate(sizes)]
    assert stoker.open(paths)._source.run_ends().tolist() == [4, 7, 10, 11, 12, 13, 15]


@pytest.mark.parametrize("shuffle", ["runs", stoker.RunShuffle(1, 1), stoker.RunShuffle(35, 900)])
@pytest.mark.parametrize("count", [1, 50, 191, 193, 4000])
def test_each_epoch_holds_every_sample_once_in_a_new_order(data, shuffle, count):
    loader = loader_of(data.subset(slice(count)), 1000, shuffle=shuffle)
    first, second = flat(loader), flat(loader)
    assert sorted(first) == sorted(second) == list(range(count))
    assert count == 1 or np.mean(np.equal(first, second)) < 0.2


@pytest.mark.parametrize("world_size", [2, 3, 4, 5, 6, 7, 8, 12])
def test_a_rank_touches_little_more_than_its_share(data, world_size):
    parts = list(shares(loader_of(data), world_size))
    assert sorted(np.concatenate(parts).tolist()) == list(range(len(data)))
    assert most_fetched(data, parts) < 1.15
    assert most_fetched(data, shares(loader_of(data, shuffle=True), world_size)) > 1.9


def test_a_stream_is_in_the_middle_of_no_more_runs_than_its_window(data):
    samples = flat(loader_of(data, 1000, shuffle=stoker.RunShuffle(streams=6, window=5)))
    for stream in range(6):
        runs = np.searchsorted(data._source.run_ends(), samples[stream::6], side="right").tolist()
        spans = [(runs.index(run), len(runs) - runs[::-1].index(run)) for run in set(runs)]
        # The ring's one joint may cut a window, but never a run.
        assert max(sum(a <= place < b for a, b in spans) for place in range(len(runs))) == 5


def test_a_sample_may_come_anywhere_and_its_run_meets_other_runs(data):
    order = loader_of(data, shuffle=stoker.RunShuffle(4, 2))._progress.order
    epochs = [order.items(epoch, np.arange(4000))["sample"] for epoch in range(40)]
    places = [int(np.argmax(samples == 1500)) for samples in epochs]
    assert len({place // 1000 for place in places}) == len({place % 4 for place in places}) == 4
    pairs = [set(itertools.pairwise((samples[::4] // 8).tolist())) for samples in epochs[:2]]
    assert sum(abs(a - b) > 1 for a, b in pairs[0] & pairs[1]) < 30


def test_subsets_keep_to_the_runs_in_any_order(data):
    train = data.split([0.9, 0.1])[0]
    scrambled = train.subset(np.random.default_rng(0).permutation(len(train)))
    for subset in (train, scrambled, stoker.mix([scrambled]).subset(slice(None))):
        assert sorted(flat(loader_of(subset, 1000))) == train._indices.tolist()
    assert most_fetched(data, shares(loader_of(train), 4)) < 1.1
    assert most_fetched(data, shares(loader_of(scrambled), 4)) < 1.1


def test_short_epochs_go_on_through_the_data(data):
    loader = loader_of(data, 1000, samples_per_epoch=1500)
    assert sorted((flat(loader) + flat(loader) + flat(loader))[:4000]) == list(range(4000))


def test_a_weighted_mix_has_its_shares_and_keeps_runs_on_their_ranks(data):
    parts = [data.subset(slice(3000)), data.subset([3000]), data.subset(slice(3999, 3000, -1))]
    mixed = stoker.mix(parts, [3, 0, 1])
    loader = loader_of(mixed, 1000, samples_per_epoch=192 * 20)
    samples = flat(loader)
    assert len(set(samples)) == len(samples)
    assert 3000 not in samples
    assert sum(sample > 3000 for sample in samples) == 192 * 5
    found = [mixed._source.layout.find(part)[1] for part in shares(loader, 4)]
    assert most_fetched(data, found) < 1.15


def test_a_mix_may_have_parts_without_shards(data):
    mixed = stoker.mix([data, stoker.open({"x": np.arange(300)})])
    ((indices, parts),) = loader_of(mixed, 5000, fields=["index", "part"])
    assert sorted((indices + 4000 * parts).tolist()) == list(range(4300))


def test_an_unshuffled_remote_pass_gives_ranks_neighbouring_samples(data):
    loader = loader_of(data, shuffle=False)
    order = replace(loader._progress.order, clustered=True)
    parts = list(shares(loader, 4, 128, order))
    assert parts[1][:129].tolist() == [*range(128, 256), 640]
    assert sorted(np.concatenate(parts).tolist()) == list(range(4000))
    assert most_fetched(data, parts) < 1.1


@pytest.mark.parametrize(("before", "after"), [(4, 5), (5, 1), (1, 3)])
def test_a_state_resumes_on_other_ranks_and_carries_its_order(data, before, after):
    shuffle = stoker.RunShuffle(streams=24, window=3)
    whole = flat(loader_of(data, 1000, shuffle=shuffle, seed=3))
    seen = []
    for rank in range(before):
        loader = loader_of(data, 50, shuffle=shuffle, seed=3, rank=rank, world_size=before)
        seen += flat(itertools.islice(loader, 3))
    state = json.loads(json.dumps(loader.state_dict()))
    assert sorted(seen) == sorted(whole[: state["position"]])
    resumed = [loader_of(data, 333, shuffle=True, rank=r, world_size=after) for r in range(after)]
    for loader in resumed:
        loader.load_state_dict(state)
    steps = [sorted(flat(step)) for step in zip(*resumed, strict=True)]
    starts = range(state["position"], 4000, 333 * after)
    assert steps == [sorted(whole[start : start + 333 * after]) for start in starts]


def test_a_shuffle_that_was_named_refuses_another(data):
    by_runs, full = loader_of(data).state_dict(), loader_of(data, shuffle="full").state_dict()
    assert full == loader_of(data, shuffle=True).state_dict()
    for shuffle, state, cause in [
        ("runs", full, "has order 'shuffled' and this loader 'runs'"),
        ("full", by_runs, "has order 'runs'"),
        (False, by_runs, "has order 'runs'"),
        (stoker.RunShuffle(window=9), by_runs, "has window 4"),
        (True, {**by_runs, "run_bytes": 5}, "upgrade"),
        (True, {k: v for k, v in by_runs.items() if k != "streams"}, "lacks streams"),
    ]:
        loader = loader_of(data, shuffle=shuffle)
        unchanged = loader.state_dict()
        with pytest.raises(ValueError, match=cause):
            loader.load_state_dict(state)
        assert loader.state_dict() == unchanged


def test_data_without_shards_has_no_runs_to_keep():
    arrays = stoker.open({"x": np.arange(100)})
    assert flat(loader_of(arrays)) == flat(loader_of(arrays, shuffle=True))


def test_bad_options_name_the_remedy(data):
    with pytest.raises(ValueError, match='"full", "runs"'):
        loader_of(data, shuffle="run")
    with pytest.raises(ValueError, match=r"stoker\.mix"):
        loader_of(data, weights=np.ones(4000))
    with pytest.raises(ValueError, match="streams must be at least 1"):
        stoker.RunShuffle(streams=0)


@pytest.mark.parametrize("step", [1, -1])
def test_a_state_is_refused_by_a_mix_whose_parts_share_other_runs(tmp_path, step):
    one, again = shards(tmp_path, [200]), stoker.open(tmp_path / "0.tar")
    mixes = [
        stoker.mix([one.subset(slice(0, None, 2)), other.subset(slice(1, None, 2))])
        for other in (one, again)
    ]
    saved, unlike = mixes[::step]
    state = loader_of(saved).state_dict()
    loader_of(saved).load_state_dict(state)
    with pytest.raises(ValueError, match="make the mix as it was"):
        loader_of(unlike).load_state_dict(state)
