"""Notices a Lightning trainer that would miscount samples for want of Stoker's callback."""

from __future__ import annotations

import sys
import traceback
from typing import Any

_CALLBACKS = "stoker.lightning"
_PACKAGES = ("lightning.pytorch", "pytorch_lightning")
_TUNERS = tuple(f"{package}.tuner." for package in _PACKAGES)
_LOOPS = [
    f"{package}.loops.{loop}"
    for package in _PACKAGES
    for loop in ("training_epoch_loop", "evaluation_loop")
]


def _calling_trainer() -> Any:
    # Lightning tells a plain iterable nothing, so only the stack shows who asks for a batch.
    if not any(name in sys.modules for name in _LOOPS):
        return None
    trainer = None
    for frame, _ in traceback.walk_stack(None):
        module = str(frame.f_globals.get("__name__"))
        if module.startswith(_TUNERS):
            # A tuner sets all callbacks aside for its trials.
            return None
        if trainer is None and module in _LOOPS:
            trainer = getattr(frame.f_locals.get("self"), "trainer", None)
    return trainer


def require_callback(world_size: int) -> None:
    """An installed Stoker gives every trainer the callback, but a copy on the path cannot."""
    trainer = _calling_trainer()
    if trainer is None or any(type(each).__module__ == _CALLBACKS for each in trainer.callbacks):
        return
    restarts = trainer.ckpt_path or trainer.reload_dataloaders_every_n_epochs
    if world_size > 1 or (trainer.training and restarts):
        older = type(trainer).__module__.startswith("pytorch_lightning")
        factory = "pytorch_lightning_callback" if older else "callback"
        raise RuntimeError(
            "on several ranks, and when it resumes or reloads a loader, Lightning miscounts "
            "samples unless Stoker's callback corrects it; install Stoker with pip, which adds "
            f"the callback, or give the Trainer callbacks=[{_CALLBACKS}.{factory}()]"
        )
