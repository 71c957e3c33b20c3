"""Reading and writing chunks and shards. tests/frameworks compares them with other libraries'."""

import errno
import gzip
import os
import pickle
import resource
import signal
import struct
import time
import zlib
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import numcodecs
import numpy as np
import pytest

from shard_files import (
    BYTES,
    CRC,
    MISSING,
    ZSTD,
    commit,
    describe,
    edit_index,
    listed,
    resized,
    shard_path,
    sharded,
    some_bytes,
    some_rows,
    store_array,
    summed,
)
from stoker import BadSampleError, StorageError, _core
from stoker._ragged import Ragged
from stoker._zarr import compressors, layout, pack_shards, read_rows, write_shards
from stoker._zarr.metadata_codecs import Codec

KINDS = {
    "a row a chunk": lambda n, seed=0: (some_rows(n, 3, 5, seed=seed), {}),
    "tiny rows": lambda n, seed=0: (some_rows(n, dtype=np.int64, seed=seed), {"chunk_rows": 4}),
    "zstd": lambda n, seed=0: (some_rows(n, 6, seed=seed), {"chunk_rows": 2, "zstd": True}),
    "bytes": lambda n, seed=0: (some_bytes(n, seed=seed), {}),
}


@pytest.fixture(params=KINDS)
def kind(request):
    return KINDS[request.param]


def test_crc32c_gives_the_values_of_rfc_3720():
    assert _core.crc32c(b"") == 0
    assert _core.crc32c(bytes(32)) == 0x8A9136AA
    assert _core.crc32c(b"\xff" * 32) == 0x62A8AB43
    assert _core.crc32c(bytes(range(32))) == 0x46DD794E


def test_any_changes_read_back(tmp_path, kind):
    values, options = kind(5)
    array, expected = store_array(tmp_path, values, **options), listed(values)
    rng = np.random.default_rng(0)
    for step in range(1, 25):
        kept, added = len(expected), int(rng.integers(0, 7))
        rows = np.append(rng.integers(0, kept, step % 5), np.arange(kept, kept + added))
        rows = rng.permutation(rows) if step % 2 else range(kept - step % 4, kept + added)
        values, _ = kind(len(rows), step)
        commit(array, rows, values, kept, eager=step == 1, threads=step % 3)
        expected += [None] * added
        for row, value in zip(rows, listed(values), strict=True):
            expected[row] = value
        array = resized(array, len(expected))
        assert listed(read_rows(array, range(len(expected)))) == expected
        wanted = rng.integers(0, len(expected), 20)
        assert listed(read_rows(array, wanted)) == [expected[row] for row in wanted]


