"""tests/store_v1 was written by the first Stoker with a store, by `write_fixture`. Every later one
must read it and append to it, so it is never written again."""

import shutil

import numpy as np
import pytest

import manual
import stoker
from samples import REPOSITORY, pillow_decode
from stores import SCHEMA, rows, same, use_small_shards

FIELDS = SCHEMA | {
    "photo": stoker.Image("jpeg", quality=90),
    "packed": stoker.Tensor((2,), "int16", "zstd"),
    "blob": stoker.Bytes(),
    "key": stoker.Text(),
}


def all_rows(numbers):
    return rows(numbers) | {
        "photo": [np.full((8, 8), 20 * number, np.uint8) for number in numbers],
        "packed": [[number, -number] for number in numbers],
        "blob": [bytes(range(number)) for number in numbers],
        "key": [f"row {number}" for number in numbers],
    }


def write_fixture(path):
    use_small_shards()
    with stoker.create(path, FIELDS) as store:
        store.append(all_rows(range(5)))


def assert_has_rows(store, count):
    assert store.schema == FIELDS
    for name, expected in all_rows(range(count)).items():
        if name == "photo":
            found = [pillow_decode(file, "L") for file in store[name].files]
            assert np.allclose(np.squeeze(found), expected, atol=1)
        else:
            assert same(store[name][:], expected), name


@pytest.fixture
def url(tmp_path):
    return shutil.copytree(REPOSITORY / "tests" / "store_v1", tmp_path / "store")


def test_the_first_version_is_read_and_appended_to(url):
    assert_has_rows(stoker.Store(url), 5)
    with stoker.Store(url, "a", fsync=False) as store:
        store.append(all_rows(range(5, 10)))
    assert_has_rows(stoker.Store(url), 10)


def test_it_is_a_dataset(url):
    data = stoker.open(url)
    assert data.classes == list(SCHEMA["label"].classes)
    batch = next(iter(stoker.Loader(data, 5, fields=("key", "image", "packed"))))
    assert all(map(same, batch, map(all_rows(range(5)).get, ("key", "image", "packed"))))
    assert_has_rows(stoker.store(stoker.Store(url), f"{url}2", fsync=False), 5)


def test_the_manuals_examples_run(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    names = manual.run_page("docs/store.md")
    assert next(iter(names["loader"]))["caption"] == ["asleep", "barking"]
    assert stoker.Store("numbers")["x"][-1] == 999
    assert names["small"]["image"].shape == (2, 16, 16, 3)
