"""stream=True on local shards, with segments and windows that are made tiny."""

import bz2
import gc
import gzip
import io
import itertools
import json
import lzma
import pickle
import tarfile
import threading

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import stoker
from loading import flat
from samples import encode, photos, picture, write_shard
from stoker import transforms as T
from stoker._stream import segments, shelf, windows
from stoker._stream.epochs import for_any_rank
from waiting import wait_until

COUNTS = (30, 1, 17, 24, 0, 28)
TOTAL = sum(COUNTS)
PHOTOS = photos(7)


@pytest.fixture(autouse=True)
def tiny(monkeypatch):
    monkeypatch.setattr(segments, "SEGMENT_BYTES", 20_000)
    monkeypatch.setattr(segments, "SHARDS_AT_ONCE", 3)
    monkeypatch.setattr(segments, "_SEGMENTS_AHEAD", 2)
    monkeypatch.setattr(windows, "SHUFFLED_BYTES", (30_000, 70_000))
    monkeypatch.setattr(windows, "UNSHUFFLED_BYTES", 30_000)
    monkeypatch.setattr(windows, "LEAST_SEGMENT_BYTES", 1)


def sample(number):
    return {"cls": b"%d" % number, "jpg": PHOTOS[number % 7], "json": b'{"n": %d}' % number}


def write_all(folder, counts=COUNTS, make=sample):
    numbers = itertools.count()
    shards = [{f"{n:03}": make(n) for n in itertools.islice(numbers, c)} for c in counts]
    return [write_shard(folder / f"{n}.tar", shard) for n, shard in enumerate(shards)]


@pytest.fixture(scope="module")
def paths(tmp_path_factory):
    return write_all(tmp_path_factory.mktemp("stream"))


def streamed(source, batch_size=8, **options):
    options = {"fields": ["label"], "threads": 1, **options}
    return stoker.Loader(stoker.open(source, stream=True), batch_size, **options)


def test_in_order_it_gives_what_the_index_gives(paths):
    options = {
        "fields": ["image", "label", "json", "key"],
        "transform": T.RandomResizedCrop(16),
        "batch_transform": T.MixUp(num_classes=TOTAL),
    }
    indexed = stoker.Loader(stoker.open(paths), 8, **options)
    for ours, theirs in zip(streamed(paths, **options), indexed, strict=True):
        assert_array_equal(ours[0], theirs[0])
        assert_array_equal(ours[1], theirs[1])
        assert ours[2:] == theirs[2:]
    data = stoker.open(paths, stream=True)
    assert [each["json"]["n"] for each in data] == list(range(TOTAL))
    assert next(iter(data)).keys() == stoker.open(paths)[0].keys() - {"index"}
    assert list(next(iter(stoker.Loader(data, 2)))) == ["image", "label", "json", "key"]


@pytest.mark.parametrize("segment", [511, 2048])
def test_segments_may_end_anywhere(tmp_path, monkeypatch, segment):
    monkeypatch.setattr(segments, "SEGMENT_BYTES", segment)
    members = {"jpg": PHOTOS[0], "cls": b"1", "txt": b""}
    shard = {"README": {"md": b"hello"}, "d/" * 90 + "a": members, "._junk": {"jpg": bytes(3000)}}
    shard |= {"b": members, "labels": {"csv": b"a,b"}, "c": members}
    path = write_shard(tmp_path / "a.tar", shard)
    ours, theirs = stoker.open(path, stream=True), stoker.open(path)
    assert [(s["key"], s["txt"]) for s in ours] == [(s["key"], s["txt"]) for s in theirs]


def test_a_shuffle_mixes_shards_and_is_reproducible(paths):
    loader = streamed(paths, shuffle=True)
    first, second = flat(loader), flat(loader)
    assert sorted(first) == sorted(second) == list(range(TOTAL))
    assert first != second != flat(streamed(paths, shuffle=True, seed=1)) != first
    assert np.mean(np.abs(np.diff(first)) > 5) > 0.4
    again = streamed(paths, 5, shuffle=True, threads=2)
    again.set_epoch(1)
    assert flat(again) == second


def test_short_epochs_go_on_through_the_data(paths):
    loader = streamed(paths, shuffle=True, samples_per_epoch=40)
    assert len(loader) == 5
    labels = [label for _ in range(5) for label in flat(loader)]
    assert sorted(labels[:TOTAL]) == sorted(labels[TOTAL:]) == list(range(TOTAL))


def test_ranks_take_the_same_steps_from_shards_of_their_own(tmp_path, paths):
    options = {"shuffle": True, "world_size": 3, "samples_per_epoch": 60}
    even = write_all(tmp_path, [10] * 6)
    assert sorted(flat(b for r in range(3) for b in streamed(even, rank=r, **options))) == [
        *range(60)
    ]
    options["samples_per_epoch"] = 145
    sizes = [[len(b) for (b,) in streamed(paths, rank=r, **options)] for r in range(3)]
    assert [len(each) for each in sizes] == [7, 7, 7]
    assert sum(map(sum, sizes)) == 145


