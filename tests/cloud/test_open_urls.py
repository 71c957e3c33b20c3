"""URLs give the dataset that the same files give on a disk."""

import gzip
import os
import pickle
import signal
import subprocess
import sys
import traceback
import warnings
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest
from cloud_servers import NOWHERE

import stoker
from archives import labelled, picture, shades, write_files, write_tar
from stoker import _cache
from stoker._sources.remote import claims, windows
from stoker.turboloader import Pipeline
from videos import encode, numbers_in
from waiting import wait_until

pytestmark = pytest.mark.full

SECRET = "Signature=hush-hush"
LISTING = r"list-type"


def describe(source, **options):
    with warnings.catch_warnings(record=True) as notes:
        warnings.simplefilter("always")
        data = stoker.open(source, **options)
    samples = [{name: np.asarray(value).tolist() for name, value in one.items()} for one in data]
    return samples, data.fields, data.classes, data.ignored, data._fingerprint, len(notes)


def assert_same(remote, folder, pattern):
    expected = describe(f"{folder}/{pattern}")
    assert describe(remote.url(pattern), storage_options=remote.options) == expected


def test_videos(s3, tmp_path):
    files = {f"{'ab'[n % 2]}/{n}.mp4": encode("h264.mp4", 3, first=100 * n) for n in range(4)}
    for name, contents in files.items():
        s3.put(f"videos/{name}", contents)
    s3.put("0.tar", Path(write_tar(tmp_path / "0.tar", dict(sorted(files.items())))).read_bytes())
    for name, stream in (
        ("videos", False),
        ("videos/*/*", False),
        ("0.tar", False),
        ("0.tar", True),
    ):
        data = stoker.open(s3.url(name), storage_options=s3.options, stream=stream)
        (batch,) = stoker.Loader(data, 4, clip=stoker.Clip(1, start="center"), shuffle=False)
        assert numbers_in(batch["video"]) == [[1], [201], [101], [301]]


def write_shards(folder, count=3, samples=4):
    folder.mkdir(parents=True, exist_ok=True)
    for number in range(count):
        members = labelled(range(number * samples, (number + 1) * samples))
        write_tar(folder / f"s-{number:02}.tar", members)
    return folder


@pytest.fixture
def shards(tmp_path):
    return write_shards(tmp_path / "data")


def test_names_braces_and_lists(remote, shards):
    remote.upload(shards)
    for pattern in ("s-01.tar", "s-{00..02}.tar", "s-{02,00}.tar"):
        assert_same(remote, shards, pattern)
    urls = [remote.url(name) for name in ("s-02.tar", "s-{00,01}.tar")]
    expected = describe([shards / "s-02.tar", shards / "s-{00,01}.tar"])
    for source in (urls, "::".join(urls)):
        assert describe(source, storage_options=remote.options) == expected


def test_wildcards_and_prefixes(s3, tmp_path):
    root = tmp_path / "data"
    for folder in ("train", "train-more", "deep/er", ".hidden", "odd[1]", "odd{a,b}", "__MACOSX"):
        write_shards(root / folder, 2, 1 + len(folder) % 3)
    write_files(root / "train", dict.fromkeys(["0.parquet", "0_stats.json", "._s-00.tar"], b"?"))
    (root / "deep/plain").write_bytes((root / "train/s-00.tar").read_bytes())
    s3.upload(root)
    for pattern in (
        *("train", "train/", "train/*", "train/s-0?.tar", "train/s-0[1-9].tar", "tra*", "tra*/"),
        *("*/s-01.tar", "**/*.tar", "deep/**/s-00.tar", "{train,deep/er}/*.tar", ".h*/*"),
        *("odd[1]", "odd[1]/*.tar", "odd{a,b}/s-00.tar", "deep/plain", "*/er", "/deep//er//"),
    ):
        assert_same(s3, root, pattern)
    assert stoker.open(s3.url("train")).ignored == {"parquet": 1, "json": 1}
    with pytest.raises(ValueError, match="there are shards in s3://"):
        stoker.open(s3.url())


