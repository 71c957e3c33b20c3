"""The index beside the shards saves work, and never changes what is read."""

import gzip
import json
import os
import shutil
import struct
import tarfile
import warnings
import zlib
from contextlib import suppress
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import manual
import samples
import stoker
from archives import column, labelled, link, picture, shades, write_tar
from command_line import run, run_json
from indexed import epoch, forget, jpegs, shard_of, three_shards
from samples import encode, pillow_decode, write_shard
from stoker import _core

pytestmark = pytest.mark.filterwarnings("error")
ALL = list(range(12))
# Written by the version that brought the format. Never change it.
FIXTURE = Path(__file__).parent / "stored_index_v1"


@pytest.fixture
def folder(tmp_path):
    three_shards(tmp_path / "data")
    run_json("index", tmp_path / "data")
    return tmp_path / "data"


@pytest.fixture
def scans(monkeypatch):
    counted, real = [], _core.tar_list
    monkeypatch.setattr(_core, "tar_list", lambda *given: counted.append(1) or real(*given))
    return counted


def contents(folder):
    return {path.name: path.read_bytes() for path in (folder / "_stoker").iterdir()}


def rewrite(folder, change):
    """Changes an entry and its unpacked table, and gives both right checksums again."""
    data = (folder / "_stoker/index").read_bytes()
    end = 24 + struct.unpack_from("<I", data, 12)[0]
    listed, tables = json.loads(data[24:end]), data[end:]
    entry = listed["shards"]["1.tar"]
    table = bytearray(zlib.decompress(tables[entry["table"][0] :]))
    packed = zlib.compress(change(entry, table) or table)
    entry["table"] = [len(tables), len(packed), f"{_core.checksum(packed):016x}"]
    text = json.dumps(listed).encode()
    header = struct.pack("<8sIIQ", b"STOKERSI", 1, len(text), _core.checksum(text))
    (folder / "_stoker/index").write_bytes(header + text + tables + packed)


@pytest.mark.parametrize("io", ["pread", "mmap"])
def test_a_copy_needs_no_scan_and_no_survey(folder, tmp_path, scans, io, monkeypatch):
    copy = shutil.copytree(folder, tmp_path / "copy", copy_function=shutil.copyfile)
    monkeypatch.setenv("STOKER_CACHE_SIZE", "0")
    assert epoch(stoker.open(copy, io=io)) == (ALL, 0)
    assert epoch(stoker.open([copy / "2.tar", copy / "0.tar"])) == ([8, 9, 10, 11, 0, 1, 2, 3], 0)
    assert epoch(stoker.open(copy), map=lambda sample: sample) == (ALL, 0)
    assert not scans
    shutil.rmtree(copy / "_stoker")
    assert epoch(stoker.open(copy)) == (ALL, 12)
    assert len(scans) == 3


def test_it_is_used_once_it_appears_and_reading_writes_nothing(tmp_path):
    three_shards(tmp_path)
    state = stoker.Loader(stoker.open(tmp_path), 4).state_dict()
    assert sorted(os.listdir(tmp_path)) == ["0.tar", "1.tar", "2.tar"]
    run_json("index", tmp_path)
    before = contents(tmp_path)
    assert epoch(stoker.open(tmp_path)) == (ALL, 0)
    assert stoker.Loader(stoker.open(tmp_path), 4).state_dict() == state
    assert contents(tmp_path) == before


def test_its_files_are_never_data(folder):
    for source in (folder, f"{folder}/*", f"{folder}/**/*", sorted(folder.rglob("*"))):
        data = stoker.open(source)
        assert (len(data), data.ignored) == (12, {})
    assert len(list(folder.rglob("*.tar"))) == 3


@pytest.mark.parametrize("layout", [None, "webdataset", "folders"])
def test_odd_archives_read_as_without_it(tmp_path, scans, layout):
    members = [
        link(tarfile.DIRTYPE, "empty/", ""),
        link(tarfile.DIRTYPE, ".git/", ""),
        ("cat/" + "é" * 120 + ".png", picture(1)),
        ("cat/._a.png", b"junk"),
        ("README.md", b""),
        ("dog/\udcff.png", picture(2)),
        link(tarfile.LNKTYPE, "dog/hard.png", "dog/\udcff.png"),
        link(tarfile.SYMTYPE, "cat/soft.png", "../dog/hard.png"),
        link(tarfile.SYMTYPE, "gone.csv", "nowhere"),
        link(tarfile.SYMTYPE, "LICENSE.md", "nowhere"),
    ]
    write_tar(tmp_path / "a.tar", members)
    write_tar(tmp_path / "b.tar", [])

    def account():
        with pytest.warns(UserWarning) as notes:
            data = stoker.open(tmp_path, layout=layout)
        shades = [image.max() for image in column(data, "image")]
        return (
            column(data, "key"),
            shades,
            data.classes,
            data.ignored,
            [str(n.message) for n in notes],
        )

    scanned = account()
    run_json("index", tmp_path)
    scans.clear()
    assert account() == scanned
    assert len(scanned[0]) == 4 and not scans


