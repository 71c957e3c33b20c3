"""Archives from Python's tarfile and GNU tar, whole and damaged."""

import os
import random
import subprocess
import tarfile
import zipfile

import pytest

import stoker
from archives import column, labelled, link, write_files, write_tar

FORMATS = {"ustar": tarfile.USTAR_FORMAT, "gnu": tarfile.GNU_FORMAT, "pax": tarfile.PAX_FORMAT}


def contents(path):
    data = stoker.open(path)
    return dict(zip(column(data, "key"), column(data, "bin"), strict=True))


def awkward_files(longest):
    generator = random.Random(1)
    keys = [
        "a",
        "d.e/f",
        "ünï/日本語",
        os.fsdecode(b"latin-\xe9"),
        "s p",
        "x" * 96,
        "p" * 90 + "/q",
    ]
    keys += ["/".join(["deep" * 10] * (longest // 41)) + "/end"]
    sizes = [0, 1, 511, 512, 513, 5000, 200_000, 7]
    return {key: generator.randbytes(size) for key, size in zip(keys, sizes, strict=True)}


@pytest.mark.parametrize("format", FORMATS)
def test_tarfile_archives(tmp_path, format):
    files = awkward_files(200 if format == "ustar" else 4000)
    members = {f"{key}.bin": content for key, content in files.items()}
    assert contents(write_tar(tmp_path / "a.tar", members, format=FORMATS[format])) == files


@pytest.mark.parametrize("options", ["--format=ustar", "--format=oldgnu", "--format=posix", "-b1"])
def test_gnu_tar_archives(tmp_path, options):
    files = awkward_files(200)
    root = write_files(tmp_path / "in", {f"{key}.bin": content for key, content in files.items()})
    os.link(root / "d.e/f.bin", root / "hard.bin")
    os.symlink("../s p.bin", root / "d.e/soft.bin")
    subprocess.run(["tar", options, "-cf", tmp_path / "a.tar", "-C", root, "."], check=True)
    files |= {"hard": files["d.e/f"], "d.e/soft": files["s p"]}
    assert contents(tmp_path / "a.tar") == {f"./{key}": value for key, value in files.items()}


def test_files_that_tar_was_given_twice_count_once(tmp_path):
    write_files(tmp_path, {"d/a.bin": b"a", "d/b.bin": b"b"})
    subprocess.run("find d | tar -cf a.tar -T -", shell=True, cwd=tmp_path, check=True)
    assert sorted(column(stoker.open(tmp_path / "a.tar"), "bin")) == [b"a", b"b"]


@pytest.mark.parametrize("format", ["gnu", "pax"])
def test_links_with_long_targets(tmp_path, format):
    long = "n" * 300
    members = [(f"{long}.bin", b"data"), link(tarfile.LNKTYPE, "b.bin", f"{long}.bin")]
    path = write_tar(tmp_path / "a.tar", members, format=FORMATS[format])
    assert contents(path) == {long: b"data", "b": b"data"}


@pytest.mark.parametrize("format", ["gnu", "pax"])
def test_a_member_over_8_gib_is_stepped_over(tmp_path, format):
    huge = tarfile.TarInfo("huge.bin")
    huge.size = 9 << 30
    rest = write_tar(tmp_path / "rest.tar", {"after.bin": b"found"})
    with open(tmp_path / "a.tar", "wb") as file:
        file.write(huge.tobuf(FORMATS[format]))
        file.seek(huge.size, os.SEEK_CUR)
        file.write(rest.read_bytes())
    data = stoker.open(tmp_path / "a.tar")
    assert (len(data), data[1]["bin"]) == (2, b"found")


def test_a_link_out_of_the_archive_is_refused(tmp_path):
    members = [("a.bin", b"a"), link(tarfile.SYMTYPE, "b.bin", "/elsewhere/a.bin")]
    with pytest.raises(ValueError, match=r"a\.tar: b\.bin is a link.*--dereference"):
        stoker.open(write_tar(tmp_path / "a.tar", members))


@pytest.mark.parametrize("format", ["gnu", "posix"])
def test_sparse_members_are_refused(tmp_path, format):
    (tmp_path / "holes.bin").write_bytes(b"start")
    os.truncate(tmp_path / "holes.bin", 1 << 20)
    command = ["tar", f"--format={format}", "--sparse", "-cf", "a.tar", "holes.bin"]
    subprocess.run(command, cwd=tmp_path, check=True)
    with pytest.raises(ValueError, match=r"a\.tar: holes\.bin is stored as a sparse file"):
        stoker.open(tmp_path / "a.tar")


def test_every_truncation_is_noticed(tmp_path):
    path = write_tar(tmp_path / "a.tar", {"a.bin": b"a" * 600, "é.bin": b"b"})
    end_mark = 7 * 512
    for size in range(end_mark, -1, -128):
        os.truncate(path, size)
        with pytest.raises(ValueError, match=r"a\.tar: .*truncated"):
            stoker.open(path)


@pytest.mark.parametrize(
    ("damage", "cause"),
    [
        (lambda whole: whole[:1030] + b"?" + whole[1031:], "header at byte 1024 is damaged"),
        (lambda whole: whole[:1024] + bytes(2048) + whole[3072:], "end mark at byte 1024"),
        (lambda whole: whole + whole, "joined with cat"),
        (lambda whole: whole[:2048] + bytes(5 << 20), "unfinished download"),
        (lambda whole: b"<html>" * 200, "not a tar archive"),
        (lambda whole: b"version https://git-lfs.github.com/spec/v1\n", "git lfs pull"),
    ],
)
def test_damage_is_named(tmp_path, damage, cause):
    good = write_tar(tmp_path / "a.tar", labelled(range(4)))
    (tmp_path / "b.tar").write_bytes(damage(good.read_bytes()))
    with pytest.raises(ValueError, match=rf"b\.tar: .*{cause}"):
        stoker.open(tmp_path)


def test_a_zip_file_is_named(tmp_path):
    with zipfile.ZipFile(tmp_path / "a.zip", "w") as archive:
        archive.writestr("a.txt", "a")
    with pytest.raises(ValueError, match="it is a zip file"):
        stoker.open(tmp_path / "a.zip")


@pytest.mark.parametrize("format", ["gnu", "pax"])
def test_the_limit_on_names(tmp_path, format):
    longest = write_tar(tmp_path / "a.tar", {"n" * 4092 + ".bin": b""}, format=FORMATS[format])
    assert len(stoker.open(longest)) == 1
    over = write_tar(tmp_path / "b.tar", {"n" * 4093 + ".bin": b""}, format=FORMATS[format])
    with pytest.raises(ValueError, match="limit of 4096 bytes"):
        stoker.open(over)
