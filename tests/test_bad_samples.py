"""Bad samples are loud, failures of storage are never skipped, and data is never code."""

import io
import os
import pickle
import zlib
from unittest import mock

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import stoker
from samples import (
    labelled_shard,
    npy,
    photos,
    pillow_decode,
    pillow_resize,
    run_python,
    write_shard,
)
from sanitizing import SANITIZED
from stoker import _fields
from stoker import transforms as T

SMALL = T.Resize((8, 8))


def damaged(tmp_path, bad, count=12):
    files = photos(count)
    stored = [file[:-300] if index in bad else file for index, file in enumerate(files)]
    return stoker.open(labelled_shard(tmp_path / "part-7.tar", stored)), files


def load(data, batch_size=4, **options):
    options = {"fields": ["image", "label", "key"], "transform": SMALL, **options}
    return stoker.Loader(data, batch_size, **options)


def labels_checked(batches, files):
    """Each batch's labels, after checking that its images and keys go with them."""
    result = []
    for images, labels, keys in batches:
        assert keys == [f"{label:04}" for label in labels]
        assert_array_equal(images, [pillow_resize(pillow_decode(files[i]), 8, 8) for i in labels])
        result.append(labels.tolist())
    return result


def test_the_error_names_shard_key_and_cause_and_comes_in_order(tmp_path):
    data, _ = damaged(tmp_path, {5, 6})
    batches = iter(load(data))
    assert next(batches)[1].tolist() == [0, 1, 2, 3]
    with pytest.raises(stoker.BadSampleError, match=r"'0005' in .*part-7\.tar.*ends early"):
        next(batches)
    with pytest.raises(stoker.BadSampleError, match="'0006'"):
        data[6]


def test_skip_leaves_the_sample_out_and_logs_it(tmp_path, caplog):
    data, files = damaged(tmp_path, {0, 4, 5, 6, 7, 11})
    loader = load(data, on_error="skip")
    assert labels_checked(loader, files) == [[1, 2, 3], [8, 9, 10]]
    assert len(caplog.messages) == loader.stats()["bad_samples"] == 6
    assert "'0011'" in caplog.messages[-1]
    assert loader.state_dict()["epoch"] == 1


def test_skip_keeps_ranks_in_step(tmp_path):
    data, files = damaged(tmp_path, {0, 2})
    steps = labels_checked(load(data, 2, on_error="skip", rank=0, world_size=2), files)
    assert [len(labels) for labels in steps] == [1, 2, 2]


def test_replace_is_deterministic(tmp_path, caplog):
    bad = {0, 1, 2, 3, 9}
    data, files = damaged(tmp_path, bad)
    results = [
        np.concatenate(labels_checked(load(data, size, on_error="replace", threads=n), files))
        for size, n in ((4, 1), (5, 3))
    ]
    assert_array_equal(*results)
    assert len(results[0]) == 12 and not bad & set(results[0])
    assert all(results[0][index] == index for index in set(range(12)) - bad)
    assert "replaced" in caplog.messages[0] and "'0000'" in caplog.messages[0]


@pytest.mark.parametrize("on_error", ["skip", "replace"])
def test_mending_keeps_the_layout(tmp_path, on_error):
    data, _ = damaged(tmp_path, {0})
    transform = T.Compose([SMALL, T.ToTensor()])
    images = next(iter(load(data, transform=transform, channels_last=True, on_error=on_error)))[0]
    assert images.transpose(0, 2, 3, 1).flags.c_contiguous


@pytest.mark.parametrize("on_error", ["skip", "replace"])
def test_giving_up(tmp_path, on_error):
    data, _ = damaged(tmp_path, set(range(0, 40, 2)), 40)
    with pytest.raises(stoker.BadSampleError, match=r"giving up: 11 of.*max_bad_share=0\.05"):
        list(load(data, on_error=on_error))
    assert len(list(load(data, on_error=on_error, max_bad_share=0.6))) == 10
    with pytest.raises(stoker.BadSampleError, match="giving up"):
        list(load(data.subset([0, 2, 4]), on_error=on_error))


