"""Finds the native counterpart of another library's transform, or the reason that it has none."""

from __future__ import annotations

from typing import Any

from stoker._program import Program
from stoker.transforms._base import Transform
from stoker.transforms._counterparts import COUNTERPARTS, Maker
from stoker.transforms._identity import alteration, name_within
from stoker.transforms._interpolation import InterpolationMode, interpolation_of
from stoker.transforms._preset import ImageClassification
from stoker.transforms._resize import Resize
from stoker.transforms._tensor import MaybeToTensor, ToPureTensor
from stoker.transforms._timm import TIMM_COUNTERPARTS, ResizeKeepRatio
from stoker.transforms._timm_policy import TIMM_POLICIES

_TABLES: dict[str, dict[str, Maker]] = {
    "torchvision.transforms": COUNTERPARTS,
    "torchvision.transforms._presets": {"ImageClassification": ImageClassification},
    "timm.data": TIMM_COUNTERPARTS | TIMM_POLICIES,
    "torch.nn": {"Identity": lambda given: ToPureTensor()},
}
_POLICIES = ("RandAugment", "TrivialAugmentWide", "AutoAugment", "AugMix")
# On a Pillow image these raise an error or do nothing, and their counterparts would not.
_FOR_TENSORS = ("ToDtype", "ConvertImageDtype")
# Beside those with an interpolation, these may do more than round otherwise on a uint8 tensor.
_TURNING_HUE = ("ColorJitter", "RandomPhotometricDistort")
# Stands in the place of a version of torchvision, as in `imitation` of transform/plan.h.
_PILLOW_13 = 3


class Imitation(Transform):
    """A counterpart that follows one version of torchvision, where Stoker's own class has Pillow's
    arithmetic for uint8 tensors too, and v2's thresholds."""

    def __init__(self, native: Transform, version: int) -> None:
        self.native = native
        self.version = version

    def _emit(self, program: Program) -> None:
        self.native._compile(program)

    def _compile(self, program: Program) -> None:
        with program.imitating(self.version):
            self._emit(program)


def _maker_for(kind: type) -> Maker | None:
    makers = (table.get(name_within(kind, package) or "") for package, table in _TABLES.items())
    return next(filter(None, makers), None)


def _why_unknown(step: Any) -> str:
    kind = type(step)
    if any(name_within(kind, package) for package in _TABLES) and kind.__name__ != "Lambda":
        return "has no native counterpart"
    if parent := next(filter(_maker_for, kind.__mro__), None):
        return f"is a subclass of {parent.__name__}, and may do something else"
    return "is Python code"


def _why_not_on_tensors(step: Any) -> str | None:
    in_timm = name_within(type(step), "timm")
    if type(step).__name__ == "ToPILImage" or in_timm == "ToNumpy":
        return "may get a tensor, and is translated only for a Pillow image"
    if hasattr(step, "antialias") or in_timm:
        chosen = getattr(step, "interpolation", ())
        filters = chosen if isinstance(chosen, list | tuple) else [chosen]
        if InterpolationMode.NEAREST in map(interpolation_of, filters):
            return "may get a tensor, whose nearest pixels torchvision picks differently"
        if not getattr(step, "antialias", True):
            return "may get a tensor, which it would resize without antialiasing"
    return None


def _why_not_here(step: Any, is_tensor: bool | None) -> str | None:
    name = type(step).__name__
    if name in _FOR_TENSORS and not is_tensor:
        return "may get a Pillow image, which it does not convert"
    in_timm = name_within(type(step), "timm")
    if (in_timm == "RandomErasing" and is_tensor is False) or (
        in_timm in TIMM_POLICIES and is_tensor
    ):
        return f"does not take a {'tensor' if is_tensor else 'Pillow image'}"
    if name == "ToPILImage" and step.mode is not None:
        return "sets a mode"
    return None if is_tensor is False else _why_not_on_tensors(step)


def _adapted(native: Transform, step: Any, is_tensor: bool | None) -> Transform:
    name = type(step).__name__
    version = 2 if name_within(type(step), "torchvision.transforms.v2") else 1
    if is_tensor is not False and name == "ToTensor" and version == 2:
        return MaybeToTensor()
    differs_on_tensors = name in _TURNING_HUE or hasattr(step, "interpolation")
    v1_policy = version == 1 and name_within(type(step), "torchvision") in _POLICIES
    if v1_policy or (is_tensor is not False and differs_on_tensors):
        return Imitation(native, version)
    return native


def needs_frames_as_tensors(step: Any) -> bool:
    """To torchvision a video is a tensor, so a pipeline for one has no step that makes it so."""
    name = name_within(type(step), "torchvision.transforms")
    if name == "UniformTemporalSubsample":
        raise ValueError(
            f"{name} needs a whole clip, and a transform is given one frame at a time; choose the "
            'frames with stoker.Clip(frames, stride="whole", ...)'
        )
    if name == "VideoClassification":
        raise ValueError(
            f"{name} needs a whole clip, and a transform is given one frame at a time; use "
            f"`T.Compose([T.Resize({step.resize_size}), T.CenterCrop({step.crop_size}), "
            f"T.ToTensor(), T.Normalize({step.mean}, {step.std})])` and transpose(1, 2) on the "
            "batch. That antialiases, and the preset does not: for its very pixels, call it on the "
            "clips of a loader without a transform"
        )
    return name in _FOR_TENSORS


def as_pillow_13(native: Transform) -> Transform:
    """A random crop is left out: its draws are Stoker's own, so the slower order gains nothing."""
    resizes = isinstance(native, Resize | ResizeKeepRatio | ImageClassification)
    return Imitation(native, _PILLOW_13) if resizes else native


def translate(step: Any, is_tensor: bool | None) -> Transform | str:
    """A native transform that gives the same result, or else what keeps it from having one.

    `is_tensor` says whether its library would have a tensor here, and is None if that is unknown.
    """
    maker = _maker_for(type(step))
    if maker is None:
        return alteration(step) or _why_unknown(step)
    try:
        obstacle = alteration(step) or _why_not_here(step, is_tensor)
        return obstacle or _adapted(maker(step), step, is_tensor)
    except (AttributeError, KeyError, TypeError, ValueError) as error:
        return f"has an argument that is not translated ({error})"
