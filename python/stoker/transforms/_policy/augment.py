"""Policies that pick a few operations at random for each image."""

from __future__ import annotations

import enum
import functools
from collections.abc import Sequence
from typing import Any

from stoker._arguments import number, one_of, whole
from stoker._fill import Fill, FillArgument
from stoker._program import Program
from stoker.transforms._base import Transform
from stoker.transforms._counterparts import COUNTERPARTS, stands_for_torchvision
from stoker.transforms._geometry._style import warp_interpolation
from stoker.transforms._interpolation import InterpolationMode, filter_number
from stoker.transforms._policy.mixing import concentration
from stoker.transforms._policy.sub_policies import SUB_POLICIES, Stage

# In the order of `action` in transform/policy/action.h.
_ACTIONS = (
    *("ShearX", "ShearY", "TranslateX", "TranslateY", "Rotate"),
    *("Posterize", "Solarize", "AutoContrast", "Equalize"),
    *("Brightness", "Color", "Contrast", "Sharpness", "Identity", "Invert"),
)
_MOST_BINS = 2**24  # a float32 counts no further
_MOST_OPERATIONS = 32  # and as many chains, as in transform/policy/aug_mix.c
_TEN_BINS = 10


class _Policy(Transform):
    _needs_white = True

    def __init__(self, interpolation: Any, fill: FillArgument) -> None:
        self.interpolation = warp_interpolation(interpolation)
        self.fill = Fill(fill)
        # Given even a fill of 0, torchvision fades the edges of a tensor twice.
        self._fill_given = fill is not None

    def _add(self, program: Program, name: str, *arguments: float) -> None:
        style = filter_number(self.interpolation), self._fill_given
        program.add_move(name, *style, *arguments, fill=self.fill)


@stands_for_torchvision("num_ops", "magnitude", "num_magnitude_bins", "interpolation", "fill")
class RandAugment(_Policy):
    """Applies `num_ops` of 14 operations, each at the same magnitude and with a random sign."""

    def __init__(
        self,
        num_ops: int = 2,
        magnitude: int = 9,
        num_magnitude_bins: int = 31,
        interpolation: Any = InterpolationMode.NEAREST,
        fill: FillArgument = None,
    ) -> None:
        self.num_ops = whole("num_ops", num_ops, 0, _MOST_OPERATIONS)
        bins = whole("num_magnitude_bins", num_magnitude_bins, 2, _MOST_BINS)
        self.magnitude = whole("magnitude", magnitude, 0, bins - 1)
        self.num_magnitude_bins = bins
        super().__init__(interpolation, fill)

    def _emit(self, program: Program) -> None:
        for _ in range(self.num_ops):
            self._add(program, "rand_augment", self.num_magnitude_bins, self.magnitude)


@stands_for_torchvision("num_magnitude_bins", "interpolation", "fill")
class TrivialAugmentWide(_Policy):
    """Applies one of 14 operations, at a random magnitude from a wide range."""

    def __init__(
        self,
        num_magnitude_bins: int = 31,
        interpolation: Any = InterpolationMode.NEAREST,
        fill: FillArgument = None,
    ) -> None:
        self.num_magnitude_bins = whole("num_magnitude_bins", num_magnitude_bins, 2, _MOST_BINS)
        super().__init__(interpolation, fill)

    def _emit(self, program: Program) -> None:
        self._add(program, "trivial_augment", self.num_magnitude_bins)


class AutoAugmentPolicy(enum.Enum):
    """The dataset for which the sub-policies were searched."""

    IMAGENET = "imagenet"
    CIFAR10 = "cifar10"
    SVHN = "svhn"

    def __repr__(self) -> str:
        return repr(self.value)


def _table_of(sub_policies: Sequence[tuple[Stage, Stage]]) -> list[float]:
    table: list[float] = [whole("the number of sub-policies", len(sub_policies), 1)]
    for first, second in sub_policies:
        for name, probability, magnitude in (first, second):
            table += (
                _ACTIONS.index(name),
                number("a probability", probability, 0, 1),
                whole("a magnitude", magnitude or 0, 0, _TEN_BINS - 1),
            )
    return table


def _name_of(policy: Any) -> str:
    return str(one_of("policy", getattr(policy, "value", policy), tuple(SUB_POLICIES)))


@functools.cache
def _table_named(name: str) -> list[float]:
    return _table_of(SUB_POLICIES[name])


class AutoAugment(_Policy):
    """Applies one of 25 sub-policies, each of two operations with their own probabilities."""

    def __init__(
        self,
        policy: Any = AutoAugmentPolicy.IMAGENET,
        interpolation: Any = InterpolationMode.NEAREST,
        fill: FillArgument = None,
    ) -> None:
        self.policy = AutoAugmentPolicy(_name_of(policy))
        # Takes the place of the policy's own.
        self._table: list[float] | None = None
        super().__init__(interpolation, fill)

    def _emit(self, program: Program) -> None:
        table = self._table or _table_named(_name_of(self.policy))
        self._add(program, "auto_augment", _TEN_BINS, *table)


def _auto_augment_for(given: Any) -> AutoAugment:
    native = AutoAugment(given.policy, given.interpolation, given.fill)
    # Its user may have replaced them.
    native._table = _table_of(given.policies if hasattr(given, "policies") else given._policies)
    return native


COUNTERPARTS["AutoAugment"] = _auto_augment_for


@stands_for_torchvision(
    "severity", "mixture_width", "chain_depth", "alpha", "all_ops", "interpolation", "fill"
)
class AugMix(_Policy):
    """Blends the image with `mixture_width` chains of operations on it.

    A `chain_depth` below 1 is drawn for each chain, from 1 to 3.
    """

    def __init__(
        self,
        severity: int = 3,
        mixture_width: int = 3,
        chain_depth: int = -1,
        alpha: float = 1.0,
        all_ops: bool = True,
        interpolation: Any = InterpolationMode.BILINEAR,
        fill: FillArgument = None,
    ) -> None:
        self.severity = whole("severity", severity, 1, _TEN_BINS)
        self.mixture_width = whole("mixture_width", mixture_width, 1, _MOST_OPERATIONS)
        self.chain_depth = whole("chain_depth", chain_depth, -(2**63), _MOST_OPERATIONS)
        self.alpha = concentration(alpha)
        self.all_ops = bool(all_ops)
        super().__init__(interpolation, fill)

    def _emit(self, program: Program) -> None:
        chains = self.mixture_width, max(self.chain_depth, 0)
        self._add(program, "aug_mix", self.severity, *chains, self.alpha, self.all_ops)
        program.opaque.append(
            "AugMix, which blends copies of the image that it has moved in different ways; "
            "use RandAugment or TrivialAugmentWide, which they do follow"
        )
