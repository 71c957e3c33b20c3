"""stoker.collate on seeded random types and layouts, against the Python values of pyarrow."""

import ml_dtypes
import numpy as np
import pyarrow as pa
import pytest

import stoker
from stoker import _core

INTEGERS = [f"{sign}int{bits}" for sign in ("", "u") for bits in (8, 16, 32, 64)]
NUMBERS = ["bool", *INTEGERS, "float16", "float32", "float64"]
TEXTS = [pa.string(), pa.large_string(), pa.string_view(), pa.binary(), pa.binary_view()]
LISTS = [pa.ListArray, pa.LargeListArray, pa.ListViewArray, pa.LargeListViewArray]
FILL, PADDING = 1, 0


def unaligned(values):
    return pa.py_buffer(b"\0" + values.tobytes()).slice(1)


class Maker:
    """`kinds` draws the type and `rng` the data, so that chunks can share the one."""

    def __init__(self, seed, rng, null_share):
        self.kinds = np.random.default_rng(seed)
        self.rng = rng
        self.null_share = null_share

    def pick(self, choices):
        return choices[self.kinds.integers(len(choices))]

    def nulls(self, count):
        return self.rng.random(count) < self.null_share

    def array(self, count, depth):
        nested = [self.fixed, self.lists, self.lists, self.struct, self.dictionary]
        make = self.pick(nested if depth else [self.numbers] * 3 + [self.text])
        before, after = self.rng.integers(0, 10), self.rng.integers(0, 2)
        return make(int(before + count + after), depth - 1).slice(before, count)

    def numbers(self, count, _):
        values = self.rng.integers(0, 100, count).astype(self.pick(NUMBERS))
        array = pa.array(values, mask=self.nulls(count))
        if values.dtype == bool or self.rng.random() < 0.7:
            return array
        return pa.Array.from_buffers(array.type, count, [array.buffers()[0], unaligned(values)])

    def text(self, count, _):
        arrow_type = self.pick([*TEXTS, pa.binary(6)])
        sizes = [2] * count if arrow_type == pa.binary(6) else self.rng.integers(0, 8, count)
        words = [f"é{row % 10}" * size for row, size in enumerate(sizes)]
        return pa.array(
            [None if null else word for word, null in zip(words, self.nulls(count), strict=True)],
            arrow_type,
        )

    def fixed(self, count, depth):
        size = self.pick([1, 2, 3])
        items = self.array(count * size, depth)
        return pa.FixedSizeListArray.from_arrays(items, size, mask=pa.array(self.nulls(count)))

    def lists(self, count, depth):
        kind, even = self.pick(LISTS), self.pick([False, True])
        sizes = np.full(count, 2) if even else self.rng.integers(0, 4, count)
        offsets = np.concatenate([[0], sizes.cumsum()])
        items, mask = self.array(int(offsets[-1]), depth), pa.array(self.nulls(count))
        if kind in LISTS[:2]:
            return kind.from_arrays(offsets, items, mask=mask)
        order = self.rng.permutation(count)
        return kind.from_arrays(offsets[order], sizes[order], items, mask=mask)

    def struct(self, count, depth):
        fields = [self.array(count, depth), self.array(count, 0)]
        return pa.StructArray.from_arrays(fields, ["a", "b"], mask=pa.array(self.nulls(count)))

    def dictionary(self, count, depth):
        indices = self.rng.integers(0, 5, count).astype(self.pick(INTEGERS))
        values = self.array(5, depth)
        if pa.types.is_dictionary(values.type):
            return values.take(indices)
        return pa.DictionaryArray.from_arrays(pa.array(indices, mask=self.nulls(count)), values)


def random_table(seed):
    rng = np.random.default_rng([seed, 1])
    null_share = rng.choice([0, 0.2])
    columns = {}
    for depth in range(4):
        cuts = [0, *sorted(rng.integers(0, 13, rng.integers(0, 3))), 12]
        makers = (Maker([seed, depth], rng, null_share) for _ in cuts)
        columns[f"c{depth}"] = pa.chunked_array(
            [next(makers).array(int(count), depth) for count in np.diff(cuts)]
        )
    return pa.table(columns)


