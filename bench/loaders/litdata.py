"""LitData, which reads a format of its own."""

import tarfile
from collections.abc import Callable, Iterator
from typing import Any

from litdata import StreamingDataLoader, StreamingDataset
from litdata.streaming import downloader
from litdata.streaming.cache import Cache

from bench.job import Epochs, Job
from bench.loaders.torch_common import bytes_transform, normalized_epochs

# Near the size of the shards, so that ranks divide the data as finely.
CHUNK_BYTES = "32MB"
CHUNKS_AHEAD = 4

# The benchmark's server has no TLS, and LitData has no option to tell its client so.
downloader._OBSTORE_CLIENT_OPTIONS["allow_http"] = True


def convert(shards: list[str], folder: str) -> dict[str, Any]:
    """Keeps each picture's bytes as they are."""
    chunks = Cache(folder, chunk_bytes=CHUNK_BYTES)
    for index, sample in enumerate(_samples(shards)):
        chunks[index] = sample
    chunks.done()
    chunks.merge()
    return {}


def _samples(shards: list[str]) -> Iterator[dict[str, Any]]:
    sample: dict[str, Any] = {}
    for shard in shards:
        with tarfile.open(shard) as archive:
            for member in archive:
                content = archive.extractfile(member).read()
                is_label = member.name.endswith(".cls")
                sample |= {"label": int(content)} if is_label else {"image": content}
                if len(sample) == 2:
                    yield sample
                    sample = {}


def make_loader(job: Job, load: Callable[[bytes], Any]) -> StreamingDataLoader:
    samples = StreamingDataset(
        job.paths[0],
        shuffle=True,
        drop_last=False,
        max_pre_download=CHUNKS_AHEAD,
        # What it chooses for pictures. For plain bytes it would deserialise each many times over.
        batch_decode=1,
        transform=lambda sample: (load(sample["image"]), sample["label"]),
        **job.options,
    )
    return StreamingDataLoader(samples, batch_size=job.batch_size, num_workers=job.threads)


def build(job: Job) -> Epochs:
    return normalized_epochs(make_loader(job, bytes_transform(job.recipe)))
