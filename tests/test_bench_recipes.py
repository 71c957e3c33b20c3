"""The recipes suite: its identities, cells, clock and arithmetic, and the recipes themselves."""

import importlib
import json
import os
import shutil
import subprocess
import sys
import time
import types
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import numpy as np
import pytest

from samples import REPOSITORY
from waiting import wait_until

pytestmark = pytest.mark.full

MACHINE = {"cpu": "one"}
BASELINE = "albumentationsx_cpu"


@pytest.fixture(autouse=True)
def importable(monkeypatch):
    monkeypatch.syspath_prepend(REPOSITORY)


@pytest.fixture
def recipes(shared_data):
    from bench.recipes import catalogue

    return {recipe.name: recipe for recipe in catalogue.recipes(shared_data)}


@pytest.fixture
def make_cell(shared_data, recipes):
    from bench.recipes.cell import Cell, Settings

    files = sorted(map(str, (shared_data / "photos").iterdir()))
    settings = Settings(batches=2, workers=2, device="cpu", batch_size=2)
    return lambda variant, name: Cell(variant, recipes[name], 137, settings, files[:4], files[4:8])


def blank(length=2):
    return np.zeros((length, 3, 224, 224), np.float16)


def test_an_identity_follows_inputs_settings_versions_and_its_own_code(monkeypatch, tmp_path):
    from bench.recipes import identity
    from bench.recipes.cell import Settings

    copy = shutil.copytree(identity.BENCH, tmp_path / "bench")
    monkeypatch.setattr(identity, "BENCH", copy)
    paths = {"stoker_first", "stoker_entry_points", "pillow_cpu", "kornia_cpu"}
    usual = Settings(32, 2, "cpu")

    def hashes(settings=usual, photos="a"):
        described = (identity.describe(path, settings, {"photos": photos}) for path in paths)
        return {each["path"]: identity.hash_of(each) for each in described}

    def changed_by(change):
        before = hashes()
        change()
        return {path for path, now in hashes().items() if now != before[path]}

    def editing(name):
        return lambda: (copy / name).write_text("# edited")

    assert len(set(hashes().values())) == len(paths)
    for other in (hashes(photos="b"), hashes(replace(usual, batches=6))):
        assert not set(other.values()) & set(hashes().values())
    stoker = {"stoker_first", "stoker_entry_points"}
    assert changed_by(editing("recipes/page.py")) == set()
    assert changed_by(editing("recipes/pipelines/stoker.py")) == stoker
    assert changed_by(editing("recipes/pipelines/data_loader.py")) == paths - stoker
    assert changed_by(editing("recipes/cell.py")) == paths
    assert changed_by(lambda: monkeypatch.setenv("STOKER_JPEG", "other")) == stoker
    upgrade = {"kornia": "99"}.get
    real = identity._version
    assert changed_by(
        lambda: monkeypatch.setattr(identity, "_version", lambda name: upgrade(name) or real(name))
    ) == {"kornia_cpu"}
    assert any(file.suffix == ".so" for file in identity.code_files("stoker"))


def test_an_interrupted_run_resumes_and_no_cell_is_rewritten(tmp_path, recipes):
    from bench.recipes.run import fill, missing
    from bench.recipes.store import Store

    paths = ["pillow_cpu", "kornia_cpu"]
    store = Store(tmp_path, {path: {"path": path} for path in paths})
    wanted = (paths, [recipes["Resize"], recipes["Pad"]], [137, 138])
    measured = []

    def measure(path, recipe, seed):
        if len(measured) == stop:
            raise KeyboardInterrupt
        measured.append((path, recipe.name, seed))
        return {"status": "ok", "images_per_second": len(measured)}

    stop = 3
    with pytest.raises(KeyboardInterrupt):
        fill(store, missing(store, *wanted), measure, MACHINE)
    early = store.records()
    assert len(early) == 3
    stop = None
    fill(store, missing(store, *wanted), measure, MACHINE)
    assert len(measured) == len(set(measured)) == 8
    assert [name for _, name, _ in measured[:4]] == ["Resize", "Resize", "Pad", "Pad"]

    with pytest.raises(FileExistsError):
        store.add(early[0] | {"images_per_second": 1e6})
    assert all(record in store.records() for record in early)
    assert len([file for file in tmp_path.rglob("*") if file.is_file()]) == 8

    changed = Store(tmp_path, {"pillow_cpu": {"path": "pillow_cpu"}, "kornia_cpu": {"code": "new"}})
    assert {path for path, _, _ in missing(changed, *wanted)} == {"kornia_cpu"}


def test_the_clock_pays_for_every_batch_of_a_deep_prefetch_in_bursts():
    from bench.recipes.cell import Settings, time_window, whole_turns

    workers, seconds = 4, 0.05

    def make(_):
        time.sleep(seconds)
        return blank()

    def passing(batches):
        with ThreadPoolExecutor(workers) as pool:
            yield from pool.map(make, range(batches))

    batches = whole_turns(5, workers)
    assert (batches, whole_turns(32, workers)) == (8, 32)
    pipeline = types.SimpleNamespace(warm_up=lambda: passing(4), timed=lambda: passing(batches))
    result = time_window(pipeline, Settings(batches, workers, "cpu", batch_size=2))
    assert result["images_per_second"] <= workers * 2 / seconds
    assert result["arrival_seconds"][0] >= seconds


