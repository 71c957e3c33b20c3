"""The rarer ways through stores, Zarr metadata, streams and the command."""

import gzip
import io
import json
import tarfile
import threading

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import coco_files
import stoker
from samples import encode, picture
from shard_files import BYTES, CRC, describe, sharded
from stoker import transforms as T
from stoker._cli import main
from stores import SCHEMA, assert_holds, contents, make, pixels, rows
from table_files import write_table

QUICK = {"fsync": False}


@pytest.fixture
def url(tmp_path):
    return make(tmp_path / "store", 5, **QUICK)


def test_a_field_reads_as_an_array(url):
    store, expected = stoker.Store(url), rows(range(5))
    assert store["depth"].dtype == np.float32
    assert np.array_equal(np.asarray(store["depth"]), expected["depth"])
    assert np.asarray(store["caption"]).tolist() == expected["caption"]
    assert repr(store["label"]).startswith("<the label field 'label' of <stoker.Store: 5 rows")


@pytest.mark.parametrize(
    ("field", "key", "value", "error", "message"),
    [
        ("image", (0, 0), pixels(0)[0], IndexError, "assigned whole"),
        ("depth", (slice(2), 0), np.zeros((2, 2), "f4"), ValueError, r"shape \(3,\)"),
        ("caption", 0, b"bytes", TypeError, "must be a str"),
        ("image", 0, "a.png", TypeError, "pathlib.Path, not str"),
        ("label", slice(2), "emu", ValueError, "no class 'emu'"),
    ],
)
def test_a_wrong_assignment_changes_nothing(url, field, key, value, error, message):
    before = contents(url)
    with stoker.Store(url, "a", **QUICK) as store, pytest.raises(error, match=message):
        store[field][key] = value
    assert contents(url) == before


def test_one_name_is_assigned_to_many_labels(url):
    with stoker.Store(url, "a", **QUICK) as store:
        store["label"][:4] = "émeu"
    assert stoker.Store(url)["label"][:].tolist() == [2, 2, 2, 2, 1]


def test_a_store_whose_description_is_damaged_is_not_replaced(url):
    group = url / "zarr.json"
    group.write_text(group.read_text().replace('"rows": 5', '"rows": 4'))
    before = contents(url)
    with pytest.raises(stoker.StorageError, match="checksum"):
        stoker.create(url, SCHEMA, overwrite=True)
    assert contents(url) == before


def test_a_store_is_replaced_from_another_thread(url):
    writer = threading.Thread(target=make, args=(url, 2), kwargs={"overwrite": True, **QUICK})
    writer.start()
    writer.join()
    assert_holds(stoker.Store(url), range(2))


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"zarr_format": 4}, "version 4"),
        ({"node_type": "table"}, "node_type"),
        ({"shape": [4]}, "1 axes, and its chunks have 2"),
        ({"shape": [2**40, 2**40]}, r"2\^62"),
        ({"data_type": "string"}, "does not go with"),
        ({"fill_value": [0]}, "malformed"),
        ({"chunk_key_encoding": "other"}, "'other' is not supported"),
        ({"codecs": [CRC, BYTES]}, "must be filters"),
        ({"codecs": [{"name": "bytes", "configuration": {"endian": "mid"}}]}, "endian"),
        ({"codecs": [{"name": "transpose", "configuration": {"order": [0, 0]}}, BYTES]}, "once"),
        ({"codecs": sharded((3, 2), [BYTES])}, "do not divide"),
        ({"codecs": sharded((1, 2), [BYTES], index_location="middle")}, "index_location"),
        ({"codecs": sharded((1, 2), [BYTES], [BYTES, "gzip"])}, "bytes and crc32c"),
    ],
)
def test_wrong_zarr_metadata_is_explained(tmp_path, change, message):
    describe(tmp_path, (4, 2), "uint8", (4, 2), [BYTES])
    path = tmp_path / "zarr.json"
    path.write_text(json.dumps(json.loads(path.read_text()) | change))
    with pytest.raises(ValueError, match=f"cannot open {tmp_path}: .*{message}"):
        stoker.open(tmp_path)


