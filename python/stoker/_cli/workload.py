"""The work that `bench` measures."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

from stoker import Clip, Dataset, Loader

# An epoch of this length outlasts any measurement.
ENDLESS = 2**40


@dataclass(frozen=True)
class Workload:
    data: Dataset
    fields: tuple[str, ...]
    targets: dict[str, Any]
    recipe: str  # as the user named the transform
    size: int | None
    transform: Any
    batch_size: int
    threads: int
    clip: Clip | None = None

    def loader(self, length: int | None = None) -> Loader:
        """`length` is the samples of an epoch. Batches end with the samples' indices."""
        return Loader(
            self.data,
            self.batch_size,
            fields=(*self.fields, "index"),
            clip=self.clip,
            transform=self.transform,
            targets=self.targets,
            shuffle=True,
            samples_per_epoch=length,
            distributed=False,
            threads=self.threads,
            on_error="skip",
        )
