"""Forks, Ctrl-C and exit. The stalls here outlast the tests' time limit, so to end is to pass."""

import math
import signal
import subprocess
import sys
import time

import pytest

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


def wait_for(fault, hits, child):
    while fault.hits < hits:
        assert child.poll() is None, child.stderr.read()
        time.sleep(0.01)


def test_a_forked_child_works_or_raises(http):
    script = """
def in_child():
    if os.fork() == 0:
        try:
            print(bucket.stat(path).size, flush=True)
        except stoker.StorageError as error:
            print(error, flush=True)
        sys.exit()
    assert os.wait()[1] == 0
in_child()
found = bucket.stat(path)
in_child()
print(bytes(found.read(0, 4)))
"""
    child = start(script, http.put("a", b"data"))
    output, errors = child.communicate()
    before, after, parent = output.splitlines()
    assert (before, parent, errors) == ("4", "b'data'", "")
    assert "forked" in after and "spawn" in after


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
    wait_for(fault, 10, child)
    child.send_signal(signal.SIGINT)
    errors = child.communicate()[1]
    assert child.returncode == -signal.SIGINT and errors.endswith("KeyboardInterrupt\n")


def test_importing_stoker_loads_no_client():
    script = "print(*sorted({'obstore', 'boto3', 'asyncio'} & set(sys.modules)))"
    assert start(script, "s3://bucket/a").communicate() == ("\n", "")
