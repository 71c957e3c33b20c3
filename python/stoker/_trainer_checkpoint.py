"""Reads and corrects the counters of a Lightning checkpoint that holds loaders' states."""

from __future__ import annotations

from typing import Any

State = dict[str, Any]


def epoch_after(state: State) -> int:
    """The first epoch of which the state has nothing handed over."""
    return int(state["epoch"] + (state["position"] > 0))


def at_next_epoch(state: State) -> State:
    return {**state, "epoch": epoch_after(state), "position": 0}


def is_a_loaders(state: Any) -> bool:
    return isinstance(state, dict) and "order_version" in state


def _entry(value: Any, *keys: str) -> Any:
    """None if it is absent. Any trainer's checkpoint comes here, stripped or converted ones too."""
    for key in keys:
        value = value.get(key) if isinstance(value, dict) else None
    return value


class Checkpoint:
    """Changes go to the dictionary that Lightning is about to save or restore."""

    def __init__(self, checkpoint: dict[str, Any]) -> None:
        self._loop = _entry(checkpoint, "loops", "fit_loop")
        every = _entry(self._loop, "state_dict", "combined_loader") or []
        self.states: list[State] = list(filter(is_a_loaders, every))

    @property
    def _batches(self) -> dict[str, Any]:
        batches: dict[str, Any] = self._loop["epoch_loop.batch_progress"]
        return batches

    @property
    def _before_epoch_end(self) -> bool:
        epochs = self._loop["epoch_progress"]["current"]
        return bool(epochs["started"] > epochs["processed"])

    @property
    def batches_done(self) -> int:
        return int(self._batches["current"]["processed"])

    @property
    def in_mid_epoch(self) -> bool:
        # Lightning also ends an epoch that max_steps or max_time has interrupted.
        begun = self._before_epoch_end or any(state["position"] for state in self.states)
        return begun and not self._batches["is_last_batch"]

    def go_back_to(self, states: list[State]) -> None:
        """Replaces the states with earlier ones of the same epoch."""
        if len(states) == len(self.states) and states != self.states:
            self._batches["is_last_batch"] = False
            for saved, earlier in zip(self.states, states, strict=True):
                saved.update(earlier)

    def stay_in_epoch(self) -> None:
        epoch = self._loop["epoch_progress"]["current"]["processed"] - (not self._before_epoch_end)
        self._count_epochs(begun=epoch + 1, ended=epoch)

    def leave_epoch(self) -> list[State]:
        """Makes it one from between two epochs, and takes out the states, moved on to the next.

        Lightning would restore states there only under max_steps, and would take the next epoch's
        first batch for the last of this one.
        """
        unended = self._before_epoch_end
        ended = self._loop["epoch_progress"]["current"]["processed"] + unended
        self._count_epochs(begun=ended, ended=ended)
        # The loggers' step is counted only after a batch's hooks and validation.
        self._loop["epoch_loop.state_dict"]["_batches_that_stepped"] += unended
        batches = self._batches
        batches["total"] = dict.fromkeys(batches["total"], batches["total"]["processed"])
        batches.update(current=dict.fromkeys(batches["current"], 0), is_last_batch=False)
        states = list(map(at_next_epoch, self.states))
        for state in self.states:
            state.clear()
        return states

    def _count_epochs(self, begun: int, ended: int) -> None:
        for counts in self._loop["epoch_progress"].values():
            counts.update(ready=begun, started=begun, processed=ended, completed=ended)
