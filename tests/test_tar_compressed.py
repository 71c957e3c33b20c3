"""Compressed shards, and their copies in the cache."""

import gc
import gzip
import os
import pickle
import random
import shutil
import tempfile
from pathlib import Path

import pytest

import stoker
from archives import column, labelled, shades, write_tar


def copies():
    return sorted(Path(os.environ["STOKER_CACHE_DIR"]).glob("stoker-unpacked-*"))


@pytest.mark.parametrize("compression", ["gz", "bz2", "xz"])
def test_compression_is_told_by_content_and_undone_once(tmp_path, compression):
    packed = write_tar(tmp_path / "a.tar", labelled([0, 1]), f"w:{compression}")
    plain = write_tar(tmp_path / "b.tgz", labelled([2]))
    assert shades(stoker.open([packed, plain])) == [0, 1, 2]
    (copy,) = copies()
    with open(copy, "rb") as held:
        assert shades(stoker.open([packed, plain])) == [0, 1, 2]
        assert shades(stoker.open(packed)) == [0, 1]
        assert os.path.samestat(os.fstat(held.fileno()), copy.stat())


@pytest.mark.parametrize("harm", [Path.unlink, lambda copy: copy.write_bytes(bytes(10240))])
def test_a_lost_or_altered_copy_is_remade_on_opening(tmp_path, harm):
    path = write_tar(tmp_path / "a.tgz", labelled([3]), "w:gz")
    stoker.open(path)
    harm(*copies())
    assert shades(stoker.open(path)) == [3]


@pytest.mark.parametrize("mixed", [False, True])
def test_the_cache_may_be_deleted_mid_run(tmp_path, mixed):
    paths = [write_tar(tmp_path / f"{n}.tgz", labelled([n]), "w:gz") for n in range(8)]
    data = stoker.open(paths)
    if mixed:
        data = stoker.mix([stoker.open(paths[:4]), stoker.open(paths[4:])], labels="numbers")
    labels = []
    with stoker.Loader(data, 1, fields=("label",), prefetch=1) as loader:
        for (batch,) in loader:
            labels += batch.tolist()
            if len(labels) == 1:
                shutil.rmtree(os.environ["STOKER_CACHE_DIR"])
    assert (sorted(labels) if mixed else labels) == list(range(8))


def test_a_dataset_can_be_pickled(tmp_path):
    data = stoker.open(write_tar(tmp_path / "a.tgz", labelled([3, 4]), "w:gz"))
    assert shades(pickle.loads(pickle.dumps(data))) == [3, 4]


def test_what_does_not_fit_the_cache_is_temporary(tmp_path, monkeypatch):
    spare = tmp_path / "spare"
    spare.mkdir()
    monkeypatch.setattr(tempfile, "tempdir", str(spare))
    monkeypatch.setenv("STOKER_CACHE_SIZE", "300kB")
    contents = [random.Random(number).randbytes(100_000) for number in range(5)]
    for number, content in enumerate(contents):
        write_tar(tmp_path / f"{number}.tgz", {"a.bin": content}, "w:gz")
    for _ in ("indexed", "cached"):
        assert column(stoker.open(tmp_path / "*.tgz"), "bin") == contents
        assert len(copies()) == 2
    gc.collect()
    assert not list(spare.iterdir())


@pytest.mark.parametrize("damage", [lambda data: data[:-20], lambda data: data[:-8] + bytes(8)])
def test_damage_names_the_shard_and_leaves_nothing(tmp_path, damage):
    path = write_tar(tmp_path / "a.tgz", labelled(range(5)), "w:gz")
    path.write_bytes(damage(path.read_bytes()))
    with pytest.raises(ValueError, match=r"a\.tgz: it is truncated or damaged"):
        stoker.open(path)
    assert not copies()


def test_the_limit_on_unpacked_size(tmp_path):
    (tmp_path / "a.tgz").write_bytes(gzip.compress(bytes(16 << 20)) * 20)
    with pytest.raises(ValueError, match=r"a\.tgz unpacks to more than the limit"):
        stoker.open(tmp_path / "a.tgz")
    assert not copies()
