"""The byte-range layer against MinIO and nginx."""

import math
import pickle
import random
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

import stoker
from stoker._remote import ChangedError, MissingError, StoppedError, locate

pytestmark = pytest.mark.full

DATA = random.Random(0).randbytes(600_000)


def opened(place, name="shard.tar", **options):
    bucket, path = locate(place.url(name), {**place.options, **options})
    return bucket.stat(path)


@pytest.fixture
def shard(remote):
    remote.put("shard.tar", DATA)
    return opened(remote)


def test_ranges_are_exact_from_many_threads(remote, shard, proxy):
    assert (shard.url, shard.size) == (remote.url("shard.tar"), len(DATA))
    ranges = [(0, 1), (5, 5), (7, 300_001), (599_999, 700_000), (700_000, 800_000), (0, len(DATA))]
    proxy.reset()
    with ThreadPoolExecutor(6) as pool:
        found = list(pool.map(lambda pair: bytes(shard.read(*pair)), ranges))
    assert found == [DATA[start:end] for start, end in ranges]
    assert proxy.bytes() == sum(map(len, found))
    copy = pickle.loads(pickle.dumps(shard))
    assert copy == shard and hash(copy) == hash(shard) and copy.read(3, 9) == DATA[3:9]


def test_an_empty_object(remote):
    remote.put("empty", b"")
    assert opened(remote, "empty").size == 0


def test_odd_names(s3, http):
    from urllib.parse import quote

    name = "a b/é+%41=#?[x]*.jpg"
    for place, written in (s3, name), (http, quote(name)):
        place.put(name, b"odd")
        assert opened(place, written).read(0, 3) == b"odd"
    (listed,) = locate(s3.url(), s3.options)[0].list("a b")
    assert listed == opened(s3, name)


def test_passing_faults_lose_nothing(remote, proxy):
    remote.put("shard.tar", DATA)
    shard = opened(remote, read_timeout=0.3)
    kinds = [(kind, None) for kind in ("drop", "stall", 408, 429, 500, 503)]
    for kind, after in [*kinds, ("drop", 100_000), ("stall", 100_000)]:
        fault = proxy.fail(kind, after=after)
        assert shard.read(11, 500_000) == DATA[11:500_000]
        assert fault.hits == 1


def test_a_link_that_always_breaks_still_gets_there(http, proxy):
    http.put("shard.tar", DATA)
    proxy.fail("drop", math.inf, after=200_000)
    assert opened(http).read(0, len(DATA)) == DATA
    assert proxy.bytes() < 2 * len(DATA)


def test_a_slow_body_is_left_alone(http, proxy):
    http.put("shard.tar", DATA)
    shard = opened(http, read_timeout=1)

    def requests_of_a_read():
        proxy.reset()
        proxy.fail("trickle", seconds=1.5)
        assert shard.read(0, len(DATA)) == DATA
        return len(proxy.log)

    # A pause of the machine is a real silence. A limit on the whole body would cut every read.
    assert any(requests_of_a_read() == 1 for _ in range(8))


@pytest.mark.parametrize(("kind", "cause"), [(503, "HTTP 503"), ("drop", "connection broke")])
def test_a_lasting_fault_is_named(http, proxy, kind, cause):
    http.put("shard.tar", DATA)
    shard = opened(http, retry_timeout=0.1)
    proxy.fail(kind, math.inf)
    with pytest.raises(stoker.StorageError, match=f"{shard.url}: .*{cause}; gave up after"):
        shard.read(0, 10)


@pytest.mark.parametrize("new", [DATA[::-1], DATA[:150], b"short"], ids=["same", "cut", "short"])
def test_a_replaced_object(remote, shard, new):
    remote.put("shard.tar", new)
    with pytest.raises(ChangedError, match=f"{shard.url}: it was replaced"):
        shard.read(100, 200)
    assert opened(remote).version != shard.version


