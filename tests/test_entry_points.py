"""Entry points and the cache of decoded images can cost or save time, and change nothing else."""

import functools
import os
import shutil
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import stoker
from samples import encode, photos, picture, pillow_decode, run_python
from stoker import transforms as T

COUNT = 20


@functools.cache
def jpegs():
    return photos(COUNT, 220, 320, quality=88)


@pytest.fixture
def folder(tmp_path):
    for index, file in enumerate(jpegs()):
        (tmp_path / f"{index:02}.jpg").write_bytes(file)
    return tmp_path


def make(folder, **options):
    transform = T.Compose([T.Pad((-70, -60, 0, 0)), T.CenterCrop(40)])
    return stoker.Loader(
        stoker.open(folder), 8, fields=["image", "key"], transform=transform, **options
    )


def epoch(folder, loader=None):
    """Checks an epoch's pixels, and says how many images had to be surveyed."""
    loader = loader or make(folder)
    before = loader.stats()["surveyed"]
    for images, keys in loader:
        for image, key in zip(images, keys, strict=True):
            whole = pillow_decode((folder / key).read_bytes())[60:, 70:]
            top, left = (round((side - 40) / 2) for side in whole.shape[:2])
            assert_array_equal(image, whole[top : top + 40, left : left + 40])
    return loader.stats()["surveyed"] - before


def store():
    (path,) = Path(os.environ["STOKER_CACHE_DIR"]).glob("stoker-entries-*")
    return path


def test_the_first_epoch_records_them_for_later_epochs_and_runs(folder):
    loader = make(folder)
    assert [epoch(folder, loader), epoch(folder, loader), epoch(folder)] == [COUNT, 0, 0]
    total = sum(path.stat().st_size for path in folder.iterdir())
    assert 0.01 * total < store().stat().st_size <= 0.03 * total


def test_ranks_share_them(folder):
    code = """
        import sys, pathlib, test_entry_points as t
        folder = pathlib.Path(sys.argv[1])
        print(t.epoch(folder, t.make(folder, rank=int(sys.argv[2]), world_size=2)))
    """
    with ThreadPoolExecutor(2) as pool:
        assert list(pool.map(lambda rank: int(run_python(code, folder, rank)), (0, 1))) == [10, 10]
    assert epoch(folder) == 0


def test_small_files_get_none():
    list(stoker.Loader(stoker.open({"image": photos(30, 20, 33)}), 8))
    assert store().stat().st_size == 0


def test_a_changed_photo_is_noticed_even_at_the_same_size_and_time(folder):
    epoch(folder)
    path = folder / "03.jpg"
    old, status = path.read_bytes(), path.stat()
    height, width, _ = pillow_decode(old).shape
    path.write_bytes(encode(picture(height, width, 99), quality=80).ljust(len(old), b"\0"))
    os.utime(path, ns=(status.st_atime_ns, status.st_mtime_ns))
    size = store().stat().st_size
    assert [epoch(folder), epoch(folder)] == [1, 0]
    assert store().stat().st_size == size


def test_damage_after_recording_is_reported(folder):
    epoch(folder)
    data = bytearray((folder / "03.jpg").read_bytes())
    data[-60:-50] = b"\xff\x00" * 5
    (folder / "03.jpg").write_bytes(data)
    for _ in range(2):
        with pytest.raises(stoker.BadSampleError, match=r"03\.jpg.*invalid Huffman code"):
            epoch(folder)


@pytest.mark.parametrize("harm", ["flipped", "random", "truncated", "emptied", "swapped"])
def test_a_damaged_store_is_rebuilt(folder, harm):
    loader = make(folder)
    epoch(folder, loader)
    rng = np.random.default_rng(0)
    data = np.fromfile(store(), np.uint8)
    if harm == "flipped":
        data[rng.integers(0, len(data), 12)] ^= 1
    elif harm == "swapped":
        data[: 8 * COUNT] = np.roll(data[: 8 * COUNT], 8)
    else:
        data = {
            "random": rng.permutation(data),
            "truncated": data[: len(data) // 2],
            "emptied": data[:0],
        }[harm]
    store().write_bytes(data.tobytes())
    assert epoch(folder, loader) > 0
    if harm == "truncated":
        # The record that was cut in two may be rewritten over one that was appended behind it.
        epoch(folder, loader)
    assert epoch(folder, loader) == 0


def test_the_cache_may_be_deleted_unusable_or_full(folder, monkeypatch):
    loader = make(folder)
    epoch(folder, loader)
    shutil.rmtree(os.environ["STOKER_CACHE_DIR"])
    assert epoch(folder, loader) == 0
    monkeypatch.setenv("STOKER_CACHE_SIZE", "9000")
    loader = make(folder, threads=1)
    assert epoch(folder, loader) == COUNT and 0 < epoch(folder, loader) < COUNT
    assert store().stat().st_size <= 9000
    monkeypatch.setenv("STOKER_CACHE_DIR", str(folder / "00.jpg" / "cache"))
    assert [epoch(folder), epoch(folder)] == [COUNT, COUNT]


@pytest.mark.parametrize("budget", [10**9, 600_000, 1])
def test_cached_images_give_the_same_fresh_augmentation(folder, budget):
    (folder / "other.png").write_bytes(encode(picture(50, 60), "PNG"))
    (folder / "other.tiff").write_bytes(encode(picture(50, 60), "TIFF"))
    options = {"fields": ["image"], "transform": T.RandomResizedCrop(20), "shuffle": True}
    plain = stoker.Loader(stoker.open(folder), 8, **options)
    cached = stoker.Loader(stoker.open(folder), 8, cache=budget, **options)
    for _ in range(3):
        for (expected,), (images,) in zip(plain, cached, strict=True):
            assert_array_equal(images, expected)
    assert min(budget, 2_000_000) - 200_000 < cached.stats()["cache_bytes"] <= budget


def test_cached_images_are_not_read_again(folder):
    loader = make(folder, cache="4GB")
    expected = [images for images, _ in loader]
    for path in folder.iterdir():
        path.unlink()
    for (images, _), before in zip(loader, expected, strict=True):
        assert_array_equal(images, before)


def test_cache_and_draft_exclude_each_other(folder):
    with pytest.raises(ValueError, match="choose one"):
        make(folder, cache="1GB", draft=True)
    with pytest.raises(ValueError, match="'plenty'"):
        make(folder, cache="plenty")


def test_several_datasets_stay_within_the_cap(folder, monkeypatch):
    monkeypatch.setenv("STOKER_CACHE_SIZE", "20000")
    files = sorted(folder.iterdir())
    for first in range(3):
        list(stoker.Loader(stoker.open({"image": files[first:]}), 8))
        sizes = [path.stat().st_size for path in Path(os.environ["STOKER_CACHE_DIR"]).iterdir()]
        assert 0 < sum(sizes) <= 20000
