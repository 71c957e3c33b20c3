"""The examples of four everyday jobs, on data that can be learnt only if it is delivered right."""

import io
import re
import runpy
import sys

import numpy as np
import pyarrow as pa
import pytest
from cloud_servers import program
from PIL import Image

from archives import write_files
from image_files import exif
from jobs import run_job, torchrun
from samples import REPOSITORY, encode, write_shard
from table_files import class_label, pictures, with_features, write_table
from waiting import watch_gloo

pytestmark = pytest.mark.full

EXAMPLES = REPOSITORY / "examples"
COLOURS = {"red": (200, 40, 40), "green": (40, 200, 40), "blue": (40, 40, 200), "grey": (120,) * 3}
# By EXIF's orientation, the quarter turns from the upright picture to the stored one.
TURNS = {1: 0, 6: 1, 3: 2, 8: 3}
BRIEFLY = ("--size=64", "--batch-size=8", "--epochs=3")


@pytest.fixture
def run(tmp_path, monkeypatch, capsys):
    """Runs an example as a script, and returns what it printed."""
    import torch

    def run(name, *arguments):
        monkeypatch.setattr(sys, "argv", [name, *arguments])
        torch.manual_seed(0)
        runpy.run_path(str(EXAMPLES / name), run_name="__main__")
        return capsys.readouterr().out

    monkeypatch.setenv("HF_HUB_DISABLE_TELEMETRY", "1")
    monkeypatch.syspath_prepend(EXAMPLES)
    monkeypatch.chdir(tmp_path)
    threads = torch.get_num_threads()
    torch.set_num_threads(1)
    yield run
    torch.set_num_threads(threads)


def last_percentage(printed):
    return float(re.findall(r"([\d.]+)%", printed)[-1])


