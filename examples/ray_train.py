"""Trains a small classifier under Ray Train, while Ray Data decodes on the cluster's free CPUs.

    python examples/ray_train.py DATA OUT --classes 10

DATA is Parquet with the columns "image" and "label", as Hugging Face's image datasets are.
"""

import argparse
import tempfile
from pathlib import Path

import ray.data
import ray.train
import ray.train.torch
import torch
from torch import nn

from stoker import transforms as T
from stoker.ray import CollateFn, TransformFn

SIZE = 32
# The pixels cross the cluster as uint8, in a quarter of the bytes of float32.
TRAIN = T.Compose([T.RandomResizedCrop(SIZE), T.RandomHorizontalFlip(), T.ToImage()])


def make_model(classes: int) -> nn.Module:
    return nn.Sequential(
        nn.Conv2d(3, 16, 4, stride=4),
        nn.ReLU(),
        nn.Flatten(),
        nn.Linear(16 * (SIZE // 4) ** 2, classes),
    )


def train(options: dict[str, int]) -> None:
    """Runs in each of Ray Train's workers."""
    torch.manual_seed(0)
    network = make_model(options["classes"])
    model = ray.train.torch.prepare_model(network)
    optimizer = torch.optim.Adam(model.parameters(), 0.003)
    batches = ray.train.get_dataset_shard("train").iter_torch_batches(
        batch_size=options["batch_size"], collate_fn=CollateFn()
    )
    for epoch in range(options["epochs"]):
        losses = []
        for batch in batches:
            loss = nn.functional.cross_entropy(model(batch["image"] / 255), batch["label"])
            optimizer.zero_grad()
            loss.backward()
            optimizer.step()
            losses.append(loss.item())
        with tempfile.TemporaryDirectory() as folder:
            torch.save(network.state_dict(), Path(folder, "model.pt"))
            first = ray.train.get_context().get_world_rank() == 0
            checkpoint = ray.train.Checkpoint.from_directory(folder) if first else None
            ray.train.report({"epoch": epoch, "loss": sum(losses) / len(losses)}, checkpoint)


def main(arguments: list[str] | None = None) -> ray.train.Result:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("data", help="a Parquet file, or a folder of them")
    parser.add_argument("out", type=Path, help="the checkpoints' folder, which all nodes share")
    parser.add_argument("--classes", type=int, required=True)
    parser.add_argument("--epochs", type=int, default=2)
    parser.add_argument("--batch-size", type=int, default=64, help="of each worker")
    parser.add_argument("--workers", type=int, default=1, help="leave some CPUs for decoding")
    parser.add_argument("--gpu", action="store_true", help="give each worker one")
    options = parser.parse_args(arguments)

    data = ray.data.read_parquet(options.data).select_columns(["image", "label"])
    # Encoded images are smaller than decoded ones, so they are shuffled first.
    data = data.random_shuffle()
    data = data.map_batches(TransformFn(TRAIN), batch_size=256, batch_format="pyarrow")
    trainer = ray.train.torch.TorchTrainer(
        train,
        train_loop_config={
            name: getattr(options, name) for name in ("classes", "epochs", "batch_size")
        },
        datasets={"train": data},
        scaling_config=ray.train.ScalingConfig(num_workers=options.workers, use_gpu=options.gpu),
        run_config=ray.train.RunConfig(storage_path=str(options.out.resolve())),
    )
    return trainer.fit()


if __name__ == "__main__":
    print(main().metrics)
