"""Settles, once for each schema and set of options, what every column becomes."""

from __future__ import annotations

import functools
import math
from collections import Counter
from dataclasses import replace
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from stoker._arguments import one_of
from stoker._arrow.forms import Convert, Form, Numbers, ShapedTensors, Text
from stoker._arrow.leaves import (
    RAGGED,
    Leaf,
    carrier_of,
    leaf_at,
    number_name,
    pack_item,
    stored_dtype,
)
from stoker._arrow.options import Options
from stoker._arrow.schema import LISTS, ArrowType, Place
from stoker._arrow.tensors import FIXED_SHAPE, VARIABLE_SHAPE, TensorType, read_tensor_type
from stoker._outputs import OUTPUTS

# The place of a leaf's value, or the fields of a struct.
Tree: TypeAlias = "int | dict[str, Tree]"

_STRINGS = ("u", "U", "vu")
_BINARIES = ("z", "Z", "vz", "w")
_REMEDIES = {
    "d": "holds decimals; cast it to float64",
    "+r": "is run-end encoded; decode it with pyarrow.compute.run_end_decode",
}
_ZERO, _MINUS_ONE = np.int64(0).tobytes(), np.int64(-1).tobytes()


class Plan(NamedTuple):
    forms: tuple[Form, ...]
    leaves: tuple[Leaf, ...]
    tree: Tree


def _converter(options: Options, dtype: str) -> Convert:
    convert, bfloat16 = OUTPUTS[options.output], dtype == "bfloat16"
    return lambda array: convert(array, bfloat16)


def _refuse_item(option: str, value: Any, place: Place, dtype: str) -> ValueError:
    return ValueError(f"the {option} {value!r} does not suit column {place.name!r}, of {dtype}")


def _dtype_of(stored: np.dtype[Any], place: Place, options: Options) -> tuple[str, np.dtype[Any]]:
    """What the core makes, and what NumPy sees in that."""
    asked, named = options.dtypes.choose(place.names)
    is_time = stored.kind in "mM"
    if asked is not None and (named or not is_time):
        dtype = number_name(asked, place.name)
        return dtype, carrier_of(dtype)
    if is_time:
        return "int64", stored if options.output == "numpy" else carrier_of("int64")
    return stored.name, stored


def _fill_of(
    stored: np.dtype[Any], dtype: str, place: Place, options: Options
) -> tuple[bytes | None, bool]:
    """The item, and whether it was asked for."""
    given, named = options.fill.choose(place.names)
    # A fill of another kind, if it is not for this column by name, is meant for others.
    others = str | bytes if stored.kind in "mM" else str | bytes | np.datetime64 | np.timedelta64
    if given is None or (not named and isinstance(given, others)):
        return pack_item(math.nan, dtype, stored), False
    fill = pack_item(given, dtype, stored)
    if named and fill is None:
        raise _refuse_item("fill", given, place, dtype)
    return fill, True


def _numbers(
    arrow: ArrowType, place: Place, options: Options, tensor: TensorType | None
) -> Numbers:
    stored = stored_dtype(arrow.format)
    if stored is None or arrow.extension == b"arrow.bool8":
        stored = np.dtype(np.float64 if stored is None else np.bool_)
    dtype, carrier = _dtype_of(stored, place, options)
    ragged = one_of("ragged", options.ragged.choose(place.names, "auto").value, RAGGED)
    if all(size is not None for _, size in place.lists):
        ragged = "auto"
    fill, filled = _fill_of(stored, dtype, place, options)
    if arrow.kind == "n" and not filled and options.dtypes.choose(place.names).value is None:
        fill = None  # nothing says that the missing values are floats
    wanted = options.padding.choose(place.names, 0).value
    padding = pack_item(wanted, dtype, stored)
    if ragged == "pad" and padding is None:
        raise _refuse_item("padding", wanted, place, dtype)
    leaf = leaf_at(place.name, place.path, dtype, ragged)._replace(
        fill=fill, padding=padding, size=tensor.size if tensor else -1, share=options.share
    )
    null = _ZERO if filled or ragged == "pad" else _MINUS_ONE
    axes = place.axes(null, "pad" if ragged == "pad" else "list")
    converters = _converter(options, dtype), _converter(options, "int64")
    return Numbers(leaf, carrier, *converters, axes, ragged, tensor)


