"""Sequences of transforms, whoever wrote them."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator
from typing import Any

from stoker._recipe import Program
from stoker.transforms._base import Transform
from stoker.transforms._python import Lambda, TorchSteps
from stoker.transforms._torchvision import children_of, expects_torch, translate


def _leaves(transform: Any, within_torchvision: bool = False) -> Iterator[tuple[Any, bool]]:
    """The steps inside torchvision's Compose, each with whether it expects torch's types."""
    children = children_of(transform)
    if children is None:
        foreign = not isinstance(transform, Transform)
        yield transform, foreign and (within_torchvision or expects_torch(transform))
    for child in children or ():
        yield from _leaves(child, within_torchvision=True)


def _compile_all(transforms: Iterable[Any], program: Program) -> None:
    untranslated: list[Any] = []

    def flush() -> None:
        if untranslated:
            TorchSteps(untranslated)._compile(program)
            untranslated.clear()

    for step, for_torch in (leaf for transform in transforms for leaf in _leaves(transform)):
        if for_torch:
            native = translate(step, None if untranslated else program.channels_first)
        else:
            native = step if isinstance(step, Transform) else Lambda(step)
        if native is None:
            untranslated.append(step)
        else:
            flush()
            native._compile(program)
    flush()


def compile_transform(transform: Any) -> Program:
    if isinstance(transform, list | tuple):
        raise TypeError("transform must be one callable; put a sequence of steps in a Compose")
    program = Program()
    if transform is not None:
        _compile_all([transform], program)
    return program


class Compose(Transform):
    """Runs transforms in turn: Stoker's, torchvision's, or any callable from image to image."""

    def __init__(self, transforms: Iterable[Callable[..., Any]]) -> None:
        self.transforms = list(transforms)
        # Compiling checks each step.
        self._compile(Program())

    def _compile(self, program: Program) -> None:
        self._refuse_override()
        self._emit(program)

    def _emit(self, program: Program) -> None:
        _compile_all(self.transforms, program)