@pytest.mark.parametrize(
    ("extension", "good", "bad"),
    [
        ("cls", b" 12\r\n", b"cat"),
        ("cls", b"\xef\xbb\xbf-3", b"1.5"),
        ("cls", b"7", b"9" * 30),
        ("cls", b"7", b""),
        ("json", b'{"a": 1}', b'{"a": '),
        ("txt", "é".encode(), "é".encode("latin-1")),
        ("txt", b"x", None),
    ],
)
def test_other_fields_can_be_bad_too(tmp_path, extension, good, bad):
    members = {"a": {extension: good}, "b": {"bin": b""} if bad is None else {extension: bad}}
    data = stoker.open(write_shard(tmp_path / "a.tar", members))
    with pytest.raises(stoker.BadSampleError, match=f"field '{extension}' of sample 'b'"):
        list(stoker.Loader(data, 2, fields=[extension]))
    ((_, keys),) = stoker.Loader(data, 2, fields=[extension, "key"], on_error="skip")
    assert keys == ["a"]


def test_a_member_past_max_bytes_is_refused(tmp_path):
    data = stoker.open(write_shard(tmp_path / "a.tar", {"a": {"bin": bytes(101)}}))
    with pytest.raises(stoker.BadSampleError, match="101 bytes, more than max_bytes=100"):
        list(stoker.Loader(data, 1, max_bytes=100))


@pytest.mark.parametrize("on_error", ["raise", "skip", "replace"])
@pytest.mark.parametrize("change", ["truncated", "changed"])
def test_a_shard_changed_mid_run_always_raises(tmp_path, on_error, change):
    data, _ = damaged(tmp_path, set(), 40)
    path = tmp_path / "part-7.tar"
    batches = iter(load(data, on_error=on_error, prefetch=1))
    next(batches)
    if change == "truncated":
        os.truncate(path, 1024)
    else:
        with path.open("r+b") as file:
            file.write(bytes(path.stat().st_size))
    with pytest.raises(stoker.StorageError, match=rf"part-7\.tar.*{change}"):
        list(batches)


def test_a_missing_file_always_raises(tmp_path):
    (tmp_path / "a.jpg").write_bytes(photos(1)[0])
    data = stoker.open(tmp_path)
    (tmp_path / "a.jpg").unlink()
    with pytest.raises(stoker.StorageError, match=r"a\.jpg.*No such file"):
        list(stoker.Loader(data, 1, on_error="skip"))


def test_data_is_never_code(tmp_path):
    class Trap:
        def __reduce__(self):
            return os.mkdir, (str(tmp_path / "sprung"),)

    members = {"../../out": {"pkl": pickle.dumps(Trap()), "npy": npy(np.array([Trap()], object))}}
    data = stoker.open(write_shard(tmp_path / "a.tar", members))
    assert list(stoker.Loader(data, 1, fields=["pkl"])) == [([members["../../out"]["pkl"]],)]
    with pytest.raises(stoker.BadSampleError, match="not valid npy"):
        list(stoker.Loader(data, 1, fields=["npy"]))
    assert os.listdir(tmp_path) == ["a.tar"]


@pytest.mark.parametrize("error", [MemoryError(), zlib.error("Error -4 while decompressing data")])
@pytest.mark.parametrize("options", [{}, {"map": lambda sample: {"json": sample["json"]}}])
def test_a_lack_of_memory_is_no_bad_sample(tmp_path, monkeypatch, error, options):
    data = stoker.open(write_shard(tmp_path / "a.tar", {"a": {"json": b"1"}}))
    monkeypatch.setitem(_fields._PARSERS, "json", mock.Mock(side_effect=error))
    loader = stoker.Loader(data, 1, fields=["json"], on_error="skip", **options)
    with loader, pytest.raises(MemoryError):
        list(loader)


@pytest.mark.skipif(SANITIZED, reason="sanitizers warn of it")
def test_an_array_that_only_claims_to_be_huge_is_a_bad_sample(tmp_path):
    header = {"descr": "<f8", "fortran_order": False, "shape": (2**50,)}
    np.lib.format.write_array_header_1_0(file := io.BytesIO(), header)
    shard = write_shard(tmp_path / "a.tar", {"a": {"npy": file.getvalue()}})
    # In a process of its own, since a failed allocation changes how glibc makes later ones.
    with pytest.raises(AssertionError, match=r"BadSampleError: .*states more data"):
        run_python("import stoker, sys; stoker.open(sys.argv[1])[0]", shard)