def _text(arrow: ArrowType, place: Place, options: Options) -> Text:
    decode = arrow.kind in _STRINGS
    asked, named = options.dtypes.choose(place.names)
    if named and asked is not None:
        raise ValueError(f"column {place.name!r} holds text, which cannot become {asked!r}")
    fill, named = options.fill.choose(place.names)
    filled = isinstance(fill, str if decode else bytes)
    if named and not filled and fill is not None:
        raise _refuse_item("fill", fill, place, "str" if decode else "bytes")
    allowed = filled or named
    # Its bytes are only read, to make Python's strings of.
    leaf = leaf_at(place.name, (*place.path, 0), "uint8", "list")._replace(
        fill=b"\0" if allowed else None, share=True
    )
    axes = place.axes(_ZERO if filled else _MINUS_ONE)
    return Text(leaf, place.lengths(_MINUS_ONE), decode, fill if filled else None, axes, arrow.size)


def _has_shaped_tensors(arrow: ArrowType, place: Place) -> bool:
    """Within lists, they are left as the structs that they are stored as."""
    return (
        arrow.extension in VARIABLE_SHAPE
        and not place.lists
        and [child.name for child in arrow.children] == ["data", "shape"]
        and all(child.lists_numbers for child in arrow.children)
    )


def _shaped_tensors(arrow: ArrowType, place: Place, options: Options) -> ShapedTensors:
    data = place.child(0)
    items = _numbers(arrow.children[0].children[0], data.items(None), options, None)
    joined = replace(items, leaf=items.leaf._replace(ragged=RAGGED.index("list")))
    shapes = place.child(1).child(0).lengths(_MINUS_ONE, "pad")._replace(padding=_MINUS_ONE)
    tensor = read_tensor_type(place.name, arrow.extension, arrow.metadata)
    keeps_nulls = items.axes[0].lengths.fill == _MINUS_ONE
    return ShapedTensors(joined, data.lengths(_MINUS_ONE), shapes, tensor, keeps_nulls)


def _leaf_form(arrow: ArrowType, place: Place, options: Options) -> Form | None:
    if _has_shaped_tensors(arrow, place):
        return _shaped_tensors(arrow, place, options)
    if arrow.extension in FIXED_SHAPE and arrow.lists_numbers:
        tensor = read_tensor_type(place.name, arrow.extension, arrow.metadata)
        return _numbers(arrow.children[0], place.items(tensor.size), options, tensor)
    if arrow.kind in _STRINGS + _BINARIES:
        return _text(arrow, place, options)
    if arrow.kind == "n" or stored_dtype(arrow.format) is not None:
        return _numbers(arrow, place, options, None)
    return None


class _Planner:
    def __init__(self, options: Options) -> None:
        self.options = options
        self.forms: list[Form] = []
        self.names: dict[str, None] = {}

    def add(self, arrow: ArrowType, place: Place) -> Tree:
        self.names.update(dict.fromkeys(place.names))
        if form := _leaf_form(arrow, place, self.options):
            self.forms.append(form)
            return len(self.forms) - 1
        if arrow.kind in LISTS:
            return self.add(arrow.children[0], place.items(arrow.size))
        if arrow.kind == "+s":
            return self._add_fields(arrow.children, place)
        usual = f"has the Arrow format {arrow.format!r}; cast it"
        raise TypeError(
            f"column {place.name!r} {_REMEDIES.get(arrow.kind, usual)}, or leave it out"
        )

    def _add_fields(self, fields: tuple[ArrowType, ...], place: Place) -> Tree:
        for name, count in Counter(field.name for field in fields).items():
            if count > 1:
                raise ValueError(
                    f"{count} columns are named {place.field(0, name).name!r}, and a dict can "
                    "hold only one; rename the others, or leave them out"
                )
        return {
            field.name: self.add(field, place.field(number, field.name))
            for number, field in enumerate(fields)
        }


@functools.lru_cache(maxsize=32)
def plan_for(schema: tuple[Any, ...], options: Options) -> Plan:
    planner = _Planner(options)
    tree = planner.add(ArrowType.of(schema), Place())
    for option in (options.dtypes, options.fill, options.ragged, options.padding):
        option.check_names(list(planner.names))
    return Plan(tuple(planner.forms), tuple(form.leaf for form in planner.forms), tree)


def assemble(tree: Tree, values: list[Any]) -> Any:
    if isinstance(tree, int):
        return values[tree]
    return {name: assemble(branch, values) for name, branch in tree.items()}
