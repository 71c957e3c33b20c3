"""`stoker pack`, checked with tarfile and against opening the folder itself."""

import fcntl
import os
import signal
import subprocess
import sys
import tarfile
import warnings
from urllib.parse import unquote

import pytest

import stoker
from archives import ODD_NAMES, class_names, column, picture, shades, write_files
from command_line import run, run_json
from indexed import jpegs

pytestmark = pytest.mark.filterwarnings("error")


@pytest.fixture
def photos(tmp_path):
    files = {
        f"{name}/{n}.png": picture(10 * c + n) for c, name in enumerate("abc") for n in range(8)
    }
    return write_files(tmp_path / "photos", files)


@pytest.fixture
def out(tmp_path):
    return tmp_path / "out"


def members(folder):
    found = {}
    for path in sorted(folder.glob("*.tar")):
        with tarfile.open(path) as tar:
            found |= {each.name: tar.extractfile(each).read() for each in tar}
    return found


def files_in(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def paths(data):
    return [unquote(key, errors="surrogateescape") for key in column(data, "key")]


def account(data, keys):
    return sorted(zip(keys, shades(data), column(data, "label"), class_names(data), strict=True))


@pytest.mark.parametrize("index", ["--index", "--no-index"])
def test_odd_names_keep_their_paths_bytes_and_classes(tmp_path, out, index):
    names = [f"{top}/{name}" for top in ("__background__", "St. Bernard") for name in ODD_NAMES]
    files = {name: picture(number) for number, name in enumerate(names)}
    folder = write_files(tmp_path / "photos", files)
    report = run_json("pack", folder, out, "--shard-samples", 10, index)
    assert [shard["samples"] for shard in report["shards"]] == [10, 10, 6]
    packed, original = stoker.open(out), stoker.open(folder)
    assert account(packed, paths(packed)) == account(original, column(original, "key"))
    assert set(files.values()) <= set(members(out).values())
    assert packed.ignored == {}
    assert stoker.open(out / "shard-000002.tar").classes == original.classes
    assert (out / "_stoker").exists() == (index == "--index")


def test_companions_come_along_and_the_rest_is_reported(tmp_path, out):
    files = {"a.png": picture(1), "a.gif": picture(2, "GIF"), "b.1.png": picture(3)}
    files |= {"a.txt": b"both", "a.cls": b"7", "b.1.cls": b"8", "b.1.png.txt": b"full"}
    strays = {"b.1.txt": b"second", "notes.json": b"{}", "LICENSE": b""}
    report = run_json("pack", write_files(tmp_path / "flat", files | strays), out, "--no-shuffle")
    assert [each["path"] for each in report["left_out"]] == sorted(strays)
    data = stoker.open(out)
    assert paths(data) == ["a.gif", "a.png", "b.1.png"]
    assert (column(data, "txt"), column(data, "label")) == (["both", "both", "full"], [7, 7, 8])
    assert data.classes is None


def test_two_kinds_of_label_need_a_choice(photos, out):
    write_files(photos, {"a/0.cls": b"5", "loose.png": picture(0)})
    assert "--labels" in run_json("pack", photos, out, status=2)["error"]["message"]
    text = run("pack", photos, out, "--labels", "folders").out
    assert "a/0.cls" in text and "outside the class folders): loose.png" in text
    assert members(out)["a/0%2Epng.cls"] == b"0"
    run_json("pack", photos, out, "--labels", "files", "--overwrite")
    assert {name: data for name, data in members(out).items() if "cls" in name} == {
        "a/0%2Epng.cls": b"5"
    }


@pytest.mark.parametrize("stream", [False, True])
@pytest.mark.parametrize("captions", [0, 1])
def test_subfolders_need_not_be_classes(tmp_path, out, stream, captions):
    names = ["top.png", "2023/a.png", "2023/b.png", "2024/a.png"]
    files = {name: picture(1) for name in names} | dict.fromkeys(["2023/a.txt"][:captions], b"x")
    run_json(
        "pack", write_files(tmp_path / "years", files), out, "--labels", "files", "--no-shuffle"
    )
    data = stoker.open(out, stream=stream)
    assert [unquote(sample["key"]) for sample in data] == names
    assert sum("txt" in sample for sample in data) == captions
    assert "label" not in data.fields and data.classes is None


@pytest.mark.parametrize(
    ("names", "warning"),
    [
        ("train/cat/a.png val/cat/a.png", "if those are splits"),
        ("images/a.png masks/a.png", "to pair images with masks"),
        ("cat/a.png cat/.trashed-1-b.png", "hidden files"),
    ],
)
def test_a_doubtful_folder_is_warned_of(tmp_path, out, names, warning):
    folder = write_files(tmp_path / "photos", dict.fromkeys(names.split(), picture(1)))
    with warnings.catch_warnings(action="default"):
        outcome = run("pack", folder, out)
    assert outcome.status == 0 and warning in outcome.err


def test_a_stream_does_not_join_the_labels_of_different_classes(photos, tmp_path):
    for name in ("one", "again"):
        run_json("pack", photos, tmp_path / name)
    (photos / "a").rename(photos / "z")
    run_json("pack", photos, tmp_path / "two")
    assert "label" in stoker.open([tmp_path / "one", tmp_path / "again"], stream=True).fields
    with pytest.warns(UserWarning, match="packed from different classes"):
        both = stoker.open([tmp_path / "one", tmp_path / "two"], stream=True)
    assert "label" not in both.fields and len([sample["cls"] for sample in both]) == 48
    (tmp_path / "moved").mkdir()
    for number, name in enumerate(("one", "two")):
        (tmp_path / name / "shard-000000.tar").rename(tmp_path / f"moved/{number}.tar")
    with pytest.raises(ValueError, match="packed from different classes"):
        list(stoker.open(tmp_path / "moved", stream=True))


def test_packs_of_different_classes_share_no_labels(photos, tmp_path):
    run_json("pack", photos, tmp_path / "one")
    (photos / "a").rename(photos / "z")
    run_json("pack", photos, tmp_path / "two")
    with pytest.warns(UserWarning, match="packed from different classes"):
        both = stoker.open([tmp_path / "one", tmp_path / "two"])
    one, two = stoker.open(tmp_path / "one"), stoker.open(tmp_path / "two")
    for data in (both, stoker.mix([one, two])):
        with pytest.raises(ValueError, match="different classes"):
            stoker.Loader(data, 1, fields=["label"])
    alike = stoker.mix([two, stoker.open(photos)])
    assert class_names(alike) == class_names(two) + class_names(stoker.open(photos))


def test_the_shuffle_is_seeded(photos, tmp_path):
    def labels(name, *options):
        run_json("pack", photos, tmp_path / name, *options)
        return column(stoker.open(tmp_path / name), "label")

    assert labels("plain", "--no-shuffle") == [0] * 8 + [1] * 8 + [2] * 8
    assert labels("one") != labels("other", "--seed", 1)
    assert len(set(labels("two")[:8])) == 3
    assert (
        len({(tmp_path / name / "shard-000000.tar").read_bytes() for name in ("one", "two")}) == 1
    )


def test_shards_keep_to_their_size_and_have_what_index_would_write(tmp_path, out):
    files = {f"{'é' * 60}{n}.jpg": file for n, file in enumerate(jpegs())}
    report = run_json("pack", write_files(tmp_path / "flat", files), out, "--shard-size", "60kB")
    sizes = [os.path.getsize(shard["path"]) for shard in report["shards"]]
    assert len(sizes) > 2 and 40_000 < max(sizes) <= 60_000
    loader = stoker.Loader(stoker.open(out), 4)
    assert (len(list(loader)), loader.stats()["surveyed"]) == (3, 0)
    before = files_in(out)
    run_json("index", out, "--force")
    assert files_in(out) == before


def test_only_an_earlier_pack_is_replaced_and_only_on_request(photos, out):
    run_json("pack", photos, out, "--shard-samples", 2)
    before = files_in(write_files(out, {"notes.txt": b"mine"}))
    assert "--overwrite" in run("pack", photos, out).err
    assert "other shards" in run("pack", photos, out, "--name", "val", "--overwrite").err
    assert files_in(out) == before
    run_json("pack", photos, out, "--overwrite", "--no-index")
    assert sorted(os.listdir(out)) == ["notes.txt", "shard-000000.tar"]


def test_mistakes(photos, out, tmp_path):
    for words in (
        [photos, photos / "shards"],
        [photos, "s3://bucket/shards"],
        [photos, out, "--shard-size", "big"],
        [photos, out, "--shard-size", "500"],
        [photos / "a", out, "--labels", "folders"],
        [photos, out, "--name", "../up"],
        [photos, out, "--seed", "-1"],
    ):
        assert run("pack", *words).status == 2
    out.mkdir()
    assert [run("pack", source, tmp_path / "x").status for source in (out, out / "no")] == [3, 3]
    held = os.open(out, os.O_RDONLY)
    fcntl.flock(held, fcntl.LOCK_EX)
    assert "another pack" in run("pack", photos, out).err
    os.close(held)
    (photos / "a/broken.png").symlink_to("nowhere")
    assert "broken.png" in run_json("pack", photos, out, status=4)["error"]["message"]
    assert not os.listdir(out)


def pack_in_child(preparation, *words):
    code = f"import os, resource, signal, stoker._cli as cli\n{preparation}\ncli.console_script()"
    command = [sys.executable, "-c", code, "pack", *map(str, words)]
    return subprocess.run(command, capture_output=True, text=True, check=False)


def signal_at(function, call, name):
    return (
        f"real, calls = os.{function}, iter(range(999))\n"
        f"os.{function} = lambda *given: (next(calls) == {call} and "
        f"os.kill(os.getpid(), signal.{name}), real(*given))[1]"
    )


@pytest.mark.full
@pytest.mark.parametrize(
    ("preparation", "status"),
    [
        (signal_at("fsync", 2, "SIGKILL"), -signal.SIGKILL),
        (signal_at("fsync", 2, "SIGINT"), -signal.SIGINT),
        ("resource.setrlimit(resource.RLIMIT_FSIZE, (9000, 9000))", 4),
    ],
    ids=["kill", "Ctrl-C", "no room"],
)
def test_stopping_while_writing_leaves_the_earlier_pack(photos, out, preparation, status):
    run_json("pack", photos, out, "--shard-samples", 12)
    before = files_in(out)
    ended = pack_in_child(preparation, photos, out, "--shard-samples", 4, "--overwrite")
    assert ended.returncode == status, ended.stderr
    after = files_in(out)
    if status == -signal.SIGKILL:
        after = {path: data for path, data in after.items() if path.suffix != ".partial"}
    assert after == before
    assert len(stoker.open(out)) == 24


@pytest.mark.full
def test_a_kill_among_the_renames_cannot_pass_for_a_whole_pack(photos, out):
    pack_in_child(signal_at("rename", 3, "SIGKILL"), photos, out, "--shard-samples", 4)
    assert sorted(path.name for path in out.glob("*.tar")) == [
        f"shard-00000{n}.tar" for n in (4, 5)
    ]
    for stream in (False, True):
        with pytest.raises(ValueError, match="did not finish"):
            stoker.open(out, stream=stream)
    run_json("pack", photos, out, "--overwrite")
    assert len(stoker.open(out)) == 24
    assert stoker.open(out, stream=True).ignored == {}
    assert os.listdir(out / "_stoker") == ["index"]
