"""stoker.ray, alone and on one local cluster. test_ray.py runs these inside its namespaces."""

# ruff: noqa: E402
from loopback import require_isolation

require_isolation()

import logging
import os
import pickle
import pkgutil
import runpy
import sys
import time
from functools import partial
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet
import pytest
import ray
import ray_cluster
import torch
from ray.data.collate_fn import DefaultCollateFn
from ray.data.extensions import ArrowTensorArray, ArrowVariableShapedTensorArray

import manual
import stoker
import waiting
from api_reference import assert_listed
from archives import write_files
from samples import REPOSITORY, encode, photos, picture, pillow_decode, pillow_resize
from stoker import transforms as T
from stoker.ray import CollateFn, TransformFn
from table_files import labelled_table

FILES = photos(24)
RANDOM = T.Compose([T.RandomResizedCrop(16), T.RandomHorizontalFlip()])
TRUNCATED = FILES[0][: len(FILES[0]) * 3 // 4]
Seeded = partial(TransformFn, seed=0)
HUGGING_FACE = pa.struct([("bytes", pa.binary()), ("path", pa.string())])


def table_of(images, type=None):
    column = images if isinstance(images, pa.Array | pa.ChunkedArray) else pa.array(images, type)
    return pa.table({"id": range(len(images)), "image": column})


def pixels_of(table, column="image"):
    return [image for chunk in table[column].chunks for image in chunk.to_numpy(False)]


def by_id(tables):
    pairs = (zip(each["id"].to_pylist(), pixels_of(each), strict=True) for each in tables)
    return {number: image.tobytes() for each in pairs for number, image in each}


def assert_same_images(found, expected):
    for ours, theirs in zip(found, expected, strict=True):
        np.testing.assert_array_equal(ours, theirs, strict=True)


def chunked(column, *cuts):
    starts, ends = (0, *cuts), (*cuts, len(column))
    return pa.chunked_array(column[start:end] for start, end in zip(starts, ends, strict=True))


@pytest.mark.parametrize(
    "column",
    [
        pa.array(FILES),
        pa.array(FILES, pa.large_binary()),
        pa.array(FILES, pa.binary_view()),
        pa.array(FILES).dictionary_encode(),
        pa.array([{"bytes": data, "path": None} for data in FILES], HUGGING_FACE),
        ArrowVariableShapedTensorArray.from_numpy(list(map(pillow_decode, FILES))),
    ],
    ids=lambda column: str(column.type),
)
def test_each_kind_of_column_gives_pillows_pixels(column):
    table = table_of(chunked(column, 5, 5, 6)).slice(2)
    decoded = list(map(pillow_decode, FILES[2:]))
    assert_same_images(pixels_of(TransformFn()(table)), decoded)
    resized = TransformFn(T.Resize((20, 30)))(table)
    assert resized["image"].type.shape == (20, 30, 3) and resized["id"] == table["id"]
    assert_same_images(pixels_of(resized), [pillow_resize(each, 20, 30) for each in decoded])
    assert TransformFn()(table.slice(0, 0)).num_rows == 0


@pytest.mark.parametrize(
    "wrap", [ArrowTensorArray.from_numpy, pa.FixedShapeTensorArray.from_numpy_ndarray]
)
@pytest.mark.parametrize("cuts", [(), (3,)])
def test_pixels_of_one_size_stay_one_tensor(wrap, cuts):
    pixels = np.stack([picture(9, 12, seed) for seed in range(6)])
    table = table_of(chunked(wrap(pixels), *cuts)).slice(1)
    flipped = TransformFn(T.RandomHorizontalFlip(1))(table)
    assert flipped["image"].type.shape == (9, 12, 3)
    assert_same_images(pixels_of(flipped), pixels[1:, :, ::-1])


def test_views_take_the_place_of_the_files():
    table = pa.table({"before": range(24), "bytes": FILES, "after": range(24)})
    to_float = T.Compose([RANDOM, T.ToTensor()])
    made = Seeded([RANDOM, RANDOM, to_float], column="bytes", into=["a", "b", "c"])(table)
    assert made.column_names == ["before", "a", "b", "c", "after"]
    assert not any(map(np.array_equal, pixels_of(made, "a"), pixels_of(made, "b")))
    assert (made["c"].type.shape, made["c"].type.value_type) == ((3, 16, 16), pa.float32())


def test_without_a_seed_no_draw_is_repeated():
    table = table_of([encode(picture(200, 200))] * 4)
    function = TransformFn(RANDOM)
    # As in another pass, another task, and a dataset that is built again.
    functions = (function, function, pickle.loads(pickle.dumps(function)), TransformFn(RANDOM))
    assert len({image for each in functions for image in by_id([each(table)]).values()}) == 16


def test_draws_follow_from_the_seed_the_epoch_and_the_row():
    table = table_of(FILES)
    whole = by_id([Seeded(RANDOM, epoch=0, threads=1)(table)])
    function = Seeded(RANDOM, threads=3)
    assert by_id(function(table.slice(start, 5)) for start in range(0, 24, 5)) == whole
    copy = pickle.loads(pickle.dumps(function))
    assert by_id([copy(table.take(list(range(23, -1, -1))))]) == whole
    by_seed, by_epoch = (by_id([Seeded(RANDOM, **{name: 1})(table)]) for name in ("seed", "epoch"))
    assert all(len({whole[row], by_seed[row], by_epoch[row]}) == 3 for row in whole)


def test_pixels_draw_alike_in_each_type_of_tensor():
    function, pixels = Seeded(RANDOM), list(map(pillow_decode, FILES[:4]))
    together = function(table_of(ArrowVariableShapedTensorArray.from_numpy(pixels)))
    alone = (function(table_of(ArrowTensorArray.from_numpy(image[None]))) for image in pixels)
    assert_same_images([pixels_of(each)[0] for each in alone], pixels_of(together))


def test_a_key_tells_equal_images_apart():
    table = table_of(FILES[:1] * 8)
    assert len(set(by_id([Seeded(RANDOM)(table)]).values())) == 1
    assert len(set(by_id([Seeded(RANDOM, key="id")(table)]).values())) == 8


def test_the_draws_of_a_seed_are_pinned():
    pixels = np.arange(64, dtype=np.uint8).reshape(32, 1, 2, 1).repeat(2, axis=1)
    table = table_of(ArrowTensorArray.from_numpy(pixels))
    made = TransformFn(T.RandomHorizontalFlip(), key="id", seed=7, epoch=2)(table)
    flips = "".join(str(image[0, 0, 0] % 2) for image in pixels_of(made))
    assert flips == "01100001100100101110010110100100"


@pytest.mark.parametrize("as_pixels", [False, True])
def test_one_engine_serves_every_batch_and_ends_with_its_function(as_pixels):
    def threads():
        return set(os.listdir("/proc/self/task"))

    table = TransformFn()(table_of(FILES)) if as_pixels else table_of(FILES)
    function = Seeded(RANDOM, threads=3)
    Seeded(RANDOM)(table)
    before = threads()
    kept = function(table)
    started, expected = threads() - before, by_id([kept])
    for start in range(8):
        function(table.take(list(np.roll(range(24), start + 1))))
    assert len(started) == 3 and threads() - before == started
    del function
    while threads() & started:
        time.sleep(0.01)
    assert by_id([kept]) == expected


def test_a_bad_row_is_raised_by_its_name():
    files = [FILES[0], TRUNCATED]
    named = [{"bytes": data, "path": f"{row}.jpg"} for row, data in enumerate(files)]
    for table, options, message in [
        (table_of(files), {}, "column 'image' of row 1 of its batch"),
        (table_of(files).slice(1), {"key": "id"}, "of row 1: "),
        (table_of(named, HUGGING_FACE), {}, "of row '1.jpg': "),
        (pa.table({"image": files, "path": ["a", "b"]}), {}, "of row 'b': "),
        (table_of([{"path": __file__}], HUGGING_FACE), {}, "check_ray.py': it holds no image"),
        (table_of(FILES), {"max_pixels": 10}, "max_pixels"),
    ]:
        with pytest.raises(stoker.BadSampleError, match=message):
            Seeded(RANDOM, **options)(table)


def test_skipped_rows_leave_every_column_and_are_logged(caplog):
    files = [TRUNCATED, *FILES[1:4], None, b"", *FILES[6:]]
    table = table_of(files).append_column("x", ArrowTensorArray.from_numpy(np.eye(24)))
    with caplog.at_level(logging.WARNING, "stoker"):
        made = Seeded(RANDOM, on_error="skip")(table)
    assert [message.split()[5] for message in caplog.messages] == ["0", "4", "5"]
    expected = by_id([Seeded(RANDOM)(table_of(FILES))])
    assert by_id([made]) == {row: expected[row] for row in expected.keys() - {0, 4, 5}}
    assert [row.argmax() for row in pixels_of(made, "x")] == made["id"].to_pylist()
    pixels = ArrowTensorArray.from_numpy([picture(4, 4), None, picture(4, 4, 1)])
    assert TransformFn(on_error="skip")(table_of(pixels))["id"].to_pylist() == [0, 2]


def test_skipped_rows_leave_a_column_of_views():
    files = [TRUNCATED, FILES[1], FILES[2], None, FILES[4], b""]
    table = table_of(files).append_column("text", pa.array("abcdef", pa.string_view()))
    assert TransformFn(on_error="skip")(table)["text"].to_pylist() == ["b", "c", "e"]


def test_skipping_gives_up_and_spares_no_failure_of_the_users():
    function = TransformFn(on_error="skip")
    assert function(table_of([TRUNCATED] * 10)).num_rows == 0
    with pytest.raises(stoker.BadSampleError, match="giving up"):
        function(table_of([TRUNCATED]))
    with pytest.raises(ZeroDivisionError):
        TransformFn(lambda image: 1 // 0, on_error="skip")(table_of(FILES))


def test_mistakes_are_explained(monkeypatch):
    table = table_of(FILES)
    planes = table_of(ArrowTensorArray.from_numpy(np.zeros((2, 3, 8, 8), np.uint8)))
    depths = table_of([FILES[0], encode(np.zeros((4, 4), np.uint16), "PNG")])
    for mistake, message in [
        (lambda: TransformFn(on_error="replace"), 'use on_error="skip"'),
        (lambda: TransformFn(epoch=1), "epoch= needs a seed="),
        (lambda: TransformFn([RANDOM, RANDOM]), "into= must name a column for each of the 2"),
        (lambda: TransformFn(T.ToDtype(torch.bfloat16)), "Arrow has no bfloat16"),
        (lambda: TransformFn()({"image": FILES}), 'batch_format="pyarrow"'),
        (lambda: TransformFn(column="bytes")(table), "give column= one of 'id', 'image'"),
        (lambda: TransformFn(into="id")(table), "already has a column 'id'"),
        (lambda: TransformFn()(table_of(["a.jpg"])), "is string, but images must be"),
        (lambda: TransformFn()(planes), "channels first"),
        (lambda: TransformFn(mode="unchanged")(depths), "both uint16 and uint8"),
    ]:
        with pytest.raises((TypeError, ValueError), match=message):
            mistake()
    monkeypatch.delattr(ray.data.DataContext.get_current(), "_execution_idx")
    with pytest.raises(RuntimeError, match="give TransformFn an epoch="):
        Seeded()(table)
    assert TransformFn()(table).num_rows == 24


def every_type():
    rng = np.random.default_rng(0)
    cubes = rng.integers(0, 256, (12, 2, 3, 4), np.uint8)
    numbers = ("int8", "uint8", "int16", "int32", "int64", "float16", "float32", "float64")
    columns = {
        **{name: pa.array(rng.uniform(0, 100, 12).astype(name)) for name in numbers},
        "bool": pa.array(rng.random(12) < 0.5),
        "gaps": pa.array([1.5, None, 2.5] * 4),
        "dictionary": pa.array([7, 9, 9] * 4).dictionary_encode(),
        "list": pa.array(rng.random((12, 5)).tolist()),
        "fixed list": pa.array(cubes[:, 0, 0].tolist(), pa.list_(pa.uint8(), 4)),
        "tensor": ArrowTensorArray.from_numpy(cubes),
        "bool tensor": ArrowTensorArray.from_numpy(cubes > 99),
        "arrow's tensor": pa.FixedShapeTensorArray.from_numpy_ndarray(cubes),
        "shaped tensor": ArrowVariableShapedTensorArray.from_numpy(list(cubes)),
    }
    return pa.table(columns)


def assert_same_tensors(found, expected):
    torch.testing.assert_close(found, expected, rtol=0, atol=0, equal_nan=True)


@pytest.mark.parametrize("dtypes", [None, torch.float32, torch.bfloat16])
@pytest.mark.parametrize("cuts", [(), (3, 4, 9)])
@pytest.mark.parametrize("combine", [True, False])
@pytest.mark.parametrize("copy", [True, False])
def test_collating_gives_the_tensors_of_rays_default(dtypes, cuts, combine, copy):
    whole = every_type()
    table = pa.table([chunked(each.chunk(0), *cuts) for each in whole.columns], whole.schema)[1:]
    found = CollateFn(dtypes=dtypes, combine_chunks=combine, copy=copy)(table)
    assert_same_tensors(found, DefaultCollateFn(dtypes, combine)(table))


@pytest.mark.parametrize("options", [{}, {"copy": None}, {"copy": False}])
def test_a_batch_shares_rays_memory_only_when_told_to(options):
    numbers = np.zeros(64, np.int64)
    CollateFn(**options)(pa.table({"x": numbers}))["x"] += 1
    assert numbers.any() == (options == {"copy": False})


@pytest.mark.parametrize(
    ("labels", "dtype"), [([1, None], torch.float64), ([None, None], torch.float32)]
)
def test_nulls_outside_floats_need_a_fill_or_a_float_dtype(labels, dtype):
    table = pa.table({"label": labels})
    with pytest.raises(ValueError, match="'label'"):
        CollateFn()(table)
    assert CollateFn(fill={"label": -1})(table)["label"].tolist() == [labels[0] or -1, -1]
    as_floats = CollateFn(dtypes={"label": dtype})
    assert_same_tensors(as_floats(table), DefaultCollateFn(combine_chunks=True)(table))


@pytest.mark.parametrize("values", [["a", "b"], [[1], [2, 3]], [{"a": 1}, {"a": 2}]])
@pytest.mark.parametrize("combine", [True, False])
def test_what_ray_could_not_move_to_a_device_is_refused(values, combine):
    with pytest.raises(TypeError, match=r"column 'odd', of .*, does not make one tensor"):
        CollateFn(combine_chunks=combine)(pa.table({"odd": values}))


def test_chunks_that_are_left_to_ray_have_one_shape():
    function, lists = CollateFn(combine_chunks=False), pa.list_(pa.int64())
    with pytest.raises(TypeError, match=r"column 'odd', of .*, does not make one tensor"):
        function(pa.table({"odd": pa.chunked_array([[[1]], [[2, 3]]])}))
    table = pa.table({"x": pa.chunked_array([[], [[1, 2]], [], [[3, 4]]], lists)})
    assert [chunk.tolist() for chunk in function(table)["x"]] == [[[1, 2]], [[3, 4]]]


def test_the_benchmark_says_who_copies_and_refuses_wrong_tensors(monkeypatch, tmp_path):
    monkeypatch.syspath_prepend(REPOSITORY)
    from bench import __main__ as command
    from bench import collation, process
    from bench.job import BenchError
    from bench.suites import collate as suite

    def call_here(target, arguments, cores):
        return pkgutil.resolve_name(target)(**arguments)

    monkeypatch.setattr(process, "call", call_here)
    monkeypatch.setattr(collation, "IMAGE", (4, 4, 3))
    monkeypatch.setattr(collation, "LEAST_SECONDS", 0)
    monkeypatch.setattr(sys, "argv", ["", "collate", "--columns", "1", "9", f"--out={tmp_path}"])
    command.main()
    page = (tmp_path / "collate.md").read_text()
    assert page.count("| a copy | a copy |") == 3 and page.count("| a view | a view |") == 1
    assert page.count("\n| 9 |") == 2 * len(collation.CASES)
    ours = {"seconds": {0: 4, 1: 2}, "copies": True}
    assert suite.meets_targets(4, ours, {"seconds": 2}, 1.5) == (True, False)
    assert suite.meets_targets(8, ours, {"seconds": 5.9}, 1.6) == (False, True)
    batch = collation.Batch(collation.CASES["lists"], [picture(256, 8)])
    with pytest.raises(BenchError, match="does not hold its column's pixels"):
        batch.check(lambda table: {"image_0": CollateFn()(table)["image_0"].flip(0)})


def test_none_of_that_started_ray():
    assert not ray.is_initialized()


@pytest.fixture(scope="module")
def cluster():
    # Workers are sent what is defined here, as importing it would cost each of them torch.
    ray.cloudpickle.register_pickle_by_value(sys.modules[__name__])
    ray.cloudpickle.register_pickle_by_value(waiting)
    with ray_cluster.running():
        yield


def dataset_of(table, rows_a_block):
    starts = range(0, len(table), rows_a_block)
    return ray.data.from_arrow([table.slice(start, rows_a_block) for start in starts])


def one_pass(data):
    return by_id(data.iter_batches(batch_size=None, batch_format="pyarrow"))


@pytest.mark.parametrize("combine", [True, False])
def test_rays_threads_collate_at_once_and_ray_moves_the_batch(cluster, combine):
    data = dataset_of(pa.concat_tables([every_type()] * 4), 7)
    data.context.execution_options.preserve_order = True
    function = CollateFn(threads=2, combine_chunks=combine)
    found = list(data.iter_torch_batches(batch_size=5, prefetch_batches=4, collate_fn=function))
    assert len(found) == 10
    assert_same_tensors(found, list(data.iter_torch_batches(batch_size=5)))
    (moved,) = data.iter_torch_batches(device="meta", collate_fn=function)
    assert all(tensor.is_meta and len(tensor) == 48 for tensor in moved.values())


def test_each_pass_is_a_new_epoch_however_ray_cuts_it(cluster):
    table = table_of(FILES)
    epochs = [by_id([Seeded(RANDOM, epoch=epoch)(table)]) for epoch in range(2)]
    data = dataset_of(table, 12).map_batches(Seeded(RANDOM), batch_size=5, batch_format="pyarrow")
    # This is how Ray Train reads a dataset.
    (shard,) = data.streaming_split(1)
    assert [one_pass(shard), one_pass(shard)] == epochs
    # A pass that is left early counts too, as does one over a dataset made from this one.
    for batch in data.iter_batches(batch_size=1, batch_format="pyarrow"):
        assert by_id([batch]).items() <= epochs[0].items()
        break
    assert one_pass(data.limit(24)) == epochs[1]


def test_decoding_spreads_over_rays_workers(cluster, tmp_path):
    def meet(image):
        """No worker goes on before another has work too."""
        (tmp_path / str(os.getpid())).touch()
        while len(os.listdir(tmp_path)) < 2:
            time.sleep(0.01)
        return image

    table, steps = table_of(FILES), T.Compose([meet, RANDOM])
    data = dataset_of(table, 12).map_batches(Seeded(steps), batch_format="pyarrow")
    found = one_pass(data)
    assert len(set(os.listdir(tmp_path)) - {str(os.getpid())}) > 1
    assert found == by_id([Seeded(T.Compose([lambda image: image, RANDOM]))(table)])


class CountingThreads(TransformFn):
    def __init__(self, transform):
        super().__init__(transform, seed=0)
        self.started = frozenset()

    def __call__(self, batch):
        # The worker may still have the threads of an earlier task.
        earlier = waiting.workers()
        made = super().__call__(batch)
        self.started |= waiting.workers() - earlier
        return made.append_column("threads", pa.array([len(self.started)] * len(made)))


@pytest.mark.parametrize(
    "how",
    [
        {"fn": CountingThreads(RANDOM), "num_cpus": 2},
        {"fn": CountingThreads, "fn_constructor_args": [RANDOM], "num_cpus": 3},
    ],
    ids=["tasks", "actors"],
)
def test_there_is_a_thread_for_each_cpu_that_ray_gave(cluster, how):
    data = dataset_of(table_of(FILES), 4).map_batches(batch_size=2, batch_format="pyarrow", **how)
    batches = list(data.iter_batches(batch_format="pyarrow"))
    counts = {count for batch in batches for count in batch["threads"].to_pylist()}
    assert counts == {how["num_cpus"]}
    assert by_id(batches) == by_id([Seeded(RANDOM)(table_of(FILES))])


def test_bad_rows_on_the_cluster(cluster):
    data = dataset_of(table_of([TRUNCATED, *FILES[1:5], None, TRUNCATED]), 6)
    options = {"batch_size": 1, "batch_format": "pyarrow"}
    skipping = data.map_batches(Seeded(RANDOM, on_error="skip"), **options)
    (batch,) = skipping.iter_torch_batches(collate_fn=CollateFn())
    assert batch["id"].tolist() == [1, 2, 3, 4] and batch["image"].shape == (4, 16, 16, 3)
    with pytest.raises(Exception, match=r"BadSampleError: column 'image' of row [06]: "):
        one_pass(data.map_batches(Seeded(RANDOM, key="id"), **options))


def test_the_columns_of_rays_own_readers(cluster, tmp_path):
    for number, data in enumerate(FILES[:3]):
        (tmp_path / f"{number}.jpg").write_bytes(data)
    expected = [pillow_resize(pillow_decode(data), 8, 8) for data in FILES[:3]]
    for read, column in [(ray.data.read_binary_files, "bytes"), (ray.data.read_images, "image")]:
        function = TransformFn(T.Resize((8, 8)), column=column, into="image")
        data = read(str(tmp_path), include_paths=True, override_num_blocks=1)
        rows = data.map_batches(function, batch_size=3, batch_format="pyarrow").take_all()
        rows.sort(key=lambda row: row["path"])
        assert_same_images([row["image"] for row in rows], expected)


def test_the_manual(cluster, tmp_path):
    pyarrow.parquet.write_table(labelled_table(FILES[:4]), tmp_path / "train.parquet")
    write_files(tmp_path / "photos", {"a.jpg": FILES[0]})
    # Ray's workers have a current folder of their own.
    places = {f'"{name}"': repr(str(tmp_path / name)) for name in ("train.parquet", "photos")}
    names = manual.run_page("docs/ray.md", replacing=places)
    assert (names["images"].shape, names["labels"].tolist()) == ((4, 3, 224, 224), [0, 1, 2, 0])
    assert names["data"].take_all()[0]["image"].shape == (3, 224, 224)


def test_the_example_learns_under_ray_train(cluster, tmp_path):
    labels = np.arange(96) % 3
    tinted = [
        picture(40, 48, seed) // 2 + 127 * np.eye(3, dtype=np.uint8)[seed % 3] for seed in range(96)
    ]
    images = pa.array([{"bytes": encode(each)} for each in tinted], HUGGING_FACE)
    pyarrow.parquet.write_table(
        pa.table({"image": images, "label": labels}), tmp_path / "a.parquet"
    )
    example = runpy.run_path(str(REPOSITORY / "examples" / "ray_train.py"))
    options = ["--classes=3", "--epochs=2", "--batch-size=8"]
    result = example["main"]([str(tmp_path / "a.parquet"), str(tmp_path / "out"), *options])
    assert result.metrics["epoch"] == 1
    model = example["make_model"](3)
    model.load_state_dict(torch.load(os.path.join(result.checkpoint.path, "model.pt")))
    unseen = np.stack([pillow_resize(each, 32, 32) for each in tinted]).transpose(0, 3, 1, 2)
    assert (model(torch.from_numpy(unseen) / 255).argmax(1).numpy() == labels).mean() > 0.9


def test_no_report_was_made(cluster):
    log = Path(os.environ["RAY_TMPDIR"], "ray/session_latest/logs/dashboard.log").read_text()
    assert "Usage reporting is disabled" in log


def test_the_api_reference():
    assert_listed("stoker.ray")
