"""What all commands share, and the commands `cache` and `info`."""

import io
import json
import logging
import os
import signal
import subprocess
import sys
import tomllib
import warnings

import pytest

import stoker
from archives import labelled, picture, write_files, write_tar
from command_line import run, run_json
from samples import REPOSITORY, photos
from stoker import _cache, _core
from stoker._cli import COMMANDS, cache, console, info, options
from stoker._cli.report import Report

PROGRAM = [sys.executable, "-m", "stoker"]
SECRET = "hunter2-hunter2"


@pytest.fixture
def shard(tmp_path):
    return write_tar(tmp_path / "a.tar", labelled(range(3)))


@pytest.mark.parametrize("command", COMMANDS)
def test_each_command_has_help_with_examples_and_a_section_in_the_docs(command):
    outcome = run(command, "--help")
    assert outcome.status == 0
    assert f"examples:\n  stoker {command}" in outcome.out
    assert "--json" in outcome.out
    assert f"\n    {command} " in run("--help").out
    assert f"\n## {command}\n" in (REPOSITORY / "docs/command-line.md").read_text()


@pytest.mark.parametrize(
    ("words", "status", "kind", "message"),
    [
        ([], 2, "usage", "name a command"),
        (["polish"], 2, "usage", "invalid choice"),
        (["check"], 2, "usage", "name the data"),
        (["check", "a.tar", "--column", "image=b"], 2, "usage", "not both"),
        (["check", "a.tar", "--fast"], 2, "usage", "no option --fast; see `stoker check --help`"),
        (["check", "a.tar", "--threads", "0"], 2, "usage", "from 1 up"),
        (["check", "a.tar", "--target", "x=mask"], 2, "usage", "no field 'x'"),
        (["bench", "a.tar", "--seconds", "nan"], 2, "usage", "above 0"),
        (["check", "b.tar"], 3, "no_dataset", "b.tar does not exist"),
        (["check", "cut.tar"], 3, "no_dataset", "cut.tar"),
        (["check", "a.tar", "--images", "x"], 3, "no_dataset", "--images goes with"),
    ],
)
def test_a_mistake_takes_one_line(shard, monkeypatch, words, status, kind, message):
    monkeypatch.chdir(shard.parent)
    shard.with_name("cut.tar").write_bytes(shard.read_bytes()[:700])
    outcome = run(*words)
    assert (outcome.status, outcome.out) == (status, "")
    (line,) = outcome.err.splitlines()
    assert message in line
    error = run_json(*words, status=status)["error"]
    assert error == {"kind": kind, "message": line.removeprefix("stoker: error: ")}


def test_only_a_fault_of_stokers_has_a_traceback(monkeypatch):
    monkeypatch.setattr(cache, "run", lambda arguments: [][0])
    outcome = run("cache", "--json")
    assert outcome.status == 70
    assert "Traceback" in outcome.err
    assert json.loads(outcome.out)["error"]["kind"] == "fault"


def test_json_is_alone_on_stdout_and_holds_the_warnings(monkeypatch):
    def noisy(arguments):
        print("chatter")
        warnings.warn('pass layout="folders"', stacklevel=1)
        logging.getLogger("stoker").warning("logged")
        return Report({"answer": 42}, ["for people"])

    monkeypatch.setattr(cache, "run", noisy)
    assert run_json("cache") == {"answer": 42, "warnings": ["pass --layout folders", "logged"]}


def test_options_may_stand_among_the_paths(shard):
    other = write_tar(shard.with_name("b.tar"), labelled(range(3, 5)))
    assert run_json("check", shard, "--threads", 1, other)["checked"] == 5


def test_what_a_wildcard_matched_beside_the_shards_is_ignored(tmp_path):
    write_tar(tmp_path / "0.tar", labelled(range(3)))
    write_files(tmp_path, {"0.parquet": b"PAR1", "0_stats.json": b"{}"})
    expanded = run_json("inspect", *sorted(tmp_path.iterdir()))
    assert expanded == run_json("inspect", tmp_path / "*")
    assert (expanded["samples"], expanded["ignored"]) == (3, {"parquet": 1, "json": 1})


