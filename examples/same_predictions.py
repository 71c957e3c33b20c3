"""Shows that a pretrained ResNet-18 cannot tell Stoker's batches from torchvision's.

    python examples/same_predictions.py FOLDER_OF_PHOTOS

It needs torch, torchvision and timm, which fetches the model. It fails below 99% agreement.
"""

from __future__ import annotations

import argparse
import sys
from pathlib import Path
from typing import Any

import timm
import torch
from torchvision import transforms
from torchvision.datasets.folder import IMG_EXTENSIONS, pil_loader

import stoker

MODEL = "hf-hub:timm/resnet18.a1_in1k"
BATCH_SIZE = 16
LEAST_AGREEMENT = 0.99


def evaluation_recipe(config: dict[str, Any]) -> transforms.Compose:
    side = config["input_size"][-1]
    interpolation = transforms.InterpolationMode(config["interpolation"])
    return transforms.Compose(
        [
            transforms.Resize(int(side / config["crop_pct"]), interpolation),
            transforms.CenterCrop(side),
            transforms.ToTensor(),
            transforms.Normalize(config["mean"], config["std"]),
        ]
    )


def through_torchvision(paths: list[Path], recipe: transforms.Compose) -> torch.Tensor:
    return torch.stack([recipe(pil_loader(path)) for path in paths])


@torch.inference_mode()
def compare(paths: list[Path]) -> float:
    """Prints the differences, and returns the share of photos with the same top-1 class."""
    model = timm.create_model(MODEL, pretrained=True).eval()
    recipe = evaluation_recipe(timm.data.resolve_model_data_config(model))
    data = stoker.open({"image": paths})
    agreeing = identical = 0
    gap = 0.0
    # torchvision does not apply a photo's EXIF orientation.
    options: dict[str, Any] = {"transform": recipe, "exif": False, "output": "torch"}
    with stoker.Loader(data, BATCH_SIZE, fields=("image", "index"), **options) as loader:
        print(loader.explain())
        for ours, indices in loader:
            theirs = through_torchvision([paths[index] for index in indices], recipe)
            our_logits, their_logits = model(ours), model(theirs)
            agreeing += int((our_logits.argmax(1) == their_logits.argmax(1)).sum())
            identical += int((ours == theirs).flatten(1).all(1).sum())
            gap = max(gap, float((our_logits - their_logits).abs().max()))
    print(f"same top-1 class: {agreeing} of {len(paths)} ({agreeing / len(paths):.1%})")
    print(f"identical inputs: {identical} of {len(paths)}")
    print(f"largest difference of a logit: {gap:.3g}")
    return agreeing / len(paths)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("photos", type=Path, help="a folder of photos, searched to any depth")
    parser.add_argument("--limit", type=int, help="take only the first so many")
    arguments = parser.parse_args()
    found = (path for path in arguments.photos.rglob("*") if path.suffix.lower() in IMG_EXTENSIONS)
    paths = sorted(found)[: arguments.limit]
    if not paths:
        parser.error(f"there are no photos in {arguments.photos}")
    if compare(paths) < LEAST_AGREEMENT:
        sys.exit(f"the predictions agree on less than {LEAST_AGREEMENT:.0%} of the photos")


if __name__ == "__main__":
    main()
