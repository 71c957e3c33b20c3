"""Trains with Lightning on the CPU. Kill it, and resume on any number of ranks.

python with_lightning.py DATA OUT --devices 2
"""

import argparse

import lightning
import torch
from lightning.pytorch.callbacks import ModelCheckpoint
from recipe import argument_parser, make_loader, make_model

import stoker


class Classifier(lightning.LightningModule):
    def __init__(self, options: argparse.Namespace) -> None:
        super().__init__()
        self.options = options
        self.model = make_model(options)

    # The ranks exist by the time that Lightning asks for the loaders, but not before fit().
    def train_dataloader(self) -> stoker.Loader:
        return make_loader(self.options, training=True, distributed=self.trainer.world_size > 1)

    def val_dataloader(self) -> stoker.Loader:
        return make_loader(self.options, training=False, distributed=self.trainer.world_size > 1)

    def configure_optimizers(self) -> torch.optim.Optimizer:
        return torch.optim.SGD(self.parameters(), lr=0.01, momentum=0.9)

    def training_step(self, batch: tuple) -> torch.Tensor:
        images, labels = batch
        return torch.nn.functional.cross_entropy(self.model(images), labels)

    def validation_step(self, batch: tuple) -> None:
        images, labels = batch
        share = (self.model(images).argmax(1) == labels).float().mean()
        self.log("accuracy", share, batch_size=len(labels), sync_dist=True)

    def on_train_epoch_end(self) -> None:
        share = self.trainer.callback_metrics["accuracy"]
        self.print(f"epoch {self.current_epoch}: accuracy {share:.6f}")


if __name__ == "__main__":
    parser = argument_parser(__doc__)
    parser.add_argument("--devices", type=int, default=2)
    parser.add_argument("--strategy", default="ddp")
    options = parser.parse_args()
    saving = ModelCheckpoint(options.out, "{step:09}", every_n_train_steps=options.save_every)
    trainer = lightning.Trainer(
        accelerator="cpu",
        devices=options.devices,
        strategy=options.strategy,
        max_epochs=options.epochs,
        callbacks=[saving],
        logger=False,
        enable_progress_bar=False,
    )
    trainer.fit(Classifier(options), ckpt_path=max(options.out.glob("step=*.ckpt"), default=None))
    trainer.save_checkpoint(options.out / "final.ckpt")