def test_the_warm_up_is_off_the_clock_and_a_short_window_is_refused(monkeypatch):
    from bench.job import BenchError
    from bench.recipes import cell

    clock = [0]
    monkeypatch.setattr(cell, "time", types.SimpleNamespace(perf_counter=lambda: clock[0]))

    def passing(*costs):
        for cost in costs:
            clock[0] += cost
            yield blank()

    pipeline = types.SimpleNamespace(warm_up=lambda: passing(99), timed=lambda: passing(4, 0, 4, 0))
    assert cell.time_window(pipeline, cell.Settings(4, 2, "cpu", batch_size=2))[
        "images_per_second"
    ] == pytest.approx(1)
    with pytest.raises(BenchError, match="4 batches, not 6"):
        cell.time_window(pipeline, cell.Settings(6, 2, "cpu", batch_size=2))


@pytest.mark.parametrize(
    ("batch", "device", "message"),
    [
        (blank(1), "cpu", "shape"),
        (blank().astype(np.float32), "cpu", "float32, not float16"),
        (blank(), "cuda", "device cpu, not cuda"),
        (np.zeros((2, 224, 224, 3), np.float16).transpose(0, 3, 1, 2), "cpu", "contiguous"),
        (blank() + np.inf, "cpu", "finite"),
    ],
)
def test_a_wrong_batch_is_refused(batch, device, message):
    from bench.job import BenchError
    from bench.recipes.cell import check

    with pytest.raises(BenchError, match=message):
        check(batch, device, 2)


def test_the_arithmetic_leaves_out_what_has_no_rate():
    from bench.recipes.summary import Summary

    cells = {
        BASELINE: {"a": [100, 90, 500], "b": [200] * 3, "c": [10] * 3},
        "stoker_first": {"a": [200] * 3, "b": [800] * 3, "c": [15] * 3},
        "pillow_cpu": {"a": [50] * 3, "b": ["unsupported"] * 3, "c": [30] * 3},
        "kornia_cpu": {"a": [900, "failed", 900], "b": [100] * 3, "c": [900]},
    }
    records = [
        {"path": path, "recipe": recipe, "seed": seed}
        | ({"status": x, "reason": "why"} if isinstance(x, str) else {"status": "ok"})
        | {"images_per_second": x}
        for path, rows in cells.items()
        for recipe, rates in rows.items()
        for seed, x in enumerate(rates)
    ]
    summary = Summary(records, list(cells), ["a", "b", "c", "d"], ["a", "b"], [0, 1, 2])
    assert summary.recipes == ["a", "b", "c"]
    assert [summary.mean_ratio(path) for path in cells] == [1, 3, None, None]
    statuses = [summary.outcome("kornia_cpu", recipe).status for recipe in "abc"]
    assert statuses == ["failed", "ok", "not measured"]
    assert summary.wins("stoker_first", "pillow_cpu") == (1, 2)
    assert summary.wins("kornia_cpu", "pillow_cpu") == (0, 0)
    assert summary.leads("stoker_first") == {"a": 2, "b": 4, "c": 0.5}


def test_every_stoker_recipe_is_native_and_changes_the_crop(make_cell, recipes):
    from bench.recipes.cell import check
    from bench.recipes.pipelines import stoker

    plain = next(stoker.build(make_cell("first", "RandomCrop224")).timed())
    assert len(recipes) == 57
    for name in recipes:
        batch = next(stoker.build(make_cell("first", name)).timed())
        check(batch, "cpu", 2)
        assert np.array_equal(batch, plain) == (name == "RandomCrop224"), name


def test_a_python_step_fails_a_stoker_cell(make_cell, monkeypatch):
    from bench.job import BenchError
    from bench.recipes.pipelines import stoker

    monkeypatch.setitem(stoker.STAGES, "Invert", lambda _: lambda image: 255 - image)
    with pytest.raises(BenchError, match="not native"):
        stoker.build(make_cell("first", "Invert"))


@pytest.mark.parametrize(("variant", "surveyed"), [("first", 4), ("later", 0)])
def test_repeats_of_a_photo_have_entry_points_only_in_a_later_epoch(make_cell, variant, surveyed):
    from bench.recipes.cell import time_window
    from bench.recipes.pipelines import stoker

    cell = make_cell(variant, "RandomCrop224")
    repeats = cell.timed_files[:1] * 4
    pipeline = stoker.build(replace(cell, timed_files=repeats, warm_up_files=repeats))
    time_window(pipeline, cell.settings)
    assert pipeline.facts() == {"surveyed": surveyed}


