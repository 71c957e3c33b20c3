"""Stores on MinIO: faults of the network, and writers that are killed or paused."""

import json
import signal
import subprocess
import sys
import threading
import time

import pytest

import stoker
from samples import run_python
from stoker._remote.conditional import ConditionalBucket
from stoker._store import lease
from stoker._store.bucket import RemoteBucket
from stores import SCHEMA, assert_holds, make, rows, use_small_shards
from waiting import wait_until

pytestmark = pytest.mark.full
LEASE = "store/.stoker-writer/lease"


@pytest.fixture(autouse=True)
def small_shards(monkeypatch):
    use_small_shards(monkeypatch.setattr)


@pytest.fixture
def url(s3):
    return make(s3.url("store"), 3, storage_options=s3.options)


def reopen(s3, mode="r"):
    return stoker.Store(s3.url("store"), mode, storage_options=s3.options)


def sizes(s3):
    listing = s3.client.list_objects_v2(Bucket=s3.name).get("Contents", [])
    return {each["Key"]: each["Size"] for each in listing}


def expire_lease(s3):
    s3.put(LEASE, json.dumps(json.loads(s3.get(LEASE)) | {"seconds": 0}).encode())


def test_appending_assigning_and_replacing(s3, url):
    with reopen(s3, "a") as store:
        with pytest.raises(stoker.StoreLockedError, match="already has a writer"):
            reopen(s3, "a")
        store.append(rows(range(3, 10)))
        for name, values in rows([20, 21]).items():
            store[name][[9, 1]] = values
    assert_holds(reopen(s3), [0, 21, *range(2, 9), 20])

    s3.put("store/image/notes.txt", b"mine")
    s3.put("store2/zarr.json", b"{}")
    for where, overwrite in ((url, False), (s3.url("store2"), True), (s3.url(), True)):
        with pytest.raises(FileExistsError):
            stoker.create(where, SCHEMA, overwrite=overwrite, storage_options=s3.options)
    store = stoker.store([{"x": 1}], url, overwrite=True, storage_options=s3.options)
    assert store["x"][:].tolist() == [1]
    assert sizes(s3).keys() == {
        *("store/image/notes.txt", "store2/zarr.json"),
        *("store/zarr.json", "store/x/zarr.json", "store/x/c.0"),
    }


def test_opening_and_appending_take_few_requests(s3, url, proxy):
    proxy.reset()
    reopen(s3)
    assert len(proxy.requests()) == 1 + len(SCHEMA)
    with reopen(s3, "a") as store:
        store.append(rows([3, 4]))
        proxy.reset()
        store.append(rows([5]))
        assert not proxy.requests("^GET")
    assert_holds(reopen(s3), range(6))


def test_an_append_keeps_what_another_program_put_into_the_last_shard(s3, url):
    with reopen(s3, "a") as store:
        store["caption"][2] = "theirs"
        theirs = s3.get("store/caption/c.0")
        store["caption"][2] = "ours"
        s3.put("store/caption/c.0", theirs)
        with pytest.raises(stoker.StorageError, match="another program is changing"):
            store.append(rows([3]))
        store.append(rows([3]))
    assert reopen(s3)["caption"][2:] == ["theirs", *rows([3])["caption"]]


def test_a_writer_that_was_idle_past_its_lease_writes_nothing(s3, url, proxy, monkeypatch):
    with reopen(s3, "a") as late:
        expire_lease(s3)
        reopen(s3, "a").close()
        monkeypatch.setattr(lease.Lease, "is_fresh", False)
        proxy.reset()
        with pytest.raises(stoker.StoreLockedError, match="taken over"):
            late.append(rows(range(3, 9)))
        assert not proxy.requests(r"^PUT .*/c\.")


def test_a_store_is_not_replaced_by_its_own_rows(s3, url, tmp_path):
    data = stoker.open(url, storage_options=s3.options)
    aliased = stoker.open(url.replace("s3://", "s3a://"), storage_options=s3.options)
    for source in (data, aliased, stoker.mix([stoker.open(make(tmp_path, 2)), data])):
        with pytest.raises(ValueError, match="somewhere else"):
            stoker.store(source, url, overwrite=True, storage_options=s3.options)
    assert_holds(stoker.store(data, f"{url}2", storage_options=s3.options), range(3))


def test_a_failed_copy_leaves_no_store(s3):
    def failing(error):
        yield from [{"x": "text"}] * 1100
        raise error

    with pytest.raises(KeyboardInterrupt):
        stoker.store(failing(KeyboardInterrupt), s3.url("store"), storage_options=s3.options)
    with pytest.raises(stoker.StorageError, match="not finished"):
        reopen(s3)
    with pytest.raises(ZeroDivisionError):
        stoker.store(failing(ZeroDivisionError), s3.url("store"), storage_options=s3.options)
    assert not sizes(s3)


def test_a_put_whose_reply_is_lost_is_no_conflict(s3, proxy, monkeypatch):
    relay = type(proxy)._relay_reply

    def lose_first_replies(self, link, server, request, fault):
        earlier = [each for each in self.requests("^PUT") if each.path == request.path]
        if request.method == "PUT" and len(earlier) % 2:
            server.recv(1)
            raise EOFError
        relay(self, link, server, request, fault)

    monkeypatch.setattr(type(proxy), "_relay_reply", lose_first_replies)
    make(s3.url("store"), 5, storage_options=s3.options)
    assert sum(each.status == 412 for each in proxy.requests("^PUT")) > 10
    assert_holds(reopen(s3), range(5))


