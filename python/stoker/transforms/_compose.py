"""Sequences of transforms, whoever wrote them."""

from __future__ import annotations

import warnings
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any

from stoker._program import Program, PythonStep
from stoker._video.steps import ClipProgram
from stoker.transforms._base import Transform
from stoker.transforms._identity import name_within
from stoker.transforms._python import Lambda, TorchSteps
from stoker.transforms._tensor import MaybeToTensor, ToImage
from stoker.transforms._torchvision import children_of, expects_torch
from stoker.transforms._translation import as_pillow_13, needs_frames_as_tensors, translate

MOST_VIEWS = 256
_CONVERSIONS = {"ToTensor", "ToImage", "PILToTensor", "ToDtype", "Normalize"}


def _leaves(transform: Any, within_torchvision: bool = False) -> Iterator[tuple[Any, bool]]:
    """The steps inside torchvision's Compose and inside wrappers that only run them, each with
    whether it expects torch's types."""
    foreign = not isinstance(transform, Transform)
    for_torch = foreign and (within_torchvision or expects_torch(transform))
    children = children_of(transform) if for_torch else None
    if children is None:
        yield transform, for_torch
    for child in children or ():
        yield from _leaves(child, within_torchvision=True)


def compile_steps(transforms: Iterable[Any], program: Program) -> None:
    untranslated: list[tuple[Any, str]] = []

    def flush(follower: Any = None) -> None:
        if untranslated:
            TorchSteps(untranslated, follower)._compile(program)
            untranslated.clear()

    leaves = [leaf for transform in transforms for leaf in _leaves(transform)]
    for number, (step, for_torch) in enumerate(leaves, 1):
        native: Transform | str
        if isinstance(program, ClipProgram) and needs_frames_as_tensors(step):
            flush()
            program.put_channels_first()
        if not for_torch:
            native = step if isinstance(step, Transform) else Lambda(step)
        elif name_within(type(step), "timm") == "ToNumpy" and number < len(leaves):
            native = "makes an array for the steps after it"
        else:
            native = translate(step, None if untranslated else program.form.channels_first)
        if isinstance(native, str):
            untranslated.append((step, native))
        else:
            flush(step if for_torch and isinstance(native, ToImage | MaybeToTensor) else None)
            if for_torch and program.as_pillow_13 and program.form.channels_first is False:
                native = as_pillow_13(native)
            native._compile(program)
    flush()


def _warn_of_a_sequence(views: Sequence[Any]) -> None:
    """Bare steps that end in a conversion are most likely a Compose that was forgotten."""
    names = [type(view).__name__ for view in views]
    if len(set(names)) > 1 and names[-1] in _CONVERSIONS and "Compose" not in names:
        warnings.warn(
            f"a list of transforms gives {len(views)} views of each image, one for each; to run "
            "them one after another, put the list in a Compose",
            stacklevel=1,
        )


def compile_views(transform: Any, for_clips: bool = False) -> list[Program]:
    """A program for the transform, or one for each in a list of them."""
    views = transform if isinstance(transform, list | tuple) else [transform]
    if not 1 <= len(views) <= MOST_VIEWS:
        raise ValueError(f"a list of transforms gives 1 to {MOST_VIEWS} views, not {len(views)}")
    _warn_of_a_sequence(views)
    callables: list[PythonStep] = []
    kind = ClipProgram if for_clips else Program
    programs = [kind(view=number, callables=callables) for number in range(len(views))]
    for view, program in zip(views, programs, strict=True):
        if isinstance(view, list | tuple):
            raise TypeError("a view must be one callable; put a sequence of steps in a Compose")
        compile_steps([] if view is None else [view], program)
        if for_clips:
            program.put_channels_first()
    return programs


class Trial(Program):
    """One that is compiled only to check the steps, which may yet become a `batch_transform`."""


class Container(Transform):
    """Holds other transforms: Stoker's, torchvision's, or any callable from image to image."""

    def __init__(self, transforms: Iterable[Callable[..., Any]]) -> None:
        if callable(transforms) and not isinstance(transforms, Iterable):
            raise TypeError(f"{type(self).__name__} takes a list: write [{transforms!r}]")
        self.transforms = list(transforms)
        self._compile(Trial())

    def _compile(self, program: Program) -> None:
        self._refuse_override()
        self._emit(program)


class Compose(Container):
    """Runs the transforms in turn."""

    def _emit(self, program: Program) -> None:
        compile_steps(self.transforms, program)
