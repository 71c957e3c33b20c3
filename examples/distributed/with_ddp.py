"""Trains with DistributedDataParallel on the CPU. Kill it, and resume on any number of ranks.

torchrun --nproc-per-node 2 with_ddp.py DATA OUT
MASTER_ADDR=127.0.0.1 MASTER_PORT=29500 python with_ddp.py DATA OUT --spawn 3
"""

import argparse
from pathlib import Path

import torch
import torch.distributed as dist

# If imported later, as DDP does, this keeps the process group's threads alive, and they can abort
# the exit.
import torch.distributed.nn
from recipe import argument_parser, make_loader, make_model
from torch import nn

import stoker


def save(parts: dict, path: Path) -> None:
    """Rank 0's state serves every rank. The rename keeps a kill from leaving half a file."""
    if dist.get_rank() == 0:
        path.parent.mkdir(parents=True, exist_ok=True)
        unfinished = path.with_suffix(".unfinished")
        torch.save({name: part.state_dict() for name, part in parts.items()}, unfinished)
        unfinished.replace(path)


@torch.no_grad()
def accuracy(model: nn.Module, loader: stoker.Loader) -> float:
    """Sums counts, since the ranks' shares may differ by a sample."""
    counts = torch.zeros(2, dtype=torch.int64)
    for images, labels in loader:
        counts += torch.tensor([(model(images).argmax(1) == labels).sum(), len(labels)])
    dist.all_reduce(counts)
    return int(counts[0]) / int(counts[1])


def train(options: argparse.Namespace) -> None:
    loader = make_loader(options, training=True, distributed=True)
    validation = make_loader(options, training=False, distributed=True)
    model = make_model(options)
    optimizer = torch.optim.SGD(model.parameters(), lr=0.01, momentum=0.9)
    parts = {"model": model, "optimizer": optimizer, "loader": loader}
    path = options.out / "checkpoint.pt"
    if path.exists():
        for name, state in torch.load(path).items():
            parts[name].load_state_dict(state)
    parallel = nn.parallel.DistributedDataParallel(model)
    for epoch in range(loader.epoch, options.epochs):
        for step, (images, labels) in enumerate(loader, 1):
            optimizer.zero_grad()
            nn.functional.cross_entropy(parallel(images), labels).backward()
            optimizer.step()
            if step % options.save_every == 0:
                save(parts, path)
        save(parts, path)
        share = accuracy(model, validation)
        if dist.get_rank() == 0:
            print(f"epoch {epoch}: accuracy {share:.6f}")


def run_rank(rank: int, options: argparse.Namespace) -> None:
    # With -1 for both, torch reads them from the launcher. Loaders are made only after this.
    dist.init_process_group("gloo", rank=rank, world_size=options.spawn or -1)
    train(options)
    dist.destroy_process_group()


if __name__ == "__main__":
    parser = argument_parser(__doc__)
    parser.add_argument("--spawn", type=int, help="start this many ranks, without torchrun")
    options = parser.parse_args()
    if options.spawn:
        torch.multiprocessing.spawn(run_rank, (options,), nprocs=options.spawn)
    else:
        run_rank(-1, options)