def test_class_folders(s3, tmp_path):
    names = ["a/2.png", "a/10.PNG", "a/b/1.png", "a/b-c/1.png", "a/b/c/1.png", "a-b/é +%20.png"]
    names += ["loose.png", "a/._2.png", "a/.ipynb_checkpoints/2.png", "__MACOSX/a/2.png"]
    files = {name: picture(shade) for shade, name in enumerate(names)}
    root = write_files(tmp_path / "data", {f"one/{name}": data for name, data in files.items()})
    write_files(root, {"one/a/notes.txt": b"", "one/_SUCCESS": b"", "one/.cache/x.bin": b"x"})
    write_files(root, {"two/z/1.png": picture(50), "two/a/1.png": picture(51)})
    s3.upload(root)
    for folder in ("one/empty", "one/hadoop", "one/a/void"):
        (root / folder).mkdir()
    for marker in ("one/empty/", "one/hadoop_$folder$", "one/a/void/", "one/a_$folder$"):
        s3.put(marker, b"")
    for pattern in ("one", "{one,two}", "two/z", "one/a/*.png", "**/1.png", "one/a/2.png"):
        assert_same(s3, root, pattern)


def test_through_the_gcs_client(s3, shards):
    s3.upload(shards, "train/")
    s3.make_public()
    for pattern in ("train", "train/*.tar", "train/s-{00..02}.tar"):
        assert describe(s3.url(pattern, "gs"), storage_options=s3.gcs_options) == describe(shards)


def test_a_prefix_is_never_stale(s3):
    s3.put("cat/1.png", picture(1))
    assert shades(stoker.open(s3.url())) == [1]
    s3.put("cat/1.png", picture(2))
    assert shades(stoker.open(s3.url())) == [2]
    s3.put("cat/0.png", picture(3))
    assert shades(stoker.open(s3.url())) == [3, 2]


def test_many_shards_take_one_listing_or_do_without(s3, tmp_path):
    s3.upload(write_shards(tmp_path / "data", 20, 1))
    assert len(stoker.open(s3.url("s-{00..19}.tar"))) == 20
    s3.proxy.reset()
    stoker.open(s3.url("s-{00..19}.tar"))
    assert len(s3.proxy.requests(r"s-\d+\.tar$")) == 0
    unsupported = s3.proxy.fail(405, match=LISTING)
    assert len(stoker.open(s3.url("s-{00..19}.tar"))) == 20 and unsupported.hits
    s3.proxy.fail(403, 100, match=LISTING)
    assert len(stoker.open(s3.url("s-{00..19}.tar"))) == 20
    with pytest.raises(PermissionError, match="cannot list s3://"):
        stoker.open(s3.url())


def test_what_is_missing_is_named(remote, shards):
    remote.upload(shards)
    for source, message in (
        (remote.url("s-{00..04}.tar"), r"2 of the 5 paths .*/s-03.tar, .*/s-04.tar"),
        ([remote.url("s-00.tar"), remote.url("s-07.tar")], r"1 of the 2 paths .*/s-07.tar"),
        (remote.url("s-07.tar"), r"/s-07.tar does not exist"),
        (remote.url("nothing"), r"/nothing.* does not exist"),
        ({"image": [remote.url("a.png"), remote.url("b.png")]}, r"column 'image' .*/a.png"),
    ):
        with pytest.raises(FileNotFoundError, match=message):
            stoker.open(source, storage_options=remote.options)


def test_web_servers_have_no_listing(http, shards):
    http.upload(shards, "train/")
    for pattern in ("train", "train/", "train/*.tar", "train/s-0[01].tar"):
        with pytest.raises((OSError, ValueError), match=r"no listings.*with braces"):
            stoker.open(http.url(pattern))


def test_a_signature_is_sent_and_never_shown_or_kept(http, shards):
    http.upload(shards)
    http.put("page.tar", b"<!DOCTYPE html>" * 99)
    assert describe(http.url(f"s-{{00..02}}.tar?{SECRET}")) == describe(shards)
    assert all(SECRET in request.target for request in http.proxy.log)
    http.proxy.reset()
    assert len(shades(stoker.open(http.url("s-{00..02}.tar?Signature=new")))) == 12
    assert http.proxy.bytes(r"\.tar") <= 3
    for entry in Path(_cache.folder()).iterdir():
        assert b"hush" not in entry.read_bytes()
    for attempt in (
        *(lambda url, name=name: stoker.open(url(name)) for name in ("x.tar", "page.tar", "{a")),
        *(lambda url, name=name: stoker.open(url(name)) for name in ("*.tar", "", "a.json", "x")),
        lambda url: stoker.open(Path(url("s-00.tar"))),
        lambda url: stoker.open([url("s-00.tar")], images="folder"),
        lambda url: stoker.open({"image": url("photos"), "mask": url("masks")}),
        lambda url: stoker.open({"image": [url("a.png")]}),
    ):
        with pytest.raises((OSError, ValueError, NotImplementedError)) as caught:
            attempt(lambda name: http.url(f"{name}?{SECRET}"))
        assert "hush" not in "".join(traceback.format_exception(caught.value))


