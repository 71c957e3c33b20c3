"""Fine-tunes a pretrained classifier on a folder of class folders, such as photos from a phone.

    python examples/fine_tune.py PHOTOS classifier.pt

It needs torch and timm, which fetches the model, and pillow-heif for HEIC. Photos are turned
upright, and the videos and edits that lie beside them are left out.
"""

import argparse
from pathlib import Path

import timm
import torch

import stoker
from stoker import transforms as T


def argument_parser(description: str) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("data", type=Path)
    parser.add_argument("out", type=Path, help="the file for the weights and the classes' names")
    parser.add_argument("--model", default="hf-hub:timm/resnet18.a1_in1k")
    parser.add_argument("--size", type=int, default=224)
    parser.add_argument("--epochs", type=int, default=5)
    parser.add_argument("--batch-size", type=int, default=32)
    return parser


@torch.no_grad()
def accuracy(model: torch.nn.Module, loader: stoker.Loader, device: str) -> float:
    hits = [model(images.to(device)).argmax(1).cpu() == labels for images, labels in loader]
    return torch.cat(hits).float().mean().item()


def fine_tune(train: stoker.Dataset, held_out: stoker.Dataset, options: argparse.Namespace) -> None:
    device = "cuda" if torch.cuda.is_available() else "cpu"
    model = timm.create_model(options.model, pretrained=True, num_classes=len(train.classes))
    normalize = T.Normalize(model.pretrained_cfg["mean"], model.pretrained_cfg["std"])

    def load(data: stoker.Dataset, steps: list, shuffle: bool) -> stoker.Loader:
        return stoker.Loader(
            data,
            options.batch_size,
            fields=("image", "label"),
            transform=T.Compose([*steps, T.ToTensor(), normalize]),
            shuffle=shuffle,
            draft=True,  # decodes large JPEGs at a smaller scale
            on_error="skip",  # logs a broken file and goes on
            output="torch",
        )

    loader = load(train, [T.RandomResizedCrop(options.size), T.RandomHorizontalFlip()], True)
    validation = load(held_out, [T.Resize(options.size), T.CenterCrop(options.size)], False)
    # Few photos give poor statistics, so batch normalisation keeps those that it came with.
    model.to(device).eval()
    optimizer = torch.optim.AdamW(model.parameters(), lr=1e-4, fused=True)
    for epoch in range(options.epochs):
        for images, labels in loader:
            optimizer.zero_grad()
            scores = model(images.to(device))
            torch.nn.functional.cross_entropy(scores, labels.to(device)).backward()
            optimizer.step()
        print(f"epoch {epoch}: accuracy {accuracy(model, validation, device):.1%}")
    torch.save({"model": model.state_dict(), "classes": train.classes}, options.out)


if __name__ == "__main__":
    options = argument_parser(__doc__).parse_args()
    data = stoker.open(options.data)
    print(f"{len(data)} photos of {data.classes}; left out: {data.ignored}")
    fine_tune(*data.split([0.8, 0.2], stratify=True), options)
