"""Requests from a process that was forked after obstore had started.

obstore's threads stayed in the parent, and it cannot start others. So the child starts a fresh
interpreter and has that make its requests. Each call has a socket to itself, and closing the
socket stops the call. Only these two processes hold the sockets, so their pickles are trusted.
"""

from __future__ import annotations

import functools
import inspect
import os
import pickle
import select
import socket
import subprocess
import sys
import threading
from collections.abc import Callable
from contextlib import suppress
from typing import Any, ParamSpec, TypeVar, cast

from stoker._errors import StorageError
from stoker._remote.failures import FORKED, StoppedError

Parameters = ParamSpec("Parameters")
Result = TypeVar("Result")

_POLL_SECONDS = 0.1
_PIECE_BYTES = 1 << 20


class _Relay:
    def __init__(self) -> None:
        self.used_here = False
        self.needed = False
        self._lock = threading.Lock()
        self._control: socket.socket | None = None
        self._helper: subprocess.Popen[bytes] | None = None
        os.register_at_fork(after_in_child=self._forked)

    def call(self, message: bytes, stop: threading.Event | None) -> tuple[Any, Exception | None]:
        ours, theirs = socket.socketpair()
        with ours, suppress(ConnectionError, EOFError, pickle.UnpicklingError):
            with theirs:
                socket.send_fds(self._started(), [b"."], [theirs.fileno()])
            ours.sendall(message)
            return cast("tuple[Any, Exception | None]", pickle.loads(_receive(ours, stop)))
        return None, StorageError("the process that makes this forked one's requests has ended")

    def _started(self) -> socket.socket:
        with self._lock:
            if self._control is None or (self._helper and self._helper.poll() is not None):
                control, theirs = socket.socketpair(type=socket.SOCK_SEQPACKET)
                with theirs:
                    # Its own session keeps Ctrl-C from it. It ends when the socket closes.
                    self._helper = subprocess.Popen(
                        [sys.executable, "-P", "-c", f"from {__name__} import serve; serve()"],
                        stdin=theirs.fileno(),
                        stdout=subprocess.DEVNULL,
                        env={**os.environ, "PYTHONPATH": os.pathsep.join(map(str, sys.path))},
                        start_new_session=True,
                    )
                self._control = control
            return self._control

    def _forked(self) -> None:
        self.needed |= self.used_here
        self._lock = threading.Lock()
        if self._control:
            self._control.close()
        self._control = None


_relay = _Relay()


def relayed(method: Callable[Parameters, Result]) -> Callable[Parameters, Result]:
    """For a method that takes `stop`, of a picklable object."""
    signature = inspect.signature(method)

    @functools.wraps(method)
    def here_or_there(*arguments: Parameters.args, **keywords: Parameters.kwargs) -> Result:
        if not _relay.needed:
            _relay.used_here = True
            return method(*arguments, **keywords)
        named = signature.bind(*arguments, **keywords).arguments
        owner, stop = named.pop("self"), named.pop("stop", None)
        result, error = _relay.call(_pack(owner, method.__name__, named), stop)
        if error:
            raise error
        return cast(Result, memoryview(result) if isinstance(result, bytes) else result)

    return here_or_there


def _pack(owner: object, name: str, arguments: dict[str, Any]) -> bytes:
    with suppress(pickle.PicklingError, AttributeError, TypeError):
        return pickle.dumps((owner, name, arguments))
    raise StorageError(f"cannot use {owner!r}, as its storage_options cannot be pickled: {FORKED}")


def _receive(connection: socket.socket, stop: threading.Event | None) -> bytes:
    connection.settimeout(_POLL_SECONDS)
    pieces: list[bytes] = []
    while not pieces or pieces[-1]:
        if stop and stop.is_set():
            raise StoppedError("the request was stopped")
        with suppress(TimeoutError):
            pieces.append(connection.recv(_PIECE_BYTES))
    return b"".join(pieces)


def serve() -> None:
    """The helper's program. Its standard input brings a socket for each call."""
    control = _adopt(sys.stdin.fileno())
    while descriptors := socket.recv_fds(control, 1, 1)[1]:
        threading.Thread(target=_watch, args=(_adopt(descriptors[0]),), daemon=True).start()
    os._exit(0)


def _adopt(descriptor: int) -> socket.socket:
    """It is non-blocking if its maker had called `socket.setdefaulttimeout`."""
    adopted = socket.socket(fileno=descriptor)
    adopted.setblocking(True)
    return adopted


def _watch(connection: socket.socket) -> None:
    stop = threading.Event()
    answering = threading.Thread(target=_answer, args=(connection, stop), daemon=True)
    with connection:
        answering.start()
        hang_up = select.poll()
        hang_up.register(connection, select.POLLHUP)
        hang_up.poll()
        stop.set()
        answering.join()


def _answer(connection: socket.socket, stop: threading.Event) -> None:
    outcome: tuple[Any, Exception | None]
    try:
        with connection.makefile("rb") as file:
            owner, name, arguments = pickle.load(file)
        result = getattr(owner, name)(**arguments, stop=stop)
        outcome = bytes(result) if isinstance(result, memoryview) else result, None
    except Exception as error:
        outcome = None, error
    with suppress(OSError):
        try:
            connection.sendall(pickle.dumps(outcome))
        finally:
            connection.shutdown(socket.SHUT_WR)