def test_presigned_urls(s3, shards):
    s3.upload(shards)
    objects = ({"Bucket": s3.name, "Key": path.name} for path in sorted(shards.iterdir()))
    urls = [s3.client.generate_presigned_url("get_object", each) for each in objects]
    assert describe(urls) == describe(shards)


def test_urls_that_differ_only_in_their_query(http):
    urls = [f"{http.put('a.png', picture(1))}?id={number}" for number in (1, 2)]
    for source in (urls, {"image": urls}):
        objects = stoker.open(source)._source.column("image").storage.objects
        assert [each.bucket.address.query for each in objects] == ["id=1", "id=2"]


def test_columns_of_urls(remote, tmp_path):
    names = [f"{folder}/{n}.png" for folder in ("image", "mask") for n in ("a b", "c")]
    root = write_files(tmp_path / "data", {name: picture(n) for n, name in enumerate(names)})
    remote.upload(root)
    others = {"label": ["x", "y"], "from": [f"{NOWHERE}/a.jpg"] * 2}

    def columns(paths):
        return {"image": paths[:2], "mask": paths[2:], **others}

    urls = [remote.url(name) for name in names]
    urls = [url.replace(" ", "%20") if url.startswith("http") else url for url in urls]
    expected = describe(columns([str(root / name) for name in names]))
    assert describe(columns(urls), storage_options=remote.options) == expected
    assert stoker.open({"url": urls})[0]["url"] == urls[0]


def test_what_must_be_local_says_so(s3, shards):
    for source, options in (
        (s3.url("instances.json"), {}),
        (s3.url("instances.json"), {"images": s3.url("photos")}),
        ({"image": s3.url("photos"), "mask": s3.url("masks")}, {"storage_options": s3.options}),
    ):
        with pytest.raises(NotImplementedError, match="must be local"):
            stoker.open(source, **options)
    with pytest.raises(ValueError, match=r"both URLs and local paths.*stoker\.mix"):
        stoker.open([shards / "s-00.tar", s3.url("s-01.tar")])


def test_headers_and_members_across_windows(http, tmp_path, monkeypatch):
    monkeypatch.setattr(windows, "WINDOW", 4096)
    members = {f"{'n' * 90 * n}{n}.bin": os.urandom(700 * n) for n in range(1, 12)}
    members["long.bin"] = os.urandom(200_000)
    members["x" * 4000 + ".bin"] = b"last"
    whole = write_tar(tmp_path / "a.tar", members).read_bytes()
    assert [one["bin"] for one in stoker.open(http.put("a.tar", whole))] == list(members.values())
    for name, data, message in (
        ("cut.tar", whole[:30_000], "truncated"),
        ("zip.tar", b"PK\x03\x04" * 999, "a zip file"),
        ("nothing.tar", b"", "0 bytes"),
    ):
        with pytest.raises(ValueError, match=f"{name}.*{message}"):
            stoker.open(http.put(name, data))


def test_a_scan_is_kept_shard_by_shard(http, shards, monkeypatch):
    monkeypatch.setattr("stoker._sources.remote.scanning.read", lambda one, *rest: one.read(*rest))
    http.upload(shards)
    url = http.url("s-{00..02}.tar")
    http.proxy.fail(403, 99, match="s-02", skip=1)
    with pytest.raises(PermissionError, match=r"s-02\.tar"):
        stoker.open(url)
    http.proxy.heal()
    http.proxy.reset()
    assert len(stoker.open(url)) == 12
    assert http.proxy.bytes("s-0[01]") == 2
    http.put("s-01.tar", write_tar(shards / "s-01.tar", labelled(range(50, 54))).read_bytes())
    http.proxy.reset()
    assert stoker.open(url)._fingerprint == stoker.open(shards)._fingerprint
    assert http.proxy.bytes("s-0[02]") == 2


def test_scans_at_once_share_the_work(http, tmp_path, monkeypatch):
    folder = write_shards(tmp_path / "data", 24, 1)
    http.upload(folder)
    http.proxy.delay = 0.05
    with ThreadPoolExecutor(3) as pool:
        opened = list(pool.map(stoker.open, [http.url("s-{00..23}.tar")] * 3))
    assert [shades(data) for data in opened] == [list(range(24))] * 3
    assert http.proxy.bytes(r"\.tar") == sum(path.stat().st_size + 3 for path in folder.iterdir())
    assert not list(Path(_cache.folder()).glob("*claim*"))