@pytest.mark.parametrize("numbers", [[4, 5], [7, 6, 5, 4]], ids=["smaller", "same size"])
def test_a_replaced_shard_is_scanned(folder, scans, numbers):
    shard_of(folder / "1.tar", numbers)
    with pytest.warns(UserWarning, match=r"does not describe 1 of the shards.*1\.tar"):
        assert epoch(stoker.open(folder)) == ([*ALL[:4], *numbers, *ALL[8:]], len(numbers))
    assert len(scans) == 1


@pytest.mark.parametrize("zeros", [0, 512, 200_000])
def test_any_ending_gives_what_a_scan_gives(tmp_path, zeros):
    path = write_tar(tmp_path / "a.tar", labelled([1]))
    used = len(path.read_bytes().rstrip(b"\0"))
    os.truncate(path, used + -used % 512 + zeros)
    scanned = run("inspect", path)
    assert run("index", path).status == scanned.status
    assert run("inspect", path) == scanned


def test_a_sample_appended_within_the_padding_is_found(tmp_path):
    path = write_tar(tmp_path / "a.tar", labelled([1]))
    size = path.stat().st_size
    run_json("index", path)
    assert write_tar(path, labelled([2]), "a").stat().st_size == size
    with pytest.warns(UserWarning, match="does not describe"):
        assert column(stoker.open(path), "label") == [1, 2]


@pytest.mark.parametrize("last", [[], [("b/z.png", picture(3))]], ids=["at the end", "amid files"])
@pytest.mark.parametrize("moved", [0, 150, 299])
def test_no_link_of_a_long_run_changes_unnoticed(tmp_path, scans, last, moved):
    def write(classes):
        links = [link(tarfile.LNKTYPE, f"{c}/{n}.png", "a/x.png") for n, c in enumerate(classes)]
        first = [("a/x.png", picture(1)), ("b/y.png", picture(2))]
        write_tar(tmp_path / "a.tar", [*first, *links, *last])

    write("a" * 300)
    run_json("index", tmp_path)
    scans.clear()
    assert len(stoker.open(tmp_path)) == 302 + len(last) and not scans
    write("a" * moved + "b" + "a" * (299 - moved))
    with suppress(stoker.StorageError), warnings.catch_warnings(action="ignore"):
        data = stoker.open(tmp_path)
        assert len(shades(data)) == len(data)
        assert f"b/{moved}.png" in column(data, "key")


@pytest.mark.parametrize("io", ["pread", "mmap"])
def test_a_shard_that_differs_only_in_the_middle_fails_until_it_is_indexed_again(folder, io):
    shard_of(folder / "1.tar", [4, 6, 5, 7])
    with pytest.raises(stoker.StorageError, match=r"1\.tar.*stoker index --force"):
        epoch(stoker.open(folder, io=io), on_error="skip")
    for command in ("inspect", "check"):
        outcome = run(command, folder)
        assert outcome.status == 4 and "stoker index --force" in outcome.out + outcome.err
    assert run_json("index", folder)["indexed"] == [str(folder / "1.tar")]
    assert epoch(stoker.open(folder, io=io)) == ([0, 1, 2, 3, 4, 6, 5, 7, 8, 9, 10, 11], 0)


def test_other_bytes_under_the_same_header_get_no_stale_entry_points(tmp_path):
    size = max(map(len, jpegs()))
    for number in (0, 1):
        write_shard(tmp_path / "a.tar", {"a": {"jpg": jpegs()[number].ljust(size, b"x")}})
        assert number or run_json("index", tmp_path)["jpegs"] == 1
        assert_array_equal(stoker.open(tmp_path)[0]["image"], pillow_decode(jpegs()[number]))


def test_a_damaged_jpeg_stays_a_bad_sample(tmp_path):
    write_shard(tmp_path / "a.tar", {"a": {"jpg": jpegs()[0][:-900]}, "b": {"jpg": jpegs()[1]}})
    assert run_json("index", tmp_path)["jpegs"] == 1
    with pytest.raises(stoker.BadSampleError):
        stoker.open(tmp_path)[0]


def flip(data, place):
    return data[:place] + bytes([data[place] ^ 1]) + data[place + 1 :]


