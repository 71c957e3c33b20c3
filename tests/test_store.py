"""Creating, reading and writing stores on a disk."""

import io
import itertools
import json
import linecache
import os
import pickle
import shutil
import signal
import sys
import threading
from contextlib import nullcontext, suppress

import numpy as np
import pytest
from PIL import Image

import stoker
from samples import encode, picture
from stoker._store import disk, layout, manifest
from stores import SCHEMA, assert_holds, contents, make, pixels, rows, same, use_small_shards

QUICK = {"fsync": False}


@pytest.fixture(autouse=True)
def small_shards(monkeypatch):
    use_small_shards(monkeypatch.setattr)


@pytest.fixture
def url(tmp_path):
    return make(tmp_path / "store", 11, **QUICK)


@pytest.fixture
def store(url):
    with stoker.Store(url, "a", **QUICK) as opened:
        yield opened


def one_field(folder, feature):
    return stoker.create(folder / "one", {"x": feature}, overwrite=True, **QUICK)


def edit(path, change):
    document = json.loads(path.read_text())
    change(document)
    path.write_text(json.dumps(document))


def test_appends_of_any_length_add_up(tmp_path):
    with stoker.create(tmp_path / "a" / "b", SCHEMA, threads=1, **QUICK) as store:
        assert_holds(stoker.Store(store.url), [])
        for count in (1, 0, 2, 1, 4, 21):
            store.append(rows(range(len(store), len(store) + count)))
            assert_holds(store, range(len(store)))
    reader = stoker.Store(store.url)
    assert (len(reader), reader.schema) == (29, SCHEMA)
    assert_holds(pickle.loads(pickle.dumps(reader)), range(29))
    assert sorted(os.listdir(store.url)) == sorted([*SCHEMA, "zarr.json"])


MASK = np.arange(11) % 3 == 0
KEYS = [
    *(3, -1, np.int8(2), slice(None), slice(2, 99), slice(9, 1, -3), slice(5, 2), ..., ()),
    *([10, 0, 0, -2], [], np.array([4, 9], np.uint64), MASK, MASK.tolist(), range(2, 7)),
    *((3, 1), (3, 1, -1), (slice(1, 9, 2), 0), ([7, 2], slice(None), 1), (..., 2)),
    *((MASK, ..., slice(1, None)), (..., 4, 1, 2), (slice(0, 0), 1), (2, ...)),
]


def test_indexing_is_numpys(store):
    model = rows(range(11))["depth"]
    for number, key in enumerate(KEYS):
        assert np.array_equal(store["depth"][key], model[key]), key
        values = np.random.default_rng(number).random(model[key].shape, np.float32)
        for value in (number, values):
            store["depth"][key] = model[key] = value
            assert np.array_equal(store["depth"], model), key


@pytest.mark.parametrize(
    "key",
    [11, -12, [0, 11], 1.0, [0.5], True, MASK[1:], [[0]], None, (0, 0, 0, 0), (0, [1]), (0, 2)],
)
def test_bad_indices_are_refused(store, key):
    with pytest.raises(IndexError):
        store["depth"][key]
    with pytest.raises(IndexError):
        store["depth"][key] = 0


def test_text_images_and_labels_are_assigned(store):
    numbers = list(range(11))
    for name, values in rows([20, 21, 22, 23]).items():
        store[name][[9, 1, 9]] = values[:3]
        store[name][4] = values[3]
    numbers[1], numbers[9], numbers[4] = 21, 22, 23
    assert_holds(stoker.Store(store.url), numbers)
    store["label"][:2] = "émeu"
    store["label"][2:4] = ["dog", 0]
    assert list(store["label"])[:4] == [2, 2, 1, 0]
    assert np.array_equal(store["image"][2, 1:, :, 0], pixels(2)[1:, :, 0])


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"label": [0]}, "differ in length"),
        ({"label": [0, 3]}, "no class 3"),
        ({"label": [0, -1]}, "no class -1"),
        ({"label": ["cat", "cow"]}, "no class 'cow'"),
        ({"label": [0, 0.5]}, "would change"),
        ({"label": [0, None]}, "must be numbers"),
        ({"label": 1}, r"pass \[value\]"),
        ({"depth": np.zeros((2, 3, 2))}, "has the shape"),
        ({"depth": np.full((2, 2, 3), 0.1)}, "would change"),
        ({"depth": np.ma.masked_all((2, 2, 3), np.float32)}, "masked"),
        ({"depth": [np.zeros((2, 3)), np.zeros(2)]}, "differ in shape"),
        ({"caption": "ab"}, r"pass \[value\]"),
        ({"caption": ["a", b"b"]}, "must be a str"),
        ({"caption": ["a", "\udc80"]}, "surrogates"),
        ({"image": [pixels(0), pixels(0) / 2]}, "uint8"),
        ({"image": [pixels(0), b"no picture"]}, "image 1"),
        ({"image": [pixels(0), "cat.png"]}, "pathlib"),
        ({"image": pixels(0)}, "one colour image"),
        ({"other": [1, 2]}, "the store has"),
    ],
)
def test_what_does_not_fit_changes_nothing(store, change, message):
    before = contents(store.url)
    with pytest.raises((TypeError, ValueError), match=message):
        store.append(rows([11, 12]) | change)
    ((name, values),) = change.items()
    if name in store and not np.isscalar(values):
        with pytest.raises((TypeError, ValueError)):
            store[name][3:5] = values
    assert contents(store.url) == before


