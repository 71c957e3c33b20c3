"""A loader on a faulty network, from `stoker.open` to the batch."""

import json
import math
import os
import signal
import subprocess
import sys
import threading
from pathlib import Path

import numpy as np
import pytest
from cloud_servers import ACCESS_KEY, SECRET_KEY

import stoker
from samples import encode, labelled_shard, pillow_decode, run_python
from waiting import wait_until

pytestmark = pytest.mark.full

SHARDS = 4
SAMPLES_A_SHARD = 24
PATTERN = "data/{0..3}.tar"
SIGNATURE = "signature-8c41d0"


@pytest.fixture(scope="module")
def pictures():
    noise = np.random.default_rng(0).integers(0, 256, (SHARDS * SAMPLES_A_SHARD, 128, 128, 3))
    return [encode(each.astype(np.uint8), quality=95) for each in noise]


@pytest.fixture(scope="module")
def shards(pictures, tmp_path_factory):
    folder = tmp_path_factory.mktemp("shards")
    for number in range(SHARDS):
        share = pictures[number * SAMPLES_A_SHARD :][:SAMPLES_A_SHARD]
        labelled_shard(folder / f"{number}.tar", share)
    return folder


def open_shards(place, shards, **options):
    place.upload(shards, "data/")
    return stoker.open(place.url(PATTERN), storage_options={**place.options, **options})


def make_loader(data, **options):
    return stoker.Loader(data, 8, fields=("image", "index"), shuffle=True, threads=2, **options)


def take(batches, pictures, seen):
    for images, indices in batches:
        for image, index in zip(images, indices, strict=True):
            np.testing.assert_array_equal(image, pillow_decode(pictures[index]))
            seen.append(int(index))
    return seen


def spoil(proxy, match=""):
    faults = [proxy.fail(kind, match=match) for kind in (429, "drop", 503, "stall", 500)]
    return faults + [proxy.fail(kind, match=match, after=9000) for kind in ("drop", "stall")]


def test_faults_change_nothing(remote, proxy, shards, pictures, uncached):
    faults = spoil(proxy, "GET .*tar$")
    data = open_shards(remote, shards, read_timeout=0.3)
    with make_loader(data) as loader:
        calm = take(loader, pictures, [])
    faults += spoil(proxy)
    with make_loader(data, on_error="skip") as loader:
        assert take(loader, pictures, []) == calm
    assert sorted(calm) == list(range(len(pictures)))
    assert all(fault.hits for fault in faults)


def test_faults_change_nothing_in_a_folder(s3, proxy, pictures):
    for index, picture in enumerate(pictures[:24]):
        s3.put(f"data/{index // 12}/{index:02}.jpg", picture)
    faults = [proxy.fail(503, match="list-type"), *spoil(proxy, "jpg$")]
    data = stoker.open(s3.url("data/"), storage_options={**s3.options, "read_timeout": 0.3})
    with make_loader(data, on_error="skip") as loader:
        assert sorted(take(loader, pictures, [])) == list(range(24))
    assert all(fault.hits for fault in faults)


@pytest.mark.parametrize("on_error", ["raise", "skip", "replace"])
@pytest.mark.parametrize("cause", ["was replaced", "does not exist", "refused", "gave up"])
def test_a_failure_is_never_a_bad_sample(http, proxy, shards, uncached, cause, on_error):
    data = open_shards(http, shards, retry_timeout=0.05)
    if cause == "was replaced":
        http.put("data/2.tar", (shards / "1.tar").read_bytes())
    elif cause == "does not exist":
        http.delete("data/2.tar")
    else:
        proxy.fail(403 if cause == "refused" else "drop", math.inf, match="2.tar")
    message = f"{http.url('data/2.tar')}: .*{cause}"
    with (
        make_loader(data, on_error=on_error) as loader,
        pytest.raises(stoker.StorageError, match=message),
    ):
        list(loader)