@pytest.mark.parametrize("command", ["inspect", "check"])
def test_names_stay_text(tmp_path, command):
    name = os.fsdecode(b"\x1b]0;x\x07\n\xff\xc2\x9b\xe2\x80\xae")
    write_files(tmp_path, {f"{name}/{name}.png": b"no", f"caf\xe9/{name}.{name}": b""})
    write_files(tmp_path, {"caf\xe9/a.png": picture(1)})
    outcome = run(command, tmp_path)
    assert r"\x1b]0;x\x07\n\xff\x9b\u202e" in outcome.out
    assert (outcome.out + outcome.err).replace("\n", "").isprintable()
    document = run(command, tmp_path, "--json").out
    assert document.isascii()
    assert json.dumps(name)[1:-1] in document


def test_a_terminal_without_unicode_gets_escapes():
    stream = io.TextIOWrapper(io.BytesIO(), "ascii")
    console._write(stream, ["caf\xe9"])
    assert stream.buffer.getvalue() == b"caf\\xe9\n"


@pytest.mark.parametrize(
    "words",
    [
        ["cache", f"https://user:{SECRET}@127.0.0.1/a.tar"],
        [f"https://127.0.0.1/a.tar?X-Amz-Signature={SECRET}&b=c"],
        ["check", "a.tar", "--storage-option", SECRET],
        ["check", "a.tar", f"--storage-options=token={SECRET}"],
        ["check", "a.tar", "--storage-options", f"secret_access_key={SECRET}"],
        ["check", f"headers.X-Pass={SECRET}"],
        ["--storage-option", f"token={SECRET}", "check"],
    ],
)
def test_a_mistake_shows_no_secret(words):
    outcome = run(*words, "--json")
    assert outcome.status in (2, 3)
    assert SECRET not in outcome.out + outcome.err


def test_what_only_resembles_a_secret_is_shown(tmp_path, monkeypatch):
    monkeypatch.setenv("AWS_SECRET_ACCESS_KEY", "testing")
    write_files(tmp_path, {"testing/a.png": b"junk"})
    (found,) = run_json("check", tmp_path, status=1)["bad"]
    assert found["key"] == "testing/a.png"
    assert "'keypoints'" in run("check", tmp_path, "--target", "keypoints=keypoints").err


def test_storage_options_get_their_types():
    given = {"anon": "True", "retry_timeout": "5", "key": "123", "headers.X-A": "b=c"}
    arguments = type("Arguments", (), {"storage_option": given.items()})
    wanted = {"anon": True, "retry_timeout": 5.0, "key": "123", "headers": {"X-A": "b=c"}}
    assert options.storage_options(arguments) == wanted


@pytest.mark.parametrize("terminal", [False, True])
def test_only_a_terminal_gets_a_progress_bar(monkeypatch, terminal):
    stream = io.StringIO()
    stream.isatty = lambda: terminal
    monkeypatch.setattr(sys, "stderr", stream)
    with console.progress("Checking", 3, " samples") as advance:
        advance(1)
    assert ("Checking" in stream.getvalue()) == terminal


def test_a_closed_pipe_is_quiet_and_start_up_imports_little():
    reader, writer = os.pipe()
    os.close(reader)
    words = [sys.executable, "-X", "importtime", "-m", "stoker", "cache"]
    result = subprocess.run(words, stdout=writer, stderr=subprocess.PIPE, text=True)
    os.close(writer)
    assert result.returncode == 141
    lines = result.stderr.splitlines()
    assert all(line.startswith("import time:") for line in lines)
    imported = {line.split()[-1] for line in lines}
    assert "numpy" in imported
    assert not imported & {"PIL", "tqdm", "torch", "obstore", "stoker._cli.recipes"}


