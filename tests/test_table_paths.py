"""Finding, indexing and reading the files of tables."""

import os
import pickle
import shutil
import warnings

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import stoker
from samples import labelled_shard, photos, run_python
from stoker._sources.tables import formats, parquet_cuts
from table_files import FORMATS, assert_gives, labelled_table, loaded, write_table


def numbered(folder, names):
    """Files of two rows, whose "n" counts on."""
    for number, name in enumerate(names.split()):
        write_table(folder / name, pa.table({"n": [2 * number, 2 * number + 1]}))
    return folder


@pytest.mark.parametrize("source", ["", "*", "*.parquet", "part-{0..2}.parquet", "**/*.parquet"])
def test_the_ways_to_name_files(tmp_path, source):
    numbered(tmp_path, "part-0.parquet part-1.parquet part-2.parquet")
    (tmp_path / "_SUCCESS").touch()
    data = stoker.open(f"{tmp_path}/{source}")
    assert loaded(data, "n") == list(range(6))
    assert data[3]["key"] == "part-1.parquet:1"


def test_a_list_keeps_its_order_across_formats(tmp_path):
    names = [f"a.{kind}" for kind in FORMATS]
    numbered(tmp_path, " ".join(names))
    write_table(tmp_path / "empty.parquet", pa.table({"n": []}))
    data = stoker.open([tmp_path / name for name in ["empty.parquet", *names[::-1]]])
    assert loaded(data, "n") == [6, 7, 4, 5, 2, 3, 0, 1]
    assert pickle.loads(pickle.dumps(data))[2]["key"] == "a.arrows:0"


@pytest.mark.parametrize(
    ("names", "source", "remedy"),
    [
        ("data/test-00000-of-00001.parquet data/train-00000-of-00001.parquet", "", "data/test-*"),
        ("extra-00000-of-00001.parquet main-00000-of-00001.parquet", "*", "extra-*.parquet"),
        ("train.parquet val.parquet", "*.parquet", "train.parquet"),
        ("test/0.arrow train/0.arrow", "", "/test, or"),
        ("test/0.arrow train/0.arrow", "*", "/test, or"),
        ("split=test/0.parquet split=train/0.parquet", "", "/split=test, or"),
        ("de/0.parquet en/0.parquet", "", "**/*.parquet"),
        ("data-00000-of-00001.arrow data-00000-of-00002.arrow", "", "*-of-00002*"),
        ("a-00000-of-00001.arrow a-00000-of-00002.arrow", "a-*", "*-of-00002*"),
        ("a-00000-of-00001-ab.arrow a-00000-of-00001-cd.arrow", "a-*", "2 files for 1 of"),
        ("a-00000-of-00002-ab.arrow a-00000-of-00002-cd.arrow", "a-*", "2 files for 1 of"),
        ("0.parquet _delta_log/1.checkpoint.parquet", "", "Delta Lake"),
        ("0.parquet _delta_log/1.json", "*.parquet", "Delta Lake"),
        ("a=1/0.parquet _delta_log/1.json", "**/*.parquet", "Delta Lake"),
        ("a=1/0.parquet _delta_log/1.json", "a=1", "Delta Lake"),
        ("a=1/0.parquet a=2/b=3/0.parquet", "", "partitioned by ['a']"),
    ],
)
def test_what_may_not_belong_together_is_not_mixed(tmp_path, names, source, remedy):
    with pytest.raises(ValueError) as caught:
        stoker.open(f"{numbered(tmp_path, names)}/{source}")
    assert remedy in str(caught.value)


def test_splits_are_mixed_where_each_is_named(tmp_path):
    numbered(tmp_path, "train-0.parquet val-0.parquet")
    assert len(stoker.open(f"{tmp_path}/{{train,val}}-*")) == 4
    assert len(stoker.open([f"{tmp_path}/train*", f"{tmp_path}/val*"])) == 4


def test_leftovers_are_ignored_and_a_partial_download_is_noted(tmp_path):
    others = "cache-0123456789abcdef.arrow _temporary/0.arrow .hidden.arrow"
    with pytest.warns(UserWarning, match="only 1 of the 3 files"):
        data = stoker.open(numbered(tmp_path, f"data-00000-of-00003.arrow {others}"))
    assert (loaded(data, "n"), data.ignored) == ([0, 1], {"arrow": 3})