@pytest.mark.parametrize("shape", [(3000, 700), (9, 300_000)])
def test_large_reads_on_threads(tmp_path, shape):
    values = np.frombuffer(np.random.default_rng(0).bytes(np.prod(shape)), np.uint8).reshape(shape)
    array = store_array(tmp_path, values, shard_rows=shape[0] // 2)
    rows = np.random.default_rng(0).integers(0, shape[0], shape[0])
    assert np.array_equal(read_rows(array, range(1, shape[0]), 3), values[1:])
    assert np.array_equal(read_rows(array, rows, 3), values[rows])
    with shard_path(array, 1).open("r+b") as file:
        file.seek(shape[1] - 1)
        file.write(bytes([values[shape[0] // 2, -1] ^ 1]))
    with pytest.raises(BadSampleError, match=rf"c\.1\.0 \(row {shape[0] // 2}\).*checksum"):
        read_rows(array, range(shape[0]), 3)


def test_long_items(tmp_path):
    values = some_bytes(30, 200_000)
    array = store_array(tmp_path, values)
    stored = read_rows(array, range(29, -1, -1), 3)
    assert isinstance(stored, Ragged)
    commit(array, range(30), listed(stored), 30)
    assert listed(read_rows(array, range(30), 3)) == values[::-1]


def test_memory_gets_the_bytes_that_a_file_does(tmp_path, kind):
    values, options = kind(13)
    array = store_array(tmp_path, values, **options)
    packed = pack_shards(array, range(3, 13), values[3:], 13)
    assert {shard: bytes(data) for shard, data in packed.items()} == {
        shard: shard_path(array, shard).read_bytes() for shard in (0, 1)
    }


def test_a_shard_has_the_documented_bytes(tmp_path):
    array = store_array(tmp_path, np.array([1, 2, 3], np.uint8), 2, 6, fill=9)
    mark = struct.pack("<8sQQQQ", b"STOKMARK", int(array.attributes["stoker_mark"], 16), 0, 3, 0)
    index = struct.pack("<6Q", 0, 6, 6, 6, MISSING, MISSING)
    expected = summed(b"\1\2") + summed(b"\3\x09") + mark + summed(index)
    assert shard_path(array, 0).read_bytes() == expected


def test_rows_past_those_kept_are_dropped(tmp_path):
    array = store_array(tmp_path, np.arange(1, 8), 4)
    commit(array, range(1), np.array([9]), 2)
    assert read_rows(replace(array, complete=False, attributes={}), range(7)).tolist() == [
        *(9, 2),
        *[0] * 5,
    ]


@pytest.mark.parametrize("rows", [range(-1, 2), range(3, 6), np.array([0, 5]), np.array([-1])])
def test_rows_outside_are_refused(tmp_path, rows):
    with pytest.raises(ValueError, match="there is no row"):
        read_rows(store_array(tmp_path, some_rows(5)), rows)


def test_wrong_writes_are_refused(tmp_path):
    array = store_array(tmp_path, some_rows(3, 2))
    for rows, values, message in [
        (range(4, 5), some_rows(1, 2), "gap after row 2"),
        (np.array([3, 3, 5]), some_rows(3, 2), "gap after row 2"),
        (range(2), some_rows(1, 2), "2 rows .* got 1 values"),
        (range(1), some_rows(1, 3), r"not uint8 of shape \(3,\)"),
    ]:
        with pytest.raises(ValueError, match=message):
            pack_shards(array, rows, values, 3)


def test_no_flip_or_truncation_is_read_as_data(tmp_path, kind):
    values, options = kind(4)
    array = store_array(tmp_path, values, shard_rows=4, **options)
    path = shard_path(array, 0)
    whole = path.read_bytes()
    mark = whole.index(b"STOKMARK")
    harmless = [*range(mark, mark + 8), *range(mark + 25, mark + 40)]
    with path.open("r+b", 0) as file:
        for place, byte in enumerate(whole):
            os.pwrite(
                file.fileno(), bytes([byte ^ (4 if place == mark + 24 else 1 << place % 8)]), place
            )
            if place in harmless:
                assert listed(read_rows(array, range(4))) == listed(values)
            else:
                with pytest.raises(BadSampleError, match=rf"cannot read {path} \(rows? \d"):
                    read_rows(array, range(4))
            os.pwrite(file.fileno(), bytes([byte]), place)
        for size in reversed(range(len(whole))):
            file.truncate(size)
            with pytest.raises(BadSampleError, match="truncated"):
                read_rows(array, range(1))


@pytest.mark.parametrize(
    ("offset", "size", "message"),
    [
        (MISSING, MISSING, "a chunk is missing"),
        (MISSING, None, "where there is none"),
        (None, MISSING, "where there is none"),
        (None, 0, "where there is none"),
        (2**40, None, "where there is none"),
        (None, 150, "where there is none"),
        (1, None, "overlap"),
        (None, 5, "has 5 bytes where there should be 6"),
    ],
)
def test_an_index_is_not_trusted(tmp_path, offset, size, message):
    array = store_array(tmp_path, some_rows(8, 2))
    edit_index(array, 0, 7, offset, size)
    with pytest.raises(BadSampleError, match=message):
        read_rows(array, range(7, 8))


def test_only_an_incomplete_array_has_fill(tmp_path):
    array = store_array(tmp_path, np.arange(16, dtype=np.int16), fill=-2)
    edit_index(array, 0, 1, MISSING, MISSING)
    shard_path(array, 1).unlink()
    rows = np.array([0, 1, 2, 9])
    assert read_rows(replace(array, complete=False), rows).tolist() == [0, -2, 2, -2]
    with pytest.raises(BadSampleError, match="a chunk is missing"):
        read_rows(array, range(8))
    with pytest.raises(StorageError, match=r"c\.1 \(rows 8 to 9\).*No such file"):
        read_rows(array, range(8, 10))


@pytest.mark.parametrize(
    "use",
    [
        lambda array: read_rows(array, range(8, 11)),
        lambda array: pack_shards(array, range(8, 9), some_rows(1), 11),
    ],
)
def test_a_shard_from_elsewhere_or_earlier_is_damage(tmp_path, use):
    array = store_array(tmp_path / "one", some_rows(10), 4)
    other = store_array(tmp_path / "other", some_rows(11), 4)
    for source, message in [
        (shard_path(array, 1), "out of date: it holds only 2 rows"),
        (shard_path(array, 0), "misplaced: it is marked as number 0"),
        (shard_path(other, 1), "another field's or store's"),
    ]:
        shard_path(array, 1).write_bytes(source.read_bytes())
        with pytest.raises(BadSampleError, match=message):
            use(resized(array, 11))


def test_damage_is_not_copied_but_can_be_overwritten(tmp_path, kind):
    values, options = kind(8)
    array = store_array(tmp_path, values, **options)
    data = shard_path(array, 0).read_bytes()
    shard_path(array, 0).write_bytes(bytes([data[0] ^ 1]) + data[1:])
    with pytest.raises(BadSampleError, match=r"cannot write .*\(rows? 0.*checksum"):
        commit(array, range(7, 8), values[7:], 8)
    commit(array, range(4), values[:4], 8)
    shard_path(array, 0).write_bytes(b"")
    commit(array, range(8), values, 8)
    assert listed(read_rows(array, range(8))) == listed(values)


def test_a_kept_index_never_meets_another_version(tmp_path):
    """The two versions have one size, and their chunks lie at other places."""
    versions = [[b"a" * 9, b"b"], [b"c", b"d" * 9]]
    array = store_array(tmp_path, versions[0])
    for step in range(1, 40):
        if step < 4:
            time.sleep(0.03)  # Only a file that has settled gets its index kept.
        assert listed(read_rows(array, range(2))) == versions[(step - 1) % 2]
        if step % 3:
            commit(array, range(2), versions[step % 2], 0)
        else:
            shard_path(array, 0).write_bytes(pack_shards(array, range(2), versions[step % 2], 0)[0])


def test_reads_during_overwrites_get_whole_versions(tmp_path):
    """The first shard changes, often after its items were measured and before they are read."""
    versions = [some_bytes(8, seed=seed) for seed in range(2)]
    array = store_array(tmp_path, versions[0] + [b""] * 200)
    with ThreadPoolExecutor(1) as pool:
        writes = [pool.submit(commit, array, range(8), each, 0) for each in versions * 15]
        while not writes[-1].done():
            items = read_rows(array, range(208), 1)
            assert [items[row].tobytes() for row in range(8)] in versions
    assert not any(write.exception() for write in writes)


def test_no_file_stays_open(tmp_path):
    array = store_array(tmp_path, some_rows(40))
    before = len(os.listdir("/proc/self/fd"))
    shard_path(array, 4).write_bytes(b"")
    read_rows(array, range(32))
    with pytest.raises(BadSampleError):
        read_rows(array, range(40))
    assert len(os.listdir("/proc/self/fd")) <= before


def test_a_pipe_in_a_files_place_does_not_hang(tmp_path):
    array = describe(tmp_path, [4], "uint8", [4], [BYTES])
    os.mkfifo(tmp_path / "c.0")
    with pytest.raises(StorageError, match="not a regular file"):
        read_rows(array, range(4))


def test_a_full_disk_and_a_short_write_are_reported(tmp_path):
    array = store_array(tmp_path, some_rows(8, 100))
    with pytest.raises(StorageError, match="No space left") as caught:
        write_shards(array, range(8), some_rows(8, 100), 0, {0: "/dev/full"})
    assert caught.value.errno == errno.ENOSPC
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (500, limits[1]))
    try:
        with pytest.raises(StorageError, match=r"cannot write .*c\.0\.0.*File too large"):
            commit(array, range(8), some_rows(8, 100), 0)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)


COMPRESSORS = {
    "zstd": numcodecs.Zstd().encode,
    "gzip": gzip.compress,
    "numcodecs.zlib": zlib.compress,
    "blosc": numcodecs.Blosc().encode,
    "numcodecs.lz4": numcodecs.LZ4().encode,
    "numcodecs.bz2": numcodecs.BZ2().encode,
    "numcodecs.lzma": numcodecs.LZMA(preset=0).encode,
}


@pytest.mark.parametrize("name", COMPRESSORS)
@pytest.mark.parametrize("in_python", [False, True])
def test_compressed_chunks_must_have_their_size(tmp_path, name, in_python):
    codecs = [BYTES, {"name": name}, *[{"name": "numcodecs.base64"}] * in_python]
    array = describe(tmp_path, [400], "uint8", [400], codecs)
    plain = some_rows(400).tobytes()

    def read(packed):
        (tmp_path / "c.0").write_bytes(numcodecs.Base64().encode(packed) if in_python else packed)
        return read_rows(array, range(400)).tobytes()

    compress = COMPRESSORS[name]
    assert read(compress(plain)) == plain
    for packed in (compress(plain[1:]), compress(plain)[:-3], compress(plain)[:9], b""):
        with pytest.raises(BadSampleError, match=r"c\.0 \(rows 0 to 399\)"):
            read(packed)
    with pytest.raises(BadSampleError, match="unpacks to more than"):
        read(compress(bytes(200_000)))


def test_zstd_frames_of_unstated_size_are_bounded_before_they_are_unpacked(monkeypatch):
    def frame(blocks):
        repeats = [
            ((100_000 << 3) + 2 + (n == blocks - 1)).to_bytes(3, "little") for n in range(blocks)
        ]
        return b"\x28\xb5\x2f\xfd\0\x50" + b"x".join(repeats) + b"x"

    def unpack(data):
        return compressors.decompress(Codec("zstd"), memoryview(data), 300_000)

    small, skipped = COMPRESSORS["zstd"](b"x"), struct.pack("<II", 0x184D2A53, 1) + b"?"
    assert unpack(frame(3)) == b"x" * 300_000
    monkeypatch.delattr(compressors, "numcodec")
    for data in (frame(1000), small + skipped + frame(1000), frame(1) * 1000):
        with pytest.raises(ValueError, match="unpacks to more than"):
            unpack(data)


@pytest.mark.parametrize("name", ["zstd", "gzip"])
def test_a_chunk_may_be_several_streams(tmp_path, name):
    array = describe(tmp_path, [1], "bytes", [1], [{"name": "vlen-bytes"}, {"name": name}])
    pieces = struct.pack("<II", 1, 9000), bytes(9000)
    (tmp_path / "c.0").write_bytes(b"".join(map(COMPRESSORS[name], pieces)))
    assert listed(read_rows(array, range(1))) == [bytes(9000)]


@pytest.mark.parametrize(
    "numbers", [(), (2,), (3, 0, 0, 0), (2, 0), (2, 5, 0), (2, 0, 0, 0), (2, 2**32 - 1, 0)]
)
def test_counts_and_lengths_of_items_are_not_trusted(tmp_path, numbers):
    array = describe(tmp_path, [2], "string", [2], [{"name": "vlen-utf8"}, CRC])
    (tmp_path / "c.0").write_bytes(summed(np.array(numbers, "<u4").tobytes()))
    with pytest.raises(BadSampleError, match="items"):
        read_rows(array, range(1))


def test_equal_chunks_may_be_stored_once_behind_an_index_at_the_start(tmp_path):
    big = {"name": "bytes", "configuration": {"endian": "big"}}
    codecs = sharded([1], [big], [big], index_location="start")
    array = describe(tmp_path, [3], "uint16", [3], codecs)
    (tmp_path / "c.0").write_bytes(struct.pack(">6Q2H", 50, 2, 48, 2, 50, 2, 1, 2))
    assert read_rows(array, range(3)).tolist() == [2, 1, 2]


def test_numcodecs_stands_in_for_a_missing_libzstd(tmp_path, monkeypatch):
    values = some_rows(11, 50)
    native = store_array(tmp_path, values[:5], 2, zstd=True)
    monkeypatch.setattr(layout, "_NATIVE_CODECS", {"crc32c": 0})
    without = resized(native, 11)
    commit(without, range(5, 11), values[5:], 5)
    assert layout.chunk_format(without) is None
    assert np.array_equal(read_rows(without, range(11)), values)
    monkeypatch.undo()
    assert np.array_equal(read_rows(resized(native, 11), range(11)), values)


def test_an_array_that_was_read_can_be_pickled(tmp_path):
    array = describe(tmp_path, [2], "uint8", [2], [BYTES, {"name": "blosc"}, ZSTD], 7)
    read_rows(array, range(2))
    assert read_rows(pickle.loads(pickle.dumps(array)), range(2)).tolist() == [7, 7]


def test_a_signal_ends_a_long_read(tmp_path):
    array = describe(tmp_path, [2**21], "uint8", [1], [BYTES])
    described, memory = layout.layout_of(array).for_core("read"), np.ones(2**21, np.uint8)
    before = signal.signal(signal.SIGPROF, signal.default_int_handler)
    signal.setitimer(signal.ITIMER_PROF, 0.1)
    try:
        with pytest.raises(KeyboardInterrupt):
            _core.zarr_read(described, (None, 0, len(memory)), 2, memory)
    finally:
        signal.signal(signal.SIGPROF, before)
    assert memory[-1] == 1
