"""What zarr-python and tensorstore write, in stoker.open and Loader; and stores in frameworks."""

import base64
import warnings

import numpy as np
import pytest

import stoker
from loading import epoch
from samples import photos
from stoker import transforms as T
from zarr_stores import assert_same_epoch, flip_byte, rows_of_pixels, write_store

pytestmark = [pytest.mark.full, pytest.mark.filterwarnings("ignore:::zarr")]

PIXELS = rows_of_pixels(50, (12, 10, 3))
FILLS = {
    "bool": True,
    "int8": -3,
    ">u2": 513,
    "uint64": 2**64 - 1,
    "float16": -np.inf,
    ">f4": np.nan,
    "float64": 0.1,
    "complex64": complex(np.inf, 2),
    "datetime64[ms]": np.datetime64("2020-01-01"),
    "timedelta64[10s]": np.timedelta64("NaT"),
    "S3": b"ab",
    "<U2": "é",
    "V2": b"xy",
    "i2,f4": (1, 2.5),
    "T": "none",
}


@pytest.fixture
def zarr():
    import zarr

    return zarr


def whole(data, field="data"):
    return epoch(data, len(data), fields=(field,))[0][0]


@pytest.mark.parametrize("version", [2, 3])
def test_every_data_type_and_fill_of_zarr_python(zarr, tmp_path, version):
    for number, (name, fill) in enumerate(FILLS.items()):
        dtype = np.dtype(name)
        for rows, shape in ((1, (5,)), (2, (5, 3))):
            path = tmp_path / f"{number}-{rows}"
            array = zarr.create_array(
                path,
                shape=shape,
                chunks=(rows, *shape[1:]),
                dtype=dtype,
                fill_value=np.array(fill, dtype)[()] if rows == 1 else None,
                zarr_format=version,
            )
            array[:2] = (
                np.arange(2 * array[0:1].size).reshape(2, *shape[1:]).astype("i2").astype(dtype)
            )
            expected, given = zarr.open_array(path)[:], whole(stoker.open(path))
            if dtype.kind in "SUT":
                assert given == expected.tolist(), name
            else:
                assert given.dtype == dtype.newbyteorder("="), name
                assert given.tobytes() == expected.astype(given.dtype).tobytes(), name


@pytest.mark.parametrize("driver", ["zarr", "zarr3"])
def test_tensorstores_data_types_fills_and_keys(tmp_path, driver):
    import tensorstore

    for name in ("bfloat16", "float8_e4m3fn", "int4", "float32", "complex128", "bool"):
        fill = {"int4": -2, "bool": True, "complex128": ["NaN", 1.0]}.get(name, "NaN")
        metadata = {"fill_value": "0x7fc00001" if (driver, name) == ("zarr3", "float32") else fill}
        keys = {"name": "v2", "configuration": {"separator": "/"}}
        metadata |= {"chunk_key_encoding": keys} if driver == "zarr3" else {"order": "F"}
        numbers = {"float32": "<f4", "complex128": "<c16", "bool": "|b1"}
        metadata |= {"data_type": name} if driver == "zarr3" else {"dtype": numbers.get(name, name)}
        array = tensorstore.open(
            {"driver": driver, "kvstore": f"file://{tmp_path}/{name}/", "metadata": metadata},
            create=True,
            shape=(6, 4),
            chunk_layout=tensorstore.ChunkLayout(chunk_shape=(2, 3)),
        ).result()
        array[:2] = np.arange(8).reshape(2, 4).astype(array.dtype.numpy_dtype)
        given, expected = whole(stoker.open(tmp_path / name)), array.read().result()
        assert given.dtype == expected.dtype, name
        np.testing.assert_equal(given.astype(complex), expected.astype(complex), name)


LAYOUTS = {
    "a file a sample": {"chunks": (1, 12, 10, 3)},
    "shards of samples": {"chunks": (1, 12, 10, 3), "shards": (8, 24, 10, 3)},
    "cut on every axis": {"chunks": (7, 5, 4, 2)},
    "blosc": {"chunks": (16, 12, 10, 3), "zarr_format": 2, "order": "F"},
}


