"""Learns to match images and captions, as CLIP does, from WebDataset shards in a bucket.

    torchrun --nproc-per-node 2 examples/captions.py 's3://bucket/web/{00000..00099}.tar' model.pt

Each sample has a picture and a .txt, as img2dataset writes them. It needs torch, obstore and boto3,
and finds credentials as the aws command does. `stoker index` on the shards makes it start at once.
"""

import argparse
import zlib
from collections.abc import Mapping

import torch
import torch.distributed as dist

# If imported later, as DDP does, this keeps the process group's threads alive, and they can abort
# the exit.
import torch.distributed.nn
from torch import nn

import stoker
from stoker import transforms as T

SIZE, WORDS, VOCABULARY, WIDTH = 32, 16, 4096, 32


def tokenise(sample: Mapping) -> dict:
    """Runs on the loader's threads. The picture is only passed on, so it is decoded natively."""
    words = sample["txt"].lower().split()[:WORDS]
    tokens = [1 + zlib.crc32(word.encode()) % (VOCABULARY - 1) for word in words]
    return {"image": sample["image"], "tokens": tokens + [0] * (WORDS - len(tokens))}


class Matcher(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.see = nn.Sequential(
            nn.Conv2d(3, 16, 8, stride=8),
            nn.ReLU(),
            nn.Flatten(),
            nn.Linear(16 * (SIZE // 8) ** 2, WIDTH),
        )
        self.read = nn.EmbeddingBag(VOCABULARY, WIDTH, padding_idx=0)

    def forward(self, images: torch.Tensor, tokens: torch.Tensor) -> torch.Tensor:
        """How well each image goes with each caption."""
        unit = nn.functional.normalize
        return 10 * unit(self.see(images - 0.5)) @ unit(self.read(tokens)).T


def train(options: argparse.Namespace) -> None:
    loader = stoker.Loader(
        stoker.open(options.shards),  # every rank opens all of them
        options.batch_size,
        map=tokenise,
        fields=("image", "tokens"),
        transform=T.Compose([T.RandomResizedCrop(SIZE, scale=(0.8, 1)), T.ToTensor()]),
        shuffle=True,
        distributed=True,
        on_error="replace",  # another pair takes the place of a broken one
        output="torch",
    )
    model = nn.parallel.DistributedDataParallel(Matcher())
    optimizer = torch.optim.AdamW(model.parameters(), lr=0.01)
    for epoch in range(options.epochs):
        totals = torch.zeros(2, dtype=torch.float64)
        for images, tokens in loader:
            scores, own = model(images, tokens), torch.arange(len(images))
            loss = sum(nn.functional.cross_entropy(each, own) for each in (scores, scores.T)) / 2
            optimizer.zero_grad()
            loss.backward()
            optimizer.step()
            totals += torch.tensor([len(images), loss.item() * len(images)])
        dist.all_reduce(totals)
        if dist.get_rank() == 0:
            print(f"epoch {epoch}: {totals[0]:.0f} pairs, loss {totals[1] / totals[0]:.3f}")
    if dist.get_rank() == 0:
        torch.save(model.module.state_dict(), options.out)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("shards", help="a URL or a path: a folder, braces or a wildcard")
    parser.add_argument("out", help="the file for the weights")
    parser.add_argument("--epochs", type=int, default=5)
    parser.add_argument("--batch-size", type=int, default=256, help="of each rank")
    options = parser.parse_args()
    dist.init_process_group("gloo")
    train(options)
    dist.destroy_process_group()
