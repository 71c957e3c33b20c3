"""Decides which fields follow the image, and refuses those that would silently not."""

from __future__ import annotations

import warnings
from collections.abc import Collection, Mapping, Sequence
from typing import Any

import numpy as np

from stoker._program import Program
from stoker._ragged import Ragged
from stoker._source import Column, Source
from stoker._target_kinds import Boxes, Keypoints, Target, target_of

_KINDS_BY_NAME = {
    **dict.fromkeys(("mask", "masks", "seg", "segmentation", "seg_mask"), "mask"),
    **dict.fromkeys(("box", "boxes", "bbox", "bboxes", "bounding_box", "bounding_boxes"), "boxes"),
    **dict.fromkeys(("keypoints", "key_points", "landmarks"), "keypoints"),
}


def _target_for(source: Source, name: str, given: Any) -> Target:
    """Where the source made the values, it alone knows their form."""
    column, target = source.column(name), target_of(name, given)
    if name not in source.targets or column.file_a_sample:
        return target
    known = target_of(name, source.targets[name])
    if isinstance(known, Keypoints) and isinstance(target, Keypoints) and not target.relative:
        return known if isinstance(given, str) else target
    if target != known:
        raise ValueError(
            f"the data gives {name!r} as {known!r}, and targets= says what a field is without "
            f"converting it, so it cannot be {given!r}; leave it out"
        )
    return target


def declared_targets(
    source: Source, given: Mapping[str, Any] | None, asked: Mapping[Column, str]
) -> dict[Column, Target]:
    """The targets among the fields asked for, and the boxes whether or not they are."""
    if not isinstance(given or {}, Mapping):
        raise TypeError(f'targets must be a dict such as {{"seg.png": "mask"}}, not {given!r}')
    declared = {
        source.column(name): _target_for(source, name, kind)
        for name, kind in {**source.targets, **(given or {})}.items()
    }
    boxes = [column for column, target in declared.items() if isinstance(target, Boxes)]
    if len(boxes) > 1:
        raise ValueError("only one field can be the boxes")
    for column, name in asked.items():
        if boxes and "labels" in name.lower().split("."):
            declared.setdefault(column, "labels")
        if not boxes and declared.get(column) in ("labels", "masks"):
            raise ValueError(f"{name!r} has an item for each box, but no target is the boxes")
    return {
        column: target for column, target in declared.items() if column in asked or column in boxes
    }


def boxes_among(targets: Mapping[Column, Target]) -> Column | None:
    return next((column for column, kind in targets.items() if isinstance(kind, Boxes)), None)


def kind_named(name: str) -> str | None:
    """Only whole names count, as "attention_mask" and "num_boxes" are no targets."""
    words = (word.removeprefix("gt_") for word in name.lower().split("."))
    return next(filter(None, map(_KINDS_BY_NAME.get, words)), None)


def _kind_suggested(name: str, column: Column, image: Column) -> str | None:
    """What a field seems to be, if it says where things are in the image."""
    if column.kind == "image":
        return "mask"
    row, pixels = column.storages[0].row, image.storages[0].row
    if row is None:
        return kind_named(name) if column.kind in ("npy", "json", "object") else None
    return kind_of_array(name, row.shape[:2], pixels.shape[:2] if pixels else ())


def kind_of_array(name: str, sides: tuple[int, ...], image_sides: tuple[int, ...]) -> str | None:
    """Likewise for an array, of which `sides` are up to two axes."""
    named = kind_named(name)
    if named != "mask" and named and sides:
        return named
    return "mask" if len(sides) == 2 and (named or sides == image_sides) else None


def lengths_of(values: Any) -> list[int] | None:
    sized = all(isinstance(value, list | tuple) or np.ndim(value) for value in values)
    return list(map(len, values)) if sized else None


def _lengths(column: Column) -> list[int] | None:
    """Of its values, if those are in memory."""
    values = column.storages[0].in_memory
    if isinstance(values, Ragged):
        return list(np.diff(values.ends.astype(np.int64), prepend=0).tolist())
    return lengths_of(values) if isinstance(values, list) else None


def explain_loose_labels(name: str) -> str:
    return (
        f"{name!r} has an item for each box, and would no longer match once boxes are dropped; "
        f'add {name!r}: "labels" to targets='
    )


def _refuse_loose_labels(loose: Mapping[Column, str], boxes: Column) -> None:
    for column, name in loose.items():
        counts = _lengths(column)
        if counts and len(set(counts)) > 1 and _lengths(boxes) == counts:
            raise ValueError(explain_loose_labels(name))


def _check_program(program: Program, targets: Collection[Target]) -> None:
    boxes = next((kind for kind in targets if isinstance(kind, Boxes)), None)
    if program.needs_boxes and boxes is None:
        raise ValueError('the transform needs boxes: name them, as in targets={"bbox": "boxes"}')
    if program.opaque and targets:
        raise ValueError(f"targets cannot follow {program.opaque[0]}")
    if boxes and program.box_format not in (None, boxes.format):
        raise ValueError(
            f"boxes come out in the format that they went in, {boxes.format!r}, and not as "
            f"{program.box_format!r}; leave ConvertBoundingBoxFormat out, and convert the batch's"
        )
    if program.doubtful_fill and "mask" in targets:
        warnings.warn(
            "fill=255 is for the image alone, and the mask gets 0; say what each is to get, "
            'as in fill={"image": 0, "mask": 255}',
            stacklevel=5,
        )


def refuse_to_misalign(
    asked: Mapping[Column, str],
    main: Column,
    targets: Mapping[Column, Target],
    programs: Sequence[Program],
) -> None:
    loose = {column: name for column, name in asked.items() if column not in (main, *targets)}
    boxes = boxes_among(targets)
    if main in targets:
        raise ValueError("the image cannot be its own target")
    if boxes is not None:
        _refuse_loose_labels(loose, boxes)
    for program in programs:
        _check_program(program, targets.values())
    for column, name in loose.items():
        if boxes is not None and any(name in program.box_labels for program in programs):
            raise ValueError(explain_loose_labels(name))
        if any(program.geometric for program in programs):
            _refuse_to_move(name, column, main)


def explain_moving(name: str) -> str:
    return f"the transform may move the image's pixels, and {name!r} would no longer match it"


def explain_loose_target(name: str, kind: str) -> str:
    return (
        f"{explain_moving(name)}; say what it is, as in targets={{{name!r}: {kind!r}}}, or leave "
        "it out of fields="
    )


def _refuse_to_move(name: str, column: Column, main: Column) -> None:
    if part := next(filter(kind_named, column.parts), None):
        raise ValueError(
            f"{explain_moving(name)}; ask for its parts in fields= instead, and say what they are, "
            f"as in targets={{{part!r}: {kind_named(part)!r}}}"
        )
    if kind := _kind_suggested(name, column, main):
        raise ValueError(explain_loose_target(name, kind))
