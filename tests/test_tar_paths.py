"""Naming shards, and opening many of them."""

import os
import pty
import shutil
import signal
import subprocess
import sys
import tarfile
import termios
import time
from pathlib import Path

import pytest

import stoker
from archives import column, labelled, picture, write_files, write_tar
from waiting import wait_until


@pytest.fixture
def shards(tmp_path, monkeypatch):
    folder = tmp_path / "set [v1] {a,b}"
    folder.mkdir()
    for number in (2, 0, 1):
        write_tar(folder / f"s-{number:02}.tar", labelled([number]))
    write_files(folder, dict.fromkeys(["s-00.parquet", "s-00_stats.json", "._s-00.tar"], b"x"))
    monkeypatch.chdir(folder)
    return folder


def start_python(code, *arguments, **options):
    command = [sys.executable, "-c", f"import sys, stoker\n{code}", *arguments]
    return subprocess.Popen(command, stdout=subprocess.PIPE, text=True, **options)


@pytest.mark.parametrize(
    ("source", "labels"),
    [
        ("s-01.tar", [1]),
        (b"s-01.tar", [1]),
        ("s-{00..02}.tar", [0, 1, 2]),
        ("s-{02,{00..01}}.tar", [2, 0, 1]),
        ("*.tar", [0, 1, 2]),
        ("s-*", [0, 1, 2]),
        ("{s-02,s-0[01]}.t*", [2, 0, 1]),
        ("s-02.tar::s-{00..01}.tar", [2, 0, 1]),
        ([Path("s-02.tar"), "s-0[01].tar"], [2, 0, 1]),
        (".", [0, 1, 2]),
        ("..", [0, 1, 2]),
    ],
)
def test_ways_to_name_shards(shards, source, labels):
    data = stoker.open(source)
    os.chdir("/")
    assert column(data, "label") == labels


def test_existing_names_are_taken_literally(shards):
    odd = write_tar(shards / "a::b{0..1}[x]*.tar", labelled([7]))
    assert column(stoker.open(odd), "label") == [7]
    assert len(stoker.open(shards / "s-*.tar")) == len(stoker.open(shards / "s-{00..02}.tar")) == 3


def test_the_home_folder_is_expanded(shards, monkeypatch):
    monkeypatch.setenv("HOME", str(shards))
    assert len(stoker.open("~/*.tar")) == 3


@pytest.mark.parametrize(
    ("source", "error", "message"),
    [
        ("none.tar", FileNotFoundError, "none.tar does not exist"),
        ("*.tgz", FileNotFoundError, r"nothing matches \*.tgz"),
        ("s-{00..04}.tar", FileNotFoundError, "2 of the 5 .* missing: s-03.tar, s-04.tar"),
        ("s-{0..99999999999}.tar", ValueError, "limit of 1,000,000"),
        ("{{0..999}{0..999}{a..z},b}", ValueError, "limit of 1,000,000"),
        pytest.param("{a," * 40 + "}" * 40, ValueError, "limit of 32", id="deep"),
        pytest.param("{0.." + "9" * 5000 + "}", ValueError, "limit of 1,000,000", id="digits"),
        ("{a,b}" * 40, ValueError, "limit of 1,000,000"),
        ("s-{00..02.tar", ValueError, "unbalanced"),
        ("pipe:cat s-00.tar", ValueError, "shell"),
        ("ftp://host/a.tar", ValueError, "ftp:// URLs are not supported"),
        ("s-00.parquet", ValueError, "neither Parquet nor Arrow"),
        ("", ValueError, "empty path"),
        ([], ValueError, "empty"),
        (Path().glob("*.tar"), TypeError, "sorted"),
        (3, TypeError, "got int"),
    ],
)
def test_bad_sources_are_explained(shards, source, error, message):
    with pytest.raises(error, match=message):
        stoker.open(source)


def test_splits_in_subfolders_are_not_mixed_by_accident(tmp_path):
    for split in ("train", "val"):
        (tmp_path / split).mkdir()
        write_tar(tmp_path / split / "a.tar", labelled([0]))
    with pytest.raises(ValueError, match=r"shards in .*train and in .*val"):
        stoker.open(tmp_path)
    assert len(stoker.open(tmp_path / "**/*.tar")) == 2


def test_a_preview_beside_the_shards_is_pointed_out(shards):
    (shards / "preview.png").write_bytes(picture(0))
    with pytest.warns(UserWarning, match="only the shards were opened"):
        data = stoker.open(shards)
    assert (len(data), data.ignored) == (3, {"png": 1, "parquet": 1, "json": 1})


def test_more_shards_than_files_may_be_open(tmp_path):
    first = write_tar(tmp_path / "0.tar", {"a.cls": b"1"})
    for number in range(1, 1000):
        os.link(first, tmp_path / f"{number}.tar")
    code = """
import resource
resource.setrlimit(resource.RLIMIT_NOFILE, (256, 256))
loader = stoker.Loader(stoker.open(sys.argv[1]), 500, fields=("label",), shuffle=True)
print(sum(int(labels.sum()) for (labels,) in loader))
"""
    child = start_python(code, tmp_path / "{0..999}.tar", stderr=subprocess.PIPE)
    assert child.communicate() == ("1000\n", "")


@pytest.mark.full
def test_ten_million_samples_open_in_little_memory(tmp_path):
    members = {f"{n:09}.{extension}": b"1" for n in range(1000) for extension in ("jpg", "cls")}
    first = write_tar(tmp_path / "0.tar", members, format=tarfile.USTAR_FORMAT)
    for number in range(1, 10_000):
        os.link(first, tmp_path / f"{number}.tar")
    code = """
import re
def private():
    return 1024 * int(re.search(r"RssAnon:\\s+(\\d+)", open("/proc/self/status").read())[1])
before = private()
data = stoker.open(sys.argv[1])
assert len(data) == 10**7
print(private() - before)
"""
    for _ in ("first", "again"):
        output, _ = start_python(code, tmp_path / "{0..9999}.tar").communicate()
        assert int(output) < 64 * 10**7
    shutil.rmtree(os.environ["STOKER_CACHE_DIR"])


def test_a_terminal_gets_a_progress_bar_and_ctrl_c_is_prompt(tmp_path):
    # Gzip members may follow each other, so this small file takes many seconds to unpack.
    member = write_tar(tmp_path / "part", {"a.bin": bytes(range(256)) * 800}, "w:gz").read_bytes()
    (tmp_path / "slow.tgz").write_bytes(member * 1000)
    cache = Path(os.environ["STOKER_CACHE_DIR"])
    leader, follower = pty.openpty()
    termios.tcsetwinsize(follower, (24, 80))
    child = start_python("stoker.open([sys.argv[1]] * 64)", tmp_path / "slow.tgz", stderr=follower)
    os.close(follower)
    with open(leader, "rb", buffering=0) as terminal:
        assert b"Indexing" in terminal.read(4096)
        wait_until(lambda: list(cache.glob("*.partial")))
        child.send_signal(signal.SIGINT)
        start = time.monotonic()
        child.communicate()
    # With room for a busy machine. The soak holds it to a second.
    assert time.monotonic() - start < 5
    assert child.returncode == -signal.SIGINT
    assert not list(cache.glob("*.partial"))
