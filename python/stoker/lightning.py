"""The callback that keeps Lightning's counts of epochs and batches in step with `stoker.Loader`.

Lightning loads it through an entry point. docs/distributed.md says what it changes.
"""

from __future__ import annotations

import contextlib
import functools
import importlib
import logging
from typing import Any

from stoker._loader import Loader
from stoker._stream.epochs import for_any_rank
from stoker._trainer_checkpoint import Checkpoint, State, at_next_epoch, epoch_after, is_a_loaders

__all__ = ["callback", "pytorch_lightning_callback"]

logger = logging.getLogger("stoker")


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


def _flattened(loaders: Any) -> list[Any]:
    if isinstance(loaders, dict):
        loaders = list(loaders.values())
    if isinstance(loaders, list | tuple):
        return [loader for each in loaders for loader in _flattened(each)]
    return [loaders]


def _among(loaders: Any) -> list[Loader]:
    return [each for each in _flattened(loaders) if isinstance(each, Loader)]


def _has_a_loaders_state(iterable: Any) -> bool:
    """True also of a user's wrapper that passes the state on."""
    stateful = hasattr(iterable, "state_dict") and hasattr(iterable, "load_state_dict")
    return stateful and is_a_loaders(iterable.state_dict())


def _has_length(loader: Loader) -> bool:
    """Lightning keeps one batch ahead of a loader that has none, and so finds its end itself."""
    return loader._epochs.has_length


def _is_in_mid_epoch(saved: Checkpoint, limit: float) -> bool:
    if not saved.in_mid_epoch or all(state.get("samples_per_epoch", 1) for state in saved.states):
        return saved.in_mid_epoch
    # Without a length, Lightning does not mark the batch that reaches the limit as the last.
    if isinstance(limit, int) and saved.batches_done >= limit:
        return False
    raise ValueError(
        "this checkpoint is from within an epoch of a stream without samples_per_epoch=, where "
        "Lightning takes each batch early, so resuming would lose one; resume from an epoch's "
        "end, and give the Loader samples_per_epoch= from then on"
    )


def _share_streams(states: list[State], world_size: int) -> None:
    """Only rank 0's state is saved, and a stream's says nothing of the other ranks' places."""
    for state in states:
        if "bookmark" in state and max(state["world_size"], world_size) > 1:
            logger.warning(
                "the checkpoint holds only rank 0's place in the stream, so the ranks begin "
                "shards afresh, and some samples come again; an index makes resuming exact"
            )
            state.update(for_any_rank(state))


def _count_batches_anew(trainer: Any, loaders: list[Loader]) -> None:
    """Makes Lightning's count reach the epoch's length just as the loader runs out.

    The saved count is in steps of the old world size and batch size. Lightning hangs validation,
    epoch schedulers and the last accumulated step on reaching the length.
    """
    steps = trainer.num_training_batches
    # A shorter loader is cycled, and does not say when the epoch ends.
    pacing = [loader for loader in loaders if len(loader) >= steps]
    if not pacing:
        return
    loader = min(pacing, key=len)
    done = min(len(loader) - loader._steps_left(), steps - 1)
    progress = trainer.fit_loop.epoch_loop.batch_progress
    current = progress.current
    current.ready = current.started = current.processed = done
    # Lightning is about to count the batch in whose last hook the checkpoint was saved.
    current.completed = done - (progress.total.processed - progress.total.completed)


def _keep_finished_loaders_out(trainer: Any) -> None:
    """CombinedLoader's "max_size" gives None for a loader that has run out, but the state of that
    loader begins its next epoch."""
    combined = trainer.fit_loop._combined_loader
    if combined._mode != "max_size" or not trainer.fit_loop.epoch_loop.batch_progress.current.ready:
        return
    for place, each in enumerate(combined.flattened):
        if _has_a_loaders_state(each) and each.state_dict()["position"] == 0:
            combined._iterator.iterators[place] = iter(())


def _count_to_the_end(trainer: Any) -> None:
    progress = trainer.fit_loop.epoch_loop.batch_progress
    missing = trainer.num_training_batches - progress.current.ready
    for name, count in progress.current.state_dict().items():
        setattr(progress.current, name, count + missing)
    progress.is_last_batch = True


def _end_without_a_last_batch(trainer: Any) -> None:
    """Does what Lightning does after that batch: steps the epoch's schedulers, and validates."""
    _count_to_the_end(trainer)
    loop = trainer.fit_loop.epoch_loop
    loop.update_lr_schedulers("epoch", update_plateau_schedulers=False)
    loop.on_advance_end(trainer.fit_loop._data_fetcher)


def _begin_epochs_of(states: list[State], trainer: Any) -> None:
    loaders = filter(_has_a_loaders_state, _flattened(trainer.train_dataloader))
    for state, loader in zip(states, loaders, strict=False):
        try:
            loader.load_state_dict(state)
        except ValueError:
            # Between epochs nothing is lost if training goes on with other data.
            loader.load_state_dict({**loader.state_dict(), "epoch": state["epoch"], "position": 0})
    fetcher = trainer.fit_loop._data_fetcher
    if fetcher.length is None:
        # Lightning has already taken a batch, from a pass over epoch 0.
        iter(fetcher)


