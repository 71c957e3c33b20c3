"""`map=` and the loader's promises: errors, bad samples, reproducibility and the end of a pass."""

import gc
import json
import pickle
import threading
import weakref

import numpy as np
import pytest

import stoker
from samples import photos, run_python, write_shard
from sanitizing import forks

FILES = photos(6, 8, 12)


@pytest.fixture
def data(tmp_path):
    samples = {f"s{n}": {"jpg": file, "json": b'{"n": %d}' % n} for n, file in enumerate(FILES)}
    samples["s2"]["json"] = b'{"n": '
    del samples["s4"]["json"]
    return stoker.open(write_shard(tmp_path / "data.tar", samples))


def column(data, function, field, **options):
    with stoker.Loader(data, 2, map=function, fields=[field], threads=1, **options) as loader:
        return [value for (values,) in loader for value in values]


def number(sample):
    return {"n": sample["json"]["n"]}


def draw(sample, rng):
    return {"draw": rng.integers(2**62)}


@pytest.mark.parametrize("on_error", ["raise", "skip", "replace"])
@pytest.mark.parametrize("kind", [KeyError, ValueError, SystemExit])
def test_its_exception_is_never_a_bad_sample(data, on_error, kind):
    def fail(sample):
        if sample["index"] == 3:
            raise kind("mine")
        return sample

    with pytest.raises(kind, match="mine") as caught:
        column(data, fail, "image", on_error=on_error)
    assert caught.type is kind and caught.traceback[-1].name == "fail"
    assert "sample 's3' in" in caught.value.__notes__[0]


def test_damaged_and_missing_members_are_bad_only_where_they_are_needed(data, caplog):
    with pytest.raises(stoker.BadSampleError, match=r"'json' of sample 's2' .* not valid json"):
        column(data, number, "n")
    assert column(data, number, "n", on_error="skip") == [0, 1, 3, 5]
    assert "'s4'" in caplog.text and "no such member" in caplog.text
    assert len(column(data, lambda sample: sample, "json", on_error="skip")) == 4
    assert len(column(data, lambda sample: sample, "image")) == 6
    assert column(data, lambda s: {"has": "json" in s}, "has") == [1, 1, 1, 1, 0, 1]
    assert column(data.subset([3, 4]), lambda s: {"n": s.get("json", {}).get("n", -1)}, "n") == [
        3,
        -1,
    ]


def test_a_bad_sample_error_has_the_sample_skipped_or_replaced(data):
    def even(sample):
        if sample["index"] % 2:
            raise stoker.BadSampleError("odd")
        return sample | {"twice": 2 * sample["index"]}

    with pytest.raises(stoker.BadSampleError, match=r"sample 's1' in .*data\.tar: odd"):
        column(data, even, "twice")
    assert column(data, even, "twice", on_error="skip") == [0, 4, 8]
    fields = ("image", "twice", "index")
    (batch,) = stoker.Loader(data, 6, map=even, fields=fields, on_error="replace")
    for image, twice, index in zip(*batch, strict=True):
        assert twice == 2 * index and index % 2 == 0
        assert np.array_equal(image, stoker.decode(FILES[index]))
    assert len(batch[0]) == 6


def test_failures_of_pictures_and_of_storage_stay_what_they_are(data, tmp_path):
    def cut(sample):
        return {"image": sample["image"][: 30 if sample["index"] == 1 else None]}

    assert len(column(data, cut, "image", on_error="skip")) == 5
    (tmp_path / "data.tar").unlink()
    with pytest.raises(stoker.StorageError, match="'json' of sample 's0'"):
        column(data, number, "n", on_error="skip")


@pytest.mark.parametrize(
    ("function", "field", "message"),
    [
        (lambda s: None, "image", "must return a dict, not None"),
        (lambda s: {"label": 1}, "image", "did not return 'image', only 'label'"),
        (lambda s: {"label": 1}, "lable", "did not return 'lable', only 'label'"),
        (lambda s: {"n": s["jsno"]}, "n", "no field 'jsno'; this sample has .*'json'"),
        (lambda s: {"image": "a.jpg"}, "image", "'image' is of no use: .* not a str"),
        (lambda s: {"image": np.zeros(3)}, "image", "'image' is of no use: .* 2 or 3 axes"),
        (lambda s: {"photo": s["jpg"]}, "photo", "'photo' is of no use: .* decoded"),
        (lambda s: s | {"jpg": FILES[0]}, "image", "changed 'jpg', but .* 'image'"),
        (lambda s: {**s, "image": FILES[0]}, "jpg", "changed 'image', but .* 'jpg'"),
        ("number", "n", "map must be a function"),
    ],
)
def test_mistakes_are_explained_and_never_skipped(data, function, field, message):
    with pytest.raises((TypeError, ValueError, KeyError), match=message) as caught:
        column(data, function, field, on_error="skip")
    assert not isinstance(caught.value, stoker.BadSampleError)


