"""What users have saved must load in every later version, and mean the same.

Each value was written by the version that brought its format. Add to them; never change them.
"""

import json

import numpy as np
import pytest

import stoker
from block_data import in_blocks
from samples import write_hollow_shard, write_shard
from stoker import transforms as T
from stoker._store.manifest import Manifest, StoredField

LEVELS = np.arange(10 * 4 * 6, dtype=np.uint8).reshape(10, 4, 6)
# PGM, because no encoder's version can change these bytes.
FILES = [b"P5 6 4 255\n" + levels.tobytes() for levels in LEVELS]


def make(kind, folder):
    if kind == "tar":
        source = write_shard(folder / "a.tar", {str(i): {"pgm": f} for i, f in enumerate(FILES)})
    elif kind == "folder":
        source = folder
        for index, file in enumerate(FILES):
            (folder / f"{index}.pgm").write_bytes(file)
    else:
        source = {"image": LEVELS}
    transform = T.Compose([T.RandomCrop(2), T.RandomHorizontalFlip()])
    return stoker.Loader(stoker.open(source), 4, transform=transform, shuffle=True, seed=7)


@pytest.mark.parametrize(
    ("kind", "fingerprint"),
    [
        ("tar", "e85d688ce2c08d5fa42b40fa73c5b956"),
        ("folder", "b4d63fa316ca7fe640f9d28d2ab69313"),
        ("arrays", "53b72f36d1eb5a2a3a310f6a67b4bfb1"),
    ],
)
def test_a_version_1_state_gives_the_same_samples_and_draws(tmp_path, kind, fingerprint):
    loader = make(kind, tmp_path)
    order = {"order": "shuffled", "order_version": 1, "seed": 7, "epoch": 3, "position": 4}
    loader.load_state_dict({"version": 1, **order, "samples": 10, "fingerprint": fingerprint})
    batches = [(batch["index"].tolist(), batch["image"][:, 0, 0, 0].tolist()) for batch in loader]
    assert batches == [([4, 3, 1, 6], [99, 80, 37, 152]), ([0, 8], [8, 208])]


def test_a_plain_loader_still_writes_version_1(tmp_path):
    order = {"order": "shuffled", "order_version": 1, "seed": 7, "epoch": 0, "position": 0}
    data = {"samples": 10, "fingerprint": "53b72f36d1eb5a2a3a310f6a67b4bfb1"}
    assert make("arrays", tmp_path).state_dict() == {"version": 1, **order, **data}


def sampled(kind):
    data = stoker.open({"image": LEVELS, "label": [0, 0, 0, 0, 0, 0, 1, 1, 1, 2]})
    if kind == "mix":
        parts = [data.subset([8, 9]), stoker.open({"image": LEVELS[::-1]}), data.subset([1])]
        data = stoker.mix(parts, [0.3, 0.6, 0.1])
    weights = {
        "weights": [0.1, 0, 3, 1e-3, 0.1, 2.5, 0.7, 0.1, 1, 1],
        "roots": np.sqrt(np.arange(10)),
        "balanced": "balanced",
    }
    options = {"weights": weights.get(kind), "samples_per_epoch": 10**9 + 7}
    return stoker.Loader(data, 12, transform=T.RandomCrop(2), shuffle=True, **options)


@pytest.mark.parametrize(
    ("kind", "samples", "fingerprint", "weights", "corners"),
    [
        (
            "length",
            10,
            "2fd6d059b59521896d9e76d7a56d771e",
            "none",
            [182, 49, 103, 0, 230, 129, 144, 206, 52, 182, 82, 109],
        ),
        (
            "weights",
            10,
            "2fd6d059b59521896d9e76d7a56d771e",
            "0a5d1d4723116ad2c3eb35c6450819a1",
            [158, 49, 127, 192, 62, 201, 120, 62, 124, 182, 58, 229],
        ),
        (
            "roots",
            10,
            "2fd6d059b59521896d9e76d7a56d771e",
            "4de0a2ea157225af7619ed21843b45a2",
            [182, 217, 127, 96, 62, 225, 144, 206, 52, 182, 226, 85],
        ),
        (
            "balanced",
            10,
            "2fd6d059b59521896d9e76d7a56d771e",
            "045ae91573c60f21d37a946a54c79d48",
            [230, 193, 223, 24, 230, 81, 168, 110, 196, 230, 154, 229],
        ),
        (
            "mix",
            13,
            "0d8d605aa344a0d1fdfcb0ca1dd218a7",
            "ce9e754235fdd6f8ed8b3c57c14c4594",
            [206, 25, 223, 120, 206, 81, 216, 230, 148, 14, 202, 109],
        ),
    ],
)
def test_a_version_2_state_gives_the_same_samples_and_draws(
    kind, samples, fingerprint, weights, corners
):
    order = {"order": "shuffled", "order_version": 1, "seed": 7, "epoch": 3, "position": 10**9 - 5}
    sampling = {"samples_per_epoch": 10**9 + 7, "weights": weights}
    state = {"version": 2, **order, **sampling, "samples": samples, "fingerprint": fingerprint}
    loader = sampled(kind)
    loader.load_state_dict(state)
    assert loader.state_dict() == state
    assert [batch["image"][:, 0, 0, 0].tolist() for batch in loader] == [corners]


