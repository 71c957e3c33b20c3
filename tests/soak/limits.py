"""Inputs past the limits that the docs state.

Each case makes its input, and gives the call that must refuse it and a part of the message.
"""

import bz2
import functools
import io
import json
import lzma
import re
import struct
import tarfile
import time
import zlib

import numpy as np
import pyarrow as pa

import stoker
import videos
from archives import write_tar
from coco_files import write_segmentations
from png_files import chunk
from samples import encode, picture, write_hollow_shard
from soak.corpus import Corpus, write_array
from soak.scenario import MEBIBYTE, cap_memory, in_child, is_clear, scenario, status_bytes

ADDRESS_SPACE, MOST_MEMORY, MOST_SECONDS = 1024 * MEBIBYTE, 128 * MEBIBYTE, 3
SIDE = 20_000
DEPTH = 200_000
NESTED = "[" * DEPTH + "]" * DEPTH


def load(source, fields=None, **options):
    with stoker.Loader(stoker.open(source), 1, fields=fields, threads=2, **options) as loader:
        next(iter(loader))


def loading(source, *fields, **options):
    return functools.partial(load, source, fields or None, **options)


def stating_size(format, marker, offset, size):
    file = encode(picture(16, 16), format)
    start = file.index(marker) + offset
    return file[:start] + size + file[start + len(size) :]


def pixels(folder):
    header = chunk(b"IHDR", struct.pack(">IIBBBBB", SIDE, SIDE, 8, 2, 0, 0, 0))
    files = {
        "JPEG": stating_size("JPEG", b"\xff\xc0", 5, struct.pack(">HH", SIDE, SIDE)),
        "PNG": stating_size("PNG", b"IHDR", -4, header),
        "GIF": stating_size("GIF", b"GIF", 6, struct.pack("<HH", SIDE, SIDE)),
        "BMP": stating_size("BMP", b"BM", 18, struct.pack("<II", SIDE, SIDE)),
        "TIFF": stating_size("TIFF", b"\0\1\4\0\1\0\0\0", 8, struct.pack("<I", 2**26)),
    }
    for name, file in files.items():
        yield name, loading({"image": [file]}), "max_pixels"
    yield (
        "WebP",
        loading({"image": [encode(picture(99, 99), "WEBP")]}, max_pixels=999),
        "max_pixels",
    )
    video = {"video": [videos.encode("h264.mp4", 2)]}
    yield "video", loading(video, clip=stoker.Clip(1, start="center"), max_pixels=999), "max_pixels"
    coco = write_segmentations(folder, 300, 300, [[[0, 0, 299, 0, 299, 299]]] * 50)
    yield "masks", loading(coco, "image", "masks", max_pixels=10**5), "max_pixels"


