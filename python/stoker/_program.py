"""A tree of transforms, flattened into the core's operations."""

from __future__ import annotations

import contextlib
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray

from stoker._fill import Fill

# Takes an image, whether its axes are CHW, and the key for its random draws.
PythonStep = Callable[[NDArray[Any], bool, int], Any]

# Whether a batch's images have one size: "fixed" by a transform, "kept" as equal as the inputs
# are, "varied" at random, or "unknown" until they are seen.
Size = Literal["fixed", "kept", "varied", "unknown"]

MOST_NESTING = 32  # STOKER_MAX_NESTING
# An operation's place is its view, its number within its transform, and that transform's number.
_VIEW_SHIFT, _OPERATION_SHIFT = 48, 24


class Operation(NamedTuple):
    """A stoker_operation."""

    name: str
    arguments: NDArray[np.float64]
    argument_count: int
    place: int
    nested: int
    mask_fill: float


@dataclass(frozen=True)
class Form:
    """What is known of the image at some point of a program."""

    size: Size = "kept"
    # None after Python code, which may have changed the layout.
    channels_first: bool | None = False
    # Short floats are worked on as float32, and rounded once at the end.
    dtype: str | None = None
    resizes: int = 0
    # Whether it is sure to be as wide as it is high.
    square: bool = False
    # Whether Normalize may have taken black below 0.
    normalized: bool = False


def _either(before: Form, outcomes: Sequence[Form]) -> Form:
    if len({outcome.dtype for outcome in outcomes}) > 1:
        raise ValueError("a change to float16 or bfloat16 cannot be left to chance")
    layouts = {outcome.channels_first for outcome in outcomes}
    resizes = max(outcome.resizes for outcome in outcomes)
    sizes = {outcome.size for outcome in outcomes}
    size: Size = "varied" if "varied" in sizes else "unknown"
    return Form(
        size if resizes > before.resizes else before.size,
        layouts.pop() if len(layouts) == 1 else None,
        outcomes[0].dtype,
        resizes,
        all(outcome.square for outcome in outcomes),
        any(outcome.normalized for outcome in outcomes),
    )


@dataclass
class Program:
    form: Form = Form()
    view: int = 0
    # The programs of a loader's views share one list.
    callables: list[PythonStep] = field(default_factory=list)
    operations: list[Operation] = field(default_factory=list)
    # A line for each transform: what it is, and where it runs.
    notes: list[str] = field(default_factory=list)
    explained: bool = True  # otherwise they are left blank
    # Whether it may move pixels.
    geometric: bool = False
    # The steps that no target can follow, each with the reason and the remedy.
    opaque: list[str] = field(default_factory=list)
    needs_boxes: bool = False
    # The fields that a transform expects to lose their items with the boxes.
    box_labels: set[str] = field(default_factory=set)
    # The format that a transform asks the boxes to end in, and the dtype that masks are cast to.
    box_format: str | None = None
    mask_dtype: str | None = None
    # Whether a fill that masks do not get seems to be meant for them.
    doubtful_fill: bool = False
    # Whether translated resizes of a Pillow image take their two passes in Pillow 13's order.
    as_pillow_13: bool = False
    _noted_operations: int = 0
    _depth: int = 0

    def add(self, name: str, *arguments: float, fill: Fill | None = None) -> None:
        """Appends an operation, whose draws are keyed by its transform's place in the tree.

        The image's part of a fill follows the other arguments.
        """
        within = len(self.operations) - self._noted_operations
        place = self.view << _VIEW_SHIFT | within << _OPERATION_SHIFT | len(self.notes)
        numbers = np.array((*arguments, *fill.image) if fill else arguments, np.float64)
        mask_fill = fill.mask if fill else 0.0
        self.doubtful_fill |= bool(fill and fill.seems_meant_for_masks)
        self.operations.append(Operation(name, numbers, len(numbers), place, 0, mask_fill))

    def add_move(
        self, name: str, *arguments: float, fill: Fill | None = None, size: Size | None = None
    ) -> None:
        """Appends one that moves pixels. Without `size`, the image keeps its own; "kept" says
        that the new size follows from the old, and "fixed" that the first two arguments are it."""
        self.add(name, *arguments, fill=fill)
        self.geometric = True
        if size:
            self._resize(size, square=size == "fixed" and arguments[0] == arguments[1])

    def add_callable(self, step: PythonStep, title: str, geometric: bool, wrapper: str) -> None:
        self.add("call", len(self.callables))
        self.callables.append(step)
        self.form = replace(self.form, channels_first=None, normalized=False)
        if geometric:
            self.geometric = True
            self.opaque.append(
                f"{title}, which runs in Python and is given only the image; if it leaves every "
                f"pixel in its place, wrap it as T.{wrapper}(function, geometric=False)"
            )
            self._resize("unknown")

    def put_channels_first(self) -> None:
        self.add("channels_first")
        self.form = replace(self.form, channels_first=True)

    def note(self, text: str) -> None:
        """Ends a transform."""
        self.notes.append(text)
        self._noted_operations = len(self.operations)

    @contextlib.contextmanager
    def imitating(self, version: int) -> Iterator[None]:
        """What is added inside has the arithmetic of that version of torchvision's transforms."""
        self._mark("imitate", version)
        yield
        self._mark("imitate", 0)

    def _mark(self, name: str, argument: float) -> None:
        """Appends an operation that draws nothing, and changes the place of no other."""
        self.add(name, argument)
        self._noted_operations += 1

    def sometimes(self, probability: float) -> contextlib.AbstractContextManager[None]:
        """What is added inside runs, all together, with this probability."""
        return contextlib.nullcontext() if probability == 1 else self._by_chance(probability)

    @contextlib.contextmanager
    def _by_chance(self, probability: float) -> Iterator[None]:
        before = self.form
        with self._group("sometimes", probability):
            yield
        self.form = _either(before, [before, self.form])

    def one_of(self, weights: Sequence[float], branches: Iterable[Callable[[], None]]) -> None:
        """Each branch adds operations, and those of one of them run."""
        before, outcomes = self.form, []
        with self._group("one_of", *weights):
            for branch in branches:
                self.form = before
                with self._group("sequence"):
                    branch()
                outcomes.append(self.form)
        self.form = _either(before, outcomes)

    def shuffled(self, branches: Iterable[Callable[[], None]]) -> None:
        """Each branch adds operations, and the branches run in a random order."""
        before = self.form
        with self._group("shuffled"):
            for branch in branches:
                with self._group("sequence"):
                    branch()
        # Any of the branches may come last.
        square = self.form.square and self.form.resizes == before.resizes
        self.form = _either(before, [replace(self.form, square=square)])

    def _resize(self, size: Size, square: bool = False) -> None:
        form = self.form
        size = form.size if size == "kept" else size
        self.form = replace(form, size=size, resizes=form.resizes + 1, square=square)

    @contextlib.contextmanager
    def _group(self, name: str, *arguments: float) -> Iterator[None]:
        if self._depth >= MOST_NESTING:
            raise ValueError("random choices among transforms are nested too deeply")
        index = len(self.operations)
        self.add(name, *arguments)
        self._depth += 1
        yield
        self._depth -= 1
        nested = len(self.operations) - index - 1
        self.operations[index] = self.operations[index]._replace(nested=nested)