@pytest.mark.parametrize(
    ("source", "wanted"),
    [
        ("*", [0, 1]),
        ("**/*.parquet", [0, 1]),
        ("_temporary/*/*", [2, 3]),
        ("_*/**/*.parquet", [2, 3]),
    ],
)
def test_a_wildcard_takes_hidden_tables_only_if_it_spells_them_so(tmp_path, source, wanted):
    folder = numbered(tmp_path / "_out", "0.parquet _temporary/0/1.parquet _common.parquet")
    assert loaded(stoker.open(f"{folder}/{source}"), "n") == wanted


def test_a_partition_may_be_named_like_a_split(tmp_path):
    data = stoker.open(numbered(tmp_path, "label=bus/0.parquet label=train/0.parquet"))
    assert loaded(data, "label") == ["bus", "bus", "train", "train"]


@pytest.mark.parametrize("source", ["", "*", "a.parquet.gzip"])
def test_a_name_may_end_in_the_codec(tmp_path, source):
    pq.write_table(pa.table({"n": [1, 2]}), tmp_path / "a.parquet.gzip", compression="gzip")
    assert loaded(stoker.open(f"{tmp_path}/{source}"), "n") == [1, 2]


@pytest.mark.parametrize("kind", FORMATS)
@pytest.mark.parametrize("step", [1, -1])
def test_files_may_differ_as_pandas_makes_them_by_their_rows(tmp_path, kind, step):
    parts = [{"__index_level_0__": [0, 3], "text": ["a", "b"]}, {"text": [None, None]}][::step]
    for number, part in enumerate(parts):
        write_table(tmp_path / f"{number}.{kind}", pa.table(part | {"n": [number] * 2}))
    data = stoker.open(tmp_path)
    assert data.fields == ("text", "n", "key", "index")
    texts = [text for part in parts for text in part["text"]]
    assert_gives(data, pa.table({"text": texts, "n": [0, 0, 1, 1]}))


def test_a_pattern_notes_a_partial_download_unless_it_has_numbers(tmp_path):
    numbered(tmp_path, "de/train-00000-of-00002.arrow en/train-00000-of-00001.arrow")
    with pytest.warns(UserWarning, match="de holds only 1 of the 2 files") as notes:
        assert (len(stoker.open(f"{tmp_path}/*/train-*")), len(notes)) == (4, 1)
    with warnings.catch_warnings(action="error"):
        assert len(stoker.open(f"{tmp_path}/de/train-00000-*")) == 2


@pytest.mark.parametrize(
    ("folder", "pictures", "wanted"),
    [
        ("data", "logo.jpg assets/a.jpg assets/b.jpg", "n"),
        ("data", "ant/a.jpg bee/b.jpg", "image"),
        ("data", "data/a.jpg", "image"),
        (".", "a.jpg", "image"),
        ("data", " ".join(f"{number}.jpg" for number in range(17)), "image"),
    ],
)
def test_only_a_readmes_pictures_give_way_to_tables(tmp_path, folder, pictures, wanted):
    numbered(tmp_path, f"{folder}/train-00000-of-00001.parquet")
    for name in ["README.md", *pictures.split()]:
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).touch()
    with warnings.catch_warnings(action="ignore"):
        assert stoker.open(tmp_path).fields[0] == wanted


@pytest.mark.parametrize("source", ["", "*"])
def test_tables_beside_other_data_stay_ignored(tmp_path, source):
    numbered(tmp_path, "shards/0.parquet photos/metadata.parquet")
    labelled_shard(tmp_path / "shards/0.tar", photos(1))
    (tmp_path / "photos/a.jpg").write_bytes(photos(1)[0])
    for name in ("shards", "photos"):
        data = stoker.open(f"{tmp_path}/{name}/{source}")
        assert (len(data), data.ignored) == (1, {"parquet": 1})
    with pytest.raises(ValueError, match="both shards and tables"):
        stoker.open([tmp_path / "shards/0.tar", tmp_path / "shards/0.parquet"])