def stripes(upright, seed, side=96):
    dark, light = np.random.default_rng(seed).integers((0, 160), (96, 256), (3, 2), np.uint8).T
    line = np.where((np.arange(side) * 12 // side + seed)[:, None] % 2, dark, light)
    return np.broadcast_to(line[None] if upright else line[:, None], (side, side, 3)).copy()


def phone_photos(upright):
    """Half are stored on their side, so without EXIF the two classes look the same."""
    import pillow_heif

    files = {}
    for number in range(24):
        orientation = list(TURNS)[number % 4]
        stored = np.rot90(stripes(upright, number, 96 if number else 3024), TURNS[orientation])
        files[f"IMG_{number:04}.JPG"] = encode(stored, exif=b"Exif\0\0" + exif(orientation))
    pillow_heif.from_pillow(Image.fromarray(stripes(upright, 24))).save(heic := io.BytesIO())
    live = {"IMG_0024.HEIC": heic.getvalue(), "IMG_0024.MOV": b"moov", "IMG_0024.AAE": b"<?xml"}
    return files | live | {".DS_Store": b""}


def test_fine_tuning_on_phone_photos(run, tmp_path, caplog):
    import torch

    for name, upright in (("blinds", False), ("fences", True)):
        write_files(tmp_path / "photos" / name, files := phone_photos(upright))
    write_files(tmp_path / "photos/fences", {"IMG_0025.JPG": files["IMG_0000.JPG"][:5000]})
    printed = run("fine_tune.py", "photos", "out.pt", *BRIEFLY)
    assert "51 photos of ['blinds', 'fences']" in printed
    assert "'mov': 2" in printed and "'aae': 2" in printed
    assert last_percentage(printed) == 100
    assert {"fences/IMG_0025.JPG"} == set(re.findall(r"skipped .* sample '(.*?)'", caplog.text))
    assert torch.load("out.pt")["classes"] == ["blinds", "fences"]


def test_a_hugging_face_dataset(run, tmp_path):
    import torch

    parts = ["train-00000-of-00002", "train-00001-of-00002", "validation-00000-of-00001"]
    for number, part in enumerate(parts):
        labels = np.random.default_rng(number).integers(0, 2, 20)
        images = [encode(stripes(label, 20 * number + row)) for row, label in enumerate(labels)]
        table = pa.table({"img": pictures(images), "kind": labels})
        table = with_features(table, img={"_type": "Image"}, kind=class_label("blinds", "fences"))
        write_table(tmp_path / f"snapshot/data/{part}.parquet", table)
    printed = run("hugging_face.py", "snapshot", "out.pt", *BRIEFLY)
    assert "40 and 20 pictures of 2 classes" in printed
    assert last_percentage(printed) == 100
    assert torch.load("out.pt")["classes"] == ["blinds", "fences"]


def test_segmentation(run, tmp_path):
    """Tiles of three colours at random, so a mask that is flipped or shifted alone fits nothing."""
    rng, palette = np.random.default_rng(0), np.uint8(list(COLOURS.values()))
    files = {"images/unlabelled.jpg": encode(palette[None])}
    for number in range(30):
        classes = rng.integers(0, 3, (4, 5), np.uint8).repeat(12, 0).repeat(12, 1)
        files[f"images/{number}.jpg"] = encode(palette[classes], subsampling=0)
        classes[:3] = 255
        mask = Image.fromarray(classes)
        mask.putpalette(rng.bytes(768))
        mask.save(file := io.BytesIO(), "PNG")
        files[f"masks/{number}_mask.png"] = file.getvalue()
    write_files(tmp_path, files)
    options = ["--classes=3", "--size=48", "--batch-size=8"]
    printed = run("segmentation.py", "images", "masks", "out.pt", *options)
    assert "30 pairs" in printed
    assert last_percentage(printed) > 90


# The job has a network to itself, so its server must be started there.
BESIDE_A_BUCKET = """
import os, pathlib, subprocess, sys
from cloud_servers import Minio, s3_environment

folder = pathlib.Path(sys.argv[1])
with Minio(folder / "minio") as server:
    server.client.create_bucket(Bucket="bucket")
    for shard in folder.glob("*.tar"):
        server.client.put_object(Bucket="bucket", Key=f"web/{shard.name}", Body=shard.read_bytes())
    variables = os.environ | s3_environment(server.endpoint)
    subprocess.run([sys.executable, *sys.argv[2:]], env=variables, check=True)
"""


def captioned(top, bottom):
    image = np.uint8([[COLOURS[top]], [COLOURS[bottom]]]).repeat(16, 0).repeat(32, 1)
    return {"image": image, "txt": f"A {top}-topped thing with a {bottom}-painted foot"}


def test_captions_from_a_bucket_on_two_ranks(tmp_path):
    import torch

    pairs = [captioned(top, bottom) for top in COLOURS for bottom in COLOURS]
    members = [{"jpg": encode(each["image"]), "txt": each["txt"].encode()} for each in pairs]
    members = [*members * 8, members[0] | {"jpg": b"<html>404"}]
    for shard in range(3):
        write_shard(tmp_path / f"{shard}.tar", dict(list(enumerate(members))[shard::3]))
    program("minio")
    script = [EXAMPLES / "captions.py", "s3://bucket/web/{0..2}.tar", tmp_path / "out.pt"]
    watch_gloo(tmp_path)
    folders = ("python", "tests", "tests/cloud", tmp_path)
    path = ":".join(str(REPOSITORY / folder) for folder in folders)
    job = [*torchrun(2), *script, "--batch-size=8", "--epochs=8"]
    printed = run_job("-c", BESIDE_A_BUCKET, tmp_path, *job, PYTHONPATH=path)
    assert re.findall(r"(\d+) pairs", printed) == ["129"] * 8

    example = runpy.run_path(str(EXAMPLES / "captions.py"))
    model = example["Matcher"]()
    model.load_state_dict(torch.load(tmp_path / "out.pt"))
    images = torch.tensor(np.stack([each["image"] for each in pairs])).permute(0, 3, 1, 2) / 255
    tokens = torch.tensor([example["tokenise"](each)["tokens"] for each in pairs])
    assert model(images, tokens).argmax(1).tolist() == list(range(len(pairs)))
