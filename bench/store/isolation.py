"""A network namespace with only loopback, so that no client can look for a real cloud."""

import fcntl
import os
import socket
import struct
import subprocess
import sys

from bench.job import BenchError

UNSHARE = ["unshare", "--map-root-user", "--net"]
INSIDE = "STOKER_BENCH_ISOLATED"
SIOCSIFFLAGS, IFF_UP = 0x8914, 1


def enter() -> None:
    """Starts this command again inside a new namespace, where the call returns."""
    if not os.environ.get(INSIDE):
        trial = subprocess.run([*UNSHARE, "true"], capture_output=True, text=True)
        if trial.returncode:
            raise BenchError(
                "the peers run only in a network namespace of their own, so this suite needs "
                f"`{' '.join(UNSHARE)}` to be allowed: {trial.stderr.strip()}"
            )
        os.execvpe(UNSHARE[0], [*UNSHARE, *sys.orig_argv], os.environ | {INSIDE: "1"})
    if (names := [name for _, name in socket.if_nameindex()]) != ["lo"]:
        raise BenchError(f"the network namespace should have only loopback, but has {names}")
    with socket.socket() as handle:
        fcntl.ioctl(handle, SIOCSIFFLAGS, struct.pack("16sH22x", b"lo", IFF_UP))
