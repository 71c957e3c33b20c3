"""The arguments, data and model that the three training scripts share."""

import argparse
from pathlib import Path

from torch import nn

import stoker
from stoker import transforms as T

SIZE = 32
TRAIN = T.Compose([T.RandomResizedCrop(SIZE), T.RandomHorizontalFlip(), T.ToTensor()])
VALIDATE = T.Compose([T.Resize(SIZE), T.CenterCrop(SIZE), T.ToTensor()])


def argument_parser(description: str) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("data", help="labelled pictures: a folder of classes, or tar shards")
    parser.add_argument("out", type=Path, help="the checkpoints' folder; a second run resumes")
    parser.add_argument("--epochs", type=int, default=2)
    parser.add_argument("--batch-size", type=int, default=64, help="of each rank")
    parser.add_argument("--save-every", type=int, default=100, help="steps between checkpoints")
    return parser


def make_loader(options: argparse.Namespace, training: bool, distributed: bool) -> stoker.Loader:
    train, validation = stoker.open(options.data).split([0.8, 0.2])
    return stoker.Loader(
        train if training else validation,
        options.batch_size,
        fields=("image", "label"),
        transform=TRAIN if training else VALIDATE,
        shuffle=training,
        distributed=distributed,
        output="torch",
    )


def make_model(options: argparse.Namespace) -> nn.Module:
    return nn.Sequential(
        nn.Conv2d(3, 16, 4, stride=4),
        nn.ReLU(),
        nn.Flatten(),
        nn.Linear(16 * (SIZE // 4) ** 2, len(stoker.open(options.data).classes)),
    )
