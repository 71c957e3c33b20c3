"""The same samples as each kind of data, and what Pillow and PyAV say that they are.

A sample's picture and label follow from its number, and together they tell it from any other.
"""

import functools
import json
from collections import deque
from dataclasses import dataclass
from pathlib import Path

import numcodecs
import numpy as np
import pyarrow as pa

import stoker
import videos
from archives import write_files
from far_away import far_away
from samples import encode, picture, pillow_decode, write_shard
from stoker import transforms as T
from table_files import pictures, write_table

PICTURES, VIDEOS = 61, 7
PER_LABEL, PER_FILE = 50, 100
CROP, FRAMES = 16, 2
TINY, USUAL = 16, 96
KINDS = ("tar", "gzip", "remote", "folder", "parquet", "arrow", "zarr", "store", "video")


@functools.cache
def originals(is_video, side):
    """The files, and the middle of each as the reference decodes it."""
    if is_video:
        formats = ("h264.mp4", "mpeg4.avi", "vp8.webm")
        files = [videos.encode(formats[n % 3], 4, first=9 * n) for n in range(VIDEOS)]
        middles = [videos.every_frame(each)[1 : 1 + FRAMES, :, 24:40, 40:56] for each in files]
        return files, np.stack(middles)
    formats = [("JPEG", {"quality": 92})] * 5 + [("JPEG", {"progressive": True})]
    formats += [("PNG", {}), ("WEBP", {})]
    files, middles = [], []
    for number in range(PICTURES):
        top, left = (side - CROP) // 2 + number % 3, (side - CROP) // 2 + number % 5
        name, options = formats[number % len(formats)]
        files.append(encode(picture(CROP + 2 * top, CROP + 2 * left, number), name, **options))
        middles.append(pillow_decode(files[-1])[top : top + CROP, left : left + CROP])
    return files, np.stack(middles)


def _parts(files, size):
    for start in range(0, len(files), size):
        yield start // size, np.arange(start, min(start + size, len(files)))