def test_hive_partitions_are_columns(tmp_path):
    names = (
        "year=2023/city=New%20York/0.parquet year=2024/city=__HIVE_DEFAULT_PARTITION__/0.parquet"
    )
    data = stoker.open(numbered(tmp_path / "run=1", names))
    assert data.fields == ("n", "year", "city", "key", "index")
    assert_gives(
        data, pa.table({"year": [2023] * 2 + [2024] * 2, "city": ["New York"] * 2 + [None] * 2})
    )


def test_schemas_may_differ_in_order_and_width_of_offsets(tmp_path):
    write_table(tmp_path / "0.parquet", pa.table({"a": [1], "b": ["x"], "c": [2]}))
    large = pa.array(["y"], pa.large_string())
    write_table(
        tmp_path / "1.parquet", pa.table({"c": [3, None], "b": pa.repeat(large[0], 2), "a": [4, 5]})
    )
    batch = next(iter(stoker.Loader(stoker.open(tmp_path), 3)))
    assert (batch["a"].tolist(), batch["b"], batch["c"]) == (
        [1, 4, 5],
        ["x", "y", "y"],
        [2, 3, None],
    )


@pytest.mark.parametrize(
    ("other", "message"),
    [
        (labelled_table([b""]).drop_columns("label"), r"'label' is int64 in .*0\.p.* missing in"),
        (labelled_table([b""]).set_column(1, "label", [["a"]]), r"but string in .*1\.parquet"),
        (labelled_table([b""], ["ant", "cat"]), r"1 in column 'label' is 'bee' in .* but 'cat'"),
    ],
)
def test_other_differences_are_explained(tmp_path, other, message):
    write_table(tmp_path / "0.parquet", labelled_table([b""]))
    write_table(tmp_path / "1.parquet", other)
    with pytest.raises(ValueError, match=message):
        stoker.open(tmp_path)


@pytest.mark.parametrize("kind", FORMATS)
def test_a_truncated_file_is_refused(tmp_path, kind):
    path = numbered(tmp_path, f"a.{kind}") / f"a.{kind}"
    os.truncate(path, path.stat().st_size - 20)
    with pytest.raises(ValueError, match=rf"a\.{kind} is .*(truncated|ends within)"):
        stoker.open(path)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"", "empty"),
        (b"version https://git-lfs.github.com/spec/v1\n", "git lfs pull"),
        (b"<html>not found</html>", "neither Parquet nor Arrow"),
        (b"PAR1" + bytes(20) + b"\x08\0\0\0PAR1", "damaged"),
    ],
)
def test_other_files_are_explained(tmp_path, content, message):
    (tmp_path / "a.parquet").write_bytes(content)
    with pytest.raises(ValueError, match=message):
        stoker.open(tmp_path / "a.parquet")


@pytest.mark.parametrize("magic", [b"PAR1", b"ARROW1", b""])
def test_huge_metadata_is_refused_unread(tmp_path, magic):
    length = (1 << 30).to_bytes(4, "little")
    with open(tmp_path / "a.arrow", "wb") as file:
        file.write(length)
        file.seek(2 << 30)
        file.write(length + magic)
    with pytest.raises(ValueError, match="over the limit of 268435456"):
        stoker.open(tmp_path / "a.arrow")


def test_deep_nesting_is_refused():
    kind = pa.int8()
    for _ in range(65):
        kind = pa.struct([("a", kind)])
    assert stoker.open(pa.table({"a": pa.nulls(1, kind[0].type)}))[0]["a"] is None
    with pytest.raises(ValueError, match="limit of 64"):
        stoker.open(pa.table({"a": pa.nulls(1, kind)}))


def test_damage_within_a_file_is_a_failure_of_storage(tmp_path):
    table = pa.table({"text": ["abcdef", "g"]})
    checked = write_table(tmp_path / "a.parquet", table, compression=None, write_page_checksum=True)
    checked.write_bytes(checked.read_bytes().replace(b"abcdef", b"abXdef", 1))
    offsets = write_table(tmp_path / "a.arrows", table)
    old, new = (np.array([0, middle, 7], "<i4").tobytes() for middle in (6, 2**30))
    offsets.write_bytes(offsets.read_bytes().replace(old, new))
    for path in (checked, offsets):
        with pytest.raises(stoker.StorageError, match=path.name):
            loaded(stoker.open(path), "text", on_error="skip")


