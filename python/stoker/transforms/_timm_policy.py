"""Counterparts to timm's RandAugment and AutoAugment, and to the operations that they hold."""

from __future__ import annotations

import functools
import math
import sys
from typing import Any, NamedTuple

from stoker._arguments import as_sequence, number, whole
from stoker._fill import Fill
from stoker._program import Program
from stoker.transforms._base import Sometimes, Transform
from stoker.transforms._counterparts import Maker
from stoker.transforms._geometry._style import warp_interpolation
from stoker.transforms._identity import alteration, name_within
from stoker.transforms._interpolation import filter_number
from stoker.transforms._timm import choose_evenly

_HOME = "timm.data.auto_augment"
# timm's functions, in the order of `timm_action` in transform/policy/timm_action.c.
_MOVES = (
    *("shear_x", "shear_y", "translate_x_abs", "translate_y_abs"),
    *("translate_x_rel", "translate_y_rel", "rotate"),
)
_ACTIONS = (
    *_MOVES,
    *("auto_contrast", "equalize", "invert", "posterize", "solarize", "solarize_add"),
    *("color", "desaturate", "contrast", "brightness", "sharpness"),
    *("gaussian_blur", "gaussian_blur_rand"),
)
_FULL_MAGNITUDE = 10
_MOST_LAYERS = 32
# Choosing without replacement is spelled out as a tree, with a leaf for each sequence.
_MOST_SEQUENCES, _MOST_WEIGHTED_LAYERS = 3000, 6


class _Scale(NamedTuple):
    """From a magnitude to an action's amount: `base`, and `span` more at the full magnitude."""

    base: float = 0
    span: float = 0
    is_signed: bool = False
    is_whole: bool = False
    least: float = -sys.float_info.max
    most: float = sys.float_info.max


# By the name of timm's function, less its ending.
_SCALES = {
    "_rotate": _Scale(0, 30, is_signed=True),
    "_shear": _Scale(0, 0.3, is_signed=True),
    "_enhance": _Scale(0.1, 1.8),
    "_enhance_increasing": _Scale(1, 0.9, is_signed=True, least=0.1),
    "_posterize": _Scale(0, 4, is_whole=True),
    "_posterize_increasing": _Scale(4, -4, is_whole=True),
    "_posterize_original": _Scale(4, 4, is_whole=True),
    "_solarize": _Scale(0, 256, is_whole=True),
    "_solarize_increasing": _Scale(256, -256, is_whole=True),
    "_solarize_add": _Scale(0, 110, is_whole=True, most=128),
}


def _scale_of(function: Any, settings: dict[str, Any]) -> _Scale:
    if function is None:
        return _Scale()
    is_partial = type(function) is functools.partial and not function.args
    keywords = function.keywords if is_partial else {}
    name = name_within(function.func if is_partial else function, _HOME) or ""
    name = name.removesuffix("_level_to_arg")
    if name == "_minmax" and keywords.get("clamp", True):
        least, most = keywords.get("min_val", 0), keywords.get("max_val", 1)
        return _Scale(least, most - least, least=least, most=most)
    if name == "_translate_abs":
        return _Scale(0, settings["translate_const"], is_signed=True)
    if name == "_translate_rel":
        return _Scale(0, settings.get("translate_pct", 0.45), is_signed=True)
    if name not in _SCALES:
        raise ValueError(f"the scale {function!r} is not known")
    return _SCALES[name]


def _style_of(keywords: dict[str, Any]) -> tuple[list[int], Fill]:
    """Two filters to choose from, and the fill."""
    filters = [
        filter_number(warp_interpolation(each)) for each in as_sequence(keywords["resample"])
    ]
    whole("the number of interpolations", len(filters), 1, 2)
    colour = keywords["fillcolor"]
    # Pillow unpacks one number into the channels.
    if not (isinstance(colour, tuple) or colour == 0) or len(keywords) > 2:
        raise ValueError(f"Pillow is to get a filter and a tuple as the fill, not {keywords!r}")
    return [filters[0], filters[-1]], Fill(colour)


class AugmentOp(Sometimes):
    def __init__(self, given: Any) -> None:
        if name_within(type(given), _HOME) != "AugmentOp" or alteration(given):
            raise ValueError(f"its operation {type(given).__name__} is not timm's own")
        action = name_within(given.aug_fn, _HOME)
        if action not in _ACTIONS:
            raise ValueError(f"the function of its operation {given.name} is not known")
        super().__init__(min(given.prob, 1))
        self.name = given.name
        self.magnitude = number("magnitude", given.magnitude)
        self._moves = action in _MOVES
        filters, self._fill = _style_of(given.kwargs) if self._moves else ([0, 0], Fill(0))
        is_uniform = given.magnitude_std == math.inf
        self._arguments = (
            *(_ACTIONS.index(action), *filters, self.magnitude),
            *(0 if is_uniform else number("magnitude_std", given.magnitude_std, 0), is_uniform),
            number("magnitude_max", given.magnitude_max or _FULL_MAGNITUDE, 0),
            *(number("a scale", each) for each in _scale_of(given.level_fn, given.hparams)),
        )

    def __repr__(self) -> str:
        return f"AugmentOp({self.name}, p={self.p:g}, magnitude={self.magnitude:g})"

    def _emit_applied(self, program: Program) -> None:
        add = program.add_move if self._moves else program.add
        add("timm_action", *self._arguments, fill=self._fill)


class RandAugment(Transform):
    """With weights, no operation is picked twice."""

    def __init__(self, given: Any) -> None:
        self.num_layers = whole("num_layers", given.num_layers, 0, _MOST_LAYERS)
        self._operations = [AugmentOp(each) for each in given.ops]
        self.num_operations = whole("the number of operations", len(self._operations), 1)
        self._weights: dict[AugmentOp, float] = {}
        if given.choice_weights is not None:
            pairs = zip(self._operations, as_sequence(given.choice_weights), strict=True)
            self._weights = {each: weight for each, weight in pairs if number("p", weight, 0)}
            sequences = math.perm(len(self._weights), self.num_layers)
            if not 0 < sequences <= _MOST_SEQUENCES or self.num_layers > _MOST_WEIGHTED_LAYERS:
                raise ValueError(f"{self.num_layers} layers are too many for a weighted choice")

    def _emit(self, program: Program) -> None:
        if self._weights:
            self._emit_weighted(program, self._weights, self.num_layers)
            return
        for _ in range(self.num_layers):
            choose_evenly(program, lambda each: each._emit(program), self._operations)

    def _emit_weighted(self, program: Program, left: dict[AugmentOp, float], layers: int) -> None:
        def pick(first: AugmentOp) -> None:
            first._emit(program)
            others = {each: weight for each, weight in left.items() if each is not first}
            self._emit_weighted(program, others, layers - 1)

        if layers:
            program.one_of(list(left.values()), [functools.partial(pick, each) for each in left])


class AutoAugment(Transform):
    def __init__(self, given: Any) -> None:
        self._policy = [[AugmentOp(each) for each in stages] for stages in given.policy]
        self.num_sub_policies = whole("the number of sub-policies", len(self._policy), 1)

    def _emit(self, program: Program) -> None:
        def run(stages: list[AugmentOp]) -> None:
            for each in stages:
                each._emit(program)

        choose_evenly(program, run, self._policy)


TIMM_POLICIES: dict[str, Maker] = {
    "AugmentOp": AugmentOp,
    "RandAugment": RandAugment,
    "AutoAugment": AutoAugment,
}
