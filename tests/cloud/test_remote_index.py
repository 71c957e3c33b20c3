"""The stored index behind URLs."""

import pickle
import shutil
import tarfile

import pytest

import stoker
from archives import column, labelled, link, picture, write_tar
from command_line import run_json
from indexed import epoch, forget, shard_of, three_shards

pytestmark = [pytest.mark.full, pytest.mark.filterwarnings("error::UserWarning")]
ALL = list(range(12))
SHARD = r"GET .*\.tar$"


@pytest.fixture
def folder(tmp_path):
    three_shards(tmp_path / "data")
    run_json("index", tmp_path / "data")
    return tmp_path / "data"


def open_three(place):
    return stoker.open(place.url("{0..2}.tar"), storage_options=place.options)


def test_an_uploaded_index_spares_the_scan_and_the_surveys(folder, remote):
    remote.upload(folder)
    data = open_three(remote)
    assert remote.proxy.bytes(SHARD) < 3 * 2000
    assert not remote.proxy.requests("points")
    assert epoch(data) == (ALL, 0)
    assert epoch(data, map=lambda sample: sample) == (ALL, 0)
    data = open_three(remote)
    remote.proxy.reset()
    assert epoch(data) == (ALL, 0)
    assert not remote.proxy.log
    forget()
    names = [remote.url("2.tar"), remote.url("0.tar")]
    assert epoch(stoker.open(names, storage_options=remote.options)) == (ALL[8:] + ALL[:4], 0)


def test_it_works_in_a_mix_and_after_pickling(folder, http):
    http.upload(folder)
    remote = pickle.loads(pickle.dumps(open_three(http)))
    labels, surveyed = epoch(
        stoker.mix([remote, stoker.open(folder / "0.tar")], labels="numbers"), shuffle=True
    )
    assert (sorted(labels), surveyed) == (sorted(ALL + ALL[:4]), 0)


def test_a_server_that_balks_at_the_index_is_scanned(folder, http):
    http.upload(folder)
    http.proxy.fail(400, match="_stoker")
    with pytest.warns(UserWarning, match="no index could be found.*400"):
        assert epoch(open_three(http)) == (ALL, 12)


def test_a_name_that_a_url_must_escape(tmp_path, http):
    run_json("index", shard_of(tmp_path / "é 1.tar", [3]))
    http.upload(tmp_path)
    assert epoch(stoker.open(http.url("%C3%A9%201.tar"), storage_options=http.options)) == ([3], 0)


def test_replaced_shards_and_missing_entry_points(folder, http, caplog):
    (folder / "_stoker/0.tar.points").unlink()
    shard_of(folder / "1.tar", [7, 6, 5, 4])
    http.upload(folder)
    with pytest.warns(UserWarning, match="does not describe 1 of the shards"):
        assert epoch(open_three(http)) == ([0, 1, 2, 3, 7, 6, 5, 4, 8, 9, 10, 11], 8)
    assert "0.tar.points is missing" in caplog.text
    http.put("1.tar", shard_of(folder / "1.tar", [4, 6, 5, 7]).read_bytes())
    with pytest.raises(stoker.StorageError, match=r"http://.*1\.tar.*stoker index --force"):
        epoch(open_three(http), on_error="skip")


def test_many_shards_open_in_few_requests_and_are_probed_when_read(tmp_path, http):
    for number in range(100):
        write_tar(tmp_path / f"{number:02}.tar", labelled([number]))
    run_json("index", tmp_path)
    write_tar(tmp_path / "01.tar", labelled([200]), "a")
    http.upload(tmp_path)
    data = stoker.open(http.url("{00..99}.tar"), storage_options=http.options)
    assert len(http.proxy.log) < 100 + 40
    assert column(data.subset([0, 2, 99]), "label") == [0, 2, 99]
    with pytest.raises(stoker.StorageError, match=r"01\.tar.*stoker index"):
        data[1]


def test_a_shard_with_a_long_run_of_links_is_probed_among_many(tmp_path, http):
    def write(first):
        links = [link(tarfile.LNKTYPE, f"{n}.png", "a.png") for n in range(first, first + 200)]
        write_tar(tmp_path / "01.tar", [("a.png", picture(1)), *links])

    for number in range(32):
        write_tar(tmp_path / f"{number:02}.tar", {f"{number}.png": picture(0)})
    write(100)
    run_json("index", tmp_path)
    write(300)
    http.upload(tmp_path)
    with pytest.warns(UserWarning, match=r"does not describe 1 of the shards.*01\.tar"):
        stoker.open(http.url("{00..31}.tar"), storage_options=http.options)


def test_index_writes_to_a_bucket_what_it_writes_to_a_disk(folder, s3, tmp_path):
    local = shutil.move(folder / "_stoker", tmp_path / "local")
    s3.upload(folder)
    options = [f"--storage-option={name}={value}" for name, value in s3.options.items()]
    assert run_json("index", s3.url(), *options)["jpegs"] == 12
    size = sum(path.stat().st_size for path in folder.iterdir())
    assert s3.proxy.bytes(SHARD) < 1.05 * size
    for path in local.iterdir():
        assert s3.get(f"_stoker/{path.name}") == path.read_bytes()
    s3.proxy.reset()
    assert len(run_json("index", s3.url(), *options)["current"]) == 3
    assert not s3.proxy.requests("PUT|POST") and s3.proxy.bytes(SHARD) < 0.05 * size
    data = stoker.open(s3.url(), storage_options=s3.options)
    assert (epoch(data), data.ignored) == ((ALL, 0), {})


def test_index_cannot_write_to_a_web_server(folder, http):
    http.upload(folder)
    assert "only read" in run_json("index", http.url("0.tar"), status=2)["error"]["message"]


def test_a_pack_keeps_its_classes_behind_a_url(tmp_path, http):
    (tmp_path / "photos/cat").mkdir(parents=True)
    (tmp_path / "photos/cat/a.png").write_bytes(labelled([1])["1.png"])
    run_json("pack", tmp_path / "photos", tmp_path / "out")
    http.upload(tmp_path / "out")
    data = stoker.open(http.url("shard-000000.tar"), storage_options=http.options)
    assert data.classes == ["cat"]