def by_runs(kind, folder):
    sizes = [[(7 * number % 11 + 1) * 30_000 for number in range(count)] for count in (900, 1100)]
    data = stoker.open([write_hollow_shard(folder / f"{n}.tar", s) for n, s in enumerate(sizes)])
    if kind == "subset":
        data = data.subset(np.arange(1500) * 77 % 2000)
    if kind == "few runs":
        data = data.subset(slice(60))
    if kind == "mix":
        data = stoker.mix([data.subset(slice(1200)), data.subset(slice(1200, None))], [0.7, 0.3])
    return stoker.Loader(data, 12, fields=["index"], shuffle=True, samples_per_epoch=10**9 + 7)


@pytest.mark.parametrize(
    ("kind", "streams", "window", "data", "indices"),
    [
        (
            "whole",
            192,
            4,
            (2000, "111132c64823444ddde4849f1788fd8a", "none"),
            [198, 1435, 823, 227, 610, 32, 1713, 1330, 1047, 1477, 1484, 150],
        ),
        (
            "whole",
            10,
            7,
            (2000, "111132c64823444ddde4849f1788fd8a", "none"),
            [1895, 1479, 1290, 1788, 467, 1780, 230, 280, 380, 1414, 1167, 364],
        ),
        (
            "subset",
            192,
            4,
            (1500, "42130dce370095af1ddf0d9e29998ed6", "none"),
            [508, 830, 1410, 731, 1633, 737, 1359, 634, 1031, 640, 486, 1015],
        ),
        (
            "few runs",
            192,
            4,
            (60, "3f45a2b9fdfcac281b7459304ed28497", "none"),
            [49, 41, 0, 47, 24, 14, 36, 1, 16, 20, 30, 42],
        ),
        (
            "mix",
            6,
            4,
            (2000, "bfe4af1e4240ed7fc56c90f1ef3fc0de", "d540a935f3b9f01145b9a02727cf1a23"),
            [183, 818, 1858, 703, 167, 121, 182, 883, 244, 824, 1393, 962],
        ),
    ],
)
def test_a_version_3_state_gives_the_same_samples(tmp_path, kind, streams, window, data, indices):
    order = {"order": "runs", "order_version": 1, "seed": 7, "epoch": 3, "position": 10**9 - 5}
    runs = {"run_bytes": 2**20, "streams": streams, "window": window}
    state = dict(zip(("samples", "fingerprint", "weights"), data, strict=True))
    state |= {"version": 3, **order, **runs, "samples_per_epoch": 10**9 + 7}
    loader = by_runs(kind, tmp_path)
    loader.load_state_dict(state)
    added = {"mix_runs": "4cb38c98f9f98d6ae6c2186231610cc3"} if kind == "mix" else {}
    assert loader.state_dict() == state | added
    assert [batch.tolist() for (batch,) in loader] == [indices]


def test_a_version_4_state_gives_the_same_samples(tmp_path):
    sizes = [(7 * number % 11 + 1) * 90_000 for number in range(90)]
    paths = [write_hollow_shard(tmp_path / f"{n}.tar", sizes[5 * n :]) for n in range(6)]
    options = {"shuffle": True, "samples_per_epoch": 1000, "rank": 1, "world_size": 2}
    loader = stoker.Loader(stoker.open(paths, stream=True), 6, fields=["key"], **options)
    state = {
        "version": 4,
        "order": "streamed",
        "order_version": 1,
        "shuffle": True,
        "seed": 7,
        "samples_per_epoch": 1000,
        "fingerprint": "9209b9283670de47",
        "epoch": 0,
        "position": 300,
        "rank": 1,
        "world_size": 2,
        "bookmark": [0, 1, 39, 3],
        "unfinished": [[4, 18874368, 18656256], [3, 20971520, 20368896], [0, 20971520, 20910080]],
    }
    loader.load_state_dict(state)
    assert loader.state_dict() == state
    assert next(iter(loader)) == (["00040", "00083", "00073", "00045", "00062", "00067"],)


def by_blocks(kind):
    rows = [7 * number % 11 + 20 for number in range(5 if kind == "few" else 300)]
    row_bytes = {"small": 40_000, "few": 10**7}.get(kind, 10**6)
    if kind == "small":
        rows *= 8
    data = in_blocks({"number": np.arange(sum(rows))}, rows, row_bytes={"number": row_bytes})
    if kind == "subset":
        data = data.subset(np.arange(1500) * 77 % 2000)
    if kind == "mix":
        data = stoker.mix([data.subset(slice(4000)), data.subset(slice(4000, None))], [0.7, 0.3])
    return stoker.Loader(data, 12, fields=["number"], shuffle=True, seed=7)


