"""The tests' servers and proxy, holding the benchmark's data in each loader's form."""

import importlib
import os
import shutil
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import AbstractContextManager, closing, contextmanager
from dataclasses import dataclass
from pathlib import Path
from types import ModuleType
from typing import Any

from bench import prepare, process, report
from bench.job import BenchError
from bench.options import Options

BUCKET = "bench"
PEER_VARIABLES = {"LITDATA_DISABLE_VERSION_CHECK": "1"}


@dataclass(frozen=True)
class Served:
    server: Any
    proxy: Any

    def another_proxy(self) -> AbstractContextManager[Any]:
        return closing(type(self.proxy)(self.server.port, self.proxy.delay))

    def cpu_seconds(self) -> float:
        """Of the server and of this process, which is the proxy."""
        return self.server.cpu_seconds() + time.process_time()


class Store:
    """Each form of the data is a folder here and a prefix there, made when first asked for."""

    def __init__(self, options: Options, scratch: Path, s3: Served, web: Served) -> None:
        self.s3 = s3
        self.web = web
        self.server = server = s3.server
        self.scratch = scratch
        self._options = options
        dataset = options.dataset()
        self.images = dataset.images
        # Written anew even if the data is shards already, so that every peer can read them.
        self._shards = dataset.part(dataset.images).paths("shards")
        self._forms: dict[str, list[Path]] = {}
        # For WebDataset, whose only way to sign a request is a command run for each shard.
        server.make_public(BUCKET)

    def files(self, form: str) -> list[Path]:
        """The files that hold the samples of "shards", "indexed" shards or "chunks"."""
        if form not in self._forms:
            report.progress(f"uploading {form}")
            files = self._chunks() if form == "chunks" else self._linked_shards(form)
            for path in files:
                self.server.client.upload_file(str(path), BUCKET, f"{form}/{path.name}")
            if form == "indexed":
                self._index(str(self.scratch / form))
                self._index(f"s3://{BUCKET}/{form}/")
            self._forms[form] = [path for path in files if path.suffix != ".json"]
            # Otherwise the kernel would write these out during a measurement.
            os.sync()
        return self._forms[form]

    def _linked_shards(self, form: str) -> list[Path]:
        folder = self.scratch / form
        folder.mkdir()
        for shard in self._shards:
            (folder / Path(shard).name).hardlink_to(shard)
        return sorted(folder.iterdir())

    def _chunks(self) -> list[Path]:
        def convert(folder: Path) -> None:
            arguments = {"shards": self._shards, "folder": str(folder)}
            result = process.call("bench.loaders.litdata:convert", arguments, self._options.cores)
            if "error" in result:
                raise BenchError(result["error"])

        return sorted(
            prepare.cached(Path(self._shards[0]).parents[1] / "chunks", convert).iterdir()
        )

    def _index(self, source: str) -> None:
        cache = self.scratch / "indexing"
        variables = {"STOKER_CACHE_DIR": str(cache), "AWS_ENDPOINT_URL": self.server.endpoint}
        command = [sys.executable, "-m", "stoker", "index", source]
        done = subprocess.run(command, env=os.environ | variables, capture_output=True, text=True)
        shutil.rmtree(cache, ignore_errors=True)
        if done.returncode:
            raise BenchError(f"`stoker index` failed: {done.stderr.strip()}")


def loopback_servers() -> ModuleType:
    sys.path.append(str(process.REPOSITORY / "tests" / "cloud"))
    return importlib.import_module("cloud_servers")


@contextmanager
def serve_s3(folder: Path, delay: float) -> Iterator[Served]:
    """MinIO with an empty bucket. Every client from here on goes to it through the delay."""
    servers = loopback_servers()
    from fault_proxy import Proxy

    servers.hide_real_clouds()
    with servers.Minio(folder) as server, closing(Proxy(server.port, delay)) as proxy:
        server.client.create_bucket(Bucket=BUCKET)
        os.environ["AWS_ENDPOINT_URL"] = proxy.endpoint
        yield Served(server, proxy)


@contextmanager
def serve(options: Options, delay: float) -> Iterator[Store]:
    os.environ.update(PEER_VARIABLES)
    options.prepared.mkdir(parents=True, exist_ok=True)
    with (
        tempfile.TemporaryDirectory(dir=options.prepared) as scratch,
        serve_s3(Path(scratch, "server"), delay) as s3,
        loopback_servers().Nginx(Path(scratch, "web"), scratch) as web,
        closing(type(s3.proxy)(web.port, delay)) as web_proxy,
    ):
        yield Store(options, Path(scratch), s3, Served(web, web_proxy))