@pytest.mark.parametrize(("pack", "length"), [(bytes, 60), (gzip.compress, None)])
def test_a_state_resumes_exactly(tmp_path, paths, pack, length):
    copies = [tmp_path / path.name for path in paths]
    for path, copy in zip(paths, copies, strict=True):
        copy.write_bytes(pack(path.read_bytes()))
    options = {"shuffle": True, "samples_per_epoch": length}
    loader, labels, states = streamed(copies, 20, seed=4, **options), [], []
    for _ in range(2):
        for batch in loader:
            labels += flat([batch])
            states.append((len(labels), json.loads(json.dumps(loader.state_dict()))))
    resumed = pickle.loads(pickle.dumps(streamed(copies, 7, **options)))
    for count, state in states[:5]:
        resumed.load_state_dict(state)
        assert resumed.state_dict() == state
        rest = flat(resumed)
        assert rest == labels[count : count + len(rest)]
        assert (count + len(rest)) % (length or TOTAL) == 0


def test_a_state_that_cannot_be_exact_is_refused(paths):
    options = {"samples_per_epoch": 64, "rank": 0, "world_size": 2}
    loader = streamed(paths, **options)
    streamed(paths, **options | {"rank": 1}).load_state_dict(loader.state_dict())
    flat(itertools.islice(loader, 2))
    for other, cause in [
        (streamed(paths, **options | {"rank": 1}), "each rank must save and load its own"),
        (streamed(paths, **options | {"world_size": 3}), "as many ranks"),
        (streamed(paths, **options | {"shuffle": True}), "has shuffle False"),
        (streamed(paths[1:], **options), "same data"),
        (stoker.Loader(stoker.open(paths), 8), "stream=True"),
    ]:
        with pytest.raises(ValueError, match=cause):
            other.load_state_dict(loader.state_dict())
    with pytest.raises(ValueError, match="stream=False"):
        loader.load_state_dict(stoker.Loader(stoker.open(paths), 8).state_dict())


def test_other_ranks_go_on_unshuffled_from_the_first_ones_shard(tmp_path):
    paths = write_all(tmp_path, [10] * 12)
    keys = [each["key"] for each in stoker.open(paths, stream=True)]
    options = {"samples_per_epoch": 1000, "fields": ["key"]}
    data = stoker.open(paths, stream=True)
    loader = stoker.Loader(data, 5, rank=0, world_size=2, **options)
    list(itertools.islice(loader, 7))
    state = for_any_rank(loader.state_dict())
    firsts = []
    for rank in range(2):
        loader = stoker.Loader(data, 5, rank=rank, world_size=2, **options)
        loader.load_state_dict(state)
        firsts.append(keys.index(next(iter(loader))[0][0]))
    assert firsts in ([40, 50], [60, 70])


def test_a_look_on_one_rank_does_not_move_its_stream(paths):
    options = {"shuffle": True, "samples_per_epoch": 48, "rank": 1, "world_size": 2}
    plain, looking = streamed(paths, **options), streamed(paths, **options)
    for _ in range(2):
        next(iter(looking))
        assert flat(looking) == flat(plain)


def test_what_needs_an_index_says_so(paths, monkeypatch):
    data = stoker.open(paths, stream=True)
    for attempt in [
        lambda: len(data),
        lambda: data[0],
        lambda: data.subset([0]),
        lambda: data.split([1]),
        lambda: stoker.mix([data]),
        lambda: streamed(paths, weights="balanced"),
        lambda: streamed(paths, cache="1MB"),
        lambda: streamed(paths, shuffle="full"),
    ]:
        with pytest.raises(TypeError, match="needs an index"):
            attempt()
    with pytest.raises(TypeError, match="samples_per_epoch"):
        len(streamed(paths))
    for options, cause in [
        ({"rank": 0, "world_size": 2}, "samples_per_epoch"),
        ({"rank": 0, "world_size": 7, "samples_per_epoch": 99}, "6 for 7 ranks"),
        ({"fields": ["index"]}, 'only a "key"'),
        ({"batch_size": 200, "drop_last": True}, "leaves no step"),
    ]:
        with pytest.raises(ValueError, match=cause):
            flat(streamed(paths, **options))
    with pytest.raises(ValueError, match="for tar shards"):
        stoker.open({"x": [1]}, stream=True)
    monkeypatch.setattr(windows, "_MOST_EMPTY_ROUNDS", 3)
    with pytest.raises(ValueError, match="hold no samples"):
        flat(streamed([paths[1], paths[4]], rank=1, world_size=2, samples_per_epoch=4))
    assert "a stream of 6 shards" in streamed(paths).explain()
    assert flat(streamed(paths, 30, drop_last=True)) == list(range(90))


def test_maps_and_targets_run_as_they_do_with_an_index(tmp_path):
    def make(number):
        mask = encode(picture(20, 24, number, 1), "PNG")
        note = {"txt": b"odd"} if number % 2 else {}
        return {"jpg": encode(picture(20, 24, number)), "seg.png": mask, **note}

    def mapped(each):
        note = each.get("txt"), len(each["jpg"])
        return {"image": each["image"], "seg.png": each["seg.png"], "note": str(note)}

    shards = write_all(tmp_path, [9, 6], make)
    options = {"transform": T.RandomCrop(8), "targets": {"seg.png": "mask"}}
    for more in ({"fields": ["image", "seg.png"]}, {"map": mapped}):
        ((ours,), (theirs,)) = (
            stoker.Loader(stoker.open(shards, stream=stream), 15, **options, **more)
            for stream in (True, False)
        )
        for name in ours if isinstance(ours, dict) else (0, 1):
            assert_array_equal(ours[name], theirs[name])


