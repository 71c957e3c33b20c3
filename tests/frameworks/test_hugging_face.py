"""Datasets as the `datasets` library writes and holds them, with its own reading as reference."""

import numpy as np
import pytest

import stoker
from samples import encode, photos, picture
from table_files import loaded

pytestmark = pytest.mark.full

NAMES = ["ant", "bee", "cat"]


@pytest.fixture(scope="module")
def datasets(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        for name in ("HF_HUB_OFFLINE", "HF_DATASETS_OFFLINE", "HF_HUB_DISABLE_TELEMETRY"):
            patch.setenv(name, "1")
        patch.setenv("HF_HOME", str(tmp_path_factory.mktemp("hugging-face")))
        import datasets

        yield datasets


@pytest.fixture(scope="module")
def original(datasets):
    boxes = datasets.List(datasets.List(datasets.Value("float32"), length=4))
    features = {
        "img": datasets.Image(),
        "labels": datasets.ClassLabel(names=NAMES),
        "grid": datasets.Array2D((2, 20), "int32"),
        "rows": datasets.Array2D((None, 2), "int32"),
        "objects": {"bbox": boxes, "name": datasets.List(datasets.Value("string"))},
    }
    columns = {
        "img": [{"bytes": data, "path": None} for data in photos(8)],
        "labels": [0, 1, 2, -1] * 2,
        "grid": np.arange(8 * 40).reshape(8, 2, 20),
        "rows": [[[row, 1]] * (row + 1) for row in range(8)],
        "objects": [{"bbox": [[row, 1, 2, 3]] * row, "name": ["a"] * row} for row in range(8)],
    }
    return datasets.Dataset.from_dict(columns, datasets.Features(features))


def assert_alike(data, reference):
    assert (len(data), data.classes) == (len(reference), NAMES)
    seen = []
    for batch in stoker.Loader(data, 3, shuffle=True):
        assert batch["grid"].shape[1:] == (2, 20)
        for slot, index in enumerate(batch["index"].tolist()):
            expected = reference[index]
            np.testing.assert_array_equal(batch["image"][slot], expected["img"].convert("RGB"))
            assert batch["label"][slot] == expected["labels"]
            assert batch["grid"][slot].tolist() == expected["grid"]
            assert batch["rows"][slot] == expected["rows"]
            assert batch["objects"][slot] == expected["objects"]
            seen.append(index)
    assert sorted(seen) == list(range(len(reference)))
    boxes = [each.tolist() for each in loaded(data, "objects.bbox")]
    assert boxes == [row["objects"]["bbox"] for row in reference]


def test_parquet_as_it_is_uploaded(original, tmp_path):
    for number in range(2):
        path = tmp_path / "data" / f"train-0000{number}-of-00002.parquet"
        original.shard(2, number).to_parquet(path, batch_size=3)
    (tmp_path / "README.md").touch()
    assert_alike(stoker.open(tmp_path), original)


def test_folders_of_save_to_disk(datasets, original, tmp_path):
    splits = datasets.DatasetDict(train=original, test=original.select([5, 2]))
    splits.save_to_disk(tmp_path, num_shards={"train": 2, "test": 1})
    # This leaves a cache file beside the data.
    shuffled = datasets.load_from_disk(tmp_path / "train").shuffle(seed=0)
    assert list(tmp_path.glob("train/cache-*.arrow"))
    for name, split in splits.items():
        assert_alike(stoker.open(tmp_path / name), split)
    assert_alike(stoker.open(shuffled), shuffled)
    with pytest.raises(ValueError, match="different splits"):
        stoker.open(tmp_path)


def test_a_dataset_is_read_through_its_indices(original):
    chosen = original.select([6, 1, 1, 4])
    assert_alike(stoker.open(chosen), chosen)
    assert (
        stoker.open(chosen)._fingerprint != stoker.open(original.select([1, 6, 1, 4]))._fingerprint
    )


def test_nulls_in_rows_that_were_filtered_out_do_not_count(datasets):
    whole = datasets.Dataset.from_dict({"n": [1, None, 3]})
    (batch,) = stoker.Loader(stoker.open(whole.filter(lambda row: row["n"] is not None)), 2)
    assert batch["n"].tolist() == [1, 3]


def test_a_dataset_of_paths_needs_their_folder(datasets, tmp_path):
    pixels = picture(8, 9)
    (tmp_path / "a.png").write_bytes(encode(pixels, "PNG"))
    paths = datasets.Dataset.from_dict({"image": [str(tmp_path / "a.png")]})
    paths = paths.cast_column("image", datasets.Image())
    with pytest.raises(stoker.BadSampleError, match="images="):
        stoker.open(paths)[0]
    np.testing.assert_array_equal(stoker.open(paths, images=tmp_path)[0]["image"], pixels)


def test_what_is_not_one_table_is_explained(datasets, original):
    with pytest.raises(ValueError, match="pass one of them"):
        stoker.open(datasets.DatasetDict(train=original))
    with pytest.raises(TypeError, match="open its files"):
        stoker.open(datasets.IterableDatasetDict())
    with pytest.raises(ValueError, match="with_format"):
        stoker.open(original.with_transform(dict))
