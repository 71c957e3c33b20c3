"""The facts that `inspect` shows. Each group says whether it is exact, and how much was read."""

from __future__ import annotations

import functools
import io
import warnings
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from typing import Any, NamedTuple, TypeVar

import numpy as np

from stoker import _core
from stoker._cli.stored import extent_of, holders_of, members_of, pick_samples
from stoker._cli.values import pick_cheaply, read_values
from stoker._fields import parse
from stoker._files import Files, Members
from stoker._parallel import Job
from stoker._pillow.formats import open_image
from stoker._pillow.private import limits, module
from stoker._ragged import Ragged
from stoker._source import Column, Indices, Source
from stoker._storage import Row, Values

# Most headers end within this. For the others the whole file is read.
_HEAD_BYTES = 1 << 15
_READS_AT_ONCE = 4096

Result = TypeVar("Result")


class Header(NamedTuple):
    format: str
    mode: str
    width: int
    height: int


def _read_each(title: str, read: Callable[[int], Result], samples: Indices) -> Iterator[Result]:
    """Leaves out the samples that give None."""
    with Job(title, len(samples), " samples") as job:

        def task(sample: int) -> Result:
            job.advance(1)
            return read(sample)

        for first in range(0, len(samples), _READS_AT_ONCE):
            results = job.map(task, samples[first : first + _READS_AT_ONCE].tolist())
            yield from (each for each in results if each is not None)


def _parse_header(encoded: bytes) -> Header | None:
    limits.max_pixels = _core.MAX_PIXELS
    # Pillow's plugins raise all kinds of exception at damage.
    with suppress(Exception):
        if encoded.startswith(b"\x89PNG"):
            image = module("PngImagePlugin").PngImageFile(io.BytesIO(encoded))
        else:
            image = open_image(encoded)
        return Header(image.format or "HEIC", image.mode, *image.size)
    return None


def _header_of(storage: Members | Files, sample: int) -> Header | None:
    extent = extent_of(storage, sample)
    if extent is None:
        return None
    return _parse_header(extent.read(_HEAD_BYTES)) or _parse_header(extent.read())


def _spread(values: list[int]) -> dict[str, int] | None:
    if not values:
        return None
    return {"least": min(values), "median": int(np.median(values)), "most": max(values)}


def _headers_in_files(storage: Members | Files, samples: Indices) -> list[Header | None]:
    return list(_read_each("Reading headers", functools.partial(_header_of, storage), samples))


def _describe_pictures(found: list[Header | None], samples: Indices, held: int) -> dict[str, Any]:
    headers = list(filter(None, found))
    return {
        "exact": len(samples) == held,
        "read": len(samples),
        "formats": dict(Counter(each.format for each in headers).most_common()),
        "modes": dict(Counter(each.mode for each in headers).most_common()),
        "width": _spread([each.width for each in headers]),
        "height": _spread([each.height for each in headers]),
        "unreadable": len(samples) - len(headers),
    }


def _describe_sizes(pieces: Iterable[Indices], held: int) -> dict[str, Any] | None:
    summaries = [(len(each), int(each.sum()), int(each.min()), int(each.max())) for each in pieces]
    if not summaries:
        return None
    counts, totals, least, most = zip(*summaries, strict=True)
    exact, mean = sum(counts) >= held, sum(totals) / sum(counts)
    return {
        "exact": exact,
        "read": sum(counts),
        "total": sum(totals) if exact else round(mean * held),
        "mean": round(mean),
        "least": min(least),
        "most": max(most),
    }


def _file_sizes(storage: Files, samples: Indices) -> Indices:
    extents = _read_each("Measuring files", functools.partial(extent_of, storage), samples)
    return np.array([extent.size for extent in extents if extent], np.int64)


