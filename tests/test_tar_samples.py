"""WebDataset shards: keys, fields and strays."""

import gzip
import io
import pickle
import random

import numpy as np
import pytest

import stoker
from archives import column, labelled, picture, shade_of, shades, write_tar
from samples import npy


def open_tar(tmp_path, members, **options):
    return stoker.open(write_tar(tmp_path / "a.tar", members), **options)


def test_members_are_decoded_by_extension(tmp_path):
    pickled = pickle.dumps({"a": 1})
    members = {
        "PNG": picture(7),
        "cls": b"3\n",
        "txt": "é".encode(),
        "meta.json": b'{"a": [1]}',
        "npy": npy(np.arange(6).reshape(2, 3)),
        "transcript.gz": gzip.compress(b"said"),
        "pyd": pickled,
        "index": b"41",
    }
    sample = open_tar(tmp_path, {f"v1.0/Key.{name}": data for name, data in members.items()})[0]
    assert (sample["key"], sample["index"], sample[".index"]) == ("v1.0/Key", 0, 41)
    assert (shade_of(sample["image"]), sample["label"]) == (7, 3)
    assert (sample["txt"], sample["transcript.gz"]) == ("é", "said")
    assert (sample["meta.json"], sample["pyd"]) == ({"a": [1]}, pickled)
    np.testing.assert_array_equal(sample["npy"], np.arange(6).reshape(2, 3))


@pytest.mark.parametrize("how", ["pread", "mmap"])
def test_shards_with_different_extensions_make_one_dataset(tmp_path, how):
    write_tar(tmp_path / "0.tar", labelled([0, 1]))
    write_tar(tmp_path / "1.tar", {})
    write_tar(tmp_path / "2.tar", {"2.cls": b"2", "2.a": b"", "2.bmp": picture(2, "BMP")})
    data = stoker.open(tmp_path / "{0..2}.tar", io=how)
    with stoker.Loader(data, 3, fields=("image", "label", "key")) as loader:
        ((images, labels, keys),) = loader
    assert [shade_of(image) for image in images] == labels.tolist() == [0, 1, 2]
    assert list(keys) == ["0", "1", "2"]


def test_members_need_not_be_adjacent(tmp_path):
    members = [
        (f"./{name}" if name.endswith("cls") else name, content)
        for name, content in labelled(range(50)).items()
    ]
    random.Random(0).shuffle(members)
    data = open_tar(tmp_path, members)
    assert shades(data) == column(data, "label")
    assert sorted(shades(data)) == list(range(50))


def test_strays_are_left_out_and_counted(tmp_path):
    members = {"d/README.txt": b"read", "LICENSE": b"", "d/.DS_Store": b"", "labels.csv": b""}
    for name in ("0", "1", "license"):
        members |= {f"d/._{name}.png": b"junk", f"d/{name}.png": picture(1), f"d/{name}.txt": b"x"}
    members |= {"__MACOSX/d/0.png": b"", "d/.ipynb_checkpoints/0.png": b"", "__meta__/a.json": b""}
    data = open_tar(tmp_path, members | {"d/.cover.png": b""})
    assert column(data, "key") == ["d/0", "d/1", "d/license"]
    assert data.ignored == {"txt": 1, "": 1, "csv": 1, "json": 1, "png": 1}


def test_strays_are_judged_across_shards(tmp_path):
    write_tar(tmp_path / "a.tar", labelled(range(3)))
    write_tar(tmp_path / "b.tar", labelled([3]) | {"labels.csv": b""})
    data = stoker.open(tmp_path)
    assert (column(data, "label"), data.ignored) == ([0, 1, 2, 3], {"csv": 1})
    write_tar(tmp_path / "c.tar", {"4.wav": b""})
    with pytest.warns(UserWarning, match=r"c\.tar has no pictures.*layout="):
        assert len(stoker.open(tmp_path)) == 4


def test_a_readme_among_samples_without_pictures(tmp_path):
    data = open_tar(tmp_path, {"README.md": b"", "readme.txt": b"", "a.txt": b"a", "b.md": b"b"})
    assert column(data, "key") == ["a", "b"]


def test_a_sample_that_lost_its_picture_stays_and_is_loud(tmp_path):
    write_tar(tmp_path / "a.tar", labelled(range(3)))
    write_tar(tmp_path / "b.tar", labelled(range(3, 6)) | {"lost.cls": b"1"})
    data = stoker.open(tmp_path)
    assert len(data) == 7
    with pytest.raises(stoker.BadSampleError, match=r"'lost' in .*b\.tar"):
        list(stoker.Loader(data, 7, fields=("image",)))


