"""Folders and lists of pictures."""

import glob
import os
import random
import shutil

import pytest

import stoker
from archives import class_names, column, picture, shades, write_files

pytestmark = pytest.mark.filterwarnings("error")


def write_pictures(root, names):
    return write_files(root, {name: picture(shade) for shade, name in enumerate(names.split())})


def test_classes_and_order(tmp_path):
    # Directories sort by their path, so b/x-y comes between b/x and b/x/z.
    names = "B/1.png a/10.png a/9.PNG b/z.png b/x/1.png b/x-y/1.png b/x/z/1.png b-c/é.png"
    data = stoker.open(write_pictures(tmp_path, names))
    assert list(data.classes) == ["B", "a", "b", "b-c"]
    assert column(data, "key") == names.split()
    assert shades(data) == list(range(8))
    assert column(data, "label") == [0, 1, 1, 2, 2, 2, 2, 3]


@pytest.mark.full
def test_classes_and_order_match_torchvision(tmp_path):
    from torchvision.datasets import ImageFolder

    generator = random.Random(0)
    words = ["a", "a b", "a-b", "a.b", "A", "é", "10", "9", ".hidden", os.fsdecode(b"\xff"), "😀"]
    suffixes = [".jpg", ".JPEG", ".png", ".webp", ".tif", ".txt"]
    names = [
        "/".join(generator.choices(words, k=generator.randint(2, 4))) + generator.choice(suffixes)
        for _ in range(400)
    ]
    root = write_files(tmp_path / "root", dict.fromkeys(names, picture(0)))
    (root / "empty").mkdir()
    (root / "linked").symlink_to(root / "a")
    expected = ImageFolder(root, allow_empty=True)
    with pytest.warns(UserWarning, match="empty"):
        data = stoker.open(root)
    assert list(data.classes) == expected.classes
    paths = [str(root / key) for key in column(data, "key")]
    assert list(zip(paths, column(data, "label"), strict=True)) == expected.samples


def test_a_flat_folder_has_no_labels(tmp_path):
    files = {"a.gif": picture(1, "GIF"), "b.HEIC": b"", "c.avif": b"", "notes/a.txt": b""}
    data = stoker.open(write_files(tmp_path, files))
    assert (len(data), data.classes, data[0]["image"][0, 0, 0]) == (3, None, 1)
    with pytest.raises(ValueError, match="class folders"):
        stoker.Loader(data, 1, fields=("label",))


def test_junk_is_dropped_and_other_files_are_counted(tmp_path):
    junk = [".DS_Store", "a/._1.png", ".ipynb_checkpoints/1.png", "a/.ipynb_checkpoints/1.png"]
    others = ["a/1.xml", "b/2.XML", "README", ".cache/x.lock"]
    write_files(tmp_path, dict.fromkeys(junk + others, b"x"))
    data = stoker.open(write_pictures(tmp_path, "a/1.png b/2.png"))
    assert (class_names(data), data.ignored) == (["a", "b"], {"xml": 2, "": 1, "lock": 1})


def test_an_empty_class_keeps_its_number(tmp_path):
    (write_pictures(tmp_path, "a/1.png c/1.png") / "b").mkdir()
    with pytest.warns(UserWarning, match="still have a class number: b"):
        assert column(stoker.open(tmp_path), "label") == [0, 2]


def test_pictures_beside_the_classes_are_pointed_out(tmp_path):
    write_pictures(tmp_path, "1.png 2.png thumbnails/1.png")
    with pytest.warns(UserWarning, match=r"left out \(2\)"):
        assert shades(stoker.open(tmp_path)) == [2]
    assert shades(stoker.open(tmp_path / "*.png")) == [0, 1]


def test_links_are_followed_but_not_in_circles(tmp_path):
    write_pictures(tmp_path, "root/a/1.png elsewhere/2.png")
    (tmp_path / "root/b").symlink_to("../elsewhere")
    (tmp_path / "root/a/3.png").symlink_to("../../elsewhere/2.png")
    (tmp_path / "root/a/up").symlink_to("..")
    (tmp_path / "root/a/loop.txt").symlink_to("loop.txt")
    (tmp_path / "root/self").symlink_to(".")
    data = stoker.open(tmp_path / "root")
    assert (shades(data), class_names(data)) == ([0, 1, 1], ["a", "a", "b"])


