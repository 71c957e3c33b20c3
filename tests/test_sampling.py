"""Weights, weighted mixes and the length of an epoch."""

import itertools
import json
import pickle
import tracemalloc

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import stoker
from samples import labelled_shard, photos, write_shard
from stoker import transforms as T


def numbers(count, start=0):
    return stoker.open({"x": np.arange(start, start + count)})


def load(data, batch_size=4096, field="x", **options):
    return stoker.Loader(data, batch_size, fields=[field], threads=1, **options)


def drawn(loader, epochs=1):
    return np.concatenate([batch for _ in range(epochs) for (batch,) in loader])


def assert_laps(values, members):
    """Each time through holds every member once, and the last has no repeat."""
    for start in range(0, len(values), len(members)):
        lap = values[start : start + len(members)].tolist()
        assert len(set(lap)) == len(lap)
        assert set(lap) <= set(members)


@pytest.mark.parametrize("shuffle", [False, True])
@pytest.mark.parametrize("length", [5, 30])
def test_epochs_of_another_length_go_on_through_the_data(shuffle, length):
    loader = load(numbers(12), 4, shuffle=shuffle, samples_per_epoch=length)
    assert len(loader) == -(-length // 4)
    assert_array_equal(drawn(loader, 60 // length), drawn(load(numbers(12), shuffle=shuffle), 5))


def test_a_repeated_sample_is_augmented_afresh():
    data = stoker.open({"image": np.arange(200, dtype=np.uint8).reshape(1, 1, 200)})
    crops = drawn(load(data, field="image", transform=T.RandomCrop(1), samples_per_epoch=20))
    assert len(np.unique(crops)) > 10


@pytest.mark.parametrize("weights", [(1, 1), (2, 3), (0.001, 0.7, 0, 0.299), (5, 1, 1, 2, 9)])
def test_a_mix_keeps_its_proportions_and_goes_through_each_part(weights):
    parts = [numbers(7 + 30 * part, 1000 * part) for part in range(len(weights))]
    loader = load(stoker.mix(parts, weights), shuffle=True, samples_per_epoch=1001)
    values = drawn(loader, 9)
    halvings = (len(weights) - 1).bit_length()
    for part, weight in enumerate(weights):
        own = values // 1000 == part
        due = np.arange(1, len(values) + 1) * weight / sum(weights)
        assert np.abs(np.cumsum(own) - due).max() <= 3 * halvings * (weight > 0)
        assert own[:9000].sum() == round(due[8999])
        assert_laps(values[own], range(1000 * part, 1000 * part + len(parts[part])))
    last = values[values // 1000 == len(weights) - 1]
    assert not np.array_equal(*last[: 2 * len(parts[-1])].reshape(2, -1))


def test_weights_in_proportion_to_size_give_each_sample_once():
    loader = load(stoker.mix([numbers(301), numbers(77, 301), numbers(999, 378)], [301, 77, 999]))
    for _ in range(3):
        assert sorted(drawn(loader)) == list(range(1377))


def test_an_unshuffled_mix_takes_each_part_in_order():
    values = drawn(load(stoker.mix([numbers(5), numbers(95, 5)], [1, 1])))
    assert len(values) == 100
    assert_array_equal(values[values < 5], np.arange((values < 5).sum()) % 5)
    assert_array_equal(values[values >= 5], np.arange((values >= 5).sum()) + 5)


@pytest.mark.parametrize("weights", [(1, 1), (2, 3), (1, 7), (1, 63), (77, 83), (1, np.pi)])
def test_no_rank_is_favoured(weights):
    data = stoker.mix([numbers(3), numbers(4)], weights)
    first = drawn(load(data, 2**15, "part", samples_per_epoch=40 * 2**11)) == 0
    share = weights[0] / sum(weights)
    for world_size in (2, 4, 5, 8, 64, 128, 160):
        by_rank = first.reshape(-1, world_size)
        deviation = np.sqrt(share * (1 - share) / len(by_rank))
        assert np.abs(by_rank.mean(axis=0) - share).max() < 5 * deviation


def test_nested_mixes_multiply_their_weights():
    inner = stoker.mix([numbers(10), numbers(30, 100).subset(slice(20))], [3, 1])
    other = numbers(10, 200)
    for weights, shares in [((1, 1), [3, 1, 4]), (None, [4.5, 1.5, 2])]:
        values = drawn(load(stoker.mix([inner, other], weights), samples_per_epoch=800))
        assert_array_equal(np.bincount(values // 100), np.multiply(shares, 100))
        assert not np.isin(values, range(120, 130)).any()
    for divide in (lambda: inner.subset([0]), lambda: inner.split([0.5, 0.5])):
        with pytest.raises(ValueError, match="splits of the parts"):
            divide()


def test_samples_come_as_often_as_their_weights_say():
    weights = np.random.default_rng(0).random(50) * (np.arange(50) % 5 > 0)
    data = numbers(100).subset(slice(None, 49, -1))
    counts = np.bincount(99 - drawn(load(data, weights=weights, samples_per_epoch=20000)))
    assert_allclose(counts, weights / weights.sum() * 20000, atol=6)
    assert not counts[::5].any()


def test_a_light_sample_comes_at_its_rate_even_in_a_short_run():
    weights = [1, 2, 3, 94]
    seen = [
        drawn(load(numbers(4), weights=weights, seed=seed, samples_per_epoch=10))
        for seed in range(200)
    ]
    assert_allclose(np.bincount(np.concatenate(seen)), np.multiply(weights, 20), atol=25)


def test_equal_weights_repeat_nothing_and_extreme_ones_work():
    values = drawn(load(numbers(40), weights=np.arange(40) >= 20))
    assert_laps(values, range(20, 40))
    assert values[:20].tolist() != sorted(values[:20])
    for tiny in (5e-324, 1e-3, 1e298):
        loader = load(numbers(4), weights=[1e308, tiny, 1e308, 0], samples_per_epoch=99)
        loader.set_epoch(2**63 - 2)
        assert set(drawn(loader)) == {0, 2}


def test_balanced_classes_come_equally_often():
    labels = np.repeat([5, -1, 2], [90, 9, 3])
    data = stoker.open({"x": np.arange(102), "label": labels})
    values = drawn(load(data, weights="balanced"), 10)
    for label in (5, -1, 2):
        own = values[labels[values] == label]
        assert len(own) == 340
        assert_laps(own, np.flatnonzero(labels == label).tolist())


def test_balancing_follows_the_map_and_bears_a_bad_label(tmp_path):
    texts = [b"0"] * 8 + [b"{", b"1"]
    members = {str(key): {"json": text, "cls": b"0"} for key, text in enumerate(texts)}
    data = stoker.open(write_shard(tmp_path / "a.tar", members))
    options = {"weights": "balanced", "map": lambda sample: {"label": sample["json"]}}
    with pytest.raises(stoker.BadSampleError, match="'8'"):
        load(data, field="label", **options)
    loader = load(data, field="label", on_error="replace", samples_per_epoch=18, **options)
    assert np.bincount(drawn(loader)).tolist() == [9, 9]
    assert loader.stats()["bad_samples"] == 0


def test_weights_act_within_the_parts_of_a_weighted_mix():
    first = stoker.open({"x": [0, 0, 0, 1], "label": ["a", "a", "a", "b"]})
    data = stoker.mix([first, stoker.open({"x": [2], "label": ["b"]})], [1, 1])
    for weights, counts in [("balanced", [100, 100, 200]), ([1, 1, 1, 0, 99], [200, 0, 200])]:
        values = drawn(load(data, weights=weights, samples_per_epoch=400))
        assert_array_equal(np.bincount(values), counts)
    with pytest.raises(ValueError, match="samples 4 to 4 are a part of the mix"):
        load(data, weights=[1, 1, 1, 1, 0])


def test_substitutes_never_have_the_weight_zero(tmp_path):
    shard = stoker.open(labelled_shard(tmp_path / "a.tar", [b"junk", *photos(5, 8, 9)]))
    mixed = stoker.mix([shard.subset([0, 4]), shard.subset([1, 2, 3])], [1, 0])
    for data, weights in [(shard, [1, 0, 0, 0, 1, 0]), (mixed, None)]:
        options = {"on_error": "replace", "max_bad_share": 1, "samples_per_epoch": 30}
        loader = stoker.Loader(data, 30, fields=["index", "image"], weights=weights, **options)
        assert next(iter(loader))[0].tolist() == [4] * 30
        assert loader.stats()["bad_samples"] == 15


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"weights": [1, np.nan, 1]}, "sample 1 is nan"),
        ({"weights": [1, 1, np.inf]}, "sample 2 is inf"),
        ({"weights": [-1, 1, 1]}, "sample 0 is -1"),
        ({"weights": [1, 1]}, "3 in all"),
        ({"weights": [0, 0, 0]}, "all weights are 0"),
        ({"weights": {0: 1}}, "a number for each sample"),
        ({"weights": "label"}, '"balanced"'),
        ({"weights": "balanced"}, "one class number or name a sample"),
        ({"weights": [1, 1, 1], "shuffle": False}, "leave shuffle out"),
        ({"samples_per_epoch": 0}, "at least 1"),
        ({"samples_per_epoch": 2.5}, "an integer"),
        ({"samples_per_epoch": 1, "drop_last": True}, "leaves no step"),
    ],
)
def test_impossible_options_are_refused(options, message):
    with pytest.raises((TypeError, ValueError), match=message):
        load(stoker.open({"label": [0.5, 1, 2]}), 2, "label", **options)


def test_impossible_mixes_are_refused():
    parts = [numbers(3), numbers(3).subset([])]
    for weights, message in [
        ([1], "2 in all"),
        ([1, -2], "dataset 1 is -2"),
        ([1, 1], "no samples"),
    ]:
        with pytest.raises(ValueError, match=message):
            stoker.mix(parts, weights)


def sampled(batch_size=4, mix=(1, 2), **options):
    levels = np.arange(240, dtype=np.uint8).reshape(12, 1, 20)
    parts = [stoker.open({"image": levels[:5]}), stoker.open({"image": levels[5:]})]
    options = {"weights": np.arange(12) % 4, "samples_per_epoch": 31, "shuffle": True, **options}
    return load(stoker.mix(parts, mix), batch_size, "image", transform=T.RandomCrop(1), **options)


def test_a_state_resumes_at_any_batch_size_and_world_size():
    expected = drawn(sampled(seed=3), 3).ravel()
    loader = sampled(seed=3, rank=0, world_size=2)
    loader.set_epoch(1)
    batches = iter(loader)
    next(batches), next(batches)
    state = json.loads(json.dumps(loader.state_dict()))
    for rank in range(3):
        resumed = sampled(2, rank=rank, world_size=3)
        resumed.load_state_dict(state)
        rest = [31 + position for position in range(16, 31) if position % 3 == rank]
        assert_array_equal(drawn(resumed).ravel(), expected[rest])
        assert_array_equal(
            drawn(pickle.loads(pickle.dumps(resumed))).ravel(), expected[62 + rank :: 3]
        )


@pytest.mark.parametrize(
    ("other", "key"),
    [
        ({"weights": np.roll(np.arange(12) % 4, 4)[::-1]}, "weights"),
        ({"weights": None}, "weights"),
        ({"mix": (2, 1)}, "weights"),
        ({"samples_per_epoch": 30}, "samples_per_epoch"),
        ({"weights": None, "mix": None, "samples_per_epoch": None}, "weights"),
    ],
)
def test_a_state_of_other_sampling_is_refused(other, key):
    for saver, loader in itertools.permutations([sampled(), sampled(**other)]):
        with pytest.raises(ValueError, match=f"the state has {key} "):
            loader.load_state_dict(saver.state_dict())


def test_a_state_knows_the_parts_but_not_the_scale_of_their_weights():
    assert sampled(mix=(0.3, 0.7)).state_dict() == sampled(mix=(3, 7)).state_dict()
    parts = [numbers(4).subset([0, 1]), numbers(4).subset([2, 3])]
    with pytest.raises(ValueError, match="open the same data"):
        load(stoker.mix(parts)).load_state_dict(load(stoker.mix(parts[::-1])).state_dict())


def rows(count):
    return stoker.open({"x": np.broadcast_to(np.uint8(0), count)})


def whole_or_mixed(count, mixed):
    return (
        stoker.mix([rows(count // 4), rows(count - count // 4)], [1, 1]) if mixed else rows(count)
    )


def rank_of(data, rank, world_size, before_end, batch_size=8):
    """A loader resumed late in a late epoch."""
    options = {"shuffle": True, "rank": rank, "world_size": world_size}
    loader = load(data, batch_size, "index", **options)
    place = {"epoch": 89, "position": len(data) - before_end}
    loader.load_state_dict(loader.state_dict() | place)
    return loader


@pytest.mark.parametrize("mixed", [False, True])
def test_a_billion_samples_on_1024_ranks_take_the_memory_of_a_few_on_two(mixed):
    def peak_bytes(count, world_size):
        tracemalloc.start()
        try:
            loader = rank_of(whole_or_mixed(count, mixed), 1, world_size, 24 * world_size)
            assert len(drawn(loader)) == 24
            next(iter(loader))
            return tracemalloc.get_traced_memory()[1]
        finally:
            tracemalloc.stop()

    peak_bytes(4000, 2)
    assert peak_bytes(10**9, 1024) < peak_bytes(4000, 2) + 16384


@pytest.mark.full
@pytest.mark.parametrize("mixed", [False, True])
def test_1024_ranks_share_the_end_of_a_billion_samples_in_step(mixed):
    data, left = whole_or_mixed(10**9, mixed), 2 * 8 * 1024 + 100
    alone = drawn(rank_of(data, 0, 1, left, 4096))
    # The parts of a mix number their samples alike.
    assert mixed or len(np.unique(alone)) == left
    for rank in range(1024):
        loader = rank_of(data, rank, 1024, left)
        batches = [batch for (batch,) in loader]
        assert [len(batch) > 0 for batch in batches] == [True] * 3
        assert_array_equal(np.concatenate(batches), alone[(rank + left - 10**9) % 1024 :: 1024])
        assert (len(loader), loader.epoch) == (122_071, 90)


def test_balancing_takes_a_maps_class_names_and_the_loaders_limits(tmp_path):
    members = {f"{i}": {"txt": text} for i, text in enumerate([b"a", b"a", b"b", b"c" * 99])}
    loader = stoker.Loader(
        stoker.open(write_shard(tmp_path / "shard.tar", members)),
        12,
        map=lambda sample: {"label": sample["txt"]},
        weights="balanced",
        samples_per_epoch=12,
        max_bytes=50,
        on_error="skip",
    )
    assert sorted(next(iter(loader))["label"]) == ["a"] * 6 + ["b"] * 6