def _take_over(loader: Loader, old: Loader, trainers_epoch: int) -> None:
    """A reloaded loader goes on where the old one ended, unless the user has placed it.

    One that is cycled beside a longer one is epochs ahead of the trainer.
    """
    state = at_next_epoch(old.state_dict())
    if loader.epoch < trainers_epoch:
        loader.set_epoch(max(state["epoch"], trainers_epoch))
    own = loader.state_dict()
    same_epoch = all(own[key] == state[key] for key in ("seed", "epoch"))
    if same_epoch and "bookmark" in state and "bookmark" not in own:
        # The state of a stream of other shards is refused, and this one begins at its start.
        with contextlib.suppress(ValueError):
            loader.load_state_dict(state)


def _keep_means_exact(trainer: Any) -> None:
    """`log(sync_dist=True)` divides by the ranks' mean count of samples, which as an integer is
    rounded down unless their shares are equal."""
    if trainer.world_size > 1:
        for metric in trainer._results.values():
            if hasattr(metric, "cumulated_batch_size"):
                metric.cumulated_batch_size = metric.cumulated_batch_size.float()


class _Hooks:
    """Every trainer of every version comes here. Until one proves to have a Loader, it is asked
    only for its loaders, and nothing at all for each batch."""

    def __init__(self, package: str) -> None:
        self._package = package
        self._training: list[Loader] = []
        self._evaluating: list[Loader] = []
        self._resuming_mid_epoch = False
        self._states_to_begin: list[State] = []
        # The states when the model last had learnt from every batch, and its step then.
        self._learnt: list[State] = []
        self._learnt_step = -1

    def __reduce__(self) -> tuple[Any, ...]:
        return _make, (self._package,)

    def on_load_checkpoint(self, trainer: Any, pl_module: Any, checkpoint: dict[str, Any]) -> None:
        saved = Checkpoint(checkpoint)
        if not saved.states or trainer.state.fn != "fit":
            return
        self._resuming_mid_epoch = _is_in_mid_epoch(saved, trainer.limit_train_batches)
        _share_streams(saved.states, trainer.world_size)
        if self._resuming_mid_epoch:
            saved.stay_in_epoch()
        self._states_to_begin = [] if self._resuming_mid_epoch else saved.leave_epoch()

    def on_train_start(self, trainer: Any, pl_module: Any) -> None:
        self._training = _among(trainer.train_dataloader)
        if self._resuming_mid_epoch:
            _count_batches_anew(trainer, self._training)
            _keep_finished_loaders_out(trainer)
        if self._states_to_begin:
            _begin_epochs_of(self._states_to_begin, trainer)
        self._resuming_mid_epoch, self._states_to_begin = False, []
        self._note_learnt(trainer)

    def on_train_epoch_start(self, trainer: Any, pl_module: Any) -> None:
        before, self._training = self._training, _among(trainer.train_dataloader)
        for place, loader in enumerate(self._training):
            if trainer.overfit_batches:
                loader.set_epoch(0)
            elif place < len(before) and loader not in before:
                _take_over(loader, before[place], trainer.current_epoch)
            elif loader.epoch < trainer.current_epoch:
                # It stands in the place of another kind of loader.
                loader.set_epoch(trainer.current_epoch)
        self._note_learnt(trainer)

    def on_train_batch_start(
        self, trainer: Any, pl_module: Any, batch: Any, *others: Any, **named: Any
    ) -> None:
        # A step that takes dataloader_iter has not fetched its batch yet.
        if batch is not None and self._ran_out_early(trainer):
            _count_to_the_end(trainer)

    def on_train_batch_end(self, trainer: Any, *others: Any, **named: Any) -> None:
        if self._training:
            _keep_means_exact(trainer)
            if trainer.global_step != self._learnt_step:
                self._note_learnt(trainer)

    def on_train_epoch_end(self, trainer: Any, pl_module: Any) -> None:
        if self._ran_out_early(trainer) and not trainer.fit_loop.epoch_loop.done:
            _end_without_a_last_batch(trainer)
        # Lightning stops at its count, so a loader cannot tell a short epoch from a look.
        if self._training and trainer.is_last_batch:
            for loader in self._training:
                loader.set_epoch(epoch_after(loader.state_dict()))
            self._note_learnt(trainer)

    def on_validation_start(self, trainer: Any, pl_module: Any) -> None:
        self._evaluating = _among(trainer.val_dataloaders)

    def on_test_start(self, trainer: Any, pl_module: Any) -> None:
        self._evaluating = _among(trainer.test_dataloaders)

    def on_validation_batch_end(self, trainer: Any, *others: Any, **named: Any) -> None:
        if self._evaluating:
            _keep_means_exact(trainer)

    on_test_batch_end = on_validation_batch_end

    def on_save_checkpoint(self, trainer: Any, pl_module: Any, checkpoint: dict[str, Any]) -> None:
        # A signal or an exception may come within a step, and gradients are not saved.
        if self._learnt and trainer.global_step == self._learnt_step:
            Checkpoint(checkpoint).go_back_to(self._learnt)

    def _ran_out_early(self, trainer: Any) -> bool:
        """Batches that on_error="skip" left empty are missing from Lightning's count, and the rest
        of a resumed epoch may fill none."""
        if not self._training or trainer.is_last_batch:
            return False
        loader = trainer.train_dataloader
        counted = isinstance(loader, Loader) and _has_length(loader)
        return counted and loader.state_dict()["position"] == 0

    def _note_learnt(self, trainer: Any) -> None:
        self._learnt = [loader.state_dict() for loader in self._training]
        self._learnt_step = trainer.global_step
