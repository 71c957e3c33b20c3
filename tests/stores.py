"""Small stores with every kind of field. A row follows from its number."""

import functools
from pathlib import Path

import numpy as np

import stoker
from stoker._store import layout

SCHEMA = {
    "image": stoker.Image(),
    "label": stoker.ClassLabel(["cat", "dog", "émeu"]),
    "depth": stoker.Tensor((2, 3), "float32"),
    "caption": stoker.Text(),
}
# Shards of 4 rows, or for labels 8, whose chunks have 2.
SMALL = {"MOST_FILES": 4, "MOST_TEXTS": 4, "MOST_TENSOR_CHUNKS": 4, "CHUNK_BYTES": 16}


def use_small_shards(assign=setattr):
    for name, value in SMALL.items():
        assign(layout, name, value)


@functools.cache
def pixels(number):
    shape = (2 + number % 3, 3, 3)
    return (np.arange(np.prod(shape)) * 7 + number).astype(np.uint8).reshape(shape)


def rows(numbers):
    numbers = np.array(list(numbers), np.int64)
    return {
        "image": list(map(pixels, numbers.tolist())),
        "label": numbers % 3,
        # Row 0 is all fill.
        "depth": (numbers[:, None, None] * np.arange(6).reshape(2, 3)).astype(np.float32),
        "caption": ["é" * (number % 4) + str(number or "") for number in numbers.tolist()],
    }


def make(url, count, **options):
    with stoker.create(url, SCHEMA, **options) as store:
        store.append(rows(range(count)))
    return url


def same(found, expected):
    pairs = zip(found, expected, strict=True)
    return len(found) == len(expected) and all(np.array_equal(a, b) for a, b in pairs)


def assert_holds(store, numbers):
    for name, expected in rows(numbers).items():
        assert same(store[name][:], expected), name


def contents(folder):
    """Of every file, and None for every folder."""
    return {
        str(path.relative_to(folder)): path.read_bytes() if path.is_file() else None
        for path in Path(folder).rglob("*")
    }
