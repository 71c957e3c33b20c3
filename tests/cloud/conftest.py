"""`s3` is a new bucket on MinIO and `http` a new folder on nginx, each behind its own `.proxy`.

Both have `.url(name)`, `.options` (for `storage_options=`), `.put(name, data)`, `.upload(folder)`
and `.delete(name)`; writing goes around the proxy. `proxy` is that of whichever the test uses,
and `remote` is each in turn. With `s3`, the environment also leads to the proxy.
"""

import itertools
import os
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from cloud_servers import Minio, Nginx, s3_options
from fault_proxy import Proxy

NUMBERS = itertools.count()
# Tests that wait for a failure should lower these further.
PATIENCE = {"retry_timeout": 30}


class Place:
    def __init__(self, server):
        self.server = server
        self.name = f"place{next(NUMBERS)}"
        self.proxy = Proxy(server.port)

    def upload(self, folder, prefix=""):
        files = [path for path in Path(folder).rglob("*") if path.is_file()]

        def put(path):
            self.put(f"{prefix}{path.relative_to(folder)}", path.read_bytes())

        with ThreadPoolExecutor(4) as pool:
            list(pool.map(put, files))


class S3Place(Place):
    def __init__(self, server):
        super().__init__(server)
        self.client = server.client
        self.client.create_bucket(Bucket=self.name)
        self.options = {**s3_options(self.proxy.endpoint), **PATIENCE}
        self.gcs_options = {"endpoint": self.proxy.endpoint, "anon": True, **PATIENCE}

    def url(self, name="", scheme="s3"):
        return f"{scheme}://{self.name}/{name}"

    def put(self, name, data):
        self.client.put_object(Bucket=self.name, Key=name, Body=data)
        return self.url(name)

    def get(self, name):
        return self.client.get_object(Bucket=self.name, Key=name)["Body"].read()

    def delete(self, name):
        self.client.delete_object(Bucket=self.name, Key=name)

    def make_public(self):
        """Which `gs://` needs, with `gcs_options`, since MinIO knows no Google credentials."""
        self.server.make_public(self.name)


class HttpPlace(Place):
    def __init__(self, server):
        super().__init__(server)
        self.folder = server.root / self.name
        self.options = dict(PATIENCE)

    def url(self, name=""):
        return f"{self.proxy.endpoint}/{self.name}/{name}"

    def put(self, name, data):
        path = self.folder / name
        path.parent.mkdir(parents=True, exist_ok=True)
        partial = path.with_name(f"{path.name}.partial")
        partial.write_bytes(data)
        if path.exists():
            # nginx's ETag is the size and the time in whole seconds.
            os.utime(partial, (path.stat().st_mtime + 1,) * 2)
        partial.replace(path)
        return self.url(name)

    def delete(self, name):
        (self.folder / name).unlink()


@pytest.fixture(scope="session")
def minio(tmp_path_factory):
    with Minio(tmp_path_factory.mktemp("minio")) as server:
        yield server


@pytest.fixture(scope="session")
def nginx(tmp_path_factory):
    with Nginx(tmp_path_factory.mktemp("nginx"), tmp_path_factory.mktemp("site")) as server:
        yield server


@pytest.fixture
def s3(minio, monkeypatch):
    place = S3Place(minio)
    monkeypatch.setenv("AWS_ENDPOINT_URL", place.proxy.endpoint)
    yield place
    place.proxy.close()


@pytest.fixture
def http(nginx):
    place = HttpPlace(nginx)
    yield place
    place.proxy.close()


@pytest.fixture(params=["s3", "http"])
def remote(request):
    return request.getfixturevalue(request.param)


@pytest.fixture
def proxy(request):
    name = next(name for name in ("remote", "s3", "http") if name in request.fixturenames)
    return request.getfixturevalue(name).proxy
