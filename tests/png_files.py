"""Writes PNG files of any form, which Pillow cannot."""

import struct
import zlib

import numpy as np

PNG_SIGNATURE = b"\x89PNG\r\n\x1a\n"
GREY, RGB, INDEXED, GREY_ALPHA, RGB_ALPHA = 0, 2, 3, 4, 6
PNG_CHANNELS = {GREY: 1, RGB: 3, INDEXED: 1, GREY_ALPHA: 2, RGB_ALPHA: 4}
# Each pass's first column and row, and its steps across and down.
ADAM7 = "0088 4088 0448 2044 0224 1022 0112"


def chunk(kind, data=b""):
    return struct.pack(">I", len(data)) + kind + data + struct.pack(">I", zlib.crc32(kind + data))


def _packed_rows(values, depth):
    flat = values.reshape(len(values), -1)
    if depth == 16:
        return flat.astype(">u2").view(np.uint8)
    bits = np.unpackbits(flat[:, :, None], axis=2)[:, :, 8 - depth :]
    return np.packbits(bits.reshape(len(values), -1), axis=1)


def _filtered(rows, pixel_bytes, filters):
    padded = np.pad(rows.astype(int), ((1, 0), (pixel_bytes, 0)))
    left, above = padded[1:, :-pixel_bytes], padded[:-1, pixel_bytes:]
    neighbours = np.stack([left, above, padded[:-1, :-pixel_bytes]])
    nearest = np.abs(left + above - neighbours[2] - neighbours).argmin(axis=0)
    guesses = [0 * left, left, above, (left + above) // 2, np.choose(nearest, neighbours)]
    kinds = np.resize(filters, (len(rows), 1))
    return np.hstack([kinds, rows - np.choose(kinds, guesses)]).astype(np.uint8).tobytes()


def scanlines(values, depth=8, interlaced=False, filters=(4, 3, 2, 1, 0, 4)):
    """What a PNG of these HWC values deflates."""
    grids = [map(int, grid) for grid in (ADAM7 if interlaced else "0011").split()]
    passes = [values[top::down, left::across] for left, top, across, down in grids]
    pixel_bytes = max(values.shape[2] * depth // 8, 1)
    rows = [_packed_rows(each, depth) for each in passes if each.size]
    return b"".join(_filtered(each, pixel_bytes, filters) for each in rows)


def png(values, colour=RGB, depth=8, *, interlaced=False, before=b"", after=b"", **options):
    """`stream` replaces the zlib stream, and `split` is the size of an IDAT chunk."""
    height, width, _ = values.shape
    header = struct.pack(">IIBBBBB", width, height, depth, colour, 0, 0, interlaced)
    stream = options.get("stream") or zlib.compress(scanlines(values, depth, interlaced), 1)
    split = options.get("split", 1000)
    pieces = [chunk(b"IDAT", stream[at : at + split]) for at in range(0, len(stream), split)]
    chunks = [chunk(b"IHDR", header), before, *pieces, after, chunk(b"IEND")]
    return PNG_SIGNATURE + b"".join(chunks)
