"""PyTorch's DataLoader, with Stoker's speed. docs/from-dataloader.md describes it."""

from stoker.torch._loader import DataLoader

__all__ = ["DataLoader"]
