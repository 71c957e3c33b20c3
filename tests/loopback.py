"""Runs Python where only loopback can be reached, and where no process can outlive it."""

import fcntl
import os
import socket
import struct
import subprocess
import sys
import tempfile

# When the first process of a PID namespace ends, the kernel kills the rest.
UNSHARE = ["unshare", "--map-root-user", "--net", "--uts", "--pid", "--mount-proc", "--kill-child"]
SIOCSIFFLAGS, IFF_UP = 0x8914, 1


def isolated_python(*arguments):
    """The command that runs Python as the first process of new namespaces."""
    return [*UNSHARE, sys.executable, "-S", __file__, *map(str, arguments)]


def require_isolation():
    names = [name for _, name in socket.if_nameindex()]
    if names != ["lo"] or os.getpid() != 1:
        raise RuntimeError(
            "this may be run only by the first process of namespaces that have no interface "
            f"but loopback. It is process {os.getpid()}, with {names}; use isolated_python"
        )


def _furnish_namespaces():
    require_isolation()
    with socket.socket() as handle:
        fcntl.ioctl(handle, SIOCSIFFLAGS, struct.pack("16sH22x", b"lo", IFF_UP))
    socket.sethostname("localhost")
    # torch.distributed looks up the name of every address, which would ask a name server. The
    # mount is seen only inside the namespaces.
    with tempfile.NamedTemporaryFile(buffering=0) as switch:
        switch.write(b"hosts: files\n")
        mount = ["mount", "--no-mtab", "--bind", switch.name, "/etc/nsswitch.conf"]
        subprocess.run(mount, check=True)


if __name__ == "__main__":
    _furnish_namespaces()
    direct = {name: value for name, value in os.environ.items() if "_proxy" not in name.lower()}
    os.execve(sys.executable, [sys.executable, *sys.argv[1:]], direct)
