"""`--target`, which names the fields that follow the image."""

from __future__ import annotations

import argparse
from typing import Any, get_args

from stoker._cli.options import by_name, setting
from stoker._target_kinds import Boxes, BoxFormat, Keypoints

_KINDS: dict[str, Any] = {
    **{name: name for name in ("mask", "masks", "image", "labels", "boxes", "keypoints")},
    **{f"boxes:{form}": Boxes(form) for form in get_args(BoxFormat)},
    **{f"boxes:{form}:relative": Boxes(form, relative=True) for form in get_args(BoxFormat)},
    "boxes:relative": Boxes(relative=True),
    "keypoints:relative": Keypoints(relative=True),
}


def _target(text: str) -> tuple[str, Any]:
    name, kind = setting(text)
    if kind not in _KINDS:
        raise argparse.ArgumentTypeError(f"the kind must be one of {', '.join(_KINDS)}")
    return name, _KINDS[kind]


def add_targets(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--target",
        type=_target,
        action="append",
        default=[],
        metavar="FIELD=KIND",
        help="a field that follows the image: mask, masks, image, labels, keypoints, boxes, or "
        "one such as boxes:xywh or boxes:cxcywh:relative; may be repeated",
    )


def given_targets(arguments: argparse.Namespace) -> dict[str, Any]:
    return by_name(arguments.target, "--target")


def spelled(kind: Any) -> str:
    """As `--target` would take it."""
    if isinstance(kind, Boxes | Keypoints):
        form = f"boxes:{kind.format}" if isinstance(kind, Boxes) else "keypoints"
        return form + ":relative" * kind.relative
    return "boxes:xyxy" if kind == "boxes" else str(kind)
