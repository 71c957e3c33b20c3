"""Archives of class folders."""

import subprocess
import tarfile

import pytest

import stoker
from archives import class_names, column, link, picture, shades, write_files, write_tar

pytestmark = pytest.mark.filterwarnings("error")


def open_shards(tmp_path, *shards, **options):
    """Each shard is the names of its pictures, separated by spaces."""
    paths = [
        write_tar(tmp_path / f"{number}.tar", dict.fromkeys(names.split(), picture(number)))
        for number, names in enumerate(shards)
    ]
    return stoker.open(paths, **options)


@pytest.mark.parametrize("arguments", ["-C data/train .", "-C data train", "./data"])
def test_a_tar_of_a_folder_gives_what_the_folder_gives(tmp_path, arguments):
    names = ["dog/a.png", "dog/a.b.PNG", "dog/pups/c.png", "Cat/2020.01.02.png", "emu/a.png"]
    files = {name: picture(shade) for shade, name in enumerate(names)}
    files |= dict.fromkeys(["README.md", "dog/._a.png", "dog/Thumbs.db", "elk/.DS_Store"], b"")
    root = write_files(tmp_path / "data/train", files | {".ipynb_checkpoints/a.png": b""})
    subprocess.run(["tar", "-cf", "a.tar", *arguments.split()], cwd=tmp_path, check=True)
    with pytest.warns(UserWarning, match="elk"):
        folder = stoker.open(root)
    with pytest.warns(UserWarning, match="still have a class number: elk"):
        data = stoker.open(tmp_path / "a.tar")
    assert list(data.classes) == list(folder.classes) == ["Cat", "dog", "elk", "emu"]
    assert dict(zip(shades(data), column(data, "label"), strict=True)) == dict(
        zip(shades(folder), column(folder, "label"), strict=True)
    )
    assert data.ignored == folder.ignored == {"md": 1, "db": 1}


@pytest.mark.parametrize(
    "shards",
    [
        ["dog/a.png", "cat/b.png", "dog/c.png"],
        ["train/dog/a.png train/cat/b.png", "./train/dog/c.png"],
        ["part0/dog/a.png part0/cat/b.png", "part1/dog/c.png"],
        ["part0/x/dog/a.png", "part1/x/cat/b.png part1/x/dog/c.png"],
        ["dog/a.png", "train/cat/b.png train/dog/c.png"],
        ["dog/images/a.png", "cat/images/b.png", "dog/images/c.png"],
        ["dog/pug/a.png cat/manx/b.png dog/lab/c.png"],
        ["/home/dog/a.png /home/cat/b.png /home/dog/pups/c.png"],
    ],
)
def test_classes_are_found_and_numbered_across_shards(tmp_path, shards):
    data = open_shards(tmp_path, *shards)
    assert (list(data.classes), column(data, "label")) == (["cat", "dog"], [1, 0, 1])


def test_names_that_webdataset_reserves_can_be_classes(tmp_path):
    data = open_shards(tmp_path, "__background__/a.png cat/.b.png cat/c.png")
    assert class_names(data) == ["__background__", "cat", "cat"]


def test_one_folder_is_one_class(tmp_path):
    assert class_names(open_shards(tmp_path, "data/cat/a.png data/cat/b.png")) == ["cat", "cat"]


def test_splits_in_one_archive_are_pointed_out(tmp_path):
    with pytest.warns(UserWarning, match="train, val have subfolders of the same names"):
        data = open_shards(tmp_path, "train/cat/a.png train/dog/b.png val/cat/c.png")
    assert class_names(data) == ["cat", "dog", "cat"]


def test_pictures_beside_the_classes_are_pointed_out(tmp_path):
    with pytest.warns(UserWarning, match=r"outside the class folders are left out \(1\)"):
        data = open_shards(tmp_path, "set/cover.png set/cat/a.png set/dog/b.png")
    assert (class_names(data), data.ignored) == (["cat", "dog"], {"png": 1})