@pytest.mark.parametrize(
    ("dtype", "kept", "refused"),
    [
        ("uint8", [[0, 255], np.array([3.0]), [True]], [[256], np.int8([-1]), [np.nan], ["1"]]),
        ("int64", [np.uint64([5]), [1j - 1j]], [np.uint64([2**63]), [2.0**63], [2**70], [1j]]),
        ("uint64", [[1, 2**63 + 1]], [[-1, 2**63]]),
        ("float64", [np.array([2**53])], [np.array([2**53 + 1])]),
        ("float32", [[0.1], np.array([np.nan, 0.5])], [[1e39], np.array([0.1]), [2**24 + 1]]),
        ("bool", [[0, 1]], [[2]]),
        ("complex64", [[0.1j], np.array([1.5], ">f4")], [np.array([0.1j])]),
    ],
)
def test_casts_change_no_value(tmp_path, dtype, kept, refused):
    with one_field(tmp_path, stoker.Tensor((), dtype)) as store:
        for values in kept:
            store.append({"x": values})
            expected = np.real(values) if dtype == "int64" else values
            np.testing.assert_array_equal(store["x"][-len(values) :], np.array(expected, dtype))
        for values in refused:
            with pytest.raises((TypeError, ValueError), match="field 'x'"):
                store.append({"x": values})


