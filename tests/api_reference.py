"""Compares docs/api.md with the package. A module that loads a framework is compared by the tests
that have it loaded."""

import enum
import importlib
import inspect
import re

from samples import REPOSITORY

PAGE = REPOSITORY / "docs" / "api.md"
# Users get these from Stoker, so how they are made is private.
NOT_CALLED = {
    "Dataset",
    "StoreField",
    "Transform",
    "AugmentationTransform",
    "Sample",
    "PreparedLoader",
}


def sections():
    """For each module, the code in the first column of its tables."""
    parts = re.split(r"(?m)^## (stoker\S*)$", PAGE.read_text())
    return {
        module: re.findall(r"(?m)^\| `(.*?)` \|", text)
        for module, text in zip(parts[1::2], parts[2::2], strict=True)
    }


class Spelled(str):
    __repr__ = str.__str__


def spelled(default):
    if isinstance(default, enum.Enum):
        return Spelled(f"{type(default).__name__}.{default.name}")
    return Spelled(repr(default).replace("'", '"'))


def call_of(name, function):
    """Without annotations, which an editor shows."""
    signature, bare = inspect.signature(function), []
    for each in signature.parameters.values():
        default = each.empty if each.default is each.empty else spelled(each.default)
        if each.name != "self":
            bare.append(each.replace(annotation=each.empty, default=default))
    return f"{name}{inspect.Signature(bare)}"


def rows_of(name, value):
    if not inspect.isclass(value):
        return [call_of(name, value)]
    if issubclass(value, enum.Enum):
        return [f"{name}.{{{', '.join(member.name for member in value)}}}"]
    rows = [name if name in NOT_CALLED or issubclass(value, Exception) else call_of(name, value)]
    for member, found in vars(value).items():
        if not member.startswith("_") and inspect.isfunction(found):
            rows.append(call_of(f"{name}.{member}", found))
        elif not member.startswith("_") and isinstance(found, property):
            rows.append(f"{name}.{member}")
    return rows


def expected_rows(module_name):
    module = importlib.import_module(module_name)
    names = getattr(module, "__all__", [name for name in vars(module) if name[0] != "_"])
    values = {name: getattr(module, name) for name in names}
    return [row for name, each in values.items() if callable(each) for row in rows_of(name, each)]


def assert_listed(module_name):
    listed, expected = set(sections()[module_name]), set(expected_rows(module_name))
    assert listed == expected, f"add {expected - listed} and remove {listed - expected} in {PAGE}"
