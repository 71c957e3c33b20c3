"""Forks, Ctrl-C and exit. The stalls here outlast the tests' time limit, so to end is to pass."""

import math
import signal
import subprocess
import sys

import pytest

from waiting import wait_until

pytestmark = pytest.mark.full

OPENING = """
import os, sys, threading
import stoker
from stoker._remote import locate
bucket, path = locate(sys.argv[1], {"read_timeout": 3600})
"""


def start(script, url):
    command = [sys.executable, "-c", OPENING + script, url]
    pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
    return subprocess.Popen(command, text=True, **pipes)


def test_a_forked_child_works(http, proxy):
    script = """
import socket
from concurrent.futures import ThreadPoolExecutor
socket.setdefaulttimeout(3600)
found = bucket.stat(path)
unpicklable = locate(sys.argv[1], {"headers": threading.Lock()})[0]
if os.fork() == 0:
    with ThreadPoolExecutor(4) as pool:
        print(b"".join(pool.map(found.read, range(4), range(1, 5))), bucket.stat(path) == found)
    stop = threading.Event()
    stop.set()
    for owner, name, stop in (bucket, "x", None), (bucket, "stalls", stop), (unpicklable, "", None):
        try:
            owner.stat(name, stop)
        except stoker.StorageError as error:
            print(type(error).__name__, error)
    sys.exit()
print(os.wait()[1], bytes(found.read(0, 4)))
"""
    proxy.fail("stall", match="stalls")
    # The child's helper shares its standard error, so this also waits for that to end.
    output, errors = start(script, http.put("a", b"data")).communicate()
    read, missing, stopped, refused, parent = output.splitlines()
    assert (read, parent, errors) == ("b'data' True", "0 b'data'", "")
    assert missing.startswith(f"MissingError cannot open {proxy.endpoint}/x")
    assert stopped.startswith("StoppedError") and "spawn" in refused


def test_a_fork_after_other_code_used_obstore(http):
    script = """
from obstore.store import MemoryStore
MemoryStore().put("a", b"")
if os.fork() == 0:
    from stoker._remote import background
    background._PROBE_SECONDS = 0.1
    bucket.stat(path)
os.wait()
"""
    assert "was forked" in start(script, http.put("a", b"data")).communicate()[1]


def test_ctrl_c_and_exit_while_requests_stall_or_run(http, proxy):
    script = """
def keep_reading(found):
    try:
        while True:
            found.read(0, 4)
    except stoker.StorageError:
        pass
for name in [path, path + "-moving"] * 4:
    threading.Thread(target=keep_reading, args=[bucket.stat(name)], daemon=True).start()
bucket.stat(path).read(0, 4)
"""
    http.put("a-moving", b"data")
    fault = proxy.fail("stall", math.inf, match="/a$", after=2)
    child = start(script, http.put("a", b"data"))
    wait_until(lambda: fault.hits >= 10 or child.poll() is not None)
    child.send_signal(signal.SIGINT)
    errors = child.communicate()[1]
    assert child.returncode == -signal.SIGINT and errors.endswith("KeyboardInterrupt\n")


def test_importing_stoker_loads_no_client():
    script = "print(*sorted({'obstore', 'boto3', 'asyncio'} & set(sys.modules)))"
    assert start(script, "s3://bucket/a").communicate() == ("\n", "")