@pytest.mark.parametrize("top", ["", "./", "pets/"])
def test_a_cover_picture_does_not_cost_the_labels(tmp_path, top):
    names = f"cover.png {top}cat/0.png {top}cat/0.aug.png {top}dog/0.png"
    with pytest.warns(UserWarning, match=r"left out \(1\); layout="):
        data = open_shards(tmp_path, names)
    assert (class_names(data), data.ignored) == (["cat", "cat", "dog"], {"png": 1})


@pytest.mark.parametrize("strays", ["dog/0.xmp", "labels.csv", "a.csv b.txt c.py dog/d.db"])
@pytest.mark.parametrize("joint", [" ", ","])
def test_strays_in_any_shard_do_not_cost_the_labels(tmp_path, strays, joint):
    data = open_shards(tmp_path, "cat/0.png cat/0.aug.png", *f"dog/0.png{joint}{strays}".split(","))
    assert class_names(data) == ["cat", "cat", "dog"]
    assert sum(data.ignored.values()) == len(strays.split())


@pytest.mark.parametrize(
    ("names", "layout"),
    [
        ("cat/0.png cat/0.json cat/1.png dog/0.png", "folders"),
        ("cat/0.png cat/0.json dog/0.png dog/0.json", "webdataset"),
        ("cat/0.png cat/0.cls cat/1.png dog/0.png", "webdataset"),
        ("cat/0.png dog/0.png dog/1.wav dog/2.wav", "folders"),
        ("a.png b.png cat/0.png dog/0.png", "webdataset"),
    ],
)
def test_what_may_be_fields_or_samples_is_pointed_out(tmp_path, names, layout):
    with pytest.warns(UserWarning, match=f'both ways.*read as "{layout}"'):
        data = open_shards(tmp_path, names)
    assert (data.classes is not None) == (layout == "folders")


def test_labelled_samples_in_folders_are_webdataset(tmp_path):
    members = {f"{n}/0.png": picture(n) for n in (0, 1)} | {"0/0.cls": b"7", "1/0.cls": b"5"}
    data = stoker.open(write_tar(tmp_path / "a.tar", members))
    assert (column(data, "label"), data.classes) == ([7, 5], None)


@pytest.mark.parametrize(
    ("names", "count"),
    [
        ("a.png a.1.png a.2.png b.png", 4),
        ("a.png a.flip.png b.png", 3),
        (" ".join(f"train/{name}.{n}.png" for name in ("cat", "dog") for n in range(50)), 100),
        ("a.0.png a.1.png b.0.png b.1.png", 4),
    ],
)
def test_pictures_merged_by_their_dots_are_pointed_out(tmp_path, names, count):
    with pytest.warns(UserWarning, match='there are 2 samples.*layout="folders"'):
        open_shards(tmp_path, names)
    assert len(open_shards(tmp_path, names, layout="folders")) == count
    assert len(open_shards(tmp_path, names, layout="webdataset")) == 2


@pytest.mark.parametrize(
    ("shards", "expected"),
    [
        (["cat/day1/a.png cat/day2/a.png", "dog/day1/a.png dog/day2/a.png"], "cat cat dog dog"),
        (["cat/day1/a.png cat/day2/a.png dog/day1/a.png"], "cat cat dog"),
        (["cat/manx/a.png", "dog/pug/a.png"], "cat dog"),
        (["cat/a.png", "wild/cat/a.png wild/fox/a.png"], "cat wild wild"),
        (["train/cat/a.png train/dog/a.png test/a.png"], "train train test"),
    ],
)
def test_in_doubt_the_classes_are_those_on_disk(tmp_path, shards, expected):
    with pytest.warns(UserWarning, match="classes are the top folders.*tar -C"):
        assert class_names(open_shards(tmp_path, *shards)) == expected.split()


def test_a_subfolder_may_be_named_like_a_class(tmp_path):
    data = open_shards(tmp_path, "cat/a.png dog/a.png wild/cat/a.png wild/fox/a.png")
    assert class_names(data) == ["cat", "dog", "wild", "wild"]


