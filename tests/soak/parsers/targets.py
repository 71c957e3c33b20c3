"""Each target takes a folder, and gives a function that tries one mutation."""

import contextlib
import gzip
import hashlib
import io
import json
import pickle
import struct
import zlib

import numpy as np
import pyarrow as pa

import coco_files
import stoker
import videos
from archives import write_files, write_tar
from command_line import run as run_command
from samples import encode, picture
from soak.corpus import TINY, Corpus, originals
from soak.parsers.mutating import mutate_bytes, mutate_json, pick
from stoker import _core
from stoker._sources.patterns import MAX_EXPANSION, expand_braces
from table_files import labelled_table, write_table

ROWS = 12


def read_some(source, **options):
    """A mutation may well claim a great many samples."""
    data = stoker.open(source)
    some = data.subset(slice(2 * ROWS))
    with stoker.Loader(some, 8, threads=1, max_pixels=10**6, **options) as loader:
        list(loader)
    return data


def changing_json(path, read, seal=lambda document: document):
    document = json.loads(path.read_text())

    def attempt(rng):
        text = json.dumps(seal(mutate_json(document, rng))).encode()
        path.write_bytes(mutate_bytes(text, rng) if rng.random() < 0.05 else text)
        read()

    return attempt


def changing_bytes(paths, read):
    contents = {path: path.read_bytes() for path in paths}

    def attempt(rng):
        path = pick(list(contents), rng)
        path.write_bytes(mutate_bytes(contents[path], rng))
        read(path)

    return attempt


def stored_index(folder):
    """The contents and the tables of a stored index."""
    corpus = Corpus.write("tar", folder, ROWS)
    run_command("index", corpus.folder)
    sound = (path := corpus.folder / "_stoker" / "index").read_bytes()
    header = struct.Struct("<8sIIQ")
    magic, version, length, _ = header.unpack_from(sound)

    def attempt(rng):
        document = json.loads(sound[header.size : header.size + length])
        table = sound[header.size + length :]
        if rng.random() < 0.5:
            table = zlib.compress(mutate_bytes(zlib.decompress(table), rng))
            (entry,) = document["shards"].values()
            entry["table"] = [0, len(table), f"{_core.checksum(table):016x}"]
        else:
            document = mutate_json(document, rng)
        text = json.dumps(document).encode()
        path.write_bytes(
            header.pack(magic, version, len(text), _core.checksum(text)) + text + table
        )
        corpus.files()[0].touch()  # or the cache would answer
        read_some(corpus.folder)

    return attempt


def members(folder):
    """A tar's integers, text, JSON, `npy` arrays, their `.gz` forms, and its list of classes."""
    np.save(array := io.BytesIO(), np.eye(3))
    sound = {"cls": b" -1234567890123456789\n", "txt": "é".encode() * 9, "npy": array.getvalue()}
    sound |= {"json": b'{"a": [1.5, null]}', "npy.gz": gzip.compress(sound["npy"])}

    def attempt(rng):
        name = pick(list(sound), rng)
        classes = json.dumps(mutate_json(["a", "b"], rng) if rng.random() < 0.2 else []).encode()
        listed = {f"__stoker_classes_{hashlib.sha256(classes).hexdigest()[:16]}__": classes}
        sample = {"a.cls": b"0", f"a.{name}": mutate_bytes(sound[name], rng)}
        read_some(write_tar(folder / "a.tar", listed | sample))[0]

    return attempt


def compressed_shards(folder):
    """Shards under gzip, bzip2 and xz."""
    sample = {"a.txt": b"a" * 999, "b.txt": b"b"}
    paths = [
        write_tar(folder / f"a.tar.{each}", sample, f"w:{each}") for each in ("gz", "bz2", "xz")
    ]
    return changing_bytes(paths, read_some)


def other_pictures(folder):
    """The headers and tags of TIFF and the other formats that Pillow decodes."""
    files = {f"{name}.tif": encode(picture(9, 9), name) for name in ("TIFF", "PPM", "AVIF")}
    return changing_bytes(write_files(folder, files).iterdir(), read_some)


def coco(folder):
    """A COCO file."""
    path = coco_files.write_coco(folder)
    fields = ("image", "boxes", "labels", "masks", "mask")
    return changing_json(path, lambda: read_some(path, fields=fields)[0])


def braces(folder):
    """Brace patterns, none of which may expand past the limit."""
    parts = (*"{{{}}},,-aZ0\\*[", "..", "..", "1", "09", "{1..30}", "{a..e}", "{a,}", "9" * 9, "::")
    # Without a slash, no pattern leads further than one folder up from here.
    (inner := folder / "inner").mkdir()

    def attempt(rng):
        pattern = "".join(pick(parts, rng) for _ in range(rng.integers(1, 12)))
        assert len(expand_braces(pattern)) <= MAX_EXPANSION
        with contextlib.chdir(inner):
            stoker.open(pattern)

    return attempt


def zarr_3(folder):
    """The metadata of a sharded Zarr array of version 3."""
    with stoker.create(folder, {"x": stoker.Tensor((2, 3), "int16", "zstd")}, fsync=False) as store:
        store.append({"x": np.ones((ROWS, 2, 3), np.int16)})
    array = (folder / "x").rename(folder.with_suffix(".zarr"))
    return changing_json(array / "zarr.json", lambda: read_some(array)[0])


