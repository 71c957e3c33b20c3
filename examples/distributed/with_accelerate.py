"""Trains with Accelerate on the CPU. Kill it, and resume on any number of ranks.

torchrun --nproc-per-node 2 with_accelerate.py DATA OUT
"""

import argparse
import time
from collections.abc import Iterable
from pathlib import Path

import torch

# If imported later, as DDP does, this keeps the process group's threads alive, and they can abort
# the exit.
import torch.distributed.nn
from accelerate import Accelerator
from recipe import argument_parser, make_loader, make_model
from torch import nn

from stoker.accelerate import prepare


def save(accelerator: Accelerator, out: Path) -> None:
    """The rename keeps a kill from leaving half a checkpoint."""
    accelerator.save_state(out / "unfinished", safe_serialization=False)
    accelerator.wait_for_everyone()
    if accelerator.is_main_process:
        (out / "unfinished").rename(out / f"saved-{time.time_ns()}")
    accelerator.wait_for_everyone()


@torch.no_grad()
def accuracy(accelerator: Accelerator, model: nn.Module, loader: Iterable) -> float:
    """Gathers lists, since tensors would have to be of one length on every rank."""
    right = []
    for images, labels in loader:
        right += accelerator.gather_for_metrics((model(images).argmax(1) == labels).tolist())
    return sum(right) / len(right)


def train(accelerator: Accelerator, options: argparse.Namespace) -> None:
    distributed = accelerator.num_processes > 1
    loader = prepare(accelerator, make_loader(options, training=True, distributed=distributed))
    validation = prepare(accelerator, make_loader(options, training=False, distributed=distributed))
    model = make_model(options)
    optimizer = torch.optim.SGD(model.parameters(), lr=0.01, momentum=0.9)
    model, optimizer = accelerator.prepare(model, optimizer)
    accelerator.register_for_checkpointing(loader)
    if latest := max(options.out.glob("saved-*"), default=None):
        accelerator.load_state(latest)
    for epoch in range(loader.epoch, options.epochs):
        for step, (images, labels) in enumerate(loader, 1):
            with accelerator.accumulate(model):
                accelerator.backward(nn.functional.cross_entropy(model(images), labels))
                optimizer.step()
                optimizer.zero_grad()
            # Gradients that are still being accumulated would not be saved.
            if accelerator.sync_gradients and step % options.save_every == 0:
                save(accelerator, options.out)
        save(accelerator, options.out)
        share = accuracy(accelerator, model, validation)
        accelerator.print(f"epoch {epoch}: accuracy {share:.6f}")


if __name__ == "__main__":
    options = argument_parser(__doc__).parse_args()
    accelerator = Accelerator(cpu=True, gradient_accumulation_steps=2)
    train(accelerator, options)
    accelerator.free_memory()  # The model holds the process group, which must end before Python.
    accelerator.end_training()