@pytest.mark.parametrize(
    ("kind", "streams", "window", "data", "numbers"),
    [
        (
            "whole",
            32,
            1,
            (7495, "5607a5674969529e4ef202cc78bd3f14", "none", "885dab0ca2426f26e56a5f923e22873d"),
            [2734, 1502, 4827, 4955, 340, 1722, 3954, 1121, 7384, 2483, 6779, 1066],
        ),
        (
            "small",
            192,
            4,
            (59960, "149c6eb9db2ed1b2ef7233031450bf76", "none", "c2bfaa827f09ce4a2134455e504b7060"),
            [500, 5615, 19402, 17877, 51580, 16102, 31793, 23311, 27962, 46044, 27357, 576],
        ),
        (
            "few",
            4,
            1,
            (126, "365c25d4c283dee30d37d848af2ee2ed", "none", "3a532ce3ddc8930fd5fc11bc0355a647"),
            [70, 114, 55, 21, 73, 103, 49, 20, 72, 116, 47, 23],
        ),
        (
            "subset",
            32,
            1,
            (1500, "acbc8b6e5f7648e72c5a71c7b36d243f", "none", "0e03f71655226c844d635cdedd6d0707"),
            [1554, 796, 1783, 1914, 1163, 1653, 269, 539, 1323, 190, 830, 1702],
        ),
        (
            "mix",
            16,
            1,
            (
                7495,
                "215a0a55499ca797207e31afcac37a2d",
                "78308ed61456cc44e5575a6535bcbe16",
                "44e7b189a9164f2b8b69e2c104315b7b",
            ),
            [1958, 1850, 6818, 22, 3708, 3486, 2219, 545, 6339, 1521, 5516, 161],
        ),
    ],
)
def test_the_default_order_of_blocks_and_its_state(kind, streams, window, data, numbers):
    order = {"order": "blocks", "order_version": 1, "seed": 7, "epoch": 0, "position": 0}
    runs = {"run_bytes": 2**20, "streams": streams, "window": window}
    state = dict(zip(("samples", "fingerprint", "weights", "blocks"), data, strict=True))
    state |= {"version": 3, **order, **runs, "samples_per_epoch": data[0]}
    loader = by_blocks(kind)
    added = {"mix_runs": "f36b21c0a99ff45a54093fed04395b71"} if kind == "mix" else {}
    assert loader.state_dict() == state | added
    loader.load_state_dict(state | {"epoch": 3, "position": data[0] - 12})
    assert [batch.tolist() for (batch,) in loader] == [numbers]


def of_zarr(kind, folder):
    """Only metadata is written, since "index" reads no chunk."""
    fields = {
        "image": StoredField("image", stoker.Image(), 1, 64, "0123456789abcdef"),
        "pixels": StoredField("pixels", stoker.Tensor((32, 32, 3), "uint8"), 16, 2048, "f" * 16),
    }
    manifest = Manifest("0" * 32, 10**6, {kind: fields[kind]} if kind in fields else fields)
    group = {"zarr_format": 3, "node_type": "group", "attributes": {"stoker": manifest.attribute()}}
    documents = {name: field.document(10**6) for name, field in manifest.fields.items()}
    documents = {"": documents["pixels"] | {"attributes": {}}} if kind == "array" else documents
    for name, document in {"": group, **documents}.items():
        (folder / name).mkdir(exist_ok=True)
        (folder / name / "zarr.json").write_text(json.dumps(document))
    data = stoker.open(folder)
    data = data.subset(np.arange(0, 10**6, 7)) if kind == "subset" else data
    shuffle = True if kind in ("array", "subset") else "runs"
    return stoker.Loader(data, 4, fields=["index"], shuffle=shuffle, seed=7)


@pytest.mark.parametrize(
    ("kind", "order", "fingerprint", "indices"),
    [
        ("image", "runs", "0d645e78f9bb52962c67f66cf559c168", [413346, 785456, 115280, 90598]),
        ("pixels", "runs", "0f3cc60e9c098bcbb0e4cf47b60cfc81", [391596, 755264, 563740, 546201]),
        (
            "subset",
            "shuffled",
            "b15c973578a224aca13a8cff4028f824",
            [630413, 619878, 455777, 369285],
        ),
        ("array", "blocks", "9864e4e60337b3f72d4fcda58bb7f1be", [105171, 918370, 608214, 880253]),
    ],
)
def test_the_states_and_orders_of_zarr_data(tmp_path, kind, order, fingerprint, indices):
    loader = of_zarr(kind, tmp_path)
    state = loader.state_dict()
    assert (state["order"], state["fingerprint"]) == (order, fingerprint)
    loader.load_state_dict(state | {"epoch": 3, "position": state["samples"] - 4})
    assert [batch.tolist() for (batch,) in loader] == [indices]
