"""An HTTP/1.1 proxy on loopback that adds delay and faults, and counts traffic.

Bodies go from socket to socket inside the kernel, so it costs little CPU and seldom takes the GIL.
"""

import fcntl
import os
import re
import socket
import threading
import time
from contextlib import suppress
from dataclasses import dataclass, field

PIPE_BYTES = 1 << 20
TRICKLE_PIECES = 10


@dataclass
class Request:
    method: str
    target: str
    headers: dict = field(repr=False)
    status: int = 0
    bytes: int = 0  # of the reply's body; counted just before they are sent

    @property
    def path(self):
        return self.target.partition("?")[0]


@dataclass
class Fault:
    kind: str | int
    times: float
    match: str
    skip: int
    after: int | None
    seconds: float
    headers: dict
    body: bytes
    hits: int = 0


class Proxy:
    """`delay` is the seconds added to each request; `log` holds every Request since `reset()`."""

    def __init__(self, upstream_port, delay=0.0):
        self.delay = delay
        self.log = []
        self._upstream = ("127.0.0.1", upstream_port)
        self._faults = []
        self._lock = threading.Lock()
        self._sockets = set()
        self._listener = socket.create_server(("127.0.0.1", 0), backlog=1024)
        self.port = self._listener.getsockname()[1]
        self.endpoint = f"http://127.0.0.1:{self.port}"
        threading.Thread(target=self._accept, daemon=True).start()

    def fail(self, kind, times=1, *, match="", skip=0, after=None, seconds=0.0, **reply):
        """Spoils `times` requests whose "METHOD target" has the pattern `match`, after `skip`.

        A status     is sent in place of the server's reply, with `headers=` and `body=`.
        "drop"       closes the connection, before the reply or `after` so many bytes of its body.
        "stall"      goes silent there instead.
        "trickle"    spreads the body over `seconds`.
        "no range"   hides the Range header from the server.
        "strip"      hides the reply's `headers=` from the client.
        """
        headers, body = reply.get("headers", {}), reply.get("body", b"")
        fault = Fault(kind, times, match, skip, after, seconds, headers, body)
        self._faults.append(fault)
        return fault

    def heal(self):
        self._faults = []

    def reset(self):
        self.log = []

    def requests(self, match=""):
        return [each for each in self.log if re.search(match, f"{each.method} {each.target}")]

    def bytes(self, match=""):
        return sum(each.bytes for each in self.requests(match))

    def close(self):
        for each in (self._listener, *list(self._sockets)):
            with suppress(OSError):
                each.shutdown(socket.SHUT_RDWR)
        self._listener.close()

    def _accept(self):
        with suppress(OSError):
            while True:
                client, _ = self._listener.accept()
                threading.Thread(target=self._serve, args=(client,), daemon=True).start()

    def _serve(self, client):
        self._sockets.add(client)
        with suppress(OSError, EOFError), client, Link(client, self._upstream) as link:
            while True:
                self._exchange(link)
        self._sockets.discard(client)

    def _take_fault(self, request):
        with self._lock:
            self.log.append(request)
            for fault in self._faults:
                line = f"{request.method} {request.target}"
                if fault.hits < fault.times and re.search(fault.match, line):
                    fault.skip -= 1
                    if fault.skip < 0:
                        fault.hits += 1
                        return fault
        return Fault("", 0, "", 0, None, 0.0, {}, b"")

    def _exchange(self, link):
        head = read_head(link.client)
        request = Request(*head.decode("latin-1").split(" ", 2)[:2], headers_of(head))
        fault = self._take_fault(request)
        if self.delay:
            time.sleep(self.delay)
        if isinstance(fault.kind, int):
            return answer(link.client, request, fault)
        if fault.kind in ("drop", "stall") and fault.after is None:
            self._break(link, fault)
        server = link.server()
        server.sendall(without(head, ["range"] if fault.kind == "no range" else []))
        if "expect" in request.headers:
            link.client.sendall(read_head(server))
        link.move(link.client, server, int(request.headers.get("content-length", 0)))
        return self._relay_reply(link, server, request, fault)

    def _relay_reply(self, link, server, request, fault):
        head = read_head(server)
        headers = headers_of(head)
        request.status = int(head.split(b" ", 2)[1])
        link.client.sendall(without(head, fault.headers))
        if request.method == "HEAD":
            pass
        elif headers.get("transfer-encoding") == "chunked":
            while line := read_until(server, b"\r\n"):
                link.client.sendall(line)
                link.move(server, link.client, int(line, 16) + 2, request)
                if not int(line, 16):
                    break
        else:
            self._relay_body(link, server, int(headers.get("content-length", 0)), request, fault)
        if headers.get("connection") == "close":
            raise EOFError

    def _relay_body(self, link, server, length, request, fault):
        if fault.after is not None and fault.after < length:
            link.move(server, link.client, fault.after, request)
            self._break(link, fault)
        if fault.kind == "trickle":
            for _ in range(TRICKLE_PIECES):
                link.move(server, link.client, length // TRICKLE_PIECES, request)
                time.sleep(fault.seconds / TRICKLE_PIECES)
            length %= TRICKLE_PIECES
        link.move(server, link.client, length, request)

    def _break(self, link, fault):
        while fault.kind == "stall" and link.client.recv(PIPE_BYTES):
            pass
        raise EOFError


class Link:
    """A client's connection, its own to the server, and the pipe between them."""

    def __init__(self, client, upstream):
        self.client = client
        self._upstream = upstream
        self._server = None
        client.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        self._out, self._in = os.pipe()
        with suppress(OSError):
            fcntl.fcntl(self._in, fcntl.F_SETPIPE_SZ, PIPE_BYTES)

    def __enter__(self):
        return self

    def __exit__(self, *exception):
        os.close(self._out)
        os.close(self._in)
        if self._server:
            self._server.close()

    def server(self):
        if self._server is None:
            self._server = socket.create_connection(self._upstream)
            self._server.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        return self._server

    def move(self, source, destination, length, counted=None):
        while length:
            held = os.splice(source.fileno(), self._in, min(length, PIPE_BYTES))
            if not held:
                raise EOFError
            length -= held
            if counted:
                counted.bytes += held
            while held:
                held -= os.splice(self._out, destination.fileno(), held)


def read_until(source, ending):
    """Takes nothing past the ending from the socket."""
    text = b""
    while not text.endswith(ending):
        waiting = source.recv(4096, socket.MSG_PEEK)
        if not waiting:
            raise EOFError
        found = (text + waiting).find(ending)
        text += source.recv(len(waiting) if found < 0 else found + len(ending) - len(text))
    return text


def read_head(source):
    return read_until(source, b"\r\n\r\n")


def headers_of(head):
    lines = (line.partition(":") for line in head.decode("latin-1").split("\r\n")[1:-2])
    return {name.lower(): value.strip() for name, _, value in lines}


def without(head, names):
    for name in names:
        head = re.sub(rb"(?im)^%b:.*\n" % name.encode(), b"", head)
    return head


def answer(client, request, fault):
    request.status = fault.kind
    if length := int(request.headers.get("content-length", 0)):
        client.recv(length, socket.MSG_WAITALL)
    headers = {"Content-Length": len(fault.body), **fault.headers}
    lines = "".join(f"{name}: {value}\r\n" for name, value in headers.items())
    body = b"" if request.method == "HEAD" else fault.body
    client.sendall(f"HTTP/1.1 {fault.kind} Injected\r\n{lines}\r\n".encode() + body)
