"""Divides a dataset's transform into native runs and the Python steps between them."""

from __future__ import annotations

import itertools
from collections.abc import Callable, Hashable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import PIL
import torch
from numpy.typing import NDArray
from PIL import Image

from stoker import _core
from stoker._program import Program
from stoker._single import run_program
from stoker.torch._datasets import to_pillow
from stoker.torch._generators import leaving_no_draws
from stoker.torch._user_code import mentions
from stoker.transforms._compose import compile_steps
from stoker.transforms._torchvision import ForTorch, children_of

Step = Callable[[Any], Any]

# The second is for steps that crop more than the first has.
_TRIAL_SIDES = (256, 2048)
_MODES = ("RGB", "L")
_METADATA = ("getexif", "exif_transpose", "exif", "icc_profile", "dpi")
_MOST_REMEMBERED = 256
_kinds_given: dict[Hashable, type | None] = {}


def signature(program: Program) -> Hashable:
    """Equal for programs that give the same."""
    operations = (each._replace(arguments=each.arguments.tolist()) for each in program.operations)
    return repr((program.form, *operations))


def _apply(steps: Sequence[Step], value: Any) -> Any:
    for step in steps:
        value = step(value)
    return value


@dataclass(frozen=True)
class Run:
    """Steps that start from a Pillow image, and the program that stands in for them."""

    steps: Sequence[Step]
    program: Program
    kind: type  # of what the steps give

    def present(self, pixels: NDArray[Any]) -> Any:
        """The program's result, as the type that the steps would have given."""
        if self.kind is Image.Image:
            return to_pillow(pixels)
        if self.kind is np.ndarray:
            return pixels
        tensor = torch.from_numpy(pixels)
        return tensor if self.kind is torch.Tensor else tensor.as_subclass(self.kind)

    def __call__(self, image: Any, key: int) -> Any:
        if not isinstance(image, Image.Image) or image.mode not in _MODES:
            return _apply(self.steps, image)
        result = self.present(_run(self.program, image, key))
        if self.kind is Image.Image:
            result.info = image.info.copy()  # as Pillow's own operations do
        return result


def _run(program: Program, image: Image.Image, key: int) -> NDArray[Any]:
    return run_program(program, np.atleast_3d(np.asarray(image)), key, "the dataset's transform")


def _leaves(transform: Any) -> Iterator[Step]:
    children = children_of(transform)
    if children is None:
        yield transform
    for child in children or ():
        yield from _leaves(child)


def _compile(steps: Sequence[Step]) -> Program:
    program = Program(as_pillow_13=int(PIL.__version__.partition(".")[0]) >= 13)
    compile_steps(map(ForTorch, steps), program)
    return program


def _fills_by_type(step: Any) -> bool:
    """Such a fill depends on the type of image that the step gets, unlike a program's."""
    inner = getattr(step, "transforms", ())
    nested = isinstance(inner, list | tuple | torch.nn.ModuleList) and any(
        map(_fills_by_type, inner)
    )
    return nested or isinstance(getattr(step, "fill", None), dict)


def _native_program(steps: Sequence[Step]) -> Program | None:
    if any(map(_fills_by_type, steps)):
        return None
    try:
        program = _compile(steps)
    except (TypeError, ValueError):
        return None
    # NumPy cannot carry bfloat16, and Stoker rounds short floats only once.
    plain = program.form.dtype is None and program.form.channels_first is not None
    return program if plain and not program.callables else None


def _try_out(steps: Sequence[Step], program: Program) -> type | None:
    """The type that the steps give, unless they fail or the program's dtype is another."""
    for side, mode in itertools.product(_TRIAL_SIDES, _MODES):
        blank = Image.new(mode, (side, side))
        try:
            with leaving_no_draws():
                theirs = _apply(steps, blank)
            pixels, ours = np.asarray(theirs), _run(program, blank, 0)
        except Exception:
            continue
        kind = Image.Image if isinstance(theirs, Image.Image) else type(theirs)
        if kind is Image.Image:
            alike = theirs.mode in _MODES and not program.form.channels_first
        else:
            alike = isinstance(theirs, np.ndarray | torch.Tensor) and pixels.ndim == ours.ndim
        return kind if alike and pixels.dtype == ours.dtype else None
    return None


def _as_run(steps: Sequence[Step]) -> Run | None:
    program = _native_program(steps)
    if program is None:
        return None
    # ToDtype's dict may name types that one program stands for alike.
    dtypes = repr([getattr(step, "dtype", None) for step in steps])
    key = signature(program), torch.get_default_dtype(), dtypes, *map(type, steps)
    if key not in _kinds_given:
        if len(_kinds_given) >= _MOST_REMEMBERED:
            _kinds_given.clear()
        _kinds_given[key] = _try_out(steps, program)
    kind = _kinds_given[key]
    return None if kind is None else Run(steps, program, kind)


def _longest_run(steps: Sequence[Step]) -> Run | None:
    runs = (_as_run(steps[:count]) for count in range(len(steps), 0, -1))
    return next(filter(None, runs), None)


def _repays_a_copy(run: Run) -> bool:
    """Pillow's pixels must be copied out for a run, which takes longer than a crop or a flip."""
    names = (operation.name for operation in run.program.operations)
    return run.kind is not Image.Image or any("resize" in name for name in names)


def _python_note(step: Step) -> str:
    title = getattr(step, "__name__", None) or " ".join(repr(step).split())
    try:
        program = _compile([step])
    except (TypeError, ValueError):
        return f"{title}: in Python, having no native counterpart"
    if program.callables:
        return next((note for note in program.notes if "in Python" in note), title)
    return f"{title}: in Python, as a native step would be no faster or not the same here"


class Steps:
    """`head` is done by the engine together with decoding, if `decodes` allows it."""

    def __init__(self, transform: Any, decodes: bool, collate: Any) -> None:
        steps = [] if transform is None else list(_leaves(transform))
        self.head = _longest_run(steps) if decodes else None
        if self.head is not None:
            later = steps[len(self.head.steps) :]
            # An image from the engine has none of its file's metadata.
            if self.head.kind is Image.Image and mentions([*later, collate], *_METADATA):
                self.head = None
            else:
                steps = later
        self.notes = list(self.head.program.notes) if self.head else []
        self.tail: list[Run | Step] = []
        self._divide(steps)

    @property
    def any_native(self) -> bool:
        return self.head is not None or any(isinstance(step, Run) for step in self.tail)

    def finish(self, value: Any, key: int) -> Any:
        """Runs the tail."""
        for step in self.tail:
            if isinstance(step, Run):
                # Every program numbers its draws from the start, so each needs its own key.
                key = _core.checksum(b"next run", key)
                value = step(value, key)
            else:
                value = step(value)
        return value

    def _divide(self, steps: Sequence[Step]) -> None:
        latest = self.head
        while steps:
            may_be_pillow = latest is None or latest.kind is Image.Image
            run = _longest_run(steps) if may_be_pillow else None
            if run is not None and _repays_a_copy(run):
                latest, steps = run, steps[len(run.steps) :]
                self.tail.append(run)
                self.notes += (f"{note}, if given a Pillow image" for note in run.program.notes)
            else:
                self.tail.append(steps[0])
                self.notes.append(_python_note(steps[0]))
                steps = steps[1:]