def leaves(arrow_type, keys=(), sizes=()):
    """Each one's type, the keys to it, and the sizes of the lists above it, or None."""
    if pa.types.is_dictionary(arrow_type):
        yield from leaves(arrow_type.value_type, keys, sizes)
    elif pa.types.is_struct(arrow_type):
        for field in arrow_type:
            yield from leaves(field.type, (*keys, field.name), sizes)
    elif pa.types.is_nested(arrow_type):
        size = getattr(arrow_type, "list_size", None)
        yield from leaves(arrow_type.value_type, keys, (*sizes, size))
    else:
        yield arrow_type, keys, sizes


def project(value, keys):
    if isinstance(value, list):
        return [project(item, keys) for item in value]
    return project(value[keys[0]], keys[1:]) if isinstance(value, dict) else value


def filled(value, sizes, fill):
    if not sizes:
        return fill if value is None else value
    items = [None] * (sizes[0] or 0) if value is None else value
    return [filled(item, sizes[1:], fill) for item in items]


def padded(value, shape):
    if value is None or not shape:
        return np.full(shape, FILL if value is None else value, float)
    array = np.full(shape, PADDING, float)
    for slot, item in enumerate(value):
        array[slot] = padded(item, shape[1:])
    return array


def lists_at(rows, depth):
    for _ in range(depth):
        rows = [item for row in rows if row is not None for item in row]
    return [row for row in rows if row is not None]


def as_lists(value):
    return [as_lists(item) for item in value] if isinstance(value, list | np.ndarray) else value


def check_numbers(got, rows, sizes, ragged):
    lengths = [{len(row) for row in lists_at(rows, depth)} for depth in range(len(sizes))]
    longest = [size or max(found, default=0) for size, found in zip(sizes, lengths, strict=True)]
    varying = [depth for depth, size in enumerate(sizes) if size is None]
    if ragged == "pad" and varying:
        all_lengths = got.lengths if len(varying) > 1 else [got.lengths]
        for depth, found in zip(varying, all_lengths, strict=True):
            assert found.shape == (len(rows), *longest[:depth])
            assert found[found > 0].tolist() == [len(row) for row in lists_at(rows, depth) if row]
        got = got.values
    even = all(len(found) == 1 and found != {0} for found in lengths)
    if ragged == "pad" or not varying or (ragged == "auto" and even):
        np.testing.assert_array_equal(got, padded(rows, (len(rows), *longest)))
    else:
        assert isinstance(got, list) or (ragged == "auto" and all(len(n) < 2 for n in lengths))
        assert as_lists(got) == [filled(row, sizes, FILL) for row in rows]


@pytest.mark.parametrize("seeds", [range(start, start + 20) for start in (0, 20, 40)])
def test_any_nesting_gives_the_values_of_pyarrow(seeds):
    for seed in seeds:
        table = random_table(seed)
        rows = table.to_pylist()
        found = list(leaves(pa.struct(table.schema)))
        texts = {
            ".".join(keys): "?" if "string" in str(arrow_type) else b"?"
            for arrow_type, keys, _ in found
            if not pa.types.is_primitive(arrow_type)
        }
        fill = dict.fromkeys(table.column_names, FILL) | texts
        dtypes = [None, "float32"][seed % 2]
        for ragged in ("auto", "list", "pad"):
            batch = stoker.collate(table, fill=fill, ragged=ragged, dtypes=dtypes)
            for _, keys, sizes in found:
                got, wanted = batch, project(rows, keys)
                for key in keys:
                    got = got[key]
                if text := texts.get(".".join(keys)):
                    assert got == [filled(row, sizes, text) for row in wanted], (seed, keys)
                else:
                    check_numbers(got, wanted, sizes, ragged)


def edge_values(dtype):
    if dtype == "bool":
        return np.array([False, True])
    powers = [2**bits for bits in (0, 7, 8, 15, 16, 31, 32, 63, 64)]
    edges = [edge for power in powers for edge in (power - 1, power, -power, -power - 1)]
    if dtype in INTEGERS:
        limits = np.iinfo(dtype)
        return np.array([edge for edge in edges if limits.min <= edge <= limits.max], dtype)
    others = [0.5, -0.0, 65519, 65520, 3.39e38, 3.4e38, 1e39, 1 + 2**-11 + 2**-40, np.inf, np.nan]
    with np.errstate(over="ignore"):
        return np.array([*map(float, edges), *others]).astype(dtype)


