"""Where a loader is in its epochs, and that as a saved state."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

from stoker import _core
from stoker._arguments import whole
from stoker._order import Order

# The versions of a state, which every later Stoker must load. The second adds weights and the
# length of an epoch, and is written only for those: a reader of the first would ignore them.
_PLAIN, _SAMPLED = 1, 2
_NO_WEIGHTS = "none"

# What must agree between a state and its loader.
_REMEDIES = {
    "order_version": "upgrade Stoker",
    "samples": "open the same data",
    "fingerprint": "open the same data",
    "weights": "give the Loader, and stoker.mix, the weights that they had",
    "samples_per_epoch": "give samples_per_epoch= the value that it had",
    "order": "give shuffle= the value that it had",
}


@dataclass(frozen=True)
class Place:
    epoch: int
    position: int = 0


@dataclass(eq=False)
class Pass:
    order: Order
    start: Place
    reached: Place
    batches: int = 0


class Progress:
    def __init__(self, order: Order, several_ranks: bool) -> None:
        self.order = order
        self.upcoming = Place(0)  # where the next pass begins
        self.reached = self.upcoming  # what has been handed over
        self._restored: Place | None = None  # until a pass has gone on from there
        self._open: list[Pass] = []
        # One rank's look at a first batch must not put it an epoch ahead of the others.
        self._uncounted_batches = 1 if several_ranks else 0

    def set_epoch(self, epoch: int) -> None:
        epoch = whole("epoch", epoch)
        restored = self._restored
        self.upcoming = replace(restored) if restored and restored.epoch == epoch else Place(epoch)
        # Naming the epoch that is under way does not take back its batches.
        if not any(
            each.reached is self.reached for each in self._open if each.reached.epoch == epoch
        ):
            self.reached = self.upcoming

    def begin(self) -> Pass:
        self._open.append(Pass(self.order, self.upcoming, self.upcoming))
        self.reached = self.upcoming
        return self._open[-1]

    def hand_over(self, current: Pass, position: int, last: bool) -> None:
        current.batches += 1
        if current not in self._open:
            return
        epoch = current.start.epoch
        self.reached = current.reached = Place(epoch + 1) if last else Place(epoch, position)
        if current.batches > self._uncounted_batches:
            self._count(current)
        if current.batches > 1:
            self._restored = None

    def end(self, current: Pass, finished: bool) -> None:
        if current not in self._open:
            return
        self._open.remove(current)
        if finished:
            self._count(current)
            self._restored = None
        if not finished and current.batches <= 1 and self._open:
            # It was only a look, taken in the middle of another pass.
            self.reached = self._open[-1].reached
        elif finished or current.batches <= self._uncounted_batches:
            self.reached = self.upcoming

    def _count(self, current: Pass) -> None:
        # Otherwise it has been counted, or the user has chosen the next epoch since it began.
        if self.upcoming is current.start:
            self.upcoming = Place(current.start.epoch + 1)

    def save(self, fingerprint: str) -> dict[str, Any]:
        order = self.order
        state = {
            "version": _PLAIN,
            "order": order.kind,
            "order_version": _core.ORDER_VERSION,
            "seed": order.seed,
            "epoch": self.reached.epoch,
            "position": self.reached.position,
            "samples": order.samples,
            "fingerprint": fingerprint,
        }
        if order.groups is None and order.length == order.samples:
            return state
        weights = _NO_WEIGHTS if order.groups is None else order.groups.fingerprint
        return state | {"version": _SAMPLED, "samples_per_epoch": order.length, "weights": weights}

    def restore(self, state: Mapping[str, Any], fingerprint: str) -> None:
        _check_state(state, self.save(fingerprint))
        place = Place(
            whole("the state's epoch", state["epoch"]),
            whole("the state's position", state["position"], 0, self.order.length - 1),
        )
        self.order = replace(self.order, seed=state["seed"])
        self.upcoming = self.reached = self._restored = place
        self._open.clear()


def _in_full(state: Mapping[str, Any]) -> Mapping[str, Any]:
    if state.get("version") == _SAMPLED:
        return state
    return {**state, "samples_per_epoch": state.get("samples"), "weights": _NO_WEIGHTS}


def _check_state(state: Mapping[str, Any], ours: Mapping[str, Any]) -> None:
    if state.get("version", _PLAIN) not in (_PLAIN, _SAMPLED):
        raise ValueError(f"the state has version {state['version']!r}; upgrade Stoker")
    state, ours = _in_full(state), _in_full(ours)
    if missing := [key for key in ours if key not in state]:
        raise ValueError(f"this is not a Stoker loader's state: it lacks {', '.join(missing)}")
    for key, remedy in _REMEDIES.items():
        if state[key] != ours[key]:
            raise ValueError(
                f"the state has {key} {state[key]!r} and this loader {ours[key]!r}; {remedy}, "
                f"or begin an epoch afresh with set_epoch() instead of loading the state"
            )