def test_cocos_masks_follow_unless_the_map_would_misalign_them(tmp_path):
    (tmp_path / "a.jpg").write_bytes(FILES[0])
    height, width, _ = stoker.decode(FILES[0]).shape
    square = {"image_id": 1, "category_id": 1, "bbox": [1, 1, 4, 4]}
    square["segmentation"] = [[1, 1, 5, 1, 5, 5, 1, 5]]
    document = {
        "images": [{"id": 1, "file_name": "a.jpg", "height": height, "width": width}],
        "annotations": [square | {"id": 1}, square | {"id": 2}],
        "categories": [{"id": 1, "name": "square"}],
    }
    (tmp_path / "coco.json").write_text(json.dumps(document))
    data = stoker.open(tmp_path / "coco.json", images=tmp_path)
    assert np.array_equal(column(data, lambda s: s, "masks"), [data[0]["masks"]])
    with pytest.raises(ValueError, match="changed the number of boxes"):
        column(data, lambda s: s | {"boxes": s["boxes"][1:]}, "masks")
    with pytest.raises(ValueError, match="only be passed on"):
        column(data, lambda s: s | {"masks": np.zeros((2, height, width))}, "masks")
    document["images"][0]["width"] += 1
    (tmp_path / "wider.json").write_text(json.dumps(document))
    with pytest.raises(stoker.BadSampleError, match="its annotations are for"):
        column(stoker.open(tmp_path / "wider.json", images=tmp_path), lambda s: s, "boxes")


def test_its_draws_are_reproducible_and_resume():
    data = stoker.open({"n": np.arange(40)})

    def loader(size, threads):
        return stoker.Loader(data, size, map=draw, fields=["draw"], shuffle=True, threads=threads)

    def drawn(batches):
        return np.concatenate([values for (values,) in batches]).tolist()

    first = loader(8, 1)
    epochs = [drawn(first), drawn(first)]
    assert len({*epochs[0], *epochs[1]}) == 80
    stopped, resumed = pickle.loads(pickle.dumps(loader(5, 3))), loader(7, 2)
    begun = drawn([next(iter(stopped))])
    resumed.load_state_dict(stopped.state_dict())
    assert [begun + drawn(resumed), drawn(resumed)] == epochs


def test_it_runs_once_a_sample_on_several_workers_at_once(data):
    both, calls = threading.Barrier(2, timeout=60), []

    def meet(sample):
        calls.append(sample["index"])
        both.wait()
        return sample

    loader = stoker.Loader(
        data, 6, map=meet, fields=["image"], transform=[np.invert] * 2, threads=2
    )
    assert len(list(loader)) == 1 and sorted(calls) == list(range(6))
    assert "map: meet: in Python" in loader.explain()
    assert loader.stats()["worker_seconds"]["map"] > 0


def test_an_abandoned_pass_maps_no_further_sample(data):
    entered, abandoned, calls = threading.Event(), threading.Event(), []

    def wait(sample):
        calls.append(sample["index"])
        if sample["index"] == 3:
            entered.set()
            assert abandoned.wait(60)
        return sample

    with stoker.Loader(data, 3, map=wait, fields=["image"], threads=1) as loader:
        for _ in loader:
            assert entered.wait(60)
            break
        abandoned.set()
    assert calls == [0, 1, 2, 3]


def test_nothing_that_it_returned_outlives_its_pass():
    class Token:
        pass

    alive = weakref.WeakSet()

    def make(sample):
        alive.add(token := Token())
        return {"token": token, "loader": loader}

    loader = stoker.Loader(stoker.open({"n": np.arange(200)}), 2, map=make, prefetch=3, threads=1)
    for step, _ in enumerate(loader):
        assert len(alive) <= 2 * (3 + 2)
        if step == 50:
            break
    del _
    loader.close()
    assert not alive
    dropped, loader = weakref.ref(loader), None
    gc.collect()
    assert dropped() is None


@forks
def test_ctrl_c_fork_and_exit(data, tmp_path):
    program = """
        import os, signal, sys, threading, stoker

        def slow(sample):
            if sample["index"] == 5 and not interrupted.is_set():
                os.kill(os.getpid(), signal.SIGINT)
                interrupted.wait(60)
            return {"n": sample["json"]["n"] if sample["index"] % 2 else len(sample["jpg"]) * 0}

        loader = stoker.Loader(stoker.open(sys.argv[1]), 3, map=slow, fields=["n"], threads=1)
        interrupted = threading.Event()
        try:
            list(loader)
        except KeyboardInterrupt:
            interrupted.set()
            print("interrupted", flush=True)
        unfinished = iter(loader)
        next(unfinished)
        if os.fork() == 0:
            print(sum(int(n.sum()) for (n,) in loader), flush=True)
            os._exit(0)
        os.wait()
    """
    assert run_python(program, tmp_path / "data.tar").split() == ["interrupted", "9"]
