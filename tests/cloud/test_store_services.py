"""What differs between services for a store's writer: conditions, and deleting."""

import json

import pytest
from imitations import Azure, Google

import stoker
from stoker._store import lease
from stores import SCHEMA, assert_holds, make, rows, use_small_shards

pytestmark = pytest.mark.full
LEASE = "store/.stoker-writer/lease"


@pytest.fixture(autouse=True)
def small_shards(monkeypatch):
    use_small_shards(monkeypatch.setattr)


@pytest.fixture(params=[Google, Azure])
def server(request):
    with request.param() as server:
        yield server


@pytest.fixture(params=["s3", "az"])
def without_deleting(request):
    """A URL, and the options of someone who may do anything there but delete."""
    if request.param == "s3":
        s3 = request.getfixturevalue("s3")
        s3.server.make_public(s3.name, "s3:PutObject")
        yield s3.url("store"), {"endpoint": s3.proxy.endpoint, "anon": True, "retry_timeout": 5}
        return
    with Azure() as server:
        server.may_delete = False
        yield server.url("store"), server.options


def test_creating_appending_reopening_and_replacing(server):
    options = {"storage_options": server.options}
    url = make(server.url("store"), 3, **options)
    with stoker.Store(url, "a", **options) as store:
        with pytest.raises(stoker.StoreLockedError, match="already has a writer"):
            stoker.Store(url, "a", **options)
        store.append(rows(range(3, 10)))
        for name, values in rows([20, 21]).items():
            store[name][[9, 1]] = values
    numbers = [0, 21, *range(2, 9), 20]
    assert_holds(stoker.Store(url, **options), numbers)
    (batch,) = stoker.Loader(stoker.open(url, **options), 10)
    assert batch["caption"] == rows(numbers)["caption"]

    assert stoker.store([{"x": 1}], url, overwrite=True, **options)["x"][:].tolist() == [1]
    assert server.blobs.keys() == {"store/zarr.json", "store/x/zarr.json", "store/x/c.0"}


def test_a_late_writer_replaces_nothing_of_its_successors(server, monkeypatch):
    options = {"storage_options": server.options}
    url = server.url("store")
    monkeypatch.setattr(lease.Lease, "is_fresh", True)
    with stoker.create(url, SCHEMA, **options) as late:
        late.append(rows(range(3)))
        terms = json.loads(server.blobs[LEASE].data)
        server.put(LEASE, json.dumps(terms | {"seconds": 0}).encode())
        with stoker.Store(url, "a", **options) as successor:
            successor.append(rows(range(3, 7)))
        with pytest.raises(stoker.StoreLockedError, match="taken over"):
            late.append(rows(range(50, 56)))
    assert_holds(stoker.Store(url, **options), range(7))


def test_a_writer_that_may_not_delete_appends_and_destroys_nothing(without_deleting):
    url, given = without_deleting
    options = {"storage_options": given}
    make(url, 3, **options)
    with stoker.Store(url, "a", **options) as store:
        with pytest.raises(stoker.StoreLockedError, match="already has a writer"):
            stoker.Store(url, "a", **options)
        store.append(rows(range(3, 6)))
    with pytest.raises(PermissionError, match=r"cannot delete .*access was refused"):
        stoker.create(url, SCHEMA, overwrite=True, **options)
    assert_holds(stoker.Store(url, **options), range(6))
    stoker.Store(url, "a", **options).close()
