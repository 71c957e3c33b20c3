"""Draws every transform that changes a picture, for docs/gallery.md."""

import argparse
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image, ImageDraw, ImageFont

import stoker
from stoker import transforms as T

SIDE, COLUMNS, GAP, CAPTION = 160, 6, 4, 16
BACKGROUND = (235, 235, 235)

# Some are stronger than their defaults, so that they show at this size.
SHEETS: dict[str, list[T.Transform]] = {
    "framing": [
        T.Resize((80, 160)),
        T.RandomResizedCrop(SIDE),
        T.CenterCrop(100),
        T.RandomCrop(100),
        T.Pad(30, padding_mode="reflect"),
        T.RandomHorizontalFlip(1),
        T.RandomVerticalFlip(1),
        T.RandomResize(60, 120),
        T.RandomShortestSize([80, 120]),
        T.ScaleJitter((SIDE, SIDE), (0.3, 0.9)),
        T.LongestMaxSize(120),
        T.SmallestMaxSize(90),
        T.LetterBox((100, 160)),
        T.RandomZoomOut(p=1),
    ],
    "geometry": [
        T.RandomRotation((20, 40)),
        T.RandomAffine(20, (0.1, 0.1), (0.7, 0.9), 15),
        T.RandomPerspective(p=1),
        T.ElasticTransform(120),
        T.Affine(scale=0.7, rotate=25, border_mode=4, p=1),
        T.OpticalDistortion((0.5, 0.8), mode="fisheye", p=1),
        T.ThinPlateSpline(p=1),
        T.GridDistortion(distort_limit=0.6, p=1),
        T.Transpose(1),
        T.RandomRotate90(),
        T.SquareSymmetry(),
        T.RandomGridShuffle(p=1),
    ],
    "colour": [
        T.ColorJitter(0.5, 0.5, 0.5, 0.3),
        T.RandomPhotometricDistort(p=1),
        T.Grayscale(),
        T.RandomGrayscale(1),
        T.RandomInvert(1),
        T.RandomPosterize(2, 1),
        T.RandomSolarize(110, 1),
        T.RandomAutocontrast(1),
        T.RandomEqualize(1),
        T.RandomChannelPermutation(),
        T.ConvertColor("RGB", "HSV"),
        T.RandomBrightnessContrast((0.2, 0.3), p=1),
        T.HueSaturationValue((40, 60), p=1),
        T.RGBShift(80, 80, 80, p=1),
        T.RandomGamma((200, 250), p=1),
        T.RandomToneCurve(0.3, p=1),
        T.PlanckianJitter(p=1),
        T.CLAHE(p=1),
        T.ChannelDropout(p=1),
        T.RandomSnow(p=1),
        T.ToSepia(1),
    ],
    "filters": [
        T.GaussianBlur(9, 2),
        T.RandomAdjustSharpness(4, 1),
        T.JPEG(8),
        T.Blur((5, 5), p=1),
        T.MedianBlur((5, 5), p=1),
        T.MotionBlur((11, 11), p=1),
        T.Defocus((4, 4), p=1),
        T.Sharpen(p=1),
        T.UnsharpMask(alpha=(1, 1), p=1),
        T.Enhance(p=1),
        T.Emboss((0.8, 1), p=1),
    ],
    "effects": [
        T.RandomErasing(1),
        T.GaussianNoise(),
        T.SaltAndPepper(p=1),
        T.CoarseDropout((4, 6), p=1),
        T.PixelDropout(0.1, p=1),
        T.Illumination("gaussian", (0.2, 0.2), p=1),
        T.PlasmaBrightnessContrast((0.6, 0.8), roughness=0.5, p=1),
        T.PlasmaShadow(roughness=0.5, p=1),
        T.RandomRain(blur_value=3, p=1),
    ],
    "policies": [T.RandAugment(magnitude=20), T.TrivialAugmentWide(), T.AutoAugment(), T.AugMix(6)],
}

# The astronaut's face, her helmet and the model shuttle; then her eyes.
BOXES = np.array([[0.31, 0.04, 0.57, 0.37], [0.54, 0.67, 0.99, 0.99], [0.69, 0.01, 0.91, 0.55]])
KEYPOINTS = np.array([[0.40, 0.195, 2], [0.485, 0.2, 2]])
COLOURS = np.array([[0, 0, 0], [255, 40, 40], [40, 220, 40], [40, 120, 255]])
WITH_TARGETS = [T.Compose([]), T.RandomIoUCrop(sampler_options=[0.1]), T.RandomZoomOut(p=1)]