@pytest.mark.parametrize(
    "path", ["pillow_cpu", "torchvision_cpu", "torchvision_gpu", "kornia_cpu", "kornia_gpu"]
)
def test_a_peer_has_the_published_recipes_and_gives_stokers_picture(
    path, make_cell, recipes, shared_data
):
    """Without a GPU, the GPU paths do on the CPU what they would do there."""
    from bench.recipes.paths import PATHS
    from bench.recipes.pipelines import stoker

    module, variant = importlib.import_module(PATHS[path].module), PATHS[path].variant
    for entry in json.loads((shared_data / "recipes.json").read_text())["recipes"]:
        if path in entry["published"]:
            module.build(make_cell(variant, entry["name"]))

    steady = replace(recipes["Resize"], stages=["Resize", "HorizontalFlip", "Invert"])
    cell = replace(make_cell(variant, "Resize"), recipe=steady)
    peer = module.build(cell)
    assert len(list(peer.warm_up())) == 2
    theirs, ours = (np.concatenate(list(each.timed())) for each in (peer, stoker.build(cell)))
    assert theirs.dtype == np.float16
    # Kornia's resize is not antialiased.
    tolerance = 0.15 if "kornia" in path else 0.01
    assert np.abs(theirs.astype(float) - ours).mean() < tolerance


def test_every_claim_of_coverage_is_a_name_of_the_census_and_a_class(shared_data, monkeypatch):
    from bench.recipes import catalogue, coverage

    census = catalogue.census(shared_data)
    found = coverage.claims(census)
    assert all(found[name] for name in coverage.CLAIMS)
    assert found["Resize"] == coverage.Claim("Resize") and found["ImageCompression"].lacks
    assert sum(coverage.counts(found).values()) == 118
    monkeypatch.setitem(coverage.CLAIMS, "Rotate", coverage.Claim("Missing"))
    assert coverage.claims(census)["Rotate"] is None


def test_gpu_memory_is_the_peak_beyond_the_start(monkeypatch):
    from bench.recipes import gpu

    readings = [100, 300, 900, 400]

    def read(device):
        return types.SimpleNamespace(used=readings.pop(0) if readings else 100)

    nvml = types.SimpleNamespace(
        nvmlInit=list,
        nvmlShutdown=list,
        nvmlDeviceGetHandleByUUID=str,
        nvmlDeviceGetMemoryInfo=read,
        NVMLError=OSError,
    )
    monkeypatch.setitem(sys.modules, "pynvml", nvml)
    with gpu.sampling_memory({"uuid": "GPU-0"}) as figures:
        wait_until(lambda: not readings)
    assert figures == {"peak_gpu_bytes": 800}


def test_a_forked_call_that_raises_dies_or_hangs_gives_its_reason(tmp_path, monkeypatch):
    from bench.nursery import Nursery

    (tmp_path / "faults.py").write_text(
        "import os, time\n"
        "def raises(): raise ValueError('bad')\n"
        "def dies(): os._exit(3)\n"
        "def hangs(): time.sleep(60)\n"
        "def works(value): return {'value': value}\n"
    )
    monkeypatch.setenv("PYTHONPATH", str(tmp_path))
    with Nursery("faults", sorted(os.sched_getaffinity(0))) as nursery:
        assert nursery.call("faults:raises", {}, 60) == {"error": "ValueError: bad"}
        assert nursery.call("faults:dies", {}, 60) == {"error": "its process ended with status 3"}
        assert nursery.call("faults:hangs", {}, 1) == {"error": "it took over 1 s"}
        assert nursery.call("faults:works", {"value": 5}, 60) == {"value": 5}


def test_a_small_run_reports_each_outcome_and_refuses_another_machine(tmp_path):
    def bench(*options):
        folders = ["--out", tmp_path, "--prepared", tmp_path / "data", "--cells", tmp_path / "kept"]
        command = [sys.executable, "-m", "bench", "recipes", "--quick", *options, *folders]
        return subprocess.run(command, cwd=REPOSITORY, capture_output=True, text=True)

    # The albumentations here is not AlbumentationsX, and must not pass for it.
    paths = ["stoker_first", "pillow_cpu", BASELINE]
    result = bench("--cores", "1", "--batches", "1", "--recipes", "Erasing", "--paths", *paths)
    assert result.returncode == 0, result.stderr
    document = (tmp_path / "recipes-quick.json").read_text()
    row = json.loads(document)["recipes"]["Erasing"]
    assert [row[path]["status"] for path in paths] == ["ok", "unsupported", "failed"]
    assert [row[path]["rate"] is None for path in paths] == [False, True, True]
    page = (tmp_path / "recipes-quick.md").read_text()
    assert "quick mode" in page and "is not AlbumentationsX" in page
    assert "quick mode" in (tmp_path / "recipes-quick-heat.svg").read_text()
    assert str(tmp_path) not in page + document

    file = next((tmp_path / "kept").glob("pillow_cpu-*/*.json"))
    foreign = json.loads(file.read_text()) | {"machine": MACHINE}
    file.unlink()
    file.write_text(json.dumps(foreign))
    assert "different machines" in bench("--report-only").stderr