def scans(folder):
    file = encode(picture(2000, 2000) // 64, progressive=True)
    last = file[file.rindex(b"\xff\xc4") : -2]
    yield "lowered", loading({"image": [file]}, max_scans=3), "max_scans"
    yield "repeated", loading({"image": [file[:-2] + last * 200 + file[-2:]]}), "progression"


def member_size(folder):
    yield "tar", loading(write_hollow_shard(folder / "a.tar", [3 << 30]), "bin"), "max_bytes"
    with open(folder / "a.jpg", "wb") as file:
        file.truncate(3 << 30)
    yield "file", loading(folder / "a.jpg"), "max_bytes"
    header = tarfile.TarInfo("a.bin")
    header.size = 2**49
    (folder / "b.tar").write_bytes(header.tobuf(tarfile.GNU_FORMAT) + bytes(1024))
    yield "index", loading(folder / "b.tar"), "limit|truncated|TiB"
    little = {"name": "bytes", "configuration": {"endian": "little"}}
    write_array(folder / "zarr", [b"a"], [2, 2**32], [1, 2**32], "uint8", little, 0)
    yield "Zarr chunk", loading(folder / "zarr"), "limit is 2,147,483,648"
    with open(folder / "d.tar", "wb") as file:
        file.write(write_tar(folder / "c.tar", {"a.txt": b"a"}).read_bytes())
        file.truncate(1 << 36)
    yield "zeros", loading(folder / "d.tar"), "zeros"


def name_length(folder):
    for name, format in (("pax", tarfile.PAX_FORMAT), ("GNU", tarfile.GNU_FORMAT)):
        for length in (5000, 2 << 20):
            path = write_tar(
                folder / f"{name}{length}.tar", {"a" * length + ".txt": b""}, "w", format
            )
            yield f"{name} {length}", loading(path), "limit|longer"
    members = {f"a.{number}": b"" for number in range(1100)}
    yield "extensions", loading(write_tar(folder / "a.tar", members)), "1,?024"


def nesting(folder):
    yield "member", loading(write_tar(folder / "a.tar", {"a.json": NESTED.encode()})), "'json'"
    (folder / "coco.json").write_text(f'{{"images": {NESTED}}}')
    yield "COCO", loading(folder / "coco.json"), "coco.json"
    (folder / "zarr").mkdir()
    (folder / "zarr" / "zarr.json").write_text(f'{{"attributes": {NESTED}}}')
    yield "Zarr", loading(folder / "zarr"), "zarr.json"
    features = pa.table({"x": [1]}).replace_schema_metadata({"huggingface": NESTED})
    yield "features", loading(features, "y"), "'y'"
    deep = functools.reduce(lambda value, _: [value], range(40), 1)
    yield "collate", lambda: stoker.collate(pa.table({"x": [deep]})), "16"
    yield "axes", loading({"x": np.zeros([1] * 12)}), "axes"
    yield "braces", loading("{a," * 5000 + "b" + "}" * 5000), "braces"
    for level in range(12):
        (folder / "links" / str(level)).mkdir(parents=True)
        for name in "ab":
            (folder / "links" / str(level) / name).symlink_to(f"../{level + 1}")
    yield "links", loading(folder / "links"), "links"


def unpacked_size(folder):
    header = tarfile.TarInfo("a.bin")
    header.size = 4 << 30
    gzip = functools.partial(zlib.compress, wbits=31)
    for suffix, pack in (("gz", gzip), ("bz2", bz2.compress), ("xz", lzma.compress)):
        zeros = pack(bytes(16 * MEBIBYTE))
        (path := folder / f"a.tar.{suffix}").write_bytes(pack(header.tobuf()) + zeros * 64)
        yield suffix, loading(path), "unpack"
    member = {"a.json.gz": gzip(bytes(16 * MEBIBYTE)) * 200}
    path = write_tar(folder / "b.tar", member)
    yield "member", loading(path, max_bytes=32 * MEBIBYTE), "json.gz.*max_bytes"
    file = io.BytesIO()
    np.lib.format.write_array_header_1_0(
        file, {"descr": "<f8", "fortran_order": False, "shape": (2**40,)}
    )
    yield "npy", loading(write_tar(folder / "c.tar", {"a.npy": file.getvalue()})), "npy"
    (folder / "zarr").mkdir()
    with open(folder / "zarr" / "zarr.json", "wb") as file:
        file.truncate(4 << 30)
    yield "Zarr metadata", loading(folder / "zarr"), "zarr.json"


def brace_range(folder):
    patterns = ("{0..1000000}", "{0..99999999999999999999}", "{0..999}" * 3, "{a,b}" * 64)
    for pattern in (*patterns, "{0.." + "9" * 5000 + "}", "{{0..999},a}{{0..999},a}", "{A..z}" * 9):
        yield pattern[:30], loading(f"{folder}/{pattern}.tar"), "1,000,000"


def refuse(action, message):
    """Gives the CPU's seconds and the further memory that it took."""
    cap_memory(ADDRESS_SPACE)
    start, before = time.process_time(), status_bytes("VmRSS")
    try:
        action()
    except Exception as error:
        if not is_clear(error) or not re.search(message, str(error)):
            raise
    else:
        raise AssertionError("it was accepted")
    seconds, memory = time.process_time() - start, status_bytes("VmHWM") - before
    assert seconds < MOST_SECONDS and memory < MOST_MEMORY, f"{seconds:.1f} s, {memory:,} bytes"
    return json.dumps([seconds, memory])


@scenario
def limits(run):
    """Inputs past the limits on pixels, scans, sizes, names, nesting, unpacking and braces are
    refused, by the right message, within 3 s of CPU and 128 MiB."""
    Corpus.write("parquet", run.folder, 10).check_epoch()
    costs, failed = [], []
    for group in (pixels, scans, member_size, name_length, nesting, unpacked_size, brace_range):
        (folder := run.folder / group.__name__).mkdir()
        for name, action, message in group(folder):
            try:
                costs.append(json.loads(in_child(functools.partial(refuse, action, message))))
            except AssertionError:
                failed.append(f"{group.__name__}: {name}")
    assert not failed, failed
    seconds, memory = np.max(costs, axis=0)
    return f"{len(costs)} inputs; at most {seconds:.2f} s and {memory / MEBIBYTE:.0f} MiB"