def test_the_image_is_the_picture_with_a_plain_extension(tmp_path):
    members = {"0.seg.png": picture(9), "0.bmp": picture(1, "BMP")}
    members |= {"1.seg.png": picture(9), "1.png": picture(2)}
    assert shades(open_tar(tmp_path, members)) == [1, 2]


def test_a_mask_never_stands_in_for_a_lost_image(tmp_path):
    members = {"0.seg.png": picture(9), "0.png": picture(1), "1.seg.png": picture(9)}
    data = open_tar(tmp_path, members)
    assert "image" not in data[1]


def test_a_lone_picture_is_the_image_whatever_its_extension(tmp_path):
    data = open_tar(tmp_path, {"0.input.png": picture(5), "0.output.cls": b"4"})
    assert (shades(data), column(data, "label")) == ([5], [4])


@pytest.mark.parametrize("extensions", [("png", "bmp"), ("left.png", "right.png")])
def test_two_candidates_leave_no_image(tmp_path, extensions):
    data = open_tar(tmp_path, {f"k.{extension}": picture(1) for extension in extensions})
    assert set(extensions) <= set(data.fields)
    with pytest.raises(ValueError, match=f"'k' in .*a.tar has {' and '.join(extensions)}"):
        stoker.Loader(data, 1, fields=("image",))


def test_a_key_that_comes_again_whole_is_another_sample(tmp_path):
    again = {"0.cls": b"9", "0.png": picture(9)}
    data = open_tar(tmp_path, [*labelled([0, 10]).items(), *again.items()])
    assert column(data, "key") == ["0", "10", "0"]
    assert shades(data) == column(data, "label") == [0, 10, 9]


@pytest.mark.parametrize("extra", ["1.PNG", "0.png"])
def test_a_repeated_extension_is_refused(tmp_path, extra):
    with pytest.raises(ValueError, match=rf"a\.tar: {extra} repeats an extension"):
        open_tar(tmp_path, [*labelled([0, 1]).items(), (extra, picture(5))])


def test_the_limit_on_fields(tmp_path):
    with pytest.raises(ValueError, match=r'over 1024 different extensions.*layout="folders"'):
        open_tar(tmp_path, {f"cat.{number}.png": b"" for number in range(1025)})


def test_an_archive_without_samples_says_what_it_has(tmp_path):
    with pytest.raises(ValueError, match=r"no samples.*2 without an extension"):
        open_tar(tmp_path, {"a": b"", "b": b""})


@pytest.mark.full
@pytest.mark.parametrize("name", ["image1.tar", "mpdata.tar", "compressed.tar", "sample.tgz"])
def test_real_shards_match_webdataset(shared_data, name):
    from PIL import Image
    from webdataset.tariterators import group_by_keys, tar_file_expander

    decoders = {
        "jpg": lambda data: np.asarray(Image.open(io.BytesIO(data)).convert("RGB")),
        "cls": int,
        "txt.gz": lambda data: gzip.decompress(data).decode(),
        "mp": bytes,
    }
    decoders["png"] = decoders["jpg"]
    path = shared_data / "formats/webdataset" / name
    with open(path, "rb") as stream:
        expected = list(group_by_keys(tar_file_expander([{"url": name, "stream": stream}])))
    data = stoker.open(path)
    assert column(data, "key") == [sample["__key__"] for sample in expected]
    fields = [field for field in expected[0] if not field.startswith("__")]
    for field in fields:
        with stoker.Loader(data, len(data), fields=(field,)) as loader:
            ((values,),) = loader
        for value, sample in zip(values, expected, strict=True):
            assert np.array_equal(value, decoders[field](sample[field]))


@pytest.mark.full
def test_shards_written_by_webdataset(tmp_path):
    import webdataset

    with webdataset.ShardWriter(str(tmp_path / "%02d.tar"), maxcount=4, verbose=0) as writer:
        for number in range(10):
            sample = {"png": picture(number), "cls": number, "json": {"n": number}}
            writer.write({"__key__": f"set.1/{number}", **sample})
    data = stoker.open(tmp_path / "{00..02}.tar")
    assert shades(data) == column(data, "label") == list(range(10))
    assert column(data, "json") == [{"n": number} for number in range(10)]