@pytest.mark.parametrize("refused", ["image/c.1", "depth/zarr.json", "store/zarr.json"])
def test_a_writer_goes_on_after_a_refused_put(s3, url, proxy, refused):
    with reopen(s3, "a") as store:
        proxy.fail(400, match=f"^PUT .*{refused}")
        with pytest.raises(stoker.StorageError, match="400"):
            store.append(rows(range(50, 56)))
        assert_holds(reopen(s3), range(3))
        proxy.fail(503, times=2, match="^PUT")
        store.append(rows([3, 4]))
    assert_holds(reopen(s3), range(5))


def test_a_killed_writer_is_taken_over_and_tidied(s3, url, proxy):
    before = sizes(s3)
    commit = proxy.fail("stall", match="^PUT .*/store/zarr.json", skip=1)
    code = (
        "import stoker, stores, sys; stores.use_small_shards();"
        "stoker.Store(sys.argv[1], 'a').append(stores.rows(range(50, 60)))"
    )
    with subprocess.Popen([sys.executable, "-c", code, url]) as writer:
        wait_until(lambda: commit.hits or writer.poll() is not None)
        writer.kill()
    assert writer.returncode == -signal.SIGKILL
    assert_holds(reopen(s3), range(3))
    s3.put(LEASE, json.dumps(json.loads(s3.get(LEASE)) | {"seconds": 600}).encode())
    with pytest.raises(stoker.StoreLockedError, match="try again in"):
        reopen(s3, "a")
    s3.put(LEASE, json.dumps(json.loads(s3.get(LEASE)) | {"seconds": 1e-3}).encode())
    time.sleep(1)  # The server tells the time in whole seconds.
    reopen(s3, "a").close()
    assert {name: size for name, size in sizes(s3).items() if size} == before
    with reopen(s3, "a") as store:
        store.append(rows(range(3, 9)))
    assert_holds(reopen(s3), range(9))


@pytest.mark.parametrize(
    ("paused_at", "tidying"),
    [
        ("image/c.0", False),
        ("image/c.1", False),
        ("image/zarr.json", False),
        ("store/zarr.json", False),
        ("image/c.0", True),
        ("image/c.1", True),
        ("image/zarr.json", True),
    ],
)
def test_a_paused_writer_damages_nothing(s3, url, proxy, monkeypatch, paused_at, tidying):
    """When it is tidying, its successor writes the very rows that it is about to remove."""
    late = reopen(s3, "a")
    if tidying:
        proxy.fail(400, match="^PUT .*/store/zarr.json")
        with pytest.raises(stoker.StorageError):
            late.append(rows(range(3, 7)))
    put, first = ConditionalBucket.put, threading.Lock()

    def put_after_a_takeover(self, path, *arguments):
        if path.endswith(paused_at) and first.acquire(blocking=False):
            expire_lease(s3)
            with reopen(s3, "a") as successor:
                successor.append(rows(range(3, 7)))
        return put(self, path, *arguments)

    monkeypatch.setattr(ConditionalBucket, "put", put_after_a_takeover)
    # One request at a time, so that the pause is at the chosen one.
    monkeypatch.setattr(late._writer._destination, "_start", lambda task, size=0: task())
    with pytest.raises(stoker.StoreLockedError, match="taken over"), late:
        late.append(rows(range(50, 52)))
    assert_holds(reopen(s3), range(7))


def test_a_writer_left_open_is_closed_at_exit(s3, url):
    code = """
        import stoker, stores, sys, threading

        def append_late():
            threading.main_thread().join()
            store.append(stores.rows([3]))

        store = stoker.Store(sys.argv[1], "a")
        threading.Thread(target=append_late).start()
    """
    run_python(code, url)
    assert LEASE not in sizes(s3)
    assert_holds(reopen(s3), range(4))


def test_a_lease_is_renewed(s3, url, proxy, monkeypatch):
    monkeypatch.setattr(lease, "_RENEWALS", 1000)
    with reopen(s3, "a"):
        proxy.reset()
        wait_until(lambda: sum(each.status == 200 for each in proxy.requests("^PUT .*lease")) > 1)
    assert LEASE not in sizes(s3)


def test_ctrl_c_does_not_wait_for_the_check_of_the_server(s3, url, proxy, monkeypatch):
    check = proxy.fail("stall", match="^PUT .*lease", skip=1)

    def interrupted(self):
        while not check.hits:
            time.sleep(0.01)
        raise KeyboardInterrupt

    monkeypatch.setattr(RemoteBucket, "fence", interrupted)
    start = time.monotonic()
    with pytest.raises(KeyboardInterrupt):
        reopen(s3, "a")
    assert time.monotonic() - start < 5
    assert LEASE not in sizes(s3)


def test_a_server_that_ignores_conditions_is_refused(s3, proxy):
    proxy.fail(200, match="^PUT .*lease", skip=1, headers={"ETag": '"1"'})
    with pytest.raises(stoker.StorageError, match="ignores conditional writes"):
        stoker.create(s3.url("store"), SCHEMA, storage_options=s3.options)
    assert not sizes(s3)
