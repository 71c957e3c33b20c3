"""Arrays of seeded random layouts, written by zarr-python or tensorstore."""

import warnings

import numpy as np

from shard_files import BYTES, CRC, ZSTD, listed, sharded
from stoker._zarr import read_rows

NUMBERS = ["bool", "uint8", "int16", "uint32", "int64", "float16", "float64", "complex64"]
BIG = {"name": "bytes", "configuration": {"endian": "big"}}
GZIP = {"name": "gzip", "configuration": {"level": 1}}
_BLOSC = {"cname": "lz4", "clevel": 1, "shuffle": "shuffle", "typesize": 2, "blocksize": 0}
BLOSC = {"name": "blosc", "configuration": _BLOSC}


def pick(rng, options):
    return options[rng.integers(len(options))]


def shapes(rng):
    """Of the array, a file and a chunk."""
    axes = rng.integers(1, 5)
    chunk = rng.integers(1, 5, axes)
    file = chunk * rng.integers(1, 4, axes)
    shape = np.maximum(1, file * rng.uniform(0.3, [3, *[1.6] * (axes - 1)])).astype(int)
    if rng.random() < 0.3:
        chunk[1:] = file[1:] = shape[1:]
    return shape.tolist(), file.tolist(), chunk.tolist()


def codecs_of(rng, axes):
    order = {"name": "transpose", "configuration": {"order": rng.permutation(axes).tolist()}}
    compressors = [[], [CRC], [ZSTD], [ZSTD, CRC], [CRC, GZIP], [BLOSC], [GZIP, BLOSC, CRC]]
    return [*[order] * pick(rng, [0, 0, 1, 2]), pick(rng, [BYTES, BIG]), *pick(rng, compressors)]


def in_shards(rng, chunk, codecs):
    index = pick(rng, [[BYTES, CRC], [BYTES], [BIG, CRC]])
    return sharded(chunk, codecs, index, index_location=pick(rng, ["start", "end"]))


def values_of(rng, shape, dtype, fill):
    """With whole chunks of fill, which the writers leave out."""
    numbers = rng.integers(0, 2 if dtype == "bool" else 200, shape)
    values = (numbers * (1 + 2j) if dtype == "complex64" else numbers).astype(dtype)
    values[tuple(slice(*sorted(rng.integers(0, side + 1, 2))) for side in shape[:2])] = fill
    return values


def by_tensorstore(folder, seed):
    import tensorstore

    rng = np.random.default_rng(seed)
    shape, file, chunk = shapes(rng)
    dtype = pick(rng, NUMBERS)
    codecs = codecs_of(rng, len(shape))
    depth = pick(rng, [0, 1, 1, 1, 2])
    if depth == 2:
        codecs = in_shards(rng, [1, *chunk[1:]], codecs)
    if depth:
        codecs = in_shards(rng, chunk, codecs)
    fill = {"bool": True, "complex64": [3, 0]}.get(dtype, 3)
    metadata = {
        "shape": shape,
        "data_type": dtype,
        "fill_value": fill,
        "chunk_grid": {"name": "regular", "configuration": {"chunk_shape": file}},
        "chunk_key_encoding": {"name": pick(rng, ["default", "v2"])},
        "codecs": codecs,
    }
    values = values_of(rng, shape, dtype, 3)
    spec = {"driver": "zarr3", "kvstore": f"file://{folder}", "metadata": metadata}
    context = tensorstore.Context({"file_io_sync": False})
    tensorstore.open(spec, create=True, context=context).result().write(values).result()
    return values


def by_zarr(folder, seed):
    import numcodecs
    import zarr

    rng = np.random.default_rng(seed)
    shape, file, chunk = shapes(rng)
    dtype = pick(rng, [*NUMBERS, ">i4", ">c16", ">U3", "S3", str, str, str, str])
    fill = "3" if dtype in (str, ">U3") else b"3" if dtype == "S3" else 3
    values = values_of(rng, shape, "U3" if dtype is str else dtype, fill)
    if seed % 2:
        classes = [numcodecs.Zstd, numcodecs.Zlib, numcodecs.GZip, numcodecs.Blosc, numcodecs.LZ4]
        options = {
            "zarr_format": 2,
            "chunks": file,
            "order": pick(rng, "CF"),
            "compressors": pick(rng, [None, *(each() for each in classes)]),
            "chunk_key_encoding": {"name": "v2", "separator": pick(rng, "./")},
        }
    else:
        compressors = pick(rng, [None, [ZSTD], [GZIP, CRC], [BLOSC]])
        options = {"chunks": chunk, "shards": pick(rng, [None, file]), "compressors": compressors}
    with warnings.catch_warnings(action="ignore"):
        array = zarr.create_array(folder, shape=shape, dtype=dtype, fill_value=fill, **options)
        array[...] = values
    return np.char.encode(values).astype(object) if dtype is str else values


def check_reads(array, values, seed, threads=2):
    rng = np.random.default_rng(seed)
    start, end = sorted(rng.integers(0, len(values) + 1, 2).tolist())
    for rows in (range(len(values)), range(start, end), rng.integers(0, len(values), 9)):
        read, expected = read_rows(array, rows, threads), values[np.array(rows, int)]
        if values.dtype == object:
            assert listed(read) == expected.ravel().tolist()
        else:
            assert (read.dtype, read.shape) == (values.dtype.newbyteorder("="), expected.shape)
            assert np.array_equal(read, expected)