@pytest.mark.parametrize("layout", LAYOUTS)
def test_a_group_trains_as_its_arrays_do_from_memory(zarr, tmp_path, layout, monkeypatch):
    monkeypatch.setattr("stoker._sources.zarr.blocks._LEAST_BYTES", 3000)
    options = dict(LAYOUTS[layout])
    group = zarr.open_group(tmp_path / "any", zarr_format=options.pop("zarr_format", 3))
    rows = {**PIXELS, "mask": PIXELS["image"][..., 0] // 64}
    rows["image"] = rows["image"] * (np.arange(50) // 8 != 2).astype(np.uint8).reshape(-1, 1, 1, 1)
    for name, values in rows.items():
        group.create_array(name, data=values, **options if name == "image" else {})
    options = {"transform": T.RandomResizedCrop(8), "targets": {"mask": "mask"}, "shuffle": True}
    for source in (tmp_path / "any", group, {name: group[name] for name in rows}):
        assert_same_epoch(stoker.open(source), stoker.open(rows), **options)
    copy = stoker.store(stoker.open(group), tmp_path / "copy", fsync=False)
    assert_same_epoch(stoker.open(copy), stoker.open(rows), **options)


def test_arrays_in_any_of_zarr_pythons_stores_with_pictures_and_named_labels(zarr, tmp_path):
    rows = {"image": photos(6), "label": list("bacbab"), "key": list("uvwxyz")}
    for store in (zarr.storage.MemoryStore(), tmp_path / "a"):
        group = zarr.open_group(store)
        for name, values in rows.items():
            dtype = "variable_length_bytes" if name == "image" else str
            array = group.create_array(name, shape=(6,), chunks=(4,), dtype=dtype)
            array[:] = np.array(values, object)
        data = stoker.open(dict(group.arrays()))
        assert data.classes == ["a", "b", "c"] and data[2]["key"] == "w"
        assert_same_epoch(data, stoker.open(rows), transform=T.Resize((8, 8)))


def test_a_lone_array_is_the_data_and_the_image(zarr, tmp_path):
    data = stoker.open(zarr.create_array(tmp_path, data=PIXELS["image"][..., 0]))
    np.testing.assert_equal(epoch(data, 50)[0]["data"], PIXELS["image"][..., 0])
    np.testing.assert_equal(whole(data, "image"), PIXELS["image"][..., :1])
    with pytest.raises(ValueError, match=r'fields=\("image",\)'):
        epoch(data, transform=T.Resize(4))


def test_only_a_damaged_chunks_rows_are_bad(zarr, tmp_path):
    checked = [zarr.codecs.Crc32cCodec()]
    zarr.create_array(tmp_path, data=np.arange(1, 21), chunks=(4,), compressors=checked)
    flip_byte(tmp_path / "c/2", 3)
    (batch,) = epoch(stoker.open(tmp_path), 20, on_error="skip")
    assert batch["data"].tolist() == [*range(1, 9), *range(13, 21)]


def group_of(zarr, path, arrays, **options):
    group = zarr.open_group(path, **options)
    for name, (shape, dimensions) in arrays.items():
        named = {"attributes": {"_ARRAY_DIMENSIONS": dimensions}}
        named = named if options.get("zarr_format") == 2 else {"dimension_names": dimensions}
        group.create_array(name, shape=shape, dtype="f4", **named if dimensions else {})
    return path


@pytest.mark.parametrize("version", [2, 3])
def test_named_dimensions_choose_the_fields(zarr, tmp_path, version):
    arrays = {
        "heat": ((4, 4, 6), ["time", "lat", "lon"]),
        "time": ((4,), ["time"]),
        "lat": ((4,), ["lat"]),
        "land": ((4, 6), ["lat", "lon"]),
        "crs": ((), None),
    }
    data = stoker.open(group_of(zarr, tmp_path, arrays, zarr_format=version))
    assert data.fields == ("heat", "time", "key", "index") and data.ignored == {"zarr": 3}
    with pytest.raises(ValueError, match="first dimension is 'lat'"):
        epoch(data, fields=("lat",))
    zarr.open_array(tmp_path / "heat").attrs["scale_factor"] = 0.1
    with pytest.warns(UserWarning, match="scale_factor"):
        stoker.open(tmp_path)


@pytest.mark.parametrize(
    ("lengths", "attributes", "message"),
    [
        ({"x": 4, "y": 5}, {}, "'x' has 4, 'y' has 5"),
        ({"train/x": 4, "test/x": 4}, {}, "several datasets"),
        ({"0": 4, "1": 4}, {"ome": {"multiscales": []}}, "several scales"),
        ({}, {}, "without an array"),
    ],
)
def test_groups_that_are_not_one_dataset_are_refused(zarr, tmp_path, lengths, attributes, message):
    arrays = {name: ((length,), None) for name, length in lengths.items()}
    with pytest.raises(ValueError, match=message):
        stoker.open(group_of(zarr, tmp_path, arrays, attributes=attributes))


def test_splits_are_refused_beside_a_coordinate_that_they_share(zarr, tmp_path):
    arrays = {name: ((3, 2), ["n", "x"]) for name in ("train/a", "test/a")} | {"x": ((2,), ["x"])}
    with pytest.raises(ValueError, match="several datasets"):
        stoker.open(group_of(zarr, tmp_path, arrays))


@pytest.mark.parametrize(("fill", "notes"), [(-9999.0, 1), (np.nan, 0)])
def test_a_fill_that_xarray_would_mask_is_noted(zarr, tmp_path, fill, notes):
    attributes = {"_FillValue": base64.b64encode(np.float64(fill).tobytes()).decode()}
    zarr.create_array(tmp_path, data=np.ones(3), attributes=attributes)
    with warnings.catch_warnings(record=True, action="always") as caught:
        stoker.open(tmp_path)
    assert sum("_FillValue" in str(each.message) for each in caught) == notes


def test_a_store_feeds_torch(tmp_path):
    import torch

    data = stoker.open(write_store(tmp_path / "a", PIXELS))
    batches = epoch(data, fields=("image", "label"), transform=T.ToTensor(), output="torch")
    images, labels = map(torch.cat, zip(*batches, strict=True))
    assert torch.equal(images, torch.from_numpy(PIXELS["image"]).permute(0, 3, 1, 2) / 255)
    assert labels.tolist() == PIXELS["label"].tolist()
