"""Every sample of the manual runs. This file has the data and the names that most pages assume."""

import io
import re
from pathlib import Path

import numpy as np
import pyarrow as pa
import pytest
from PIL import Image, ImageOps

import manual
import stoker
from api_reference import assert_listed
from archives import write_files
from coco_files import document, write_images, write_json
from samples import MEAN, REPOSITORY, STD, encode, photos, picture, write_shard
from stoker import transforms as T
from table_files import labelled_table, pictures, write_table

pytestmark = pytest.mark.full

ELSEWHERE = {
    page
    for path in (REPOSITORY / "tests").rglob("*.py")
    for page in re.findall(r'manual\.(?:run_page|each_sample)\(\s*"(.*?)"', path.read_text())
}
HERE = [page for page in manual.PAGES if page not in ELSEWHERE and manual.samples_to_run(page)]
REPLACING = {
    "README.md": {"range(90)": "range(2)"},
    "docs/command-line.md": {"stoker bench": "stoker bench --seconds 0.05 --no-torch"},
}

JPEGS = photos(6)
MASKS = [
    encode(np.ones(Image.open(io.BytesIO(each)).size[::-1], np.uint8), "PNG") for each in JPEGS
]
AUGMENT = "from stoker import transforms as T\ntrain = T.RandomResizedCrop(32)\n"


def write_shards():
    for number in range(147):
        write_shard(f"train-{number:03}.tar", {number: {"jpg": JPEGS[number % 6], "cls": b"1"}})
    for number in range(10):
        sample = {number: {"jpg": JPEGS[0], "seg.png": MASKS[0]}}
        write_shard(f"voc-{number}.tar", sample)
    Path("shards").mkdir()
    write_shard("shards/0.tar", sample)


def write_folders():
    import videos

    files = {"augment.py": AUGMENT.encode()}
    for number, (jpeg, mask) in enumerate(zip(JPEGS, MASKS, strict=True)):
        kind = ("cat", "dog")[number % 2]
        for folder in ("train", "photos/train", "imagenet/train"):
            files[f"{folder}/{kind}/{number}.jpg"] = jpeg
        files |= {
            f"JPEGImages/{number}.jpg": jpeg,
            f"SegmentationClass/{number // 2 * 2}.png": MASKS[number // 2 * 2],
            f"leftImg8bit/train/ulm/ulm_{number}_leftImg8bit.png": mask,
            f"gtFine/train/ulm/ulm_{number}_gtFine_labelIds.png": mask,
            f"gtFine/train/ulm/ulm_{number}_gtFine_color.png": mask,
            f"web/{number}.jpg": jpeg,
            f"web/{number}.txt": kind.encode(),
        }
    clip = videos.encode("h264.mp4", 20)
    write_files(Path(), files | {f"kinetics/train/{kind}/a.mp4": clip for kind in ("run", "sit")})
    write_images(Path("val2017"))
    write_json(Path("annotations/instances_val2017.json"), document())


def write_tables():
    write_table(Path("food101/data/train-00000-of-00001.parquet"), labelled_table(JPEGS))
    objects = [{"bbox": [[0.0, 0.0, 40.0, 40.0]], "category": [3]}] * len(JPEGS)
    scenes = pa.table({"image": pictures(JPEGS), "annotation": pictures(MASKS), "objects": objects})
    write_table(Path("scenes/data/train-00000-of-00001.parquet"), scenes)


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(root := tmp_path_factory.mktemp("manual"))
        write_shards()
        write_folders()
        write_tables()
    return root


@pytest.fixture
def names(folder, monkeypatch):
    import timm
    import torch
    from torchvision.datasets import ImageFolder
    from torchvision.transforms import v2

    monkeypatch.chdir(folder)
    for name in ("HF_HUB_OFFLINE", "HF_DATASETS_OFFLINE", "HF_HUB_DISABLE_TELEMETRY"):
        monkeypatch.setenv(name, "1")
    monkeypatch.setenv("HF_DATASETS_CACHE", str(folder / "hf"))
    data = stoker.open("train")
    train = T.Compose([T.RandomResizedCrop(16), T.ToTensor()])
    return {
        **{"np": np, "torch": torch, "timm": timm, "v2": v2, "ImageFolder": ImageFolder},
        **{"Image": Image, "ImageOps": ImageOps, "mean": MEAN, "std": STD, "mode": "RGB"},
        **dict.fromkeys(("data", "photos", "renders"), data),
        **dict.fromkeys(("train", "transform", "large", "small"), train),
        "difficulty": np.arange(len(data)),
        "file": "train/cat/0.jpg",
        "image": picture(40, 50),
        "model": torch.nn.Linear(1, 1),
        "path": "checkpoint.pt",
    }


@pytest.mark.parametrize("page", HERE)
def test_a_page(page, names):
    manual.run_page(page, names, REPLACING.get(page))


def test_the_lists_name_real_pages():
    assert {*ELSEWHERE, *REPLACING, *manual.NOT_RUN} <= set(manual.PAGES)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("```python\na = 1\n```\n- b\n  ```python\n  a / 0\n  ```", "division by zero"),
        ("```python\nstoker.Loader(stoker.open({'image': [b'?']}), 1)\n```", "field 'image'"),
        ("```sh\nmake && stoker inspect nowhere  # a note\n```", "nowhere does not exist"),
        ("```py\na = 1\n```", "is py to be run"),
    ],
)
def test_a_wrong_sample_fails(tmp_path, text, message):
    (page := tmp_path / "page.md").write_text(text)
    with pytest.raises(Exception, match=message):
        manual.run_page(page)


@pytest.mark.parametrize("module", ["stoker.torch", "stoker.accelerate"])
def test_the_api_reference(module):
    assert_listed(module)