def _write_shards(folder, files, per_file, extension="jpg", suffix="tar"):
    for part, numbers in _parts(files, per_file):
        samples = {
            f"{n:07}": {extension: files[n], "cls": b"%d" % (n // PER_LABEL)} for n in numbers
        }
        path = write_shard(folder / f"{part:05}.{suffix}", samples)
        if suffix == "tar.gz":
            path.write_bytes(numcodecs.GZip().encode(path.read_bytes()))


def _write_folder(folder, files, per_file):
    write_files(folder, {f"{n // PER_LABEL:05}/{n:07}.jpg": each for n, each in enumerate(files)})


def _write_tables(folder, files, per_file, suffix):
    for part, numbers in _parts(files, per_file):
        columns = {"image": pictures([files[n] for n in numbers]), "label": numbers // PER_LABEL}
        write_table(folder / f"{part:05}.{suffix}", pa.table(columns), max(per_file // 4, 1))


def write_array(folder, chunks, shape, chunk_shape, data_type, serializer, fill):
    """Version 3, from chunks that are serialised already."""
    metadata = {
        "zarr_format": 3,
        "node_type": "array",
        "shape": shape,
        "data_type": data_type,
        "chunk_grid": {"name": "regular", "configuration": {"chunk_shape": chunk_shape}},
        "chunk_key_encoding": {"name": "default"},
        "fill_value": fill,
        "codecs": [serializer, {"name": "zstd", "configuration": {"level": 1, "checksum": True}}],
    }
    zstd = numcodecs.Zstd(1, checksum=True)
    files = {f"c/{number}": zstd.encode(chunk) for number, chunk in enumerate(chunks)}
    write_files(folder, files | {"zarr.json": json.dumps(metadata).encode()})


def _write_zarr(folder, files, per_file):
    (folder / "zarr.json").write_text('{"zarr_format": 3, "node_type": "group"}')
    padded = np.array(files + [b""] * (-len(files) % per_file), object).reshape(-1, per_file)
    shapes = [len(files)], [per_file]
    chunks = map(numcodecs.VLenBytes().encode, padded)
    write_array(folder / "image", chunks, *shapes, "bytes", {"name": "vlen-bytes"}, [])
    labels = np.arange(padded.size).reshape(padded.shape) // PER_LABEL
    little = {"name": "bytes", "configuration": {"endian": "little"}}
    write_array(folder / "label", labels, *shapes, "int64", little, 0)


def _write_store(folder, files, per_file):
    # An Image would refuse most damaged files.
    schema = {"image": stoker.Bytes(), "label": stoker.Tensor((), "int64")}
    with stoker.create(folder, schema, fsync=False) as store:
        store.append({"image": files, "label": np.arange(len(files)) // PER_LABEL})


WRITERS = {
    "tar": _write_shards,
    "gzip": functools.partial(_write_shards, suffix="tar.gz"),
    "remote": _write_shards,
    "folder": _write_folder,
    "parquet": functools.partial(_write_tables, suffix="parquet"),
    "arrow": functools.partial(_write_tables, suffix="arrow"),
    "zarr": _write_zarr,
    "store": _write_store,
    "video": functools.partial(_write_shards, extension="mp4"),
}


@dataclass
class Corpus:
    kind: str
    folder: Path
    count: int
    middles: np.ndarray

    @classmethod
    def write(cls, kind, parent, count, side=USUAL, per_file=PER_FILE, change=None):
        """`change` takes the list of the samples' files, and edits it."""
        distinct, middles = originals(kind == "video", side)
        files = [distinct[number % len(distinct)] for number in range(count)]
        if change:
            change(files)
        (folder := parent / kind).mkdir(parents=True)
        WRITERS[kind](folder, files, per_file)
        return cls(kind, folder, count, middles)

    def files(self):
        """Those that hold the pictures."""
        folder = self.folder / "image" if self.kind in ("zarr", "store") else self.folder
        paths = (path for path in folder.rglob("*") if path.is_file())
        return sorted(path for path in paths if path.name != "zarr.json")

    def open(self):
        """The remote kind goes through the read-ahead and the disk cache, without a server."""
        if self.kind != "remote":
            return stoker.open(self.folder)
        data, stand_ins = far_away(*self.files())
        for each in stand_ins:
            each.log = deque(maxlen=0)
        return data

    def loader(self, data=None, batch_size=16, steps=(), **options):
        usual = {"fields": ("image", "label", "index"), "shuffle": True, "threads": 2}
        if self.kind == "video":
            usual |= {"fields": ("video", "label", "index")}
            usual |= {"clip": stoker.Clip(FRAMES, start="center")}
        usual["transform"] = T.Compose([T.CenterCrop(CROP), *steps])
        data = self.open() if data is None else data
        return stoker.Loader(data, batch_size, **usual | options)

    def check(self, batch):
        """Gives the samples' numbers."""
        pixels, labels, numbers = batch
        assert np.array_equal(labels, numbers // PER_LABEL), f"wrong labels from {self.kind}"
        expected = self.middles[numbers % len(self.middles)]
        assert np.array_equal(pixels, expected), f"wrong pixels from {self.kind}"
        return numbers.tolist()

    def numbers(self, batches):
        return [number for batch in batches for number in self.check(batch)]

    def check_pass(self, loader):
        numbers = sorted(self.numbers(loader))
        assert numbers == list(range(self.count)), f"{self.kind} lost or repeated samples"

    def check_epoch(self, **options):
        with self.loader(**options) as loader:
            self.check_pass(loader)


def every_kind(parent, count, kinds=KINDS, **options):
    """A clip takes about as long as a hundred pictures, so there are fewer."""
    few = max(count // 100, min(count, 24))
    return [
        Corpus.write(kind, parent, few if kind == "video" else count, **options) for kind in kinds
    ]
