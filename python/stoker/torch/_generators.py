"""The random generators that an order may come from, and a way to repeat their draws."""

from __future__ import annotations

import base64
import contextlib
import random
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

import numpy as np
import torch

from stoker._arguments import plain

# Generators' states by their names, as plain data.
States = dict[str, Any]

_KINDS = (torch.Generator, random.Random, np.random.Generator, np.random.RandomState)
_SHARED = {"torch": torch.default_generator, "python": random, "numpy": np.random}


def draw_seed(generator: torch.Generator | None) -> int:
    """The draw that each of torch's iterators makes."""
    device = "cpu" if generator is None else generator.device
    return int(torch.empty((), dtype=torch.int64, device=device).random_(generator=generator))


def peek_seed(generator: torch.Generator | None) -> int:
    """What draw_seed would give."""
    return draw_seed((generator or torch.default_generator).clone_state())


def private_generator(seed: int) -> torch.Generator:
    """For one of torch's iterators whose draw must not disturb the program's."""
    return torch.Generator(torch.get_default_device()).manual_seed(seed)


def _plain_tree(value: Any) -> Any:
    if isinstance(value, dict):
        return {name: _plain_tree(item) for name, item in value.items()}
    return plain(value)


def _read(generator: Any) -> Any:
    if isinstance(generator, torch.Generator):
        return base64.b64encode(generator.get_state().numpy().tobytes()).decode()
    if isinstance(generator, np.random.Generator):
        return _plain_tree(generator.bit_generator.state)
    if hasattr(generator, "get_state"):
        return _plain_tree(generator.get_state(legacy=False))
    version, words, spare_normal = generator.getstate()
    return [version, list(words), spare_normal]


def _write(generator: Any, state: Any) -> None:
    if isinstance(generator, torch.Generator):
        generator.set_state(torch.frombuffer(bytearray(base64.b64decode(state)), dtype=torch.uint8))
    elif isinstance(generator, np.random.Generator):
        generator.bit_generator.state = state
    elif hasattr(generator, "get_state"):
        generator.set_state(state)
    else:
        generator.setstate((state[0], tuple(state[1]), state[2]))


class Generators:
    """The process's shared generators, and the own ones: the attributes of some holders."""

    def __init__(self, holders: Iterable[object] = (), only_torch: bool = False) -> None:
        held = (value for holder in holders for value in getattr(holder, "__dict__", {}).values())
        own = dict.fromkeys(
            value
            for value in held
            if isinstance(value, _KINDS)
            and not isinstance(value, random.SystemRandom)
            and value is not torch.default_generator
        )
        self._own = {f"own {number}": generator for number, generator in enumerate(own)}
        shared = {"torch": torch.default_generator} if only_torch else _SHARED
        self._all = {**shared, **self._own}

    def read_own(self) -> States:
        return {name: _read(generator) for name, generator in self._own.items()}

    def read_all(self) -> States:
        return {name: _read(generator) for name, generator in self._all.items()}

    def write(self, states: Mapping[str, Any]) -> None:
        for name in states.keys() & self._all.keys():
            _write(self._all[name], states[name])

    @contextlib.contextmanager
    def recording(self, used: States) -> Iterator[None]:
        """Fills `used` with the earlier states of those that are drawn from inside."""
        before = self.read_all()
        try:
            yield
        finally:
            after = self.read_all()
            used.update({name: state for name, state in before.items() if state != after[name]})

    @contextlib.contextmanager
    def replaying(self, states: Mapping[str, Any]) -> Iterator[None]:
        """The own generators go on from what is drawn inside. The shared ones are only lent."""
        present = {name: _read(_SHARED[name]) for name in states.keys() & _SHARED.keys()}
        self.write(states)
        try:
            yield
        finally:
            self.write({name: state for name, state in present.items() if state != states[name]})


@contextlib.contextmanager
def leaving_no_draws() -> Iterator[None]:
    generators = Generators()
    before = generators.read_all()
    try:
        yield
    finally:
        generators.write(before)