def tar_bytes(count):
    with tarfile.open(fileobj=(file := io.BytesIO()), mode="w") as archive:
        for number in range(count):
            header = tarfile.TarInfo(f"{number}.txt")
            header.size = 1
            archive.addfile(header, io.BytesIO(b"%d" % number))
    return file.getvalue()


def test_a_stream_reports_a_wrong_gzip_checksum(tmp_path):
    packed = bytearray(gzip.compress(tar_bytes(3)))
    packed[-8] ^= 1
    (tmp_path / "a.tar.gz").write_bytes(packed)
    with pytest.raises(ValueError, match=r"a\.tar\.gz: it is truncated or damaged"):
        list(stoker.open(tmp_path, stream=True))


def test_a_stream_reports_a_shard_that_has_gone(tmp_path):
    (tmp_path / "a.tar").write_bytes(tar_bytes(3))
    data = stoker.open(tmp_path, stream=True)
    assert [sample["txt"] for sample in data] == ["0", "1", "2"]
    (tmp_path / "a.tar").unlink()
    with pytest.raises(stoker.StorageError, match=r"a\.tar: No such file"):
        list(data)


def test_a_stream_is_stored_through_a_map(tmp_path):
    (tmp_path / "a.tar").write_bytes(tar_bytes(3))
    data = stoker.open(tmp_path / "a.tar", stream=True)
    store = stoker.store(data, tmp_path / "b", map=lambda each: {"x": each["txt"] * 2}, **QUICK)
    assert store["x"][:] == ["00", "11", "22"]


def test_inspect_samples_a_tables_pictures_from_its_blocks(tmp_path, capsys):
    file = encode(picture(8, 8), "PNG")
    pq.write_table(pa.table({"image": [file] * 80}), tmp_path / "a.parquet", row_group_size=2)
    assert main(["inspect", str(tmp_path), "--sample", "10", "--json"]) == 0
    (field,) = json.loads(capsys.readouterr().out)["fields"]
    assert (field["pictures"]["formats"], field["pictures"]["exact"]) == ({"PNG": 10}, False)
    assert field["bytes"]["total"] == 80 * len(file)


def test_the_images_of_lvis_are_found_by_their_urls(tmp_path):
    document = coco_files.document()
    for image in document["images"]:
        image["coco_url"] = f"http://127.0.0.1/train2017/{image.pop('file_name')}"
    coco_files.write_images(tmp_path / "train2017")
    lvis = stoker.open(coco_files.write_json(tmp_path / "lvis.json", document), images=tmp_path)
    coco = stoker.open(coco_files.write_coco(tmp_path / "coco"))
    for name in ("image", "boxes"):
        np.testing.assert_equal([each[name] for each in lvis], [each[name] for each in coco])


@pytest.mark.parametrize(("given", "working"), [("f8", "f4"), ("f2", "f4"), (">u2", "u2")])
def test_a_transform_takes_any_floats_and_either_byte_order(given, working):
    image, flip = picture(5, 7), T.RandomHorizontalFlip(1)
    flipped = flip(image.astype(given))
    assert flipped.dtype == working and np.array_equal(flipped, image[:, ::-1])


def test_an_arrow_file_without_rows_or_with_a_second_stream_is_refused(tmp_path):
    path = write_table(tmp_path / "a.arrows", pa.table({"x": [1, 2]}))
    path.write_bytes(path.read_bytes() * 2)
    with pytest.raises(ValueError, match="data after the end of its stream"):
        stoker.open(path)
    with pytest.raises(ValueError, match="holds no rows"):
        stoker.open(write_table(path, pa.table({"x": pa.array([], pa.int8())})))


def test_a_fill_may_be_numpys_but_must_be_of_the_columns_kind():
    assert stoker.collate(pa.array([1, None]), fill=np.int32(7)).tolist() == [1, 7]
    times = pa.table({"at": pa.array([1, None], pa.timestamp("s"))})
    with pytest.raises(ValueError, match="does not suit column 'at'"):
        stoker.collate(times, fill={"at": np.timedelta64(3, "s")})
