"""Transforms that choose at random among others."""

from __future__ import annotations

import functools
from collections.abc import Callable, Iterable, Sequence
from typing import Any

from stoker._arguments import as_sequence, number
from stoker._program import Program
from stoker.transforms._compose import Container, compile_steps
from stoker.transforms._counterparts import COUNTERPARTS
from stoker.transforms._torchvision import ForTorch


class RandomApply(Container):
    """Runs all of the transforms in turn with probability `p`, and otherwise none."""

    def __init__(self, transforms: Iterable[Callable[..., Any]], p: float = 0.5) -> None:
        self.p = number("p", p, 0, 1)
        super().__init__(transforms)

    def _emit(self, program: Program) -> None:
        with program.sometimes(self.p):
            compile_steps(self.transforms, program)


class RandomChoice(Container):
    """Runs one of the transforms; `p` has a weight for each."""

    def __init__(
        self, transforms: Iterable[Callable[..., Any]], p: Sequence[float] | None = None
    ) -> None:
        transforms = list(transforms)
        weights = [1] * len(transforms) if p is None else as_sequence(p)
        self.p = [number("p", weight, 0) for weight in weights]
        if not transforms:
            raise ValueError("RandomChoice needs a transform to choose")
        if len(self.p) != len(transforms) or not any(self.p):
            raise ValueError(f"p must be {len(transforms)} weights, one of them above 0, not {p!r}")
        super().__init__(transforms)

    def _emit(self, program: Program) -> None:
        program.one_of(self.p, _branches(self.transforms, program))


class RandomOrder(Container):
    """Runs all of the transforms, in a random order."""

    def _emit(self, program: Program) -> None:
        program.shuffled(_branches(self.transforms, program))


def _branches(transforms: list[Any], program: Program) -> list[Callable[[], None]]:
    return [functools.partial(compile_steps, [step], program) for step in transforms]


def _children(given: Any) -> list[Any]:
    return list(map(ForTorch, given.transforms))


COUNTERPARTS |= {
    "RandomApply": lambda given: RandomApply(_children(given), given.p),
    "RandomChoice": lambda given: RandomChoice(_children(given), given.p),
    "RandomOrder": lambda given: RandomOrder(_children(given)),
}