def test_strided_and_compressed_tensors(tmp_path):
    values = np.asfortranarray(np.arange(3000).reshape(5, 600) // 500)[::-1]
    with one_field(tmp_path, stoker.Tensor(600, "int64", "zstd")) as store:
        store.append({"x": values})
        assert np.array_equal(store["x"][:], values)
    assert sum(len(data or "") for data in contents(store.url).values()) < values.nbytes / 5


def test_files_are_kept_if_they_have_the_format(tmp_path):
    photo = picture(9, 8)
    jpeg, png, bitmap = (encode(photo, name) for name in ("JPEG", "PNG", "BMP"))
    (tmp_path / "photo").write_bytes(jpeg)
    for format, kept in {"any": [0, 1, 2, 3], "png": [3], "jpeg": [0, 1, 2]}.items():
        given = [jpeg, tmp_path / "photo", Image.open(io.BytesIO(jpeg)), png, bitmap, photo]
        with one_field(tmp_path, stoker.Image(format)) as store:
            store.append({"x": [*given, Image.fromarray(photo)]})
        for place, file in enumerate(store["x"].files):
            if place in kept:
                assert file == (png if place == 3 else jpeg)
            elif format == "jpeg":
                assert Image.open(io.BytesIO(file)).format == "JPEG"
            else:
                expected = stoker.decode(jpeg) if place < 3 else photo
                assert np.array_equal(Image.open(io.BytesIO(file), formats=["PNG"]), expected)


@pytest.mark.parametrize("format", ["GIF", "BMP", "TIFF", "PNG"])
def test_a_converted_file_keeps_its_palettes_colours(tmp_path, format):
    image = Image.fromarray(np.arange(3, dtype=np.uint8).repeat(16 * 16).reshape(48, 16))
    image.putpalette([250, 0, 0, 0, 90, 0, 7, 7, 200])
    image.save(file := io.BytesIO(), format)
    for wanted, tolerance in (("png", 0), ("jpeg", 3)):
        with one_field(tmp_path, stoker.Image(wanted)) as store:
            store.append({"x": [file.getvalue()]})
        stored = Image.open(io.BytesIO(store["x"].files[0]))
        found, expected = (
            np.array(each.convert("RGB"), int) for each in (stored, Image.open(file))
        )
        assert np.abs(found - expected)[8::16].max() <= tolerance
        assert wanted == "jpeg" or np.array_equal(store["x"][0][..., 0], image)


def test_a_changed_pillow_image_is_not_taken_for_its_file(tmp_path):
    image = Image.open(io.BytesIO(encode(picture(9, 8))))
    image.paste((1, 2, 3), (0, 0, 4, 4))
    deep, palette = np.arange(6, dtype=np.uint16).reshape(2, 3) * 9999, image.quantize(4)
    with one_field(tmp_path, stoker.Image()) as store:
        store.append({"x": [image, deep, palette]})
    assert same(store["x"][:2], [np.asarray(image), deep[..., None]])
    assert np.array_equal(Image.open(io.BytesIO(store["x"].files[2])), palette)


def test_shards_suit_the_first_rows(tmp_path, monkeypatch):
    monkeypatch.setattr(layout, "SHARD_BYTES", 250)
    with one_field(tmp_path, stoker.Bytes()) as store:
        store.append({"x": [bytes(100)] * 5})
        store.append({"x": [b""] * 2})
    assert sorted(os.listdir(f"{store.url}/x")) == ["c.0", "c.1", "c.2", "c.3", "zarr.json"]
    assert stoker.Store(store.url)["x"][3:] == [bytes(100)] * 2 + [b""] * 2


@pytest.mark.parametrize(
    "name",
    ["", ".", "..", "../x", "/x", "a/b", "a\\b", "a\0", "a\n", "__a", "Zarr.json", "index", 1],
)
def test_field_names_stay_in_the_folder(tmp_path, name):
    with pytest.raises(ValueError, match="name"):
        stoker.create(tmp_path / "store", {name: stoker.Text()})
    assert not contents(tmp_path)


@pytest.mark.parametrize("steps", [[1] * 9, [2, 1, 9, 0, 4, 3], [4, 4], [3]])
@pytest.mark.parametrize("committed", [0, 3, 4])
def test_a_transaction_takes_appends_of_any_length(tmp_path, committed, steps):
    ends = np.cumsum([committed, *steps])
    with (
        stoker.Store(make(tmp_path, committed, **QUICK), "a", **QUICK) as store,
        store.transaction(),
    ):
        for start, end in itertools.pairwise(ends):
            store.append(rows(range(start, end)))
    assert_holds(store, range(ends[-1]))


def test_a_transaction_writes_each_shard_once(store, monkeypatch):
    renamed = []
    rename = os.rename
    monkeypatch.setattr(os, "rename", lambda old, new: (renamed.append(new), rename(old, new)))
    reused = np.empty((1, 2, 3), np.float32)
    with store.transaction():
        for number in range(11, 30):
            reused[:] = rows([number])["depth"]
            store.append(rows([number]) | {"depth": reused})
        with pytest.raises(ValueError, match="only appends"):
            store["label"][0] = 1
        assert len(store) == len(stoker.Store(store.url)) == 11
    assert_holds(stoker.Store(store.url), range(30))
    assert len(renamed) == len(set(renamed))


def test_a_transaction_that_fails_commits_nothing(store, monkeypatch):
    before = contents(store.url)
    with pytest.raises(KeyboardInterrupt), store.transaction():
        store.append(rows(range(50, 70)))
        raise KeyboardInterrupt
    with pytest.raises(stoker.StorageError, match="commits nothing"), store.transaction():
        store.append(rows([50]))
        with monkeypatch.context() as patch, pytest.raises(OSError):
            patch.setattr(disk, "write_shards", lambda *_, **__: os.close(-1))
            store.append(rows(range(9)))
    assert contents(store.url) == before
    store.append(rows([11]))
    assert_holds(store, range(12))


def test_threads_may_share_a_writer(store):
    threads = [threading.Thread(target=store.append, args=(rows([n] * 3),)) for n in range(20, 24)]
    for step in (threading.Thread.start, threading.Thread.join):
        list(map(step, threads))
    order = [int(text[-2:]) for text in store["caption"][11::3]]
    assert sorted(order) == [20, 21, 22, 23]
    assert_holds(store, [*range(11), *np.repeat(order, 3)])


def test_a_reader_keeps_its_rows(store):
    reader = stoker.Store(store.url)
    assert_holds(reader, range(11))
    store.append(rows(range(11, 20)))
    assert_holds(reader, range(11))
    store["caption"][9] = "something longer"
    assert reader["caption"][9:] == ["something longer", "éé10"]
    with pytest.raises(ValueError, match="open for reading"):
        reader["label"][0] = 0


def test_files_and_folders_are_synced_in_order(tmp_path, monkeypatch):
    unsynced, synced = set(), set()
    rename, fsync, mkdir = os.rename, os.fsync, os.mkdir
    url = tmp_path / "new" / "store"

    def checked_rename(old, new):
        synced.remove(os.stat(old).st_ino)
        assert new != str(url / "zarr.json") or unsynced <= set(map(inode, url.parents)) | {
            inode(url)
        }
        rename(old, new)
        unsynced.add(inode(os.path.dirname(new)))

    def noted_fsync(descriptor):
        fsync(descriptor)
        synced.add(inode(descriptor))
        unsynced.discard(inode(descriptor))

    def noted_mkdir(path, *mode):
        mkdir(path, *mode)
        unsynced.add(inode(os.path.dirname(path)))

    def inode(path):
        return os.stat(path).st_ino

    for name, function in {
        "rename": checked_rename,
        "fsync": noted_fsync,
        "mkdir": noted_mkdir,
    }.items():
        monkeypatch.setattr(os, name, function)
    with stoker.create(url, SCHEMA) as store:
        assert not unsynced
        store.append(rows(range(6)))
        assert not unsynced
        store["label"][0] = 1
        assert not unsynced


def test_a_second_writer_is_refused(store):
    for second in (
        lambda: stoker.Store(store.url, "a"),
        lambda: stoker.create(store.url, SCHEMA, overwrite=True),
    ):
        with pytest.raises(stoker.StoreLockedError):
            second()
    store.append(rows([11]))
    store.close()
    with pytest.raises(ValueError, match="closed"):
        store.append(rows([12]))
    stoker.Store(store.url, "a", **QUICK).append(rows([12]))  # Dropping it frees the lock too.
    assert_holds(stoker.Store(store.url, "a"), range(13))


def test_a_writer_whose_store_was_replaced_stops(store):
    shutil.rmtree(store.url)
    make(store.url, 2, **QUICK)
    with pytest.raises(stoker.StoreLockedError, match="deleted"):
        store.append(rows([11]))
    assert_holds(stoker.Store(store.url), range(2))


def test_creating_deletes_only_a_store(url, tmp_path):
    (url / "notes.txt").write_text("mine")
    (url / "image" / "c.mine").write_text("mine")
    (url / "extra").mkdir()
    before = contents(tmp_path)
    for where, schema, overwrite in [
        (url, SCHEMA, False),
        (url, {"extra": stoker.Text()}, True),
        (tmp_path, SCHEMA, True),
        (url / "notes.txt", SCHEMA, True),
        (url / "label", SCHEMA, True),
    ]:
        with pytest.raises(FileExistsError):
            stoker.create(where, schema, overwrite=overwrite)
    with pytest.raises(FileNotFoundError, match="no store"):
        stoker.Store(tmp_path, "a")
    assert contents(tmp_path) == before
    stoker.create(url, {"x": stoker.Text()}, overwrite=True, **QUICK).close()
    assert contents(url).keys() == {
        *("notes.txt", "image", "image/c.mine", "extra", "x", "x/zarr.json", "zarr.json")
    }


def test_no_flipped_bit_of_the_group_changes_the_data(url):
    text = (url / "zarr.json").read_bytes()
    expected = stoker.Store(url)._manifest
    for place in range(0, len(text), 7):
        flipped = bytes([text[place] ^ 1 << place % 4])
        (url / "zarr.json").write_bytes(text[:place] + flipped + text[place + 1 :])
        try:
            assert stoker.Store(url)._manifest == expected
        except OSError as error:
            assert str(url) in str(error)


@pytest.mark.parametrize(
    "damage",
    [
        lambda url: edit(url / "depth/zarr.json", lambda array: array.update(data_type="int32")),
        lambda url: edit(url / "label/zarr.json", lambda array: array.update(shape=[10])),
        lambda url: (url / "label/zarr.json").unlink(),
        lambda url: (url / "depth/c.0.0.0").unlink(),
        lambda url: os.truncate(url / "caption/c.1", 30),
        lambda url: shutil.copy(url / "image/c.0", url / "image/c.1"),
    ],
)
def test_damage_is_reported(url, damage):
    damage(url)
    with pytest.raises((stoker.StorageError, stoker.BadSampleError)):
        store = stoker.Store(url)
        [store[name][:] for name in store.fields]


def test_damage_is_not_copied_and_can_be_mended(store):
    path = f"{store.url}/depth/c.2.0.0"
    with open(path, "r+b") as file:
        file.write(b"\xff")
    with pytest.raises(stoker.BadSampleError):
        store.append(rows([11]))
    store["depth"][8] = rows([8])["depth"][0]
    store.append(rows([11]))
    assert_holds(store, range(12))


def append_to(url, numbers):
    with stoker.Store(url, "a", **QUICK) as store:
        store.append(rows(numbers))


@pytest.mark.parametrize("shard", ["depth/c.2.0.0", "depth/c.4.0.0"])
def test_shards_of_copies_that_have_diverged_do_not_mix(url, tmp_path, shard):
    """They have one size, so a program that synchronises folders may leave the wrong one."""
    copy = shutil.copytree(url, tmp_path / "copy")
    append_to(url, range(11, 18))
    append_to(copy, range(21, 28))
    shutil.copy(copy / "depth/c.1.0.0", url / "depth")
    assert_holds(stoker.Store(url), range(18))
    shutil.copy(copy / shard, url / shard)
    with pytest.raises(stoker.BadSampleError, match="another copy"):
        stoker.Store(url)["depth"][:]
    with pytest.raises((stoker.BadSampleError, stoker.StorageError), match="another copy"):
        list(stoker.Loader(stoker.open(url), 18, fields=["depth"]))


def test_a_shard_of_an_append_that_was_given_up_is_not_read(url, store, monkeypatch):
    def fail_at_commit(old, new, rename=os.rename):
        if new == str(url / "zarr.json"):
            raise OSError("no commit")
        rename(old, new)

    with monkeypatch.context() as patch, pytest.raises(OSError, match="no commit"):
        patch.setattr(os, "rename", fail_at_commit)
        store.append(rows([50]))
    given_up = (url / "depth/c.2.0.0").read_bytes()
    store.append(rows([11]))
    (url / "depth/c.2.0.0").write_bytes(given_up)
    with pytest.raises(stoker.BadSampleError, match="out of date"):
        store["depth"][11]


def test_only_stamps_that_shards_have_are_kept(url):
    readers = []
    for number in range(11, 18):
        readers.append(stoker.Store(url))
        append_to(url, [number])
    for reader in readers:
        assert_holds(reader, range(len(reader)))
    assert [end for end, _ in stoker.Store(url)._manifest.stamps] == [11, 12, 16, 18]


@pytest.mark.parametrize("in_transaction", [False, True])
def test_ctrl_c_at_any_line_leaves_a_writer_that_goes_on(tmp_path, in_transaction):
    def interrupt(frame, event, _):
        nonlocal lines
        if not frame.f_code.co_filename.endswith(("_store/store.py", "_store/writer.py")):
            return None
        # Python runs no signal's handler between a block's end and its __exit__.
        text = linecache.getline(frame.f_code.co_filename, frame.f_lineno).strip()
        lines -= event == "line" and not text.startswith("with ")
        if lines < 0:
            raise KeyboardInterrupt
        return interrupt

    with one_field(tmp_path, stoker.Tensor((), "int64")) as store:
        expected = []
        for step in itertools.count():
            lines, tracer = step, sys.gettrace()
            with suppress(KeyboardInterrupt):
                sys.settrace(interrupt)
                with store.transaction() if in_transaction else nullcontext():
                    store.append({"x": [-1]})
            sys.settrace(tracer)
            expected += [-1] * (len(store) - len(expected)) + [step]
            store.append({"x": [step]})
            assert len(stoker.Store(store.url)) == len(expected)
            if lines >= 0:
                break
        assert store["x"][:].tolist() == expected and step > 50


def test_ctrl_c_waits_until_the_replacement_stands(url, monkeypatch):
    def interrupted(*arguments, remove=disk.Disk.remove):
        remove(*arguments)
        signal.raise_signal(signal.SIGINT)

    monkeypatch.setattr(disk.Disk, "remove", interrupted)
    handler = signal.signal(signal.SIGINT, signal.default_int_handler)
    with pytest.raises(KeyboardInterrupt):
        stoker.store(stoker.open(url), url, overwrite=True, **QUICK)
    assert signal.signal(signal.SIGINT, handler) is signal.default_int_handler
    assert_holds(stoker.Store(url), range(11))


def test_values_larger_than_those_before_are_carried_over(tmp_path):
    values = [b"a", os.urandom(200_000), os.urandom(300_000), b"b"]
    with one_field(tmp_path, stoker.Bytes()) as store:
        for value in values:
            store.append({"x": [value]})
        assert store["x"][:] == values


def test_a_newer_store_is_refused(tmp_path, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(manifest, "VERSION", 2)
        make(tmp_path, 1, **QUICK)
    with pytest.raises(ValueError, match="newer Stoker"):
        stoker.Store(tmp_path)
