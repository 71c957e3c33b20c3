"""Shows that a small CNN learns Fashion-MNIST as well from Stoker's DataLoader as from torch's.

    python examples/fashion_mnist.py FOLDER

The folder has the dataset's four gzipped IDX files; nothing is downloaded. It needs torch and
torchvision, and fails if the mean accuracies differ by more than the spread of the seeds.
"""

from __future__ import annotations

import argparse
import gzip
import sys
import tempfile
from pathlib import Path
from statistics import mean

import torch
from torch import nn
from torch.utils.data import DataLoader
from torchvision import transforms
from torchvision.datasets import FashionMNIST

import stoker.torch

LOADERS = {"torch": DataLoader, "stoker": stoker.torch.DataLoader}
BATCH_SIZE = 128
LEARNING_RATE = 0.01
FILES = [
    f"{part}-{kind}-ubyte.gz"
    for part in ("train", "t10k")
    for kind in ("images-idx3", "labels-idx1")
]


def open_datasets(folder: Path) -> tuple[FashionMNIST, FashionMNIST]:
    plain = [transforms.ToTensor(), transforms.Normalize([0.286], [0.353])]
    augmented = [transforms.RandomCrop(28, padding=2), transforms.RandomHorizontalFlip(), *plain]
    with tempfile.TemporaryDirectory() as root:
        raw = Path(root, "FashionMNIST", "raw")
        raw.mkdir(parents=True)
        for name in FILES:
            (raw / Path(name).stem).write_bytes(gzip.decompress((folder / name).read_bytes()))
        return (
            FashionMNIST(root, train=True, transform=transforms.Compose(augmented)),
            FashionMNIST(root, train=False, transform=transforms.Compose(plain)),
        )


def small_cnn() -> nn.Module:
    def halving(before: int, after: int) -> list[nn.Module]:
        return [nn.Conv2d(before, after, 3, 2, 1, bias=False), nn.BatchNorm2d(after), nn.ReLU()]

    head = [nn.Flatten(), nn.Linear(32 * 7 * 7, 64), nn.ReLU(), nn.Linear(64, 10)]
    return nn.Sequential(*halving(1, 16), *halving(16, 32), *head)


def train(model: nn.Module, loader: DataLoader, epochs: int) -> None:
    optimizer = torch.optim.Adam(model.parameters())
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimizer, LEARNING_RATE, epochs * len(loader))
    for _ in range(epochs):
        for images, labels in loader:
            optimizer.zero_grad()
            nn.functional.cross_entropy(model(images), labels).backward()
            optimizer.step()
            schedule.step()


@torch.inference_mode()
def accuracy(model: nn.Module, loader: DataLoader) -> float:
    """In percent."""
    model.eval()
    right = sum(int((model(images).argmax(1) == labels).sum()) for images, labels in loader)
    return 100 * right / len(loader.dataset)


def require_native(loader: stoker.torch.DataLoader) -> None:
    """A fallback to Python would only compare torch with itself."""
    explanation = loader.explain()
    if not explanation.startswith("runs: natively") or "in Python" in explanation:
        sys.exit(f"Stoker does not run all of this natively:\n{explanation}")


def run(name: str, datasets: tuple[FashionMNIST, FashionMNIST], seed: int, epochs: int) -> float:
    torch.manual_seed(seed)
    model = small_cnn()
    training = LOADERS[name](datasets[0], BATCH_SIZE, shuffle=True)
    test = LOADERS[name](datasets[1], BATCH_SIZE)
    if name == "stoker":
        require_native(training)
        require_native(test)
    train(model, training, epochs)
    result = accuracy(model, test)
    print(f"{name}, seed {seed}: {result:.2f}%", flush=True)
    return result


def agree(accuracies: dict[str, list[float]]) -> bool:
    """Whether the means are no further apart than one loader's best and worst seeds."""
    spreads = {name: max(values) - min(values) for name, values in accuracies.items()}
    for name, values in accuracies.items():
        print(f"{name}: mean {mean(values):.2f}%, spread {spreads[name]:.2f}")
    gap = abs(mean(accuracies["stoker"]) - mean(accuracies["torch"]))
    within = gap <= max(spreads.values())
    print(f"the means differ by {gap:.2f}: {'within' if within else 'outside'} the seeds' spread")
    return within


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("folder", type=Path, help=f"holds {', '.join(FILES)}")
    parser.add_argument("--epochs", type=int, default=3)
    parser.add_argument("--seeds", type=int, default=3, help="how many, from 0")
    arguments = parser.parse_args()
    if missing := [name for name in FILES if not (arguments.folder / name).is_file()]:
        parser.error(f"{arguments.folder} lacks {', '.join(missing)}")
    if arguments.epochs < 1:
        parser.error(f"--epochs must be at least 1, not {arguments.epochs}")
    if arguments.seeds < 2:
        parser.error(f"a spread takes at least 2 seeds, not {arguments.seeds}")
    # More threads would make the sums, and so the accuracies, depend on the number of cores.
    torch.set_num_threads(1)
    datasets = open_datasets(arguments.folder)
    accuracies = {
        name: [run(name, datasets, seed, arguments.epochs) for seed in range(arguments.seeds)]
        for name in LOADERS
    }
    if not agree(accuracies):
        sys.exit(1)


if __name__ == "__main__":
    main()
