"""`--transform`: a named recipe, or a transform from the user's own file or module."""

from __future__ import annotations

import argparse
import importlib
import inspect
import os
import runpy
import sys
import traceback
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

from stoker import transforms
from stoker._cli.options import positive
from stoker._cli.report import CommandError, describe_error
from stoker._errors import BadSampleError, StorageError

MEAN = (0.485, 0.456, 0.406)
DEVIATION = (0.229, 0.224, 0.225)
DEFAULT_SIZE = 224


def _normalized(T: Any) -> list[Any]:
    normalize = T.Normalize(MEAN, DEVIATION, inplace=True)
    if T is transforms:
        return [T.ToTensor(), normalize]
    return [T.ToImage(), T.ToDtype(sys.modules["torch"].float32, scale=True), normalize]


def _train(T: Any, size: int) -> list[Any]:
    return [T.RandomResizedCrop(size), T.RandomHorizontalFlip(), *_normalized(T)]


def _val(T: Any, size: int) -> list[Any]:
    return [T.Resize(round(size * 256 / 224)), T.CenterCrop(size), *_normalized(T)]


def _randaugment(T: Any, size: int) -> list[Any]:
    geometry = [T.RandomResizedCrop(size), T.RandomHorizontalFlip()]
    return [*geometry, T.RandAugment(), *_normalized(T), T.RandomErasing(0.25)]


# Each takes stoker.transforms or torchvision's v2, which have the same names.
RECIPES: dict[str, Callable[[Any, int], list[Any]]] = {
    "train": _train,
    "val": _val,
    "randaugment": _randaugment,
    "none": lambda T, size: [],
}


def make_recipe(name: str, size: int | None = None, library: Any = transforms) -> Any:
    steps = RECIPES[name](library, size or DEFAULT_SIZE)
    return library.Compose(steps) if steps else None


def add_transform(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--transform",
        metavar="NAME",
        help=f"a recipe ({', '.join(RECIPES)}; default: train), or yours as file.py:name or "
        "package.module:name: a transform, a list of views, or a function that returns either",
    )
    parser.add_argument(
        "--size",
        type=positive,
        metavar="PIXELS",
        help=f"the side of a recipe's output (default: {DEFAULT_SIZE})",
    )


@contextmanager
def blaming(transform: str) -> Iterator[None]:
    """Around code that runs the user's own, whose failure takes one line and no traceback."""
    try:
        yield
    except (BadSampleError, StorageError, BrokenPipeError, CommandError):
        raise
    except (Exception, SystemExit) as error:
        if transform in RECIPES:
            raise
        place = transform.rpartition(":")[0]
        file = os.path.abspath(getattr(sys.modules.get(place), "__file__", None) or place)
        lines = [
            f" at line {frame.lineno}"
            for frame in traceback.extract_tb(error.__traceback__)
            if os.path.abspath(frame.filename) == file
        ]
        cause = f"{type(error).__name__}: {describe_error(error)}"
        raise CommandError(f"{transform} failed{''.join(lines[-1:])}: {cause}") from error


def _names_in(place: str) -> dict[str, Any]:
    """Its neighbours can be imported, as if it were run by Python."""
    if not place.endswith(".py"):
        sys.path.insert(0, os.getcwd())
        return vars(importlib.import_module(place))
    if not os.path.isfile(place):
        raise CommandError(f"the transform's file {place} does not exist")
    sys.path.insert(0, os.path.dirname(os.path.abspath(place)))
    return runpy.run_path(place, run_name="__stoker_transform__")


def _is_factory(value: Any) -> bool:
    if not (inspect.isfunction(value) or inspect.isclass(value)):
        return False
    parameters = inspect.signature(value).parameters.values()
    return all(each.default is not each.empty for each in parameters)


def load_transform(given: str, size: int | None) -> Any:
    if given in RECIPES:
        return make_recipe(given, size)
    place, _, name = given.rpartition(":")
    if not place or not name:
        raise CommandError(
            f"--transform takes a recipe ({', '.join(RECIPES)}) or file.py:name, not {given!r}"
        )
    if size is not None:
        raise CommandError("--size is for the recipes; your own transform chooses its size")
    with blaming(given):
        names = _names_in(place)
        if name not in names:
            raise CommandError(f"{place} defines no {name!r}")
        transform = names[name]() if _is_factory(names[name]) else names[name]
    if not (callable(transform) or isinstance(transform, list | tuple)):
        raise CommandError(f"{given} gives a {type(transform).__name__}, not a transform")
    return transform
