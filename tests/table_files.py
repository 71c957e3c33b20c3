"""Tables in each format, and pyarrow's values to compare with."""

import json

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

import stoker

PICTURE = pa.struct([("bytes", pa.binary()), ("path", pa.string())])
FORMATS = ("parquet", "arrow", "arrows", "feather")


def write_table(path, table, rows=4, **options):
    """The suffix decides: Arrow's file format, its stream format, or compressed Feather."""
    path.parent.mkdir(parents=True, exist_ok=True)
    if path.suffix == ".parquet":
        pq.write_table(table, path, row_group_size=rows, **options)
        return path
    compression = "lz4" if path.suffix == ".feather" else None
    settings = pa.ipc.IpcWriteOptions(compression=compression, **options)
    new = pa.ipc.new_stream if path.suffix == ".arrows" else pa.ipc.new_file
    with new(path, table.schema, options=settings) as writer:
        writer.write_table(table, rows)
    return path


def with_features(table, **features):
    return table.replace_schema_metadata(
        {"huggingface": json.dumps({"info": {"features": features}})}
    )


def class_label(*names):
    return {"_type": "ClassLabel", "names": names}


def pictures(values):
    """Each is the bytes, a path or None."""
    keys = {bytes: "bytes", str: "path"}
    return pa.array(
        [None if each is None else {keys[type(each)]: each} for each in values], PICTURE
    )


def labelled_table(images, classes=("ant", "bee", "cat")):
    table = pa.table({"image": pictures(images), "label": np.arange(len(images)) % len(classes)})
    return with_features(table, image={"_type": "Image"}, label=class_label(*classes))


def loaded(data, name, batch_size=3, **options):
    """A field's value for each sample, from a loader."""
    with stoker.Loader(data, batch_size, fields=(name,), threads=1, **options) as loader:
        return [value for (batch,) in loader for value in batch]


def assert_same(found, scalar):
    """Arrays stand for lists, NumPy's times for Python's, and NaN for a null float."""
    if isinstance(found, np.datetime64 | np.timedelta64):
        assert found.astype(np.int64) == scalar.value
    elif isinstance(found, list | np.ndarray) and isinstance(scalar, pa.ListScalar):
        assert len(found) == len(scalar)
        for item, expected in zip(found, scalar.values, strict=True):
            assert_same(item, expected)
    elif isinstance(found, dict):
        assert list(found) == list(scalar)
        for name, item in found.items():
            assert_same(item, scalar[name])
    elif isinstance(found, tuple):
        assert_same(dict(zip(scalar, found, strict=True)), scalar)
    elif isinstance(found, float | np.floating) and not scalar.is_valid:
        assert np.isnan(found)
    else:
        assert found == scalar.as_py()


def assert_gives(data, table, batch_size=3):
    """By index and from a loader, whose batches all hold a field in one way."""
    assert len(data) == len(table)
    with stoker.Loader(data, batch_size, threads=1) as loader:
        batches = list(loader)
    samples = list(data)
    for name, column in zip(table.column_names, table.columns, strict=True):
        fields = [batch[name] for batch in batches]
        assert len({(type(each), getattr(each, "dtype", None)) for each in fields}) == 1
        rows = [row for each in fields for row in each]
        for sample, row, expected in zip(samples, rows, column, strict=True):
            assert_same(sample[name], expected)
            assert_same(row, expected)
