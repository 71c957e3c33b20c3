"""Lists the photos of an image folder or of tar shards."""

import glob
import os
import tarfile
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path, PurePosixPath

from braceexpand import braceexpand

from bench.job import BenchError

SUFFIXES = {".jpg", ".jpeg", ".png", ".webp", ".bmp", ".tif", ".tiff"}


@dataclass(frozen=True, slots=True)
class Photo:
    path: Path
    class_name: str
    member: tarfile.TarInfo | None = None

    @property
    def suffix(self) -> str:
        suffix = PurePosixPath(self.member.name if self.member else self.path).suffix.lower()
        return ".jpg" if suffix == ".jpeg" else suffix

    def read(self) -> bytes:
        if self.member is None:
            return self.path.read_bytes()
        return _read_member(_open_tar(self.path), self.member)


@dataclass(frozen=True)
class Source:
    photos: list[Photo]
    # The layouts that the data already has, when `photos` is the whole of it.
    in_place: dict[str, list[Path]]


def find(pattern: str, limit: int | None) -> Source:
    """At most `limit` photos from a folder, or from the tars that a pattern names."""
    paths = _expand(pattern)
    if not paths:
        raise BenchError(f"nothing matches {pattern}; --data takes an image folder or tar shards")
    if len(paths) == 1 and paths[0].is_dir():
        shards = sorted(paths[0].glob("*.tar"))
        source = _from_tars(shards, limit) if shards else _from_folder(paths[0], limit)
    else:
        source = _from_tars(paths, limit)
    if not source.photos:
        raise BenchError(f"{pattern} holds no images")
    return source


def _expand(pattern: str) -> list[Path]:
    if os.path.exists(pattern):
        return [Path(pattern).resolve()]
    patterns = braceexpand(os.path.expanduser(pattern))
    return [Path(name).resolve() for each in patterns for name in sorted(glob.glob(each))]


def _is_image(path: Path | PurePosixPath) -> bool:
    hidden = any(part.startswith(".") for part in path.parts)
    return path.suffix.lower() in SUFFIXES and not hidden


def _from_folder(root: Path, limit: int | None) -> Source:
    files = (
        Path(folder, name).relative_to(root)
        for folder, _, names in os.walk(root, followlinks=True)
        for name in names
    )
    names = sorted(filter(_is_image, files))
    by_class = all(len(name.parts) > 1 for name in names)
    in_place = {"folder": [root]} if by_class else {}
    if limit is not None and len(names) > limit:
        # Evenly spread, because a sorted list starts with only a few classes.
        names = [names[index * len(names) // limit] for index in range(limit)]
        in_place = {}
    return Source([Photo(root / name, _class_of(name)) for name in names], in_place)


def _class_of(name: Path) -> str:
    return name.parts[0] if len(name.parts) > 1 else name.stem.split("_")[0] or "unlabelled"


def _from_tars(paths: list[Path], limit: int | None) -> Source:
    photos: list[Photo] = []
    labelled = True
    for path in paths:
        found, has_labels = _list_tar(path)
        photos += found
        labelled &= has_labels
        if limit is not None and len(photos) > limit:
            return Source(photos[:limit], {})
    in_place = {"shards": paths} if labelled else {}
    if len(paths) == 1 and paths[0].suffix == ".tar":
        in_place["tar"] = paths
    return Source(photos, in_place)


def _list_tar(path: Path) -> tuple[list[Photo], bool]:
    """A tar's photos, and whether each has a WebDataset label."""
    try:
        archive = _open_tar(path)
        members = [member for member in archive if member.isfile()]
        labels = {
            member.name.removesuffix(".cls"): str(int(_read_member(archive, member)))
            for member in members
            if member.name.endswith(".cls") and not Path(member.name).name.startswith(".")
        }
    except (tarfile.TarError, OSError, ValueError) as error:
        raise BenchError(f"cannot read {path} as a tar of images: {error}") from error
    photos = []
    labelled = True
    for member in members:
        name = PurePosixPath(member.name)
        if _is_image(name):
            label = labels.get(member.name.removesuffix(name.suffix))
            labelled &= label is not None
            photos.append(Photo(path, label or name.parent.name or "unlabelled", member))
    return photos, labelled


@lru_cache(maxsize=1)
def _open_tar(path: Path) -> tarfile.TarFile:
    # Photos are read in order, so keeping one tar open avoids unpacking a gzip again and again.
    return tarfile.open(path)


def _read_member(archive: tarfile.TarFile, member: tarfile.TarInfo) -> bytes:
    file = archive.extractfile(member)
    assert file is not None
    return file.read()