def test_a_job_resumes_after_an_outage(http, proxy, shards, pictures, uncached):
    data = open_shards(http, shards, retry_timeout=0.05)
    proxy.fail(503, math.inf, match="3.tar")
    seen = []
    with stoker.Loader(data, 8, fields=("image", "index")) as loader:
        with pytest.raises(stoker.StorageError, match="HTTP 503"):
            take(loader, pictures, seen)
        state = loader.state_dict()
    assert seen
    proxy.heal()
    with stoker.Loader(data, 8, fields=("image", "index")) as loader:
        loader.load_state_dict(state)
        assert take(loader, pictures, seen) == list(range(len(pictures)))


def test_a_missing_shard_is_named_on_opening(remote, shards):
    remote.upload(shards, "data/")
    remote.delete("data/2.tar")
    with pytest.raises(FileNotFoundError, match=remote.url("data/2.tar")):
        stoker.open(remote.url(PATTERN), storage_options=remote.options)


def test_no_secret_is_shown_or_stored(s3, http, shards, caplog):
    caplog.set_level("DEBUG", "stoker")
    http.upload(shards, "data/")
    http.proxy.fail(503)
    signed = stoker.open(http.url(PATTERN).replace("://", "://me:hunter2@") + f"?sig={SIGNATURE}")
    shown = ""
    for data in signed, open_shards(s3, shards):
        with make_loader(data) as loader:
            list(loader)
            shown += f"{data!r} {loader!r} {loader.explain()} {loader.stats()} {data[0]['key']}"
            shown += json.dumps(loader.state_dict())
    files = [path for path in Path(os.environ["STOKER_CACHE_DIR"]).rglob("*") if path.is_file()]
    kept = b"".join(bytes(path) + path.read_bytes() for path in files)
    assert "503" in caplog.text and files
    for secret in SIGNATURE, "hunter2", SECRET_KEY, ACCESS_KEY:
        assert secret not in shown + caplog.text and secret.encode() not in kept


def test_closing_ends_a_pass_that_stalls(http, proxy, shards, uncached):
    loader = make_loader(open_shards(http, shards, read_timeout=3600))
    fault = proxy.fail("stall", math.inf)

    def close():
        wait_until(lambda: fault.hits)
        loader.close()

    threading.Thread(target=close).start()
    with pytest.raises(RuntimeError, match="closed"):
        list(loader)


@pytest.mark.parametrize("stage", ["opening", "loading"])
def test_ctrl_c_ends_a_process_that_stalls(http, proxy, shards, uncached, stage):
    script = """
import sys, stoker
data = stoker.open(sys.argv[1], storage_options={"read_timeout": 3600})
print(flush=True), input()
list(stoker.Loader(data, 8))
"""
    http.upload(shards, "data/")
    pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
    fault = proxy.fail("stall", math.inf if stage == "opening" else 0, after=9000)
    child = subprocess.Popen([sys.executable, "-c", script, http.url(PATTERN)], text=True, **pipes)
    if stage == "loading":
        child.stdout.readline()
        fault.times = math.inf
        print(file=child.stdin, flush=True)
    wait_until(lambda: any(each.bytes == 9000 for each in proxy.log))
    child.send_signal(signal.SIGINT)
    assert child.communicate()[1].endswith("KeyboardInterrupt\n")
    assert child.returncode == -signal.SIGINT


def test_a_new_pass_works_after_a_fork(s3, shards, pictures, uncached):
    script = """
    import os, sys, stoker
    loader = stoker.Loader(stoker.open(sys.argv[1]), 8, fields=("image", "index"), shuffle=True)
    next(iter(loader))
    if os.fork() == 0:
        print(*sorted(index for _, indices in loader for index in indices))
        sys.exit()
    sys.exit(os.wait()[1] != 0)
    """
    s3.upload(shards, "data/")
    assert run_python(script, s3.url("data/")).split() == list(map(str, range(len(pictures))))
