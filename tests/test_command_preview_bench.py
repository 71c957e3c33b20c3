"""`stoker preview` and `stoker bench`."""

import itertools
import json
import os
import sys
import textwrap
from types import SimpleNamespace

import numpy as np
import pytest
from PIL import Image

import coco_files
from archives import labelled, picture, write_files, write_tar
from command_line import run, run_json
from samples import encode, npy, write_shard
from samples import picture as pixels
from stoker import _cache
from stoker._cli import limits, sheet, timing

SIDE = 128  # of a tile
COLOUR = (200, 90, 30)
PLAIN = encode(np.full((SIDE, SIDE, 3), COLOUR, np.uint8), "PNG")


@pytest.fixture(autouse=True)
def in_scratch(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", list(sys.path))


def own(code):
    with open("own.py", "w") as file:
        file.write("import numpy as np\nfrom stoker import transforms as T\n")
        file.write(textwrap.dedent(code))
    return "--transform=own.py:train"


def tile(number=0):
    left = sheet._GAP + number * (SIDE + sheet._GAP)
    return np.asarray(Image.open("preview.png"))[sheet._GAP :, left:][:SIDE, :SIDE].astype(int)


@pytest.mark.parametrize(
    "steps",
    [
        "",
        "T.ToImage()",
        "T.ToTensor(), T.Normalize([0.1, 0.5, 0.9], [0.2, 0.3, 2]), T.ToDtype('float16')",
        "T.ToDtype('float32'), T.Normalize(120, 60)",
        "T.ToDtype('uint16', scale=True)",
        "T.ToTensor(), T.Normalize(0.5, 0.5), lambda image: image",
    ],
)
def test_preview_shows_the_true_colours(steps):
    write_shard("a.tar", {"0": {"png": PLAIN}})
    run_json("preview", "a.tar", own(f"def train(): return T.Compose([{steps}])"))
    assert np.abs(tile() - COLOUR).max() <= 1


def test_preview_stretches_floats_of_an_unknown_range():
    write_shard("a.tar", {"0": {"png": PLAIN}})
    run_json("preview", "a.tar", own("def train(image): return (image - 100.0) / 20"))
    assert np.abs(tile() - (255, 90, 0)).max() <= 1


@pytest.mark.parametrize(
    ("boxes", "targets"),
    [
        ([[10, 20, 50, 100]], []),
        ([[10, 20, 40, 80]], ["boxes.json=boxes:xywh"]),
        (np.array([[30, 60, 40, 80]]) / SIDE, ["boxes.json=boxes:cxcywh:relative"]),
    ],
)
def test_preview_draws_targets_where_the_transform_took_them(boxes, targets):
    mask = np.zeros((SIDE, SIDE), np.uint8)
    mask[110:, :30] = 3
    members = {
        "png": PLAIN,
        "seg.png": encode(mask, "PNG"),
        "boxes.json": json.dumps(np.asarray(boxes).tolist()).encode(),
        "keypoints.json": b"[[100, 10, 2], [100, 40, 0]]",
    }
    write_shard("a.tar", {"0": members})
    flip = own("train = T.RandomHorizontalFlip(1)")
    document = run_json("preview", "a.tar", flip, *(f"--target={each}" for each in targets))
    assert document["targets"].keys() == members.keys() - {"png"}
    drawn = (tile() != COLOUR).any(axis=2)[:, ::-1]
    assert (drawn[105:] == (mask[105:] > 0)).all()
    assert np.flatnonzero(drawn[60]).tolist() == [10, 11, 48, 49]
    assert np.flatnonzero(drawn[:105, 30]).tolist() == [20, 21, 98, 99]
    assert drawn[10, 100]
    assert not drawn[40, 100]
    run_json("preview", "a.tar", flip, "--no-targets")
    assert (tile() == COLOUR).all()


def test_preview_draws_cocos_objects(tmp_path):
    document = run_json("preview", coco_files.write_coco(tmp_path / "coco"), "--size", 32)
    assert document["targets"] == {"boxes": "boxes:xyxy", "labels": "labels", "masks": "masks"}
    content = coco_files.document() | {"annotations": [{"image_id": 9, "caption": "a dog"}]}
    document = run_json("preview", coco_files.write_coco(tmp_path / "coco", content), "--size", 32)
    assert {each["caption"] for each in document["samples"]} == {"a dog", "a.jpg", "empty.jpg"}


def test_preview_writes_captions_and_leaves_bad_samples_out(tmp_path):
    write_files(tmp_path / "data", {"cat/a.png": PLAIN, "dog/b.png": PLAIN, "dog/c.png": b"no"})
    document = run_json("preview", "data", "--size", SIDE)
    assert [each["caption"] for each in document["samples"]] == ["cat", "dog"]
    assert "dog/c.png" in document["warnings"][0]
    assert np.asarray(Image.open("preview.png"))[sheet._GAP + SIDE :].min() < 100
    samples = {"a": {"png": PLAIN, "txt": b"a\x1b cat " * 99}, "b": {"png": PLAIN}}
    captions = run_json("preview", write_shard("a.tar", samples))["samples"]
    assert [each["caption"][:6] for each in captions] == ["a\x1b cat", "b"]
    captions = run_json("preview", "a.tar", "--caption=index")["samples"]
    assert [each["caption"] for each in captions] == ["0", "1"]
    write_shard("b.tar", {"a": {"png": b"no"}})
    assert run("preview", "b.tar").status == 1


def test_preview_puts_a_samples_views_side_by_side():
    write_shard("a.tar", {"0": {"png": PLAIN}})
    run_json("preview", "a.tar", own("train = [T.Compose([]), T.RandomInvert(1)]"))
    assert (tile(0) == COLOUR).all()
    assert (255 - tile(1) == COLOUR).all()


def test_the_seed_picks_the_samples():
    write_tar("a.tar", labelled(range(50)))
    words = ("preview", "a.tar", "--count=3", "--size=8", "--seed")
    first, again, other = (run_json(*words, seed)["samples"] for seed in (1, 1, 2))
    assert first == again != other


@pytest.mark.parametrize("command", ["preview", "bench"])
@pytest.mark.parametrize(
    ("code", "message"),
    [
        ("train = (", "SyntaxError"),
        ("import nowhere", "at line 3: ModuleNotFoundError"),
        ("raise SystemExit(0)", "at line 3: SystemExit"),
        ("other = 1", "own.py defines no 'train'"),
        ("train = 1", "not a transform"),
        ("def train(image):\n    return {}[1]", "at line 4: KeyError: 1; while loading"),
    ],
)
def test_a_failing_transform_takes_one_line(command, code, message):
    outcome = run(command, write_tar("a.tar", labelled([0])), own(code))
    (line,) = outcome.err.splitlines()
    assert outcome.status == 2
    assert message in line


@pytest.mark.parametrize("output", ["data/sheet.png", "sheet.jpg", "nowhere/sheet.png"])
def test_preview_refuses_an_unsuitable_output(tmp_path, output):
    write_files(tmp_path, {"data/a.png": PLAIN})
    assert run("preview", "data", "-o", output).status == 2
    assert not os.path.exists(output)


@pytest.mark.parametrize("data", ["data/*.png", "d*", "*/*.png"])
def test_preview_adds_nothing_to_what_a_pattern_matches(tmp_path, data):
    write_files(tmp_path, {"data/a.png": PLAIN})
    assert "part of the data" in run("preview", data, "-o", "data/sheet.png").err


@pytest.mark.parametrize("data", ["data/*.png", "data/{a,b}.png", "links"])
def test_preview_replaces_no_sample(tmp_path, data):
    write_files(tmp_path, {"data/a.png": PLAIN, "data/b.png": PLAIN, "preview.png": b""})
    os.mkdir("links")
    os.symlink("../data/a.png", "links/c.png")
    assert run("preview", data, "-o", "data/a.png").status == 2
    assert (tmp_path / "data/a.png").read_bytes() == PLAIN
    assert [run("preview", data, "--size=8").status for _ in range(2)] == [0, 0]


def bench(*words):
    return run_json("bench", "--no-torch", "--seconds=0.1", "--threads=1", "--batch-size=4", *words)


def limit_of(document):
    limit = document["later_epochs"]["limit"]
    return limit["kind"], limit["step"]


@pytest.mark.full
def test_bench_blames_storage_for_files_that_are_nearly_all_padding(tmp_path):
    write_files(tmp_path, {"data/a.png": picture(0)})
    os.truncate("data/a.png", 16 << 20)
    assert limit_of(bench("data", "--transform=none")) == ("storage", None)


@pytest.mark.full
@pytest.mark.parametrize(("format", "cure"), [("PNG", "more cores"), ("JPEG2000", "Pillow")])
def test_bench_blames_decoding_for_a_speck_of_a_large_picture(format, cure):
    write_shard("a.tar", {"0": {"png": encode(pixels(300, 300), format)}})
    document = bench("a.tar", own("train = T.CenterCrop(2)"))
    assert limit_of(document) == ("decoding", None)
    assert cure in document["later_epochs"]["limit"]["cure"]


@pytest.mark.full
def test_bench_names_the_slow_transform():
    """It is the last, since a real clock's errors are charged to the step after them."""
    slow = own("train = T.Compose([T.Resize(96), T.Compose([T.MedianBlur((15, 15), p=1)])])")
    document = bench(write_tar("a.tar", labelled([0])), slow)
    assert limit_of(document) == ("transform", "MedianBlur")
    assert [step["name"] for step in document["steps"]] == ["Resize", "MedianBlur"]


@pytest.mark.parametrize("clock", ["transform", "process"])
@pytest.mark.parametrize("spell", range(12))
def test_a_busy_machine_changes_no_steps_time(monkeypatch, clock, spell):
    """Three trials in a row take five times the CPU, or all from then on wait for a core."""
    microseconds = {"Resize": 20, "MedianBlur": 900, "ToImage": 3}
    trials = itertools.count()

    def timed(loader, seconds, steady):
        with loader:
            spent = (
                sum(each for name, each in microseconds.items() if name in loader.explain()) / 1e6
            )
        trial = next(trials)
        cpu = 5 * spent if clock == "process" and spell <= trial < spell + 3 else spent
        wall = 5 * spent if clock == "transform" and spell <= trial else cpu
        usage = {"transform": wall, "write": 0, "python": 0, "process": cpu + 1, "consumer": 1}
        return timing.Run(usage={"samples": 1, **usage})

    monkeypatch.setattr(limits, "time_loader", timed)
    slow = own("train = T.Compose([T.Resize(96), T.MedianBlur((15, 15), p=1), T.ToImage()])")
    document = bench(write_tar("a.tar", labelled([0])), slow, "--seconds=0.001")
    assert {step["name"]: step["microseconds"] for step in document["steps"]} == microseconds


SLEEPY = """
    import time
    def dawdle(image):
        time.sleep(0.03)
        return image
    train = T.Compose([lambda image: image, dawdle, T.ToImage()])
"""


@pytest.mark.full
def test_bench_names_the_slow_callable_and_stops_within_the_epoch():
    document = bench(write_tar("a.tar", labelled(range(200))), own(SLEEPY))
    assert limit_of(document) == ("python", "dawdle")
    assert document["first_epoch"]["samples"] < 200
    assert 0 < document["first_epoch"]["samples_per_second"] < 1 / 0.03


@pytest.mark.full
def test_bench_blames_python_for_large_json():
    write_shard("a.tar", {"0": {"json": json.dumps([[0.1]] * 30_000).encode()}})
    assert limit_of(bench("a.tar")) == ("python", None)


@pytest.mark.full
def test_bench_gives_up_on_a_batch_that_takes_too_long(monkeypatch):
    monkeypatch.setattr(timing, "GRACE_SECONDS", 0.1)
    words = (write_tar("a.tar", labelled(range(200))), own(SLEEPY), "--batch-size=200")
    outcome = run("bench", *words, "--seconds=0.05", "--threads=1")
    assert outcome.status == 0
    assert "no batch in time" in outcome.out


def test_bench_leaves_the_cache_as_it_was():
    write_shard("a.tar", {"0": {"jpg": encode(pixels(300, 300))}})
    folder = _cache.folder()
    outcome = run("bench", "a.tar", "--seconds=0.01", "--no-torch")
    assert "in batches of 1 " in outcome.out
    assert "later epochs" in outcome.out
    assert _cache.folder() == folder
    assert run_json("cache")["kinds"].keys() == {"index"}


def test_a_steady_rate_is_of_whole_rounds_after_the_first(monkeypatch):
    clock = SimpleNamespace(perf_counter=iter([0, 8, 9, 10, 10, 11, 11, 12]).__next__)
    monkeypatch.setattr(timing, "time", clock)
    measured = timing.Run(at_once=2)
    measured.take([([0, 1, 2],)] * 99, 1.5)
    assert (measured.steady_rate(), measured.overall_rate()) == (6, 18 / 11)


def test_preview_draws_each_objects_mask_and_a_second_picture():
    masks = np.zeros((2, SIDE, SIDE), np.uint8)
    masks[0, 60:80, 20:40] = masks[1, 60:80, 80:100] = 1
    boxes = json.dumps([[10, 10, 50, 120], [70, 10, 110, 120]]).encode()
    other = encode(np.full((SIDE, SIDE, 3), 70, np.uint8), "PNG")
    members = {"png": PLAIN, "b.json": boxes, "m.npy": npy(masks), "other.png": other}
    write_shard("a.tar", {"0": members})
    targets = ["--target=b.json=boxes", "--target=m.npy=masks", "--target=other.png=image"]
    run_json("preview", "a.tar", "--picture=png", own("train = T.Compose([])"), *targets)
    assert tuple(tile()[70, 60]) == COLOUR
    assert len({COLOUR, tuple(tile()[70, 30]), tuple(tile()[70, 90])}) == 3
    assert (tile(1) == 70).all()


def test_a_transform_is_found_in_a_module():
    write_shard("a.tar", {"0": {"png": PLAIN}})
    own("train = T.RandomInvert(1)")
    run_json("preview", "a.tar", "--transform=own:train")
    assert (tile() == 255 - np.array(COLOUR)).all()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--transform=gone.py:train"], "gone.py does not exist"),
        (["--transform=own.py"], "file.py:name"),
        (["--transform=own.py:train", "--size=64"], "--size is for the recipes"),
        (["--seed=-1"], "must not be negative"),
        (["--count=1000000"], "samples at most"),
        (["--picture=cls"], "is not a picture"),
        (["--target=cls=circles"], "the kind must be one of"),
    ],
)
def test_preview_explains_a_wrong_option(options, message):
    write_shard("a.tar", {"0": {"png": PLAIN, "cls": b"1"}})
    outcome = run("preview", "a.tar", *options)
    assert outcome.status and message in outcome.err and not os.path.exists("preview.png")