def test_bad_samples_are_named_skipped_or_replaced(tmp_path):
    broken = {5: {"cls": b"5", "jpg": PHOTOS[0][:-300]}, 17: {"cls": b"17"}}
    shards = write_all(tmp_path, [12, 12], lambda n: broken.get(n) or sample(n))
    options = {"fields": ["label", "image"], "shuffle": True}
    with pytest.raises(stoker.BadSampleError, match=r"'005' in .*0\.tar"):
        flat(streamed(shards, fields=["label", "image"]))
    assert sorted(flat(streamed(shards, on_error="skip", **options))) == [
        number for number in range(24) if number not in broken
    ]
    replaced = flat(streamed(shards, on_error="replace", **options))
    assert len(replaced) == 24
    assert set(replaced) == set(range(24)) - broken.keys()


def test_later_shards_may_bring_other_formats(tmp_path, caplog):
    png = encode(picture(5, 6), "PNG")
    shards = write_all(
        tmp_path, [2, 1], lambda n: sample(n) if n < 2 else {"png": png, "cls": b"2", "txt": b""}
    )
    ((images,),) = streamed(shards, fields=["image"])
    assert_array_equal(images[2], picture(5, 6))
    assert "end in txt, which are left out" in caplog.text
    write_shard(shards[1], {"two": {"png": png, "bmp": png, "cls": b"2"}})
    with pytest.raises(ValueError, match=r"'two' in .* has several pictures"):
        list(streamed(shards, fields=["image"]))


def test_later_members_without_a_picture_are_not_left_out_in_silence(tmp_path, caplog):
    shards = write_all(tmp_path, [2, 1], lambda n: sample(n) if n < 2 else {"npy": b"x"})
    assert flat(streamed(shards)) == [0, 1]
    assert "end in npy, which are left out" in caplog.text


@pytest.mark.parametrize("module", [gzip, bz2, lzma])
def test_compressed_shards_are_unpacked_as_they_come(tmp_path, paths, module):
    plain = paths[2].read_bytes()
    packed = module.compress(plain[:20_000]) + module.compress(plain[20_000:])
    (tmp_path / "a.tar").write_bytes(packed)
    assert flat(streamed(tmp_path / "a.tar")) == list(range(31, 48))
    (tmp_path / "a.tar").write_bytes(packed[:-3])
    with pytest.raises(ValueError, match=r"a\.tar: it is truncated"):
        flat(streamed(tmp_path / "a.tar"))


def test_a_shard_that_cannot_be_streamed_is_never_a_bad_sample(tmp_path, paths):
    def archive(*names):
        file = io.BytesIO()
        with tarfile.open(fileobj=file, mode="w") as tar:
            for name in names:
                info = tarfile.TarInfo(name)
                if name == "link.jpg":
                    info.type, info.linkname = tarfile.LNKTYPE, "a.jpg"
                tar.addfile(info)
        return file.getvalue()

    second, whole = tmp_path / "second.tar", paths[0].read_bytes()
    for data, cause in [
        (whole[:70_000], "truncated"),
        (whole + whole, "data follows the end mark"),
        (b"", "only 0 bytes"),
        (archive("a.jpg", "b.jpg", "a.cls", "b.cls", "c.jpg"), "not next to each other"),
        (archive("a.jpg", "link.jpg"), "it has links"),
    ]:
        second.write_bytes(data)
        with pytest.raises(ValueError, match=rf"second\.tar: .*{cause}"):
            flat(streamed([paths[1], second], on_error="skip"))
    loader = streamed([paths[1], second], on_error="skip")
    second.write_bytes(whole)
    with pytest.raises(stoker.StorageError, match=r"second\.tar has changed"):
        flat(loader)
    second.write_bytes(archive("cats/a.jpg", "dogs/b.jpg"))
    with pytest.raises(ValueError, match="without labels"):
        stoker.open(second, stream=True)
    assert stoker.open(second, stream=True, layout="webdataset").fields == ("jpg", "image", "key")


def test_it_holds_few_windows_and_leaves_no_thread(paths):
    gc.collect()
    gc.disable()
    try:
        before = set(shelf._windows)
        loader = streamed(paths, 4, shuffle=True, samples_per_epoch=10**6)
        batches = iter(loader)
        held = [len(set(shelf._windows) - before) for _ in itertools.islice(batches, 50)]
    finally:
        gc.enable()
    assert max(held) <= 6
    assert max(shelf._windows) - max(before, default=0) > 12
    loader.close()
    with pytest.raises(RuntimeError, match="closed"):
        next(batches)
    wait_until(lambda: all(each.name != "stoker-stream" for each in threading.enumerate()))