@pytest.mark.parametrize("source", NUMBERS)
def test_a_cast_gives_the_value_of_numpy_or_an_error(source):
    values = edge_values(source)
    for target in [*NUMBERS, "bfloat16"]:
        with np.errstate(all="ignore"):
            cast = values.astype(ml_dtypes.bfloat16 if target == "bfloat16" else target)
        if "float" in target:
            kept = np.isfinite(cast) == np.isfinite(values)
        else:
            kept = np.array([a == b for a, b in zip(cast.tolist(), values.tolist(), strict=True)])
        got = stoker.collate(pa.array(np.tile(values[kept], 70)), dtypes=target)
        assert got.dtype == cast.dtype
        assert got.tobytes() == np.tile(cast[kept], 70).tobytes(), target
        for value in values[~kept]:
            column = np.zeros(100, source)
            column[37] = value
            with pytest.raises(ValueError, match=f"'x' has the value .* {target} cannot hold"):
                stoker.collate(pa.table({"x": column}), dtypes=target)


@pytest.mark.parametrize(("threads", "dtype"), [(0, None), (3, None), (3, "float32")])
def test_large_columns_are_shared_among_threads(threads, dtype):
    rng = np.random.default_rng(0)
    rows = 140_001
    values = rng.integers(1, 1000, rows * 9, np.int16)
    nulls = rng.random(rows) < 0.1
    sizes = rng.integers(0, 10, rows)
    offsets = np.concatenate([[0], sizes.cumsum()])
    table = pa.table(
        {
            "wide": pa.FixedSizeListArray.from_arrays(values, 9, mask=pa.array(nulls)),
            "ragged": pa.LargeListArray.from_arrays(offsets, values),
            "holes": pa.array(values[:rows].astype(np.int64), mask=nulls),
            "codes": pa.DictionaryArray.from_arrays(values[:rows], np.arange(1000) * 2),
            "flags": nulls,
        }
    )
    table = pa.concat_tables([table[70_003:], table[:70_003]])
    batch = stoker.collate(table, threads=threads, dtypes=dtype, fill=-1, ragged="pad", padding=-2)
    ragged = np.full((rows, 9), -2)
    ragged[np.arange(9) < sizes[:, None]] = values[: offsets[-1]]
    for got, wanted in [
        (batch["wide"], np.where(nulls[:, None], -1, values.reshape(rows, 9))),
        (batch["ragged"].values, ragged),
        (batch["ragged"].lengths, sizes),
        (batch["holes"], np.where(nulls, -1, values[:rows])),
        (batch["codes"], values[:rows] * 2),
        (batch["flags"], nulls),
    ]:
        assert np.array_equal(got, np.roll(wanted, -70_003, axis=0))


@pytest.mark.parametrize("dtype", ["uint8", "int16"])
def test_a_few_huge_rows_are_shared_among_threads(dtype):
    values = np.frombuffer(np.random.default_rng(0).bytes(9_000_001), np.uint8)
    column = pa.ListArray.from_arrays([3, 5_000_000, 5_000_007, len(values)], values)
    rows = stoker.collate(column, threads=4, dtypes=dtype, copy=True)
    assert [len(row) for row in rows] == [4_999_997, 7, 3_999_994]
    assert np.array_equal(np.concatenate(rows), values[3:])


def test_an_extension_is_found_among_any_metadata():
    rng = np.random.default_rng(0)
    wanted = [b"ARROW:extension:name", b"ARROW:extension:metadata"]
    keys = [*wanted, b"", *(key[:-1] for key in wanted), *(key + b"\0" for key in wanted)]

    def value():
        """Some look like a key with its length, which a walk that lost its place would take."""
        decoy = len(wanted[0]).to_bytes(4, "little") + wanted[0]
        return [b"", decoy, rng.bytes(rng.integers(300))][rng.integers(3)]

    for _ in range(500):
        chosen = rng.permutation(len(keys))[: rng.integers(len(keys) + 1)]
        metadata = {keys[place]: value() for place in chosen}
        table = pa.schema([pa.field("x", pa.int8(), metadata=metadata)]).empty_table()
        *_, (column,) = _core.ArrowTable(table.__arrow_c_stream__()).schema()
        assert column == (b"c", b"x", *(metadata.get(key, b"") for key in wanted), ())