def test_versions_without_an_etag(http, proxy):
    http.put("shard.tar", DATA)
    proxy.fail("strip", math.inf, headers=["etag"])
    shard = opened(http)
    assert shard == opened(http) and shard.read(0, 9) == DATA[:9]
    http.put("shard.tar", DATA[::-1])
    with pytest.raises(ChangedError):
        shard.read(0, 9)
    proxy.heal()
    proxy.fail("strip", math.inf, headers=["etag", "last-modified"])
    assert opened(http).version != opened(http).version
    assert opened(http).read(0, 9) == DATA[::-1][:9]


def test_a_missing_object(remote, shard, proxy):
    remote.delete("shard.tar")
    proxy.reset()
    for call in (lambda: shard.read(0, 1)), (lambda: opened(remote)):
        with pytest.raises(MissingError, match=f"{shard.url}: it does not exist .HTTP 404"):
            call()
    assert len(proxy.log) == 2


def test_a_server_that_ignores_range(http, proxy):
    http.put("shard.tar", DATA)
    shard = opened(http)
    proxy.fail("no range", math.inf)
    for call in (lambda: shard.read(5, 9)), (lambda: opened(http)):
        with pytest.raises(stoker.StorageError, match=f"{shard.url}: the server ignores Range"):
            call()


def test_a_redirect_is_followed(http, proxy):
    http.put("shard.tar", DATA)
    proxy.fail(302, math.inf, match="moved", headers={"Location": http.url("shard.tar")})
    assert opened(http, "moved.tar").read(5, 9) == DATA[5:9]


def test_stopping_ends_a_stalled_read(http, proxy):
    http.put("shard.tar", DATA)
    shard = opened(http, read_timeout=3600)
    proxy.fail("stall", after=10)
    stop = threading.Event()
    threading.Timer(0.05, stop.set).start()
    with pytest.raises(StoppedError):
        shard.read(0, 100, stop)


def test_long_listings_are_complete(s3, proxy):
    from obstore.store import S3Store

    names = [f"data/{number % 3}/{number:04}.jpg" for number in range(1010)]
    settings = {name: s3.options[name] for name in ("access_key_id", "secret_access_key")}
    direct = S3Store(
        s3.name, endpoint=s3.server.endpoint, client_options={"allow_http": True}, **settings
    )
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda name: direct.put(name, b"x"), names))
    for name in "data/", "data/1/", "data-not/x", "data/top":
        s3.put(name, b"")
    s3.make_public()
    for scheme, options in ("s3", s3.options), ("gs", s3.gcs_options):
        bucket, _ = locate(s3.url(scheme=scheme), options)
        fault = proxy.fail("drop", match="continuation-token")
        found = bucket.list("data/")
        assert [each.path for each in found] == sorted([*names, "data/top"])
        assert fault.hits == 1 and found[5].read(0, 1) == b"x"
    objects, folders = bucket.children("data")
    assert [each.path for each in objects] == ["data/top"]
    assert folders == ["data/0", "data/1", "data/2"]


def test_a_folder_is_listed_though_a_page_fails_in_every_pass(s3, proxy):
    def page(folder, ending=""):
        prefixes = f"<CommonPrefixes><Prefix>{folder}/</Prefix></CommonPrefixes>"
        return f"<ListBucketResult>{prefixes}{ending}</ListBucketResult>".encode()

    for kind in 503, "drop", 429:
        proxy.fail(kind, match="continuation-token")
    proxy.fail(200, match="continuation-token", body=page("b"))
    first = proxy.fail(200, 9, body=page("a", "<NextContinuationToken>t</NextContinuationToken>"))
    assert locate(s3.url(), s3.options)[0].children() == ([], ["a", "b"])
    assert first.hits == 2


def test_writing(s3, proxy):
    bucket, _ = locate(s3.url(), s3.options)
    large = DATA * 10
    proxy.fail(503, match="PUT")
    bucket.put("large", large)
    proxy.fail("drop", match="PUT")
    bucket.put("small", b"small")
    assert (s3.get("large"), s3.get("small")) == (large, b"small")


def test_web_servers_are_neither_listed_nor_written(http):
    bucket, path = locate(http.url("folder/"))
    with pytest.raises(stoker.StorageError, match="with braces"):
        bucket.list(path)
    with pytest.raises(stoker.StorageError, match="only read"):
        bucket.put(path, b"")