@pytest.mark.full
def test_ctrl_c_ends_a_command_without_a_traceback(shard, tmp_path):
    own = tmp_path / "own.py"
    own.write_text("def step(image):\n    print('working', flush=True)\n    return image\n")
    words = ["bench", shard, "--transform", f"{own}:step", "--seconds", "100", "--json"]
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    with subprocess.Popen([*PROGRAM, *words], **pipes) as process:
        assert "working" in process.stderr.readline()
        process.send_signal(signal.SIGINT)
        out, err = process.communicate()
    assert process.returncode == -signal.SIGINT
    assert json.loads(out)["error"]["kind"] == "interrupted"
    assert "Traceback" not in err


def test_cache_shows_and_clears_only_stokers_files(tmp_path):
    members = {f"{number}.jpg": photo for number, photo in enumerate(photos(2, 200, 300))}
    data = stoker.open(write_tar(tmp_path / "a.tar.gz", members, "w:gz"))
    list(stoker.Loader(data, 2))
    folder = _cache.folder()
    others = ["notes.txt", "stoker-index-short", f"stoker-index-{'0' * 32}"]
    write_files(tmp_path / folder, {others[0]: b"mine", others[1]: b"mine"})
    os.symlink(tmp_path / "a.tar.gz", os.path.join(folder, others[2]))

    shown = run_json("cache")
    assert shown["kinds"].keys() == {"entries", "index", "unpacked"} <= cache.KINDS.keys()
    assert shown["bytes"] == sum(kind["bytes"] for kind in shown["kinds"].values()) > 0
    assert run("cache", "clear", "--kind", "indx").status == 2
    assert run_json("cache", "clear", "--kind", "index")["kinds"].keys() == {"index"}
    assert run_json("cache")["kinds"].keys() == {"entries", "unpacked"}
    assert "deleted 2 files" in run("cache", "clear").out
    assert sorted(os.listdir(folder)) == sorted(others)
    assert len(list(stoker.Loader(data, 2))) == 1


def test_cache_does_not_make_its_folder(tmp_path, monkeypatch):
    monkeypatch.setenv("STOKER_CACHE_DIR", str(tmp_path / "none"))
    assert run_json("cache", "clear")["files"] == 0
    assert not (tmp_path / "none").exists()


def test_info_tells_the_build_and_what_is_missing(monkeypatch):
    def check_cuda(with_nvjpeg):
        raise ValueError("built without it")

    monkeypatch.setattr(_core, "check_cuda", check_cuda)
    monkeypatch.setattr(info, "version_of", {"stoker": "9.9", "obstore": "1", "boto3": "1"}.get)
    document = run_json("info")
    assert (document["version"], document["simd"]) == ("9.9", _core.simd_level())
    assert document["codecs"]["WebP"] in ("native", "Pillow")
    assert document["codecs"]["HEIC"] is None
    assert [name for name, present in document["extras"].items() if present] == ["cloud"]
    assert "batches: no, built without it" in run("info").out
    assert run("--version").out == "stoker 9.9\n"


def test_info_counts_gpus_and_says_why_they_cannot_decode(monkeypatch):
    def find_nvjpeg():
        raise RuntimeError("needs the extra")

    monkeypatch.setattr(_core, "check_cuda", lambda with_nvjpeg: None)
    monkeypatch.setattr(info, "_find_driver", lambda: None)
    monkeypatch.setattr(info.card, "count_cards", lambda: 2)
    monkeypatch.setattr(info.card, "find_nvjpeg", find_nvjpeg)
    shown = run("info").out
    assert "batches: yes, on 2 GPUs" in shown
    assert "decoding: no, needs the extra" in shown


def test_info_knows_every_extra():
    project = tomllib.loads((REPOSITORY / "pyproject.toml").read_text())["project"]
    declared = {
        extra: tuple(each.partition(">")[0] for each in packages)
        for extra, packages in project["optional-dependencies"].items()
    }
    assert declared == info.EXTRAS