DAMAGE = {
    "empty": (lambda data: b"", "is not an index"),
    "short header": (lambda data: data[:20], "is not an index"),
    "short contents": (lambda data: data[:99], "is damaged"),
    "short table": (lambda data: data[:-1], "is damaged"),
    "contents": (lambda data: flip(data, 50), "is damaged"),
    "table": (lambda data: flip(data, len(data) - 9), "is damaged"),
    "length": (lambda data: data[:12] + b"\xff" * 4 + data[16:], "is damaged"),
    "newer": (lambda data: data[:8] + b"\2" + data[9:], "needs a newer Stoker"),
}


@pytest.mark.parametrize("name", DAMAGE)
def test_an_unusable_index_is_passed_over_and_written_again(folder, name):
    before, (damage, message) = contents(folder), DAMAGE[name]
    (folder / "_stoker/index").write_bytes(damage(before["index"]))
    with pytest.warns(UserWarning, match=message):
        assert epoch(stoker.open(folder)) == (ALL, 12)
    if name == "newer":
        assert "--force" in run_json("index", folder, status=2)["error"]["message"]
    run_json("index", folder, *["--force"] * (name == "newer"))
    assert contents(folder) == before


def fill(start, end):
    return lambda entry, table: table[:start] + b"\xff" * (end - start) + table[end:]


HOSTILE = {
    "members": lambda entry, table: entry.update(members=2**40),
    "names": lambda entry, table: entry.update(name_bytes=2**40),
    "negative": lambda entry, table: entry.update(members=-1),
    "type": lambda entry, table: entry.update(members="8"),
    "probe": lambda entry, table: entry.update(probes=[[0, 2**50, "00"]]),
    "repeated probes": lambda entry, table: entry.update(probes=entry["probes"] * 2),
    "no probes": lambda entry, table: entry.update(probes=[]),
    "points": lambda entry, table: entry.update(points=[0, 2**50, "00"]),
    "swollen": lambda entry, table: table + bytes(100_000),
    "offset": fill(0, 8),
    "size": fill(64, 72),
    "lead": fill(128, 132),
    "record start": fill(192, 196),
    "record length": fill(224, 228),
    "name length": fill(256, 257),
    "kind": fill(272, 273),
}


@pytest.mark.parametrize("name", HOSTILE)
def test_impossible_numbers_under_right_checksums(folder, name):
    rewrite(folder, HOSTILE[name])
    with pytest.warns(UserWarning, match="is damaged"):
        assert column(stoker.open(folder), "label") == ALL


def test_forged_tables_give_samples_or_clean_errors(folder, monkeypatch):
    monkeypatch.setenv("STOKER_CACHE_SIZE", "0")
    sound, random = (folder / "_stoker/index").read_bytes(), np.random.default_rng(0)

    def garble(entry, table):
        for place in random.integers(len(table), size=3).tolist():
            table[place] = random.choice([0, 1, 2, ord("."), ord("/"), table[place] ^ 4])

    for _ in range(40):
        (folder / "_stoker/index").write_bytes(sound)
        rewrite(folder, garble)
        refusals = suppress(ValueError, stoker.StorageError, stoker.BadSampleError)
        with refusals, warnings.catch_warnings(action="ignore"):
            data = stoker.open(folder / "1.tar")
            assert len(column(data, "key")) == len(data)


def test_unknown_keys_are_ignored(folder):
    rewrite(folder, lambda entry, table: entry.update(later=[1]))
    assert epoch(stoker.open(folder)) == (ALL, 0)


def test_bad_entry_points_cost_surveys_and_are_written_again(folder):
    before, points = contents(folder), folder / "_stoker/1.tar.points"
    points.write_bytes(flip(before[points.name], 60))
    assert epoch(stoker.open(folder)) == (ALL, 1)
    assert run_json("index", folder)["indexed"] == [str(folder / "1.tar")]
    points.unlink()
    forget()
    with pytest.warns(UserWarning, match=r"1\.tar\.points is missing"):
        assert epoch(stoker.open(folder)) == (ALL, 4)
    run_json("index", folder)
    assert contents(folder) == before