@pytest.mark.parametrize("field", ["image", "label"])
@pytest.mark.parametrize("kind", ["parquet", "arrow"])
def test_a_file_that_changes_after_opening_is_an_error(tmp_path, kind, field):
    path = write_table(tmp_path / f"a.{kind}", labelled_table(photos(2)))
    data = stoker.open(path)
    write_table(path, labelled_table(photos(2)[::-1]))
    with pytest.raises(stoker.StorageError, match="changed"):
        loaded(data, field)
    path.unlink()
    with pytest.raises(stoker.StorageError):
        loaded(data, field)


def test_footers_are_read_once_and_again_after_a_change(tmp_path, monkeypatch):
    surveyed, survey = [], formats.survey
    monkeypatch.setattr(formats, "survey", lambda *both: surveyed.append(both) or survey(*both))
    folder = numbered(tmp_path / "here", "0.parquet 1.arrow")
    first, second = stoker.open(folder), stoker.open(folder)
    assert (len(surveyed), second[3]["n"]) == (2, 3)
    assert (
        stoker.open(shutil.copytree(folder, tmp_path / "there"))._fingerprint == first._fingerprint
    )
    for name in ("0.parquet", "1.arrow"):
        write_table(folder / name, pa.table({"n": [8, 9]}))
        assert stoker.open(folder)._fingerprint != first._fingerprint
        first = stoker.open(folder)
    assert loaded(first, "n") == [8, 9, 8, 9]


@pytest.mark.parametrize(
    "options",
    [
        {"dictionary_pagesize_limit": 3000, "data_page_version": "1.0"},
        {"use_dictionary": False, "data_page_version": "2.0", "compression": "zstd"},
    ],
)
def test_a_large_row_group_is_read_in_parts(tmp_path, monkeypatch, options):
    for name, size in {"LARGE_GROUP": 20_000, "PART_BYTES": 8000, "SMALL_LEAF": 2000}.items():
        monkeypatch.setattr(parquet_cuts, name, size)
    rng = np.random.default_rng(0)
    table = pa.table(
        {
            "blob": [rng.bytes(600) if row % 9 else None for row in range(70)],
            "word": [str(row % 3) * 200 for row in range(70)],
            "vector": pa.FixedSizeListArray.from_arrays(rng.random(70 * 8), 8),
            "ragged": [list(range(row % 4 * 9)) for row in range(70)],
            "both": [{"a": row, "b": str(row)} for row in range(70)],
        }
    )
    path = write_table(
        tmp_path / "a.parquet", table, 70, data_page_size=1, write_batch_size=3, **options
    )
    assert pq.read_metadata(path).num_row_groups == 1
    data = stoker.open(path)
    assert len(data._source.columns["blob"].storage.blocks.ends) >= 4
    assert_gives(data, table, batch_size=16)

    # The last part does not pass through the pages before it.
    content = bytearray(path.read_bytes())
    middle = content.index(table["blob"][30].as_py()[100:200])
    content[middle - 1000 : middle + 1000] = b"\xff" * 2000
    status = path.stat()
    path.write_bytes(content)
    os.utime(path, ns=(status.st_atime_ns, status.st_mtime_ns))
    assert loaded(pickle.loads(pickle.dumps(data)).subset([69]), "blob") == [
        table["blob"][69].as_py()
    ]


def test_repeated_values_stay_in_their_dictionary(tmp_path):
    table = pa.table({"blob": [b"x" * 20_000, b"y" * 20_000] * 100})
    data = stoker.open(write_table(tmp_path / "a.parquet", table, 200, compression=None))
    before = pa.total_allocated_bytes()
    assert data[199]["blob"] == b"y" * 20_000
    assert pa.total_allocated_bytes() - before < 200_000


@pytest.mark.full
def test_pyarrow_is_named_where_it_is_missing(tmp_path):
    code = """
        import sys, stoker
        sys.modules["pyarrow"] = None
        try:
            stoker.open(sys.argv[1])
        except ImportError as error:
            print(error)
    """
    assert "pip install pyarrow" in run_python(code, numbered(tmp_path, "a.parquet"))
