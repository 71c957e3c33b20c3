"""The callback that keeps Lightning's counts of epochs and batches in step with `stoker.Loader`.

Lightning loads it through an entry point. docs/distributed.md says what it changes.
"""

from __future__ import annotations

import functools
import importlib
from typing import Any

from stoker._loader import Loader
from stoker._trainer_checkpoint import Checkpoint, State, epoch_after

__all__ = ["callback", "pytorch_lightning_callback"]


def callback() -> Any:
    """For a `Trainer` of `lightning.pytorch`. Giving a trainer two does no harm."""
    return _make("lightning.pytorch")


def pytorch_lightning_callback() -> Any:
    """For a `Trainer` of `pytorch_lightning`."""
    return _make("pytorch_lightning")


def _make(package: str) -> Any:
    return _callback_class(package)(package)


@functools.cache
def _callback_class(package: str) -> type:
    # The two packages have unrelated base classes, and either may be missing.
    base = importlib.import_module(package).Callback
    return type("StokerEpochs", (_Hooks, base), {"__module__": __name__})


def _among(loaders: Any) -> list[Loader]:
    if isinstance(loaders, dict):
        loaders = list(loaders.values())
    if isinstance(loaders, list | tuple):
        return [loader for each in loaders for loader in _among(each)]
    return [loaders] if isinstance(loaders, Loader) else []


def _loaders(trainer: Any) -> list[Loader]:
    """Those of the running loop. Every trainer comes here, so it asks nothing that is private."""
    if trainer.training:
        return _among(trainer.train_dataloader)
    return _among(trainer.test_dataloaders if trainer.testing else trainer.val_dataloaders)


def _count_batches_anew(trainer: Any) -> None:
    """Makes Lightning's count reach the epoch's length just as the loader runs out.

    The saved count is in steps of the old world size and batch size. Lightning hangs validation,
    epoch schedulers and the last accumulated step on reaching the length.
    """
    steps = trainer.num_training_batches
    # A shorter loader is cycled, and does not say when the epoch ends.
    pacing = [loader for loader in _loaders(trainer) if len(loader) >= steps]
    if not pacing:
        return
    loader = min(pacing, key=len)
    done = min(len(loader) - loader._steps_left(), steps - 1)
    progress = trainer.fit_loop.epoch_loop.batch_progress
    current = progress.current
    current.ready = current.started = current.processed = done
    # Lightning is about to count the batch in whose last hook the checkpoint was saved.
    current.completed = done - (progress.total.processed - progress.total.completed)


def _count_skipped_batches(trainer: Any) -> None:
    """At a loader's last batch, adds those that on_error="skip" left empty."""
    loader = trainer.train_dataloader
    if not isinstance(loader, Loader) or trainer.is_last_batch or loader.state_dict()["position"]:
        return
    progress = trainer.fit_loop.epoch_loop.batch_progress
    if loader.stats()["bad_samples"]:
        progress.current.increment_by(trainer.num_training_batches - progress.current.ready)
        progress.is_last_batch = True


def _begin_epoch_of(state: State, loader: Loader) -> None:
    if state.get("world_size", 1) > 1:
        # A stream's state is rank 0's alone, and the ranks must deal the shards alike.
        loader.set_epoch(state["epoch"])
        return
    try:
        loader.load_state_dict(state)
    except ValueError:
        # Between epochs nothing is lost if training goes on with other data.
        loader.set_epoch(state["epoch"])


def _keep_means_exact(trainer: Any) -> None:
    """`log(sync_dist=True)` divides by the ranks' mean count of samples, which as an integer is
    rounded down unless their shares are equal."""
    if trainer.world_size > 1 and _loaders(trainer):
        for metric in trainer._results.values():
            if hasattr(metric, "cumulated_batch_size"):
                metric.cumulated_batch_size = metric.cumulated_batch_size.float()


class _Hooks:
    def __init__(self, package: str) -> None:
        self._package = package
        self._resuming_mid_epoch = False
        self._states_to_begin: list[State] = []
        # The states when the model last had learnt from every batch, and its step then.
        self._learnt: list[State] = []
        self._learnt_step = -1

    def __reduce__(self) -> tuple[Any, ...]:
        return _make, (self._package,)

    def on_load_checkpoint(self, trainer: Any, module: Any, checkpoint: dict[str, Any]) -> None:
        saved = Checkpoint(checkpoint)
        if trainer.state.fn != "fit" or not saved.states:
            return
        self._resuming_mid_epoch = saved.in_mid_epoch
        if self._resuming_mid_epoch:
            saved.stay_in_epoch()
        self._states_to_begin = [] if self._resuming_mid_epoch else saved.leave_epoch()

    def on_train_start(self, trainer: Any, module: Any) -> None:
        if self._resuming_mid_epoch:
            _count_batches_anew(trainer)
        for state, loader in zip(self._states_to_begin, _loaders(trainer), strict=False):
            _begin_epoch_of(state, loader)
        self._resuming_mid_epoch, self._states_to_begin = False, []
        self._note_learnt(trainer)

    def on_train_epoch_start(self, trainer: Any, module: Any) -> None:
        for loader in _loaders(trainer):
            if trainer.overfit_batches:
                loader.set_epoch(0)
            elif loader.epoch < trainer.current_epoch:
                # It is new: reloaded, or in the place of another kind of loader.
                loader.set_epoch(trainer.current_epoch)
        self._note_learnt(trainer)

    def on_train_batch_start(self, trainer: Any, module: Any, batch: Any, *arguments: Any) -> None:
        # A step that takes dataloader_iter has not fetched its batch yet.
        if batch is not None:
            _count_skipped_batches(trainer)

    def on_train_batch_end(self, trainer: Any, *arguments: Any) -> None:
        _keep_means_exact(trainer)
        if trainer.global_step != self._learnt_step:
            self._note_learnt(trainer)

    def on_validation_batch_end(self, trainer: Any, *arguments: Any) -> None:
        _keep_means_exact(trainer)

    def on_test_batch_end(self, trainer: Any, *arguments: Any) -> None:
        _keep_means_exact(trainer)

    def on_train_epoch_end(self, trainer: Any, module: Any) -> None:
        # Lightning stops at its count, so a loader cannot tell a short epoch from a look.
        if trainer.is_last_batch:
            for loader in _loaders(trainer):
                loader.set_epoch(epoch_after(loader.state_dict()))
            self._note_learnt(trainer)

    def on_save_checkpoint(self, trainer: Any, module: Any, checkpoint: dict[str, Any]) -> None:
        # A signal or an exception may come within a step, and gradients are not saved.
        if trainer.global_step == self._learnt_step:
            Checkpoint(checkpoint).go_back_to(self._learnt)

    def _note_learnt(self, trainer: Any) -> None:
        self._learnt = [loader.state_dict() for loader in _loaders(trainer)]
        self._learnt_step = trainer.global_step