@pytest.mark.parametrize("stray", ["annotations/a.csv", "annotations/v1/a.csv"])
def test_a_folder_without_pictures_is_pointed_out(tmp_path, stray):
    with pytest.warns(UserWarning, match="still have a class number: annotations"):
        assert column(open_shards(tmp_path, f"{stray} cat/a.png dog/a.png"), "label") == [1, 2]


@pytest.mark.parametrize(
    ("name", "target"),
    [("latest", "cat"), ("v1.0", "cat/"), ("emu", "/mnt/emu"), ("labels.csv", "../labels.csv")],
)
def test_links_that_are_no_samples_are_left_out(tmp_path, name, target):
    members = [link(tarfile.DIRTYPE, "cat/", ""), link(tarfile.SYMTYPE, name, target)]
    members += [("cat/a.png", picture(0)), ("dog/a.png", picture(1))]
    with pytest.warns(UserWarning, match=f"such as {name}; tar --dereference"):
        data = stoker.open(write_tar(tmp_path / "a.tar", members))
    assert (column(data, "label"), sum(data.ignored.values())) == ([0, 1], 1)


def test_keys_that_repeat_a_set_of_extensions_are_samples(tmp_path):
    data = open_shards(tmp_path, "d/0.png d/0.seg.png d/1.png d/1.seg.png")
    assert (column(data, "key"), data.classes) == (["d/0", "d/1"], None)


def test_a_tar_that_reads_both_ways_says_so_until_told(tmp_path):
    names = "cat/cat.0.png cat/cat.1.png dog/dog.0.png dog/dog.1.png"
    path = write_tar(tmp_path / "a.tar", dict.fromkeys(names.split(), picture(0)))
    for _ in ("indexed", "cached"):
        with pytest.warns(UserWarning, match=r"a\.tar can be read both ways.*layout=") as caught:
            assert len(stoker.open(path)) == 2
        assert caught[0].filename == __file__
    assert column(stoker.open(path, layout="folders"), "label") == [0, 0, 1, 1]
    assert column(stoker.open(path, layout="webdataset"), "key") == ["cat/cat", "dog/dog"]


def test_one_missing_mask_does_not_silently_turn_masks_into_samples(tmp_path):
    with pytest.warns(UserWarning, match="both ways"):
        open_shards(tmp_path, "d/0.png d/0.seg.png d/1.png d/1.seg.png d/2.png")


def test_thousands_of_numbered_names_are_not_fields(tmp_path):
    names = [f"{name}/{name}.{number}.png" for name in ("cat", "dog") for number in range(1100)]
    assert len(open_shards(tmp_path, " ".join(names))) == 2200


def test_layout_folders_ignores_sidecars(tmp_path):
    data = open_shards(tmp_path, "cat/a.png cat/a.xml dog/b.png dog/b.xml", layout="folders")
    assert (class_names(data), data.ignored) == (["cat", "dog"], {"xml": 2})


def test_layout_folders_takes_flat_names_with_dots(tmp_path):
    data = open_shards(tmp_path, "cat.0.png cat.1.png", layout="folders")
    assert (column(data, "key"), data.classes) == (["cat.0.png", "cat.1.png"], None)


def test_an_updated_picture_is_refused(tmp_path):
    members = [(name, picture(0)) for name in ("cat/a.png", "dog/b.png", "cat/a.png")]
    with pytest.raises(ValueError, match=r"cat/a\.png is in the archive twice"):
        stoker.open(write_tar(tmp_path / "a.tar", members))


def test_options_are_checked(tmp_path):
    with pytest.raises(ValueError, match=r"layout must be.*'classes'"):
        open_shards(tmp_path, "a.png", layout="classes")
    with pytest.raises(ValueError, match=r"io must be.*'direct'"):
        open_shards(tmp_path, "a.png", io="direct")
