"""Lays the same photos out in the forms that the loaders read, outside the checkout."""

import functools
import hashlib
import io
import itertools
import os
import sys
import tarfile
import tempfile
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path

import psutil

from bench import table_files
from bench.job import BATCH_SIZE
from bench.sources import Photo, Source

FORMAT_VERSION = 1
# Enough shards for every worker of a shard-per-worker loader to get an even share.
LEAST_SHARDS = 40
MOST_BATCHES_A_SHARD = 20


def default_root() -> Path:
    cache = os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache"
    return Path(cache, "stoker-dev", "bench-data")


def cached(target: Path, write: Callable[[Path], None]) -> Path:
    """Has `write` fill the folder `target`, once. An interrupted attempt publishes nothing."""
    if not target.exists():
        target.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=target.parent) as scratch:
            draft = Path(scratch, "draft")
            draft.mkdir()
            write(draft)
            draft.rename(target)
    return target


def fingerprint(photos: list[Photo]) -> str:
    digest = hashlib.sha256(str(FORMAT_VERSION).encode())
    for photo in photos:
        status = photo.path.stat()
        name = photo.member.name if photo.member else ""
        digest.update(repr((str(photo.path), name, status.st_size, status.st_mtime_ns)).encode())
    return digest.hexdigest()[:16]


def distinct_copy(encoded: bytes, number: int) -> bytes:
    """The same pixels in other bytes, so that no cache keyed by content can serve a repeat."""
    text = f"copy {number}".encode()
    if not encoded.startswith(b"\xff\xd8"):
        return encoded + text  # The other formats state their length and ignore what follows.
    position = 2
    # JFIF and EXIF want their application segments first.
    while b"\xff\xe0" <= encoded[position : position + 2] <= b"\xff\xef":
        position += 2 + int.from_bytes(encoded[position + 2 : position + 4])
    comment = b"\xff\xfe" + (len(text) + 2).to_bytes(2) + text
    return encoded[:position] + comment + encoded[position:]


def write_tar(path: Path, members: Iterable[tuple[str, bytes]]) -> None:
    with tarfile.open(path, "w", format=tarfile.USTAR_FORMAT) as archive:
        for name, content in members:
            header = tarfile.TarInfo(name)
            header.size = len(content)
            archive.addfile(header, io.BytesIO(content))


@dataclass(frozen=True)
class Sample:
    key: str
    photo: Photo
    label: int
    copy: int

    @property
    def name(self) -> str:
        return self.key + self.photo.suffix

    def read(self) -> bytes:
        encoded = self.photo.read()
        return distinct_copy(encoded, self.copy) if self.copy else encoded


class Prepared:
    """`images` samples of a source, which is repeated if it has fewer."""

    def __init__(self, source: Source, images: int | None, root: Path, quiet: bool = False) -> None:
        self.photos = source.photos
        self.images = images or len(source.photos)
        self._in_place = source.in_place if self.images == len(source.photos) else {}
        self._folder = root / f"{fingerprint(source.photos)}-{self.images}"
        self._quiet = quiet

    def paths(self, layout: str) -> list[str]:
        """The data as a "folder" of classes, WebDataset "shards", one "tar" of images, or one of
        the layouts of `table_files`.

        A layout is written when first asked for, so a large set is copied only for a loader
        that cannot read it as it is. "any" is shards, unless a folder saves that copy.
        """
        layout = self._resolve(layout)
        if layout in self._in_place:
            return [str(path) for path in self._in_place[layout]]
        target = self._folder / layout
        if not target.exists() and not self._quiet:
            print(f"preparing {self.images:,} images in {target}", file=sys.stderr)
        writers = {"folder": self._write_folder, "shards": self._write_shards}
        if layout in table_files.WRITERS:
            writers[layout] = functools.partial(table_files.WRITERS[layout], self._samples())
        cached(target, writers.get(layout, self._write_single_tar))
        return [str(target)] if layout == "folder" else sorted(map(str, target.iterdir()))

    def part(self, images: int) -> "Prepared":
        """A shorter epoch of the same photos."""
        return Prepared(Source(self.photos, {}), images, self._folder.parent, self._quiet)

    def size(self, layout: str) -> int:
        return sum(path.stat().st_size for path in self._files(layout))

    def warm(self, layout: str) -> bool:
        """Reads a layout into the page cache, and says whether it fits there."""
        if self.size(layout) > psutil.virtual_memory().available / 2:
            return False
        buffer = bytearray(1 << 20)
        for path in self._files(layout):
            with path.open("rb", buffering=0) as file:
                while file.readinto(buffer):
                    pass
        return True

    def _files(self, layout: str) -> list[Path]:
        paths = [Path(path) for path in self.paths(layout)]
        if paths[0].is_dir():
            return [path for path in paths[0].rglob("*") if path.is_file()]
        return paths

    def _resolve(self, layout: str) -> str:
        if layout != "any":
            return layout
        return "folder" if "folder" in self._in_place else "shards"

    def _samples(self) -> Iterator[Sample]:
        classes = sorted({photo.class_name for photo in self.photos})
        labels = {name: label for label, name in enumerate(classes)}
        for index in range(self.images):
            copy, position = divmod(index, len(self.photos))
            photo = self.photos[position]
            yield Sample(f"{index:08}", photo, labels[photo.class_name], copy)

    def _write_folder(self, target: Path) -> None:
        for sample in self._samples():
            path = target / f"{sample.label:06}" / sample.name
            path.parent.mkdir(exist_ok=True)
            if sample.copy or sample.photo.member:
                path.write_bytes(sample.read())
            else:
                path.symlink_to(sample.photo.path)

    def _write_shards(self, target: Path) -> None:
        batches = min(max(self.images // BATCH_SIZE // LEAST_SHARDS, 1), MOST_BATCHES_A_SHARD)
        samples = self._samples()
        for number in range(-(-self.images // (batches * BATCH_SIZE))):
            share = itertools.islice(samples, batches * BATCH_SIZE)
            write_tar(target / f"{number:06}.tar", _webdataset_members(share))

    def _write_single_tar(self, target: Path) -> None:
        members = ((sample.name, sample.read()) for sample in self._samples())
        write_tar(target / "images.tar", members)


def _webdataset_members(samples: Iterable[Sample]) -> Iterator[tuple[str, bytes]]:
    for sample in samples:
        yield f"{sample.key}.cls", str(sample.label).encode()
        yield sample.name, sample.read()