def _describe_rows(column: Column, row: Row, held: int) -> tuple[Any, Any]:
    """The sizes and the pictures, of values that are all alike."""
    each = dict.fromkeys(("mean", "least", "most"), row.nbytes)
    sizes = {"exact": True, "read": held, "total": row.nbytes * held, **each}
    if column.kind != "image":
        return sizes, None
    height, width, channels = row.shape
    header = Header("pixels", f"{channels} x {row.dtype}", width, height)
    pictures = _describe_pictures([header], np.zeros(1, np.int64), 1)
    counts = {"formats": {header.format: held}, "modes": {header.mode: held}}
    return sizes, pictures | {"read": held, **counts}


def _describe_values(source: Source, column: Column, most: int) -> tuple[Any, Any]:
    """The sizes and the pictures, of bytes that only an engine can read."""
    samples, sizes, headers = pick_cheaply(source, column, most), [], []
    for value in read_values(source, column, samples):
        if value is not None:
            sizes.append(len(value))
            headers.append(_parse_header(value) if column.kind == "image" else None)
    pictures = _describe_pictures(headers, samples, source.size) if column.kind == "image" else None
    return _describe_sizes([np.array(sizes)] if sizes else [], source.size), pictures


def describe_field(source: Source, column: Column, names: list[str], most: int) -> dict[str, Any]:
    """Reads `most` samples at most."""
    storage, held, sizes, pictures = column.storages[0], source.size, None, None
    samples = pick_samples(held, most)
    with warnings.catch_warnings(action="ignore"):  # Pillow's, of headers that were cut short
        if isinstance(storage, Members):
            holders = holders_of(storage)
            held, samples = len(holders), holders[pick_samples(len(holders), most)]
            sizes = _describe_sizes((sizes for _, sizes in members_of(storage)), held)
        elif isinstance(storage, Files):
            sizes = _describe_sizes([_file_sizes(storage, samples)], held)
        elif storage.in_memory is None and storage.row:
            sizes, pictures = _describe_rows(column, storage.row, held)
        elif storage.in_memory is None and column.kind != "object":
            sizes, pictures = _describe_values(source, column, most)
        if column.kind == "image" and isinstance(storage, Members | Files):
            pictures = _describe_pictures(_headers_in_files(storage, samples), samples, held)
    return {
        "names": names,
        "kind": column.kind,
        "samples": held,
        "bytes": sizes,
        "pictures": pictures,
    }


def _label_of(column: Column, storage: Members | Files, sample: int) -> int | None:
    extent = extent_of(storage, sample)
    stored = extent.read() if extent else b""
    # Damage to gzip raises several kinds of exception.
    with suppress(Exception):
        return int(parse(column, stored, _HEAD_BYTES))
    return None


def describe_classes(source: Source, samples: Indices) -> dict[str, Any] | None:
    """The samples are read if the index does not hold the labels."""
    column = source.columns.get("label") or source.columns.get("labels")
    storage, read, unit = column and column.storage, source.size, "samples"
    labels: Any
    if isinstance(storage, np.ndarray):
        labels = storage
    elif isinstance(storage, Values) and isinstance(storage.values, Ragged):
        labels, unit = storage.values.rows, "objects"
    elif column and column.kind == "integer" and isinstance(storage, Members | Files):
        reader = functools.partial(_label_of, column, storage)
        labels, read = list(_read_each("Reading labels", reader, samples)), len(samples)
    elif column and column.row and not column.row.shape and column.row.dtype.kind in "biu":
        if column.storages[0].remote:
            samples = pick_cheaply(source, column, len(samples))
        else:
            samples = np.arange(source.size)
        good = (each for each in read_values(source, column, samples) if each is not None)
        labels, read = np.fromiter(good, np.int64), len(samples)
    else:
        return None
    names = dict(enumerate(source.classes or ()))
    values, counts = (each.tolist() for each in np.unique(labels, return_counts=True))
    found = dict.fromkeys(names, 0) | dict(zip(values, counts, strict=True))
    return {
        "exact": read == source.size,
        "read": read,
        "unit": unit,
        "counts": [
            {"label": label, "name": names.get(label), "count": count}
            for label, count in found.items()
        ],
    }
