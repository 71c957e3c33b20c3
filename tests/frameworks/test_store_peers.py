"""Stores with zarr-python and tensorstore, and from torchvision's and Hugging Face's datasets."""

import io

import numpy as np
import pytest
from PIL import Image

import manual
import stoker
from archives import write_files
from samples import encode, picture
from stores import assert_holds, make, rows, same, use_small_shards

pytestmark = [pytest.mark.full, pytest.mark.filterwarnings("ignore:.*(specification|Consolidated)")]
JPEGS = [encode(picture(10 + number, 12, number)) for number in range(4)]
DTYPES = ("bool", "int8", "uint16", "int32", "uint64", "float16", "float64", "complex64")


@pytest.fixture
def url(tmp_path, monkeypatch):
    use_small_shards(monkeypatch.setattr)
    return make(tmp_path / "photos", 11, fsync=False)


def by_tensorstore(path):
    import tensorstore

    spec = {"driver": "zarr3", "kvstore": {"driver": "file", "path": str(path)}}
    return tensorstore.open(spec).result().read().result()


@pytest.mark.filterwarnings("error")
def test_others_read_every_kind_of_field(url, monkeypatch):
    import zarr

    expected, group = rows(range(11)), zarr.open_group(url, mode="r")
    assert sorted(group.array_keys()) == sorted(expected)
    for name in ("label", "depth"):
        assert same(group[name][:], expected[name])
        assert same(by_tensorstore(url / name), expected[name])
    assert group["caption"][:].tolist() == expected["caption"]
    assert same([Image.open(io.BytesIO(file)) for file in group["image"][:]], expected["image"])
    monkeypatch.chdir(url.parent)
    names = manual.run_page("docs/store-format.md")
    assert names["third_image"] == stoker.Store(url)["image"].files[2]


def test_others_read_every_type(tmp_path):
    import zarr

    values = {dtype: (np.arange(900).reshape(300, 3) % 7).astype(dtype) for dtype in DTYPES}
    for compression in (None, "zstd"):
        schema = {dtype: stoker.Tensor(3, dtype, compression) for dtype in DTYPES}
        stoker.store(stoker.open(values), tmp_path, schema, overwrite=True, fsync=False)
        for dtype, expected in values.items():
            for found in (zarr.open_array(tmp_path / dtype)[:], by_tensorstore(tmp_path / dtype)):
                np.testing.assert_array_equal(found, expected, strict=True)


def test_edits_by_zarr_python(url):
    import zarr

    group = zarr.open_group(url)
    group.attrs["licence"] = "CC0"
    for name in group.array_keys():
        group[name].attrs["unit"] = name
    group.create_array("other", data=np.arange(3))
    with zarr.config.set({"array.write_empty_chunks": True}):
        for name, values in rows([30]).items():
            values = [stoker.encode(values[0], "png")] if name == "image" else values
            zarr.open_array(url / name)[5:6] = np.array(values, group[name].dtype)
        zarr.open_array(url / "label").append(np.array([9] * 10))
    zarr.consolidate_metadata(url)
    numbers = [*range(5), 30, *range(6, 11)]
    assert_holds(stoker.Store(url), numbers)
    with stoker.Store(url, "a") as store:
        assert zarr.open_array(url / "label").shape == (11,)
        store.append(rows([11]))
        assert_holds(store, [*numbers, 11])
    group = zarr.open_group(url)
    assert (group.attrs["licence"], group["depth"].attrs["unit"]) == ("CC0", "depth")
    assert group["depth"].shape[0] == 12 and group["other"][:].tolist() == [0, 1, 2]

    group["depth"][1] = 0
    with pytest.raises((stoker.BadSampleError, stoker.StorageError)):
        stoker.Store(url)["depth"][1]
    group["label"].resize((5,))
    with pytest.raises(stoker.StorageError, match="another program"):
        stoker.Store(url)


def test_torchvisions_datasets(tmp_path):
    import torch
    from torchvision import datasets, transforms

    def save(dataset, **options):
        return stoker.store(dataset, tmp_path / "store", overwrite=True, fsync=False, **options)

    files = {f"{'ab'[number // 2]}/{number}.jpg": jpeg for number, jpeg in enumerate(JPEGS)}
    folder = datasets.ImageFolder(write_files(tmp_path / "folder", files))
    store = save(torch.utils.data.Subset(torch.utils.data.Subset(folder, [3, 2, 1]), [2, 0]))
    assert store.schema == {"image": stoker.Image(), "label": stoker.ClassLabel(["a", "b"])}
    assert (store["image"].files[:], list(store["label"])) == ([JPEGS[1], JPEGS[3]], [0, 1])

    recipe = transforms.Compose([transforms.CenterCrop(8), transforms.ToTensor()])
    theirs = datasets.ImageFolder(folder.root, recipe, lambda label: 5 - label)
    expected = np.stack([image for image, _ in theirs])
    assert np.allclose(save(folder, transform=recipe)["image"], expected, atol=1e-6)
    store = save(theirs)
    assert np.array_equal(store["image"], expected) and list(store["label"]) == [5, 5, 4, 4]

    with stoker.Store(store.url, "a") as store:
        store["image"][0] = torch.full((3, 8, 8), 0.5, dtype=torch.bfloat16, requires_grad=True)
        store["label"][torch.tensor([1, 2])] = torch.tensor([7, 8])
        assert (store["image"][0] == 0.5).all() and list(store["label"]) == [5, 7, 8, 4]


@pytest.fixture
def datasets(monkeypatch):
    for name in ("HF_HUB_OFFLINE", "HF_DATASETS_OFFLINE", "HF_HUB_DISABLE_TELEMETRY"):
        monkeypatch.setenv(name, "1")
    import datasets

    return datasets


def test_hugging_faces_datasets(tmp_path, datasets):
    features = {"img": datasets.Image(), "kind": datasets.ClassLabel(names=["x", "y"])}
    columns = {"img": [{"bytes": jpeg, "path": None} for jpeg in JPEGS], "kind": [1, 0, 0, 1]}
    store = stoker.store(datasets.Dataset.from_dict(columns, datasets.Features(features)), tmp_path)
    assert store.schema == {"img": stoker.Image(), "kind": stoker.ClassLabel(["x", "y"])}
    assert (store["img"].files[:], list(store["kind"])) == (JPEGS, columns["kind"])


def test_a_hugging_face_datasets_numbers_keep_their_types(tmp_path, datasets):
    features = {
        "image": datasets.Array3D((2, 2, 3), "uint8"),
        "ids": datasets.List(datasets.Value("int16")),
        "score": datasets.Value("float32"),
    }
    columns = {"image": [np.ones((2, 2, 3), "u1")], "ids": [[1, 2]], "score": [np.float32(0.1)]}
    store = stoker.store(datasets.Dataset.from_dict(columns, datasets.Features(features)), tmp_path)
    assert [store[name].dtype for name in columns] == ["uint8", "int16", "float32"]
    np.testing.assert_equal({name: list(store[name]) for name in columns}, columns)


def test_a_data_frame_gives_its_rows(tmp_path):
    import pandas

    store = stoker.store(pandas.DataFrame({"text": ["x", "y"], "n": [1, 2]}), tmp_path)
    assert (store["text"][:], store["n"][:].tolist()) == (["x", "y"], [1, 2])
