"""Where a loader is in its epochs, and that as a saved state."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import asdict, dataclass, replace
from typing import Any

from stoker import _core
from stoker._arguments import whole
from stoker._files import RUN_BYTES
from stoker._order import Order, Step
from stoker._runs import RunShuffle

# The versions of a state, which every later Stoker must load. The second adds weights and the
# length of an epoch, and is written only for those: a reader of the first would ignore them. The
# third adds the parameters of a shuffle by runs or by blocks, likewise.
# The fourth is a stream's.
_PLAIN, _SAMPLED, _BY_RUNS, STREAMED = range(1, 5)
_NO_WEIGHTS = "none"
_OF_RUNS = ("run_bytes", "streams", "window", "blocks", "mix_runs")
_RUN_ORDERS = ("runs", "blocks")

# What must agree between a state and its loader.
REMEDIES = {
    "order_version": "upgrade Stoker",
    "samples": "open the same data",
    "fingerprint": "open the same data",
    "weights": "give the Loader, and stoker.mix, the weights that they had",
    "samples_per_epoch": "give samples_per_epoch= the value that it had",
    "order": "give shuffle= the value that it had",
    "run_bytes": "upgrade Stoker",
    "streams": "give shuffle= the value that it had",
    "window": "give shuffle= the value that it had",
    "blocks": "open the same data, in the same row groups or chunks",
    "mix_runs": "make the mix as it was, with subsets of one opened dataset or of several",
}

# Gives an order another kind of shuffle: by runs, or else the full one.
Reshuffle = Callable[[Order, RunShuffle | None], Order]


@dataclass(frozen=True)
class Place:
    epoch: int
    position: int = 0
    bookmark: Any = None  # for a stream, within an epoch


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

    def hand_over(self, current: Pass, step: Step) -> None:
        current.batches += 1
        if current not in self._open:
            return
        epoch = current.start.epoch
        place = Place(epoch + 1) if step.last else Place(epoch, step.end, step.bookmark)
        self.reached = current.reached = place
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
        return _state_of(self.order, self.reached, fingerprint)

    def restore(
        self, state: Mapping[str, Any], fingerprint: str, reshuffle: Reshuffle | None
    ) -> None:
        """With `reshuffle`, a shuffled order becomes the kind that the state has."""
        order = self.order
        if reshuffle is not None and order.shuffle:
            order = reshuffle(order, _run_shuffle_of(state))
        ours = _in_full(_state_of(order, self.reached, fingerprint))
        if state.get("order") != order.kind:
            ours = {key: value for key, value in ours.items() if key not in _OF_RUNS}
        if "mix_runs" not in state:  # Version 3 does not require it.
            ours = {key: value for key, value in ours.items() if key != "mix_runs"}
        check_state(_in_full(state), ours, REMEDIES)
        place = Place(
            whole("the state's epoch", state["epoch"]),
            whole("the state's position", state["position"], 0, order.length - 1),
        )
        self.go_to(place, replace(order, seed=state["seed"]))

    def go_to(self, place: Place, order: Order) -> None:
        self.order = order
        self.upcoming = self.reached = self._restored = place
        self._open.clear()


def _state_of(order: Order, place: Place, fingerprint: str) -> dict[str, Any]:
    state = {
        "version": _PLAIN,
        "order": order.kind,
        "order_version": _core.ORDER_VERSION,
        "seed": order.seed,
        "epoch": place.epoch,
        "position": place.position,
        "samples": order.samples,
        "fingerprint": fingerprint,
    }
    if order.groups is None and order.length == order.samples and order.runs is None:
        return state
    weights = _NO_WEIGHTS if order.groups is None else order.groups.fingerprint
    state |= {"version": _SAMPLED, "samples_per_epoch": order.length, "weights": weights}
    if order.runs is None:
        return state
    state |= {"version": _BY_RUNS, "run_bytes": RUN_BYTES, **asdict(order.runs.shuffle)}
    state |= {"mix_runs": order.runs.mix_fingerprint} if order.runs.of_mix else {}
    return state | {"blocks": order.runs.fingerprint} if order.kind == "blocks" else state


def _run_shuffle_of(state: Mapping[str, Any]) -> RunShuffle | None:
    if state.get("order") not in _RUN_ORDERS:
        return None
    return RunShuffle(**{key: state[key] for key in ("streams", "window") if key in state})


def _in_full(state: Mapping[str, Any]) -> Mapping[str, Any]:
    if state.get("version") in (_SAMPLED, _BY_RUNS):
        return state
    return {**state, "samples_per_epoch": state.get("samples"), "weights": _NO_WEIGHTS}


def check_state(
    state: Mapping[str, Any], ours: Mapping[str, Any], remedies: Mapping[str, str]
) -> None:
    version = state.get("version", _PLAIN)
    if version not in (_PLAIN, _SAMPLED, _BY_RUNS, STREAMED):
        raise ValueError(f"the state has version {version!r}; upgrade Stoker")
    if "version" in state and (version == STREAMED) != (ours["version"] == STREAMED):
        raise ValueError(
            f"the state is of data that was opened with stream={version == STREAMED}; open it so "
            "again, or begin an epoch afresh with set_epoch() instead of loading the state"
        )
    if missing := [key for key in ours if key not in state]:
        raise ValueError(f"this is not a Stoker loader's state: it lacks {', '.join(missing)}")
    for key, remedy in remedies.items():
        if key in ours and state[key] != ours[key]:
            raise ValueError(
                f"the state has {key} {state[key]!r} and this loader {ours[key]!r}; {remedy}, "
                f"or begin an epoch afresh with set_epoch() instead of loading the state"
            )