def test_ctrl_c_and_a_suspended_process(http, shards, monkeypatch):
    http.upload(shards)
    url = http.url("s-{00..02}.tar")
    stall = http.proxy.fail("stall", match="s-01", skip=1)
    program = f"import stoker; stoker.open({url!r}, storage_options={{'read_timeout': 600}})"
    command = [sys.executable, "-c", program]
    with subprocess.Popen(command, stderr=subprocess.PIPE) as child:
        try:
            wait_until(lambda: stall.hits)
            child.send_signal(signal.SIGSTOP)
            monkeypatch.setattr(claims, "_SILENT_SECONDS", 0.3)
            assert len(stoker.open(url)) == 12
            child.send_signal(signal.SIGCONT)
            child.send_signal(signal.SIGINT)
            assert b"KeyboardInterrupt" in child.communicate(timeout=60)[1]
        finally:
            child.kill()


@pytest.mark.parametrize("capacity", ["1GB", "0"])
def test_compressed_shards(http, shards, monkeypatch, capacity):
    monkeypatch.setenv("STOKER_CACHE_SIZE", capacity)
    http.upload(shards)
    for path in shards.iterdir():
        http.put(f"{path.name}.gz", gzip.compress(path.read_bytes()))
    url = http.url("s-{00..02}.tar.gz")
    assert describe(url) == describe(shards)
    data = stoker.open(url)
    for copy in data._source._shards.copies.paths.values():
        os.unlink(copy)
    assert shades(data) == list(range(12))
    with pytest.raises(ValueError, match=r"is compressed and .* is not"):
        stoker.open([url, http.url("s-00.tar")])
    url = http.put("new.tgz", gzip.compress((shards / "s-00.tar").read_bytes()))
    http.proxy.fail(403, 99, match="new", skip=2)
    with pytest.raises(PermissionError, match=r"cannot read .*new\.tgz"):
        stoker.open(url)


def epoch(data, **options):
    with stoker.Loader(data, 4, fields=("key", "label"), threads=1, **options) as loader:
        return [(keys, labels.tolist()) for keys, labels in loader]


def test_datasets_made_from_remote_ones(s3, shards, tmp_path):
    photos = write_files(tmp_path / "photos", {f"{n % 2}/{n}.png": picture(n) for n in range(6)})
    s3.upload(shards, "shards/")
    s3.upload(photos, "photos/")

    def made_from(tar, folder):
        copies = pickle.loads(pickle.dumps([tar, folder]))
        parts = [
            *tar.subset([7, 1, 7, 1]).split([0.5, 0.5], stratify=True),
            *folder.split([0.5, 0.5], stratify=True),
            *copies,
        ]
        parts += [
            stoker.mix([tar, stoker.open(shards)], labels="numbers"),
            stoker.mix([folder, folder]),
        ]
        mapped = epoch(tar, map=lambda one: {**one, "label": len(one["png"]) + one["cls"]})
        return [(shades(part), epoch(part), part._fingerprint) for part in parts], mapped

    remote = made_from(stoker.open(s3.url("shards")), stoker.open(s3.url("photos")))
    assert remote == made_from(stoker.open(shards), stoker.open(photos))


def test_a_state_moves_between_the_two(http, shards):
    http.upload(shards)
    both = stoker.open(shards), stoker.open(http.url("s-{00..02}.tar"), io="mmap")
    for one, other in (both, both[::-1]):
        with stoker.Loader(one, 4, fields=("key",)) as first, stoker.Loader(other, 4) as second:
            next(iter(first))
            second.load_state_dict(first.state_dict())
            assert [int(label) for batch in second for label in batch["label"]] == [*range(4, 12)]


def test_turboloader(s3, shards):
    s3.upload(shards)

    def samples(paths, **options):
        pipeline = Pipeline(paths, num_workers=1, **options)
        pipeline.start()
        found = [sample.data for sample in pipeline.next_batch(99)]
        pipeline.stop()
        return found

    assert samples([s3.url("*.tar")], storage_options=s3.options) == samples([shards])


def test_a_url_that_is_taken_for_a_path_is_not_shown():
    url = f"{NOWHERE}/a.tar?{SECRET}"
    for call in (
        lambda: stoker.open(f" {url}"),
        lambda: stoker.open([f"\ufeff{url}"]),
        lambda: stoker.open({"image": [f'"{url}"']}),
        lambda: stoker.open(Path(url), images="photos"),
        lambda: stoker.decode(url),
    ):
        with pytest.raises(ValueError, match="a URL") as caught:
            call()
        assert SECRET not in str(caught.value)