def forge(folder, file, spacing, entries):
    """Gives the one JPEG of 1.tar this record."""
    rest = struct.pack("<Q", spacing) + entries
    record = struct.pack("<Q", _core.checksum(rest, _core.checksum(file))) + rest
    points = b"STOKEREP" + struct.pack("<Q", 1) + record
    (folder / "_stoker/1.tar.points").write_bytes(points)

    def change(entry, table):
        entry["points"][1] = len(points)
        struct.pack_into("<II", table, 24, 2, len(record) // 8)

    rewrite(folder, change)
    loader = stoker.Loader(stoker.open(folder), 1, fields=["image"], threads=1)
    return next(iter(loader))[0][0], loader.stats()["surveyed"]


def test_a_record_may_have_any_spacing_and_a_forged_one_does_no_harm(tmp_path, monkeypatch):
    monkeypatch.setenv("STOKER_CACHE_SIZE", "0")
    file = encode(samples.picture(64, 320), quality=98, restart_marker_blocks=7)
    run_json("index", write_shard(tmp_path / "1.tar", {"a": {"jpg": file}}))
    _, spacing, *entries = np.fromfile(tmp_path / "_stoker/1.tar.points", "<u8", offset=16).tolist()
    wider = np.array(entries[::3], "<u8").tobytes()
    for claimed, surveyed in ((3 * spacing, 0), (spacing, 1), (0, 1), (2**32 + 3 * spacing, 1)):
        image, count = forge(tmp_path, file, claimed, wider)
        assert_array_equal(image, pillow_decode(file))
        assert count == surveyed
    positions = np.random.default_rng(0).integers(0, 8 * len(file), 4 * 20, np.uint64)
    with suppress(stoker.StorageError):
        assert forge(tmp_path, file, 1, positions.tobytes())[1] == 0


def test_index_skips_what_is_current_and_keeps_other_shards(folder):
    stamp = (folder / "_stoker/index").stat().st_ino
    report = run_json("index", folder)
    assert (report["indexed"], len(report["current"]), report["bytes"]) == ([], 3, 0)
    assert (folder / "_stoker/index").stat().st_ino == stamp
    added = shard_of(folder / "3.tar", [0])
    assert run_json("index", added)["jpegs"] == 1
    assert epoch(stoker.open(folder)) == ([*ALL, 0], 0)
    assert len(run_json("index", folder, "--force")["indexed"]) == 4


def test_index_passes_over_the_tables_that_a_shells_wildcard_brings(folder):
    for name in ("0.parquet", "0_stats.json"):
        (folder / name).write_text("{}")
    assert len(run_json("index", *sorted(folder.iterdir()))["current"]) == 3
    assert len(run_json("index", folder / "0.tar", "--force", folder / "1.tar")["indexed"]) == 2


def test_a_failed_run_keeps_what_it_has_saved(tmp_path, monkeypatch):
    three_shards(tmp_path)
    (tmp_path / "_stoker/2.tar.points").mkdir(parents=True)
    monkeypatch.setattr("stoker._stored_index.writing._LEAST_UNSAVED", 0)
    assert "2.tar.points" in run_json("index", tmp_path, status=4)["error"]["message"]
    (tmp_path / "_stoker/2.tar.points").rmdir()
    assert run_json("index", tmp_path)["indexed"] == [str(tmp_path / "2.tar")]
    assert len(os.listdir(tmp_path / "_stoker")) == 4


def test_index_names_the_shards_that_it_cannot_take(tmp_path):
    good, cut, packed = three_shards(tmp_path)
    cut.write_bytes(cut.read_bytes()[:9000])
    packed.write_bytes(gzip.compress(packed.read_bytes()))
    report = run_json("index", tmp_path, status=3)
    assert report["indexed"] == [str(good)]
    assert [each["shard"] for each in report["failed"]] == [str(cut), str(packed)]
    assert "compressed" in report["failed"][1]["cause"]
    assert run("index", tmp_path / "missing").status == 3
    (tmp_path / "a.png").write_bytes(picture(0))
    assert "stoker pack" in run("index", tmp_path / "a.png").err


def test_the_first_format_opens_whole(scans):
    data = stoker.open(FIXTURE / "packed")
    assert data.classes == ["cat", "dog"]
    assert column(data, "key") == ["cat/444%2Ejpg", "cat/grey%2Ejpg", "dog/restarts%2Ejpg"]
    assert column(data, "label") == [0, 0, 1]
    loader = stoker.Loader(data, 1, fields=["image"])
    files = []
    for path in sorted((FIXTURE / "packed").glob("*.tar")):
        with tarfile.open(path) as tar:
            files += [tar.extractfile(each).read() for each in tar if each.name.endswith(".jpg")]
    for (images,), file in zip(loader, files, strict=True):
        assert_array_equal(images[0], pillow_decode(file))
    assert loader.stats()["surveyed"] == 0
    with pytest.warns(UserWarning, match="links that do not lead|without pictures"):
        linked = stoker.open(FIXTURE / "linked")
    assert (linked.classes, column(linked, "label")) == (["a", "b", "c"], [0, 1])
    assert not scans


def test_the_checksum_is_the_documented_one():
    names = manual.run_page("docs/stored-index.md")
    for size in (0, 1, 64, 1000):
        assert names["checksum"](jpegs()[0][:size], size) == _core.checksum(jpegs()[0][:size], size)
