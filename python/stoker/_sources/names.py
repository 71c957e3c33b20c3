"""What a file's name says about its contents."""

from __future__ import annotations

from collections.abc import Collection, Mapping, Sequence

from stoker._source import Kind

PICTURE_SUFFIXES = frozenset(
    {"jpg", "jpeg", "jpe", "jfif", "mpo", "png", "apng", "webp", "gif", "bmp", "tif", "tiff"}
    | {"ppm", "pgm", "pbm", "pnm", "avif", "heic", "heif", "hif", "jp2", "j2k", "tga", "qoi"}
)
VIDEO_SUFFIXES = frozenset({"mp4", "m4v", "mov", "webm", "mkv", "avi"})
_SHARD_ENDINGS = (".tar", ".tar.gz", ".tgz", ".tar.bz2", ".tbz2", ".tar.xz", ".txz")
_TABLE_SUFFIXES = frozenset({"parquet", "parq", "pq", "arrow", "arrows", "feather", "ipc"})
# As pandas' manual names them. The codec is that of the pages.
_TABLE_ENDINGS = tuple(
    f".parquet.{codec}" for codec in ("gzip", "gz", "snappy", "zstd", "zst", "brotli", "lz4")
)

# A regular expression for what folders of splits are called.
SPLIT_WORD = r"train(ing)?|val(id(ation)?)?|test(ing)?|dev|eval"

# The label among several, as in CIFAR-100, where the other is "coarse_label".
FINE_LABEL = "fine_label"

# Holds the stored index of the shards beside it.
INDEX_FOLDER = "_stoker"

# src/source/tar_names.c has the same junk, for archives.
_JUNK = frozenset(
    {".ds_store", ".ipynb_checkpoints", ".appledouble", ".git", "__macosx", "@eadir", "lost+found"}
)

_DECODED: dict[str, Kind] = {
    **dict.fromkeys(("cls", "cls2", "index", "inx", "id"), "integer"),
    **dict.fromkeys(("txt", "text", "transcript"), "text"),
    **dict.fromkeys(("json", "jsn"), "json"),
    "npy": "npy",
}

# A folder that has one of these is a Zarr array or group.
ZARR_FILES = ("zarr.json", ".zarray", ".zgroup")
_EXAMPLES = 3


def suffix_of(name: str) -> str:
    """What follows the last dot of a path's last component, in lower case."""
    _, dot, suffix = name.rpartition(".")
    return suffix.lower() if dot and "/" not in suffix else ""


def is_picture(name: str) -> bool:
    return suffix_of(name) in PICTURE_SUFFIXES


def count_videos(ignored: Mapping[str, int]) -> int:
    return sum(ignored.get(suffix, 0) for suffix in VIDEO_SUFFIXES)


def names_a_video(field: str) -> bool:
    return field == "video" or is_video(f".{field}")


def is_video(name: str) -> bool:
    return suffix_of(name) in VIDEO_SUFFIXES


def is_shard(name: str) -> bool:
    return name.lower().endswith(_SHARD_ENDINGS)


def is_table(name: str) -> bool:
    return suffix_of(name) in _TABLE_SUFFIXES or name.lower().endswith(_TABLE_ENDINGS)


def is_junk(name: str) -> bool:
    """Whether an operating system or a tool left this file or folder behind."""
    return name.startswith("._") or name.lower() in _JUNK or name == INDEX_FOLDER


def kind_of(extension: str) -> tuple[Kind, bool]:
    """How to read a file with an extension such as "seg.png", and whether it is gzipped."""
    parts = extension.split(".")
    if parts[-1] == "gz" and len(parts) > 1 and parts[-2] in _DECODED:
        return _DECODED[parts[-2]], True
    if parts[-1] in PICTURE_SUFFIXES or extension == "image":
        return "image", False
    return _DECODED.get(parts[-1], "bytes"), False


def shared_depth(folders: Collection[tuple[str, ...]]) -> int:
    """How many leading components all the folders have in common."""
    first, last = min(folders), max(folders)
    return next((depth for depth, name in enumerate(first) if name != last[depth]), len(first))


def shared_folder(paths: Sequence[str]) -> str:
    """The longest start of all the paths that ends in a slash."""
    if not paths:
        return ""
    extremes = [tuple(path.split("/")[:-1]) for path in (min(paths), max(paths))]
    return "".join(f"{name}/" for name in extremes[0][: shared_depth(extremes)])


def first_few(paths: Sequence[str]) -> str:
    """For a message."""
    return ", ".join(paths[:_EXAMPLES]) + (", ..." if len(paths) > _EXAMPLES else "")


def describe_ignored(ignored: Mapping[str, int]) -> str:
    """The end of a message about finding no data."""
    commonest = sorted(ignored, key=lambda suffix: -ignored[suffix])[:5]
    counts = [f"{ignored[s]} " + (f".{s}" if s else "without an extension") for s in commonest]
    return f" (files ignored: {', '.join(counts)})" if counts else ""
