"""Sequences of transforms, whoever wrote them."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from typing import Any

from stoker._recipe import Program
from stoker.transforms._base import Transform
from stoker.transforms._python import Lambda, TorchStep
from stoker.transforms._torchvision import children_of, expects_torch, translate


def _compile_any(transform: Any, program: Program, within_torchvision: bool = False) -> None:
    if isinstance(transform, Transform):
        transform._compile(program)
    elif (children := children_of(transform)) is not None:
        for child in children:
            _compile_any(child, program, within_torchvision=True)
    elif within_torchvision or expects_torch(transform):
        (translate(transform, program.channels_first) or TorchStep(transform))._compile(program)
    else:
        Lambda(transform)._compile(program)


def compile_transform(transform: Any) -> Program:
    if isinstance(transform, list | tuple):
        raise TypeError("transform must be one callable; put a sequence of steps in a Compose")
    program = Program()
    if transform is not None:
        _compile_any(transform, program)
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
        for transform in self.transforms:
            _compile_any(transform, program)