def test_a_web_of_links_is_refused(tmp_path):
    for one in range(12):
        write_pictures(tmp_path, f"{one}/a.png")
        for other in range(12):
            (tmp_path / f"{one}/{other}").symlink_to(f"../{other}")
    with pytest.raises(ValueError, match="limit of 1000 ways"):
        stoker.open(tmp_path)


def test_broken_links_are_not_silent(tmp_path):
    root = write_pictures(tmp_path / "root", "a/1.png")
    (root / "a/2.png").symlink_to("gone.png")
    (root / "b").symlink_to("../disk")
    with pytest.warns(UserWarning, match="root/b leads nowhere"):
        data = stoker.open(root)
    with pytest.raises(OSError, match=r"2\.png"):
        data[1]
    write_pictures(tmp_path / "disk", "1.png")
    assert list(stoker.open(root).classes) == ["a", "b"]


def test_several_folders_share_their_classes(tmp_path):
    write_pictures(tmp_path, "one/b/1.png one/c/1.png two/a/1.png two/c/1.png")
    data = stoker.open([tmp_path / "one", tmp_path / "two"])
    assert (shades(data), column(data, "label")) == ([0, 1, 2, 3], [1, 2, 0, 2])
    with pytest.raises(ValueError, match="taken twice"):
        stoker.open([tmp_path, tmp_path / "two"])
    with pytest.raises(ValueError, match="both pictures and picture folders"):
        stoker.open([tmp_path / "one/b/1.png", tmp_path / "two"])


def test_every_change_is_seen_however_soon_it_comes(tmp_path):
    write_pictures(tmp_path, "a/deep/0.png")
    for number in range(1, 10):
        before = (tmp_path / "a/deep").stat()
        (tmp_path / f"a/deep/{number}.png").touch()
        os.utime(tmp_path / "a/deep", ns=(before.st_atime_ns, before.st_mtime_ns))
        assert len(stoker.open(tmp_path)) == number + 1
    shutil.move(tmp_path / "a/deep", tmp_path / "b")
    (tmp_path / "a").rmdir()
    assert list(stoker.open(tmp_path).classes) == ["b"]


def test_an_unchanged_folder_is_not_listed_again(tmp_path, monkeypatch):
    stoker.open(write_pictures(tmp_path, "a/1.png b/2.png"))
    monkeypatch.setattr(os, "scandir", None)
    data = stoker.open(tmp_path)
    monkeypatch.undo()
    assert class_names(data) == ["a", "b"]


@pytest.mark.parametrize(
    ("names", "error", "message"),
    [
        ("a.cr2 b/c.cr2", FileNotFoundError, r"no pictures or tar shards.*2 \.cr2"),
        ("a/zarr.json a/c/0", FileNotFoundError, "Zarr data further down"),
    ],
)
def test_a_folder_of_something_else_is_explained(tmp_path, names, error, message):
    with pytest.raises(error, match=message):
        stoker.open(write_pictures(tmp_path, names))


@pytest.mark.parametrize(
    "pattern",
    [
        "**/*.png",
        "a/**/*.png",
        "a/**//*.png",
        "*/**/1.png",
        "**/b/**/*.png",
        "**/**/*.png",
        "**/.c/*",
        "a**/*.png",
    ],
)
def test_two_stars_match_what_glob_does_once_each(tmp_path, monkeypatch, pattern):
    names = "1.png a/1.png a/.2.png a/b/1.png a/b/b/1.png a/.c/1.png [d]/b/1.png"
    monkeypatch.chdir(write_pictures(tmp_path, names))
    (tmp_path / "linked").symlink_to("a/b")
    shade_of = {os.path.abspath(name): shade for shade, name in enumerate(names.split())}
    paths = sorted(set(glob.glob(pattern, recursive=True)))
    for source in (pattern, tmp_path / pattern):
        assert shades(stoker.open(source)) == [shade_of[os.path.realpath(path)] for path in paths]


def test_two_stars_do_not_follow_a_link_to_a_folder_above(tmp_path):
    root = write_pictures(tmp_path / "root", "a/1.png b/1.png")
    # The second `ln -s root data` leaves such a link.
    (root / "root").symlink_to(root)
    assert shades(stoker.open(root / "**/*.png")) == [0, 1]
    (root / "b/up").symlink_to("..")
    assert shades(stoker.open({"image": root / "**/*.png"})) == [0, 1]
