"""Servers on loopback that imitate as much of GCS's XML API and of Azure Blob Storage as a store
needs. They keep objects in memory and verify no credentials."""

import hashlib
import itertools
import re
import threading
from email.utils import formatdate, parsedate_to_datetime
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import NamedTuple
from urllib.parse import parse_qsl, unquote
from xml.sax.saxutils import escape

BUCKET = "bucket"


class Blob(NamedTuple):
    data: bytes
    generation: int
    modified: str


class Reply(NamedTuple):
    status: int
    headers: dict = {}  # noqa: RUF012
    body: bytes = b""


def element(name, *parts):
    return f"<{name}>{''.join(map(str, parts))}</{name}>"


def failure(status, code):
    return Reply(status, body=element("Error", element("Code", code)).encode())


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def answer(self):
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        reply = self.server.reply(self.command, self.path, self.headers, body)
        self.send_response(reply.status)
        for name, value in {"Content-Length": len(reply.body), **reply.headers}.items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(reply.body)

    do_GET = do_PUT = do_POST = do_DELETE = answer

    def log_message(self, *arguments):
        pass


class Imitation(ThreadingHTTPServer):
    request_queue_size = 128

    def __init__(self):
        super().__init__(("127.0.0.1", 0), Handler)
        self.endpoint = f"http://127.0.0.1:{self.server_port}"
        self.blobs = {}
        self._generations = itertools.count(1)
        self._lock = threading.Lock()
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()

    def __exit__(self, *exception):
        self.shutdown()
        self.server_close()

    def url(self, name=""):
        return f"{self.scheme}://{BUCKET}/{name}"

    def put(self, name, data):
        self.blobs[name] = Blob(data, next(self._generations), formatdate(usegmt=True))

    def reply(self, method, target, headers, body):
        name, query = name_and_query(target)
        with self._lock:
            if method == "PUT":
                return self.refusal(self.blobs.get(name), headers) or self._write(name, body)
            if method == "POST":
                return self.batch(body)
            if not name:
                return self._list(query.get("prefix", ""), "delimiter" in query)
            if name not in self.blobs:
                return failure(404, self.missing)
            if method == "DELETE":
                del self.blobs[name]
                return Reply(204)
            return self._read(self.blobs[name], headers["Range"])

    def _write(self, name, data):
        self.put(name, data)
        return Reply(self.written, self.describe(self.blobs[name]))

    def _read(self, blob, wanted):
        headers, size = {**self.describe(blob), "Last-Modified": blob.modified}, len(blob.data)
        if not wanted:
            return Reply(200, headers, blob.data)
        first, last = wanted.removeprefix("bytes=").split("-")
        if not first and not self.takes_suffixes:
            return failure(400, "InvalidHeaderValue")
        start, end = (int(first), min(int(last) + 1, size)) if first else (size - int(last), size)
        if (start := max(start, 0)) >= size:
            return failure(416, "InvalidRange")
        headers["Content-Range"] = f"bytes {start}-{end - 1}/{size}"
        return Reply(206, headers, blob.data[start:end])

    def _list(self, prefix, by_folder):
        blobs, folders = {}, set()
        for name in sorted(name for name in self.blobs if name.startswith(prefix)):
            folder, slash, _ = name.removeprefix(prefix).partition("/")
            if by_folder and slash:
                folders.add(escape(f"{prefix}{folder}/"))
            else:
                blobs[escape(name)] = self.blobs[name]
        return Reply(200, body=self.listing(escape(prefix), blobs, sorted(folders)).encode())


def name_and_query(target):
    path, _, query = target.partition("?")
    return unquote(path).removeprefix(f"/{BUCKET}").removeprefix("/"), dict(parse_qsl(query))


class Google(Imitation):
    """A write's only condition is a generation, which is 0 for an object that does not exist."""

    scheme, missing, written, takes_suffixes = "gs", "NoSuchKey", 200, True

    @property
    def options(self):
        return {"endpoint": self.endpoint, "token": "test-token", "retry_timeout": 5}

    def describe(self, blob):
        tag = hashlib.md5(blob.data).hexdigest()
        return {"ETag": f'"{tag}"', "x-goog-generation": blob.generation}

    def refusal(self, blob, headers):
        if headers["x-goog-if-generation-match"] in (None, str(blob.generation if blob else 0)):
            return None
        return failure(412, "PreconditionFailed")

    def listing(self, prefix, blobs, folders):
        contents = (
            element(
                "Contents",
                element("Key", name),
                element("LastModified", parsedate_to_datetime(blob.modified).isoformat()),
                element("ETag", self.describe(blob)["ETag"]),
                element("Size", len(blob.data)),
            )
            for name, blob in blobs.items()
        )
        prefixes = (element("CommonPrefixes", element("Prefix", name)) for name in folders)
        return element("ListBucketResult", *contents, *prefixes)


class Azure(Imitation):
    """A tag changes with every write, and blobs are deleted in batches."""

    scheme, missing, written, takes_suffixes = "az", "BlobNotFound", 201, False
    may_delete = True

    @property
    def options(self):
        account = {"account_name": "test", "account_key": "dGVzdC1rZXk="}
        return {"endpoint": self.endpoint, **account, "retry_timeout": 5}

    def describe(self, blob):
        return {"ETag": f'"0x{blob.generation:015X}"'}

    def refusal(self, blob, headers):
        if blob and headers["If-None-Match"] == "*":
            return failure(409, "BlobAlreadyExists")
        if headers["If-Match"] in (None, blob and self.describe(blob)["ETag"]):
            return None
        return failure(412, "ConditionNotMet")

    def batch(self, body):
        parts = []
        for number, target in enumerate(re.findall(r"^DELETE (\S+)", body.decode(), re.MULTILINE)):
            status = "403 This request is not authorized to perform this operation."
            if self.may_delete:
                found = self.blobs.pop(name_and_query(target)[0], None)
                status = "202 Accepted" if found else "404 The specified blob does not exist."
            head = f"Content-Type: application/http\r\nContent-ID: {number}"
            parts.append(f"--part\r\n{head}\r\n\r\nHTTP/1.1 {status}\r\nContent-Length: 0\r\n\r\n")
        kind = {"Content-Type": "multipart/mixed; boundary=part"}
        return Reply(202, kind, "".join([*parts, "--part--\r\n"]).encode())

    def listing(self, prefix, blobs, folders):
        contents = (
            element(
                "Blob",
                element("Name", name),
                element(
                    "Properties",
                    element("Last-Modified", blob.modified),
                    element("Etag", self.describe(blob)["ETag"].strip('"')),
                    element("Content-Length", len(blob.data)),
                    element("Content-Type", "application/octet-stream"),
                ),
            )
            for name, blob in blobs.items()
        )
        prefixes = (element("BlobPrefix", element("Name", name)) for name in folders)
        found = element("Blobs", *contents, *prefixes)
        return element("EnumerationResults", element("Prefix", prefix), found)
