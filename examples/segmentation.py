"""Trains a small network to give each pixel its class, on images and masks that are paired by name.

    python examples/segmentation.py JPEGImages SegmentationClass model.pt --classes 21

A mask holds class numbers, as grey levels or a palette's indices, and 255 where there is none.
"""

import argparse
from pathlib import Path

import torch
from torch import nn

import stoker
from stoker import transforms as T

NO_CLASS = 255


def make_model(classes: int) -> nn.Module:
    return nn.Sequential(
        nn.Conv2d(3, 16, 3, padding=1), nn.ReLU(), nn.Conv2d(16, classes, 3, padding=1)
    )


def make_loader(data: stoker.Dataset, options: argparse.Namespace, training: bool) -> stoker.Loader:
    """The mask follows each step that moves pixels, and is left out of the others."""
    size, fill = options.size, {"image": 124, "mask": NO_CLASS}
    augment = [
        T.ScaleJitter((size, size), (0.5, 2)),
        T.RandomCrop(size, pad_if_needed=True, fill=fill),
        T.RandomHorizontalFlip(),
        T.ColorJitter(0.2, 0.2),
    ]
    steps = augment if training else [T.LetterBox(size, fill=fill)]
    return stoker.Loader(
        data,
        options.batch_size,
        fields=("image", "mask"),
        transform=T.Compose([*steps, T.ToTensor(), T.Normalize([0.5] * 3, [0.25] * 3)]),
        shuffle=training,
        output="torch",
    )


@torch.no_grad()
def mean_iou(model: nn.Module, loader: stoker.Loader, classes: int) -> float:
    pairs = torch.zeros(classes * classes, dtype=torch.int64)
    for images, masks in loader:
        both = (masks.long() * classes + model(images).argmax(1))[masks != NO_CLASS]
        pairs += both.bincount(minlength=len(pairs))
    table = pairs.view(classes, classes)
    return (table.diag() / (table.sum(0) + table.sum(1) - table.diag())).nanmean().item()


def train(options: argparse.Namespace) -> None:
    data = stoker.open({"image": options.images, "mask": options.masks}, unpaired="skip")
    print(f"{len(data)} pairs; left out: {data.ignored}")
    training, held_out = data.split([0.8, 0.2])
    loader = make_loader(training, options, training=True)
    validation = make_loader(held_out, options, training=False)
    model = make_model(options.classes)
    optimizer = torch.optim.AdamW(model.parameters(), lr=0.01)
    for epoch in range(options.epochs):
        for images, masks in loader:
            loss = nn.functional.cross_entropy(model(images), masks.long(), ignore_index=NO_CLASS)
            optimizer.zero_grad()
            loss.backward()
            optimizer.step()
        print(f"epoch {epoch}: mean IoU {mean_iou(model, validation, options.classes):.1%}")
    torch.save(model.state_dict(), options.out)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    for name in ("images", "masks", "out"):
        parser.add_argument(name, type=Path)
    parser.add_argument("--classes", type=int, required=True)
    parser.add_argument("--size", type=int, default=256)
    parser.add_argument("--epochs", type=int, default=10)
    parser.add_argument("--batch-size", type=int, default=16)
    train(parser.parse_args())