def zarr_2(folder):
    """That of version 2."""
    metadata = {"zarr_format": 2, "shape": [4, 3], "chunks": [2, 3], "dtype": "<i2", "order": "C"}
    metadata |= {"fill_value": 0, "compressor": {"id": "zlib", "level": 1}}
    metadata |= {"filters": [{"id": "delta", "dtype": "<i2"}], "dimension_separator": "."}
    write_files(folder, {".zarray": json.dumps(metadata).encode(), "0.0": zlib.compress(bytes(12))})
    return changing_json(folder / ".zarray", lambda: read_some(folder)[0])


def manifest(folder):
    """A store's manifest."""
    schema = {"image": stoker.Image(), "label": stoker.ClassLabel(2), "text": stoker.Text()}
    with stoker.create(folder, schema | {"x": stoker.Tensor((1,), "int8")}, fsync=False) as store:
        store.append({"image": [picture(4, 4)], "label": [1], "text": ["a"], "x": [[1]]})

    def seal(document):
        try:
            content = document["attributes"]["stoker"]
            del content["checksum"]
        except (LookupError, TypeError):
            return document
        text = json.dumps(content, sort_keys=True, separators=(",", ":"))
        content["checksum"] = hashlib.sha256(text.encode()).hexdigest()
        return document

    def read():
        read_some(folder)[0]
        store = stoker.Store(folder)
        for name in store.fields:
            store[name][:1]

    return changing_json(folder / "zarr.json", read, seal)


def _small_table():
    table = labelled_table(originals(False, TINY)[0][:3] * 2)
    return table.append_column("x", pa.array([[1.5], [], None] * 2))


def parquet(folder):
    """Parquet's footers, page headers, levels and dictionaries."""
    ways = [{}, {"compression": "none"}, {"data_page_version": "2.0", "use_dictionary": False}]
    paths = [
        write_table(folder / f"{n}.parquet", _small_table(), **way) for n, way in enumerate(ways)
    ]
    return changing_bytes(paths, lambda path: read_some(path)[0])


def arrow(folder):
    """The messages of Arrow's file and stream formats."""
    names = ("a.arrow", "a.arrows", "a.feather")
    paths = [write_table(folder / name, _small_table()) for name in names]

    def read(path):
        # pyarrow asks for as much memory as a compressed buffer states, and says so if it fails.
        try:
            read_some(path)[0]
        except pa.ArrowMemoryError as error:
            raise stoker.StorageError(str(error)) from None

    return changing_bytes(paths, read)


def features(folder):
    """Hugging Face's features, and the metadata of Arrow's and Ray's tensors."""
    table = _small_table()
    document = json.loads(table.schema.metadata[b"huggingface"])
    tensors = pa.array([[1, 2, 3, 4]] * len(table), pa.list_(pa.int8(), 4))

    def attempt(rng):
        fixed = json.dumps(mutate_json({"shape": [2, 2], "permutation": [1, 0]}, rng))
        pickled = mutate_bytes(pickle.dumps((2, 2)), rng)
        kinds = [("arrow.fixed_shape_tensor", fixed), ("ray.data.arrow_tensor", pickled)]
        keys = ("ARROW:extension:name", "ARROW:extension:metadata")
        field = pa.field("y", tensors.type, metadata=dict(zip(keys, pick(kinds, rng), strict=True)))
        if rng.random() < 0.5:
            stoker.collate(pa.table([tensors], schema=pa.schema([field])))
            return
        text = json.dumps(mutate_json(document, rng))
        read_some(table.replace_schema_metadata({"huggingface": text}))[0]

    return attempt


def video(folder):
    """The sizes and packets of MP4, MKV and AVI files, whose damage must be a bad sample."""
    files = {name: videos.encode(name, 4) for name in ("h264.mp4", "h264.mkv", "mpeg4.avi")}
    clip = stoker.Clip(2, start="center")
    paths = write_files(folder, files).iterdir()
    return changing_bytes(paths, lambda path: read_some({"video": [path.read_bytes()]}, clip=clip))


def states(folder):
    """Each version of a loader's state."""
    local, remote = (Corpus.write(kind, folder, ROWS, TINY, 4) for kind in ("tar", "remote"))
    loaders = [local.loader(None, 2), local.loader(None, 2, weights=np.ones(ROWS))]
    loaders += [remote.loader(None, 2), Corpus.write("zarr", folder, ROWS, TINY, 4).loader(None, 2)]
    saved = [(each, next(iter(each)) and each.state_dict()) for each in loaders]

    def attempt(rng):
        loader, state = pick(saved, rng)
        loader.load_state_dict(state)
        loader.load_state_dict(mutate_json(state, rng))
        local.numbers(loader)
        json.dumps(loader.state_dict())

    return attempt


TARGETS = (
    *(stored_index, members, compressed_shards, other_pictures, coco, braces, zarr_3, zarr_2),
    *(manifest, parquet, arrow, features, video, states),
)
