"""A `batch_transform` as a tree, whose leaves are mixers and callables."""

from __future__ import annotations

import inspect
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from stoker._hook import seeding_from
from stoker.transforms._base import Transform
from stoker.transforms._choice import RandomApply, RandomChoice, RandomOrder
from stoker.transforms._compose import Compose, Container
from stoker.transforms._policy.mixing import Mixer
from stoker.transforms._python import Lambda
from stoker.transforms._torchvision import ForTorch, composed_by, expects_torch
from stoker.transforms._translation import translate


def _required_arguments(function: Callable[..., Any]) -> int:
    # The signature of a torch module's __call__ says nothing.
    try:
        parameters = inspect.signature(getattr(function, "forward", function)).parameters.values()
    except (TypeError, ValueError):
        return 1
    return sum(
        each.kind <= each.POSITIONAL_OR_KEYWORD
        and each.default is each.empty
        and each.name != "rng"
        for each in parameters
    )


class BatchCall:
    """Gives a callable the batch, or a tuple's items if it needs several arguments."""

    def __init__(self, step: Lambda) -> None:
        self._step = step
        self._spread = _required_arguments(step.lambd) > 1

    def __repr__(self) -> str:
        return self._step._title()

    def __call__(self, batch: Any, rng: np.random.Generator) -> Any:
        arguments = batch if self._spread and isinstance(batch, tuple | list) else (batch,)
        keywords = {"rng": rng} if self._step._takes_rng else {}
        with seeding_from(int(rng.integers(2**63))):
            result = self._step.lambd(*arguments, **keywords)
        if result is None:
            raise TypeError(f"the batch_transform {self!r} must return the batch, not None")
        return result


@dataclass(frozen=True)
class Group:
    container: Container
    children: list[Step]


Leaf = Mixer | BatchCall
Step = Group | Leaf


def _parse_foreign(given: Any, for_torch: bool, tensors: bool) -> Step:
    native = translate(given, True)
    if isinstance(native, Mixer | Container):
        return parse(native, tensors)
    call = BatchCall(Lambda(given))
    if (for_torch or expects_torch(given)) and not tensors:
        raise ValueError(
            f"the batch_transform {call!r} expects torch tensors, and may do nothing to arrays; "
            'use output="torch" or, if it does take arrays, wrap it in T.Lambda'
        )
    return call


def parse(given: Any, tensors: bool) -> Step:
    """`tensors` says whether batches hold torch's."""
    for_torch = isinstance(given, ForTorch)
    given = given.step if for_torch else given
    if isinstance(given, list | tuple):
        raise TypeError("batch_transform must be one callable; put several steps in a Compose")
    if (children := composed_by(given)) is not None:
        return Group(Compose([]), [parse(ForTorch(child), tensors) for child in children])
    if isinstance(given, Container):
        return Group(given, [parse(child, tensors) for child in given.transforms])
    if isinstance(given, Mixer):
        return given if type(given).__call__ is Mixer.__call__ else BatchCall(Lambda(given))
    if type(given) is Lambda:
        return BatchCall(given)
    if isinstance(given, Transform):
        raise TypeError(f"{type(given).__name__} works on one image; put it in transform=")
    return _parse_foreign(given, for_torch, tensors)


def leaves(step: Step) -> Iterator[Leaf]:
    if isinstance(step, Group):
        for child in step.children:
            yield from leaves(child)
    else:
        yield step


def refuse_late_mixers(step: Step, earlier: BatchCall | None = None) -> BatchCall | None:
    """Workers mix before any callable sees the batch. Returns one that may have run by the end."""
    if isinstance(step, BatchCall):
        return step
    if isinstance(step, Mixer):
        if earlier is not None:
            raise ValueError(
                f"{type(step).__name__} runs on the workers, so it cannot follow {earlier!r}; "
                "put it first, or call it on the images and labels inside your function"
            )
        return None
    if isinstance(step.container, RandomChoice):
        return next(
            filter(None, [refuse_late_mixers(each, earlier) for each in step.children]), None
        )
    # In a random order, any step may follow any other.
    for child in step.children * (2 if isinstance(step.container, RandomOrder) else 1):
        earlier = refuse_late_mixers(child, earlier) or earlier
    return earlier


def choose(step: Step, rng: np.random.Generator) -> Iterator[Leaf]:
    """The leaves that one batch gets, in their order."""
    if not isinstance(step, Group):
        yield step
        return
    container, children = step.container, step.children
    if isinstance(container, RandomChoice):
        children = [children[rng.choice(len(children), p=np.divide(container.p, sum(container.p)))]]
    elif isinstance(container, RandomOrder):
        children = [children[index] for index in rng.permutation(len(children))]
    elif isinstance(container, RandomApply) and rng.random() >= container.p:
        children = []
    for child in children:
        yield from choose(child, rng)