Tile = tuple[str, Image.Image]


def name_of(transform: Any) -> str:
    return "as stored" if isinstance(transform, T.Compose) else type(transform).__name__


def picture_of(pixels: np.ndarray) -> Image.Image:
    return Image.fromarray(np.broadcast_to(pixels, (*pixels.shape[:2], 3)))


def mixed_tiles(photos: list[np.ndarray]) -> Iterator[Tile]:
    data = stoker.open({"image": np.stack(photos), "label": [0, 1]})
    for mixer in (T.MixUp(alpha=20, num_classes=2), T.CutMix(alpha=20, num_classes=2)):
        images, _ = next(
            iter(stoker.Loader(data, 2, fields=("image", "label"), batch_transform=mixer))
        )
        yield name_of(mixer), picture_of(images[0])


def draw_targets(batch: dict[str, Any]) -> Image.Image:
    image, mask = batch["image"][0], batch["mask"][0]
    tinted = np.where(mask[..., None] > 0, (image + COLOURS[mask]) // 2, image)
    picture = picture_of(tinted.astype(np.uint8))
    pen = ImageDraw.Draw(picture)
    for box, label in zip(batch["boxes"][0], batch["labels"][0], strict=True):
        pen.rectangle(box.tolist(), outline=tuple(COLOURS[label]), width=2)
    for x, y, seen in batch["keypoints"][0]:
        if seen:
            pen.circle((x, y), 2, "yellow")
    return picture


def target_tiles(photo: np.ndarray) -> Iterator[Tile]:
    mask = Image.new("L", (SIDE, SIDE))
    for label, box in enumerate(BOXES * SIDE, 1):
        ImageDraw.Draw(mask).ellipse(box.tolist(), label)
    sample = {
        "image": photo,
        "mask": np.asarray(mask),
        "boxes": BOXES * SIDE,
        "labels": [1, 2, 3],
        "keypoints": KEYPOINTS * [SIDE, SIDE, 1],
    }
    data = stoker.open({name: [value] for name, value in sample.items()})
    targets = {name: name for name in sample if name != "image"}
    for transform in (*WITH_TARGETS, *SHEETS["framing"][1:7:2], *SHEETS["geometry"]):
        loader = stoker.Loader(data, 1, transform=transform, targets=targets, seed=2)
        yield name_of(transform), draw_targets(next(iter(loader)))


def save_sheet(tiles: list[Tile], path: Path) -> None:
    across, down = SIDE + GAP, SIDE + CAPTION + GAP
    sheet = Image.new("RGB", (COLUMNS * across + GAP, -(-len(tiles) // COLUMNS) * down), BACKGROUND)
    font = ImageFont.load_default(12)
    for index, (title, picture) in enumerate(tiles):
        left, top = GAP + index % COLUMNS * across, index // COLUMNS * down
        picture.thumbnail((SIDE, SIDE))
        sheet.paste(picture, (left, top + CAPTION))
        ImageDraw.Draw(sheet).text((left, top + 1), title, "black", font)
    sheet.save(path, quality=75)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("samples", type=Path, help="the folder skimage/data of scikit-image")
    parser.add_argument("out", type=Path, help="the folder for the pictures")
    arguments = parser.parse_args()
    square = T.Compose([T.Resize(SIDE), T.CenterCrop(SIDE)])
    photo, other = (
        square(stoker.decode(arguments.samples / name)) for name in ("astronaut.png", "coffee.png")
    )
    sheets = {
        name: [(name_of(each), picture_of(each(photo, 2))) for each in (T.Compose([]), *transforms)]
        for name, transforms in SHEETS.items()
    }
    sheets["policies"] += mixed_tiles([photo, other])
    sheets["targets"] = list(target_tiles(photo))
    arguments.out.mkdir(parents=True, exist_ok=True)
    for name, tiles in sheets.items():
        save_sheet(tiles, arguments.out / f"{name}.jpg")


if __name__ == "__main__":
    main()
