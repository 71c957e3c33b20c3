"""Draws a PNG contact sheet of augmented samples, picked at random.

Labels or captions stand below the pictures, and masks, boxes and keypoints on them.
"""

from __future__ import annotations

import argparse
import os
from pathlib import PurePath
from typing import Any

from PIL.Image import Image
from PIL.PngImagePlugin import PngInfo

from stoker import Clip, Dataset, Loader
from stoker._cache import write_atomically
from stoker._cli.options import add_data_arguments, open_data, positive
from stoker._cli.recipes import add_transform, blaming, load_transform
from stoker._cli.report import CommandError, Report, Status
from stoker._cli.sheet import draw_sheet
from stoker._cli.stored import holders_of, named_columns, pick_samples
from stoker._cli.targets import add_targets, given_targets, spelled
from stoker._cli.text import counted
from stoker._cli.tiles import Captions, make_tiles
from stoker._files import Members
from stoker._source import Source
from stoker._targets import _KINDS_BY_NAME
from stoker._video.field import video_names

EXAMPLES = """\
  stoker preview photos/train
  stoker preview shards/*.tar --transform randaugment --count 40 --output sheet.png
  stoker preview instances_val2017.json --transform augment.py:train
  stoker preview 'voc-{0..9}.tar' --transform none --target seg.png=mask
"""

_MOST_SAMPLES = 1000
_CLIP = Clip(4, stride="whole", start="center")
# The limits of a tile's side, which is otherwise that of the largest picture.
_LEAST_SIDE, _MOST_SIDE = 128, 320
# A text chunk, right after the PNG's header, tells a sheet from the user's own pictures.
_MARK = ("Software", "stoker preview")
_MARK_WITHIN = 128


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_data_arguments(parser)
    add_transform(parser)
    add_targets(parser)
    add = parser.add_argument
    add("-o", "--output", default="preview.png", metavar="FILE", help="default: %(default)s")
    add("--count", type=positive, default=24, help="how many samples (default: %(default)s)")
    add("--seed", type=int, default=0, help="picks the samples and the draws (default: 0)")
    add("--no-targets", action="store_true", help="draw no masks, boxes or keypoints")
    add("--picture", metavar="FIELD", help="the field to show (default: the image)")
    add("--caption", metavar="FIELD", help="default: the label and the text, or else the key")


def _check_arguments(arguments: argparse.Namespace) -> None:
    output = arguments.output
    if arguments.count > _MOST_SAMPLES:
        raise CommandError(f"a sheet holds {_MOST_SAMPLES:,} samples at most")
    if arguments.seed < 0:
        raise CommandError("--seed must not be negative")
    if not output.lower().endswith(".png"):
        raise CommandError(f"the sheet is a PNG, so --output must end in .png, unlike {output}")
    if not os.path.isdir(os.path.dirname(output) or "."):
        raise CommandError(f"the folder of {output} does not exist")
    if os.path.lexists(output) and not _is_replaceable(output):
        raise CommandError(f"{output} exists and is no earlier sheet; choose another --output")
    named = [*arguments.data, *dict(arguments.column).values(), arguments.images]
    if any(_takes_in(path, output) for path in filter(None, named)):
        raise CommandError(f"{output} would become part of the data; choose another --output")


def _is_replaceable(path: str) -> bool:
    """Any other picture may be a sample, which patterns, links and COCO files can lead to."""
    if not os.path.isfile(path):
        return False
    with open(path, "rb") as file:
        start = file.read(_MARK_WITHIN)
    return not start or "\0".join(_MARK).encode() in start


def _takes_in(pattern: str, output: str) -> bool:
    wanted = PurePath(os.path.realpath(os.path.expanduser(pattern)))
    file = PurePath(os.path.realpath(output))
    return any(each == wanted or each.match(str(wanted)) for each in (file, *file.parents))


def _guess_targets(source: Source) -> dict[str, Any]:
    """The fields of all samples that are named like a mask, boxes or keypoints."""
    guessed: dict[str, Any] = {}
    for column, (name, *_) in named_columns(source).items():
        parts = name.lower().split(".")
        kind = next(filter(None, map(_KINDS_BY_NAME.get, parts)), None)
        kind = kind or ("labels" if "labels" in parts else None)
        storage = column.storage
        in_all = not isinstance(storage, Members) or len(holders_of(storage)) == source.size
        readable = column.kind in ("npy", "json", "array") or (column.kind, kind) == (
            "image",
            "mask",
        )
        if kind and in_all and readable and not ("masks" in parts and column.kind != "image"):
            guessed[name] = kind
    has_boxes = "boxes" in guessed.values()
    return {name: kind for name, kind in guessed.items() if has_boxes or kind != "labels"}


def _targets(source: Source, given: dict[str, Any]) -> dict[str, Any]:
    known = {name: kind for name, kind in source.targets.items() if name != "captions"}
    if "masks" in known:  # A plane for each object tells more than their classes do.
        del known["mask"]
    if "labels" in known:
        known = {name: kind for name, kind in known.items() if kind != "labels" or name == kind}
    guessed = {} if known else _guess_targets(source)
    if any(spelled(kind).startswith("boxes") for kind in given.values()):
        guessed = {name: kind for name, kind in guessed.items() if kind != "boxes"}
    return known | guessed | given


def _picture_field(source: Source, chosen: str | None, targets: dict[str, Any]) -> str:
    columns = named_columns(source).items()
    pictures = [names[0] for column, names in columns if column.kind == "image"]
    videos = video_names(source)
    name = chosen or next((each for each in (*pictures, *videos) if each not in targets), None)
    if name is None:
        raise CommandError("the data has no pictures or videos; `stoker inspect` shows its fields")
    if name not in videos and (name in source.identity or source.column(name).kind != "image"):
        raise CommandError(f"{name!r} is not a picture; `stoker inspect` shows the fields")
    return name


def _load(data: Dataset, fields: list[str], **options: Any) -> tuple[dict[str, Any], Loader]:
    skipping: dict[str, Any] = {"on_error": "skip", "max_bad_share": 1, "distributed": False}
    with Loader(data, len(data), fields=fields, **skipping, **options) as loader:
        batch = next(iter(loader), None)
    if batch is None:
        raise CommandError("every sample that was picked is bad", Status.BAD_SAMPLES)
    return dict(zip(fields, batch, strict=True)), loader


def _save(sheet: Image, path: str) -> None:
    chunks = PngInfo()
    chunks.add_text(*_MARK)
    write_atomically(os.path.abspath(path), lambda file: sheet.save(file, "PNG", pnginfo=chunks))


def run(arguments: argparse.Namespace) -> Report:
    _check_arguments(arguments)
    recipe = arguments.transform or "train"
    transform = load_transform(recipe, arguments.size)
    data = open_data(arguments)
    targets = {} if arguments.no_targets else _targets(data._source, given_targets(arguments))
    targets.pop(arguments.picture, None)
    picture = _picture_field(data._source, arguments.picture, targets)
    captions = Captions(data, arguments.caption)
    picked = data.subset(pick_samples(len(data), arguments.count, arguments.seed))
    views = transform if isinstance(transform, list | tuple) else [transform]
    with blaming(recipe):
        batch, loader = _load(
            picked,
            [picture, "index", "key", *targets],
            clip=_CLIP if picture in video_names(data._source) else None,
            transform=views,
            targets=targets,
            seed=arguments.seed,
        )
    texts = [captions.of(sample) for sample in batch["index"].tolist()]
    tiles = make_tiles(batch, picture, loader, texts)
    side = min(max(_LEAST_SIDE, *(max(tile.pixels.shape[:2]) for tile in tiles)), _MOST_SIDE)
    sheet = draw_sheet(tiles, side, group=len(tiles) // len(texts))
    _save(sheet, arguments.output)
    document: dict[str, Any] = {
        "output": arguments.output,
        "transform": recipe,
        "picture": picture,
        "targets": {name: spelled(kind) for name, kind in targets.items()},
        "samples": [
            {"index": index, "key": key, "caption": text}
            for index, key, text in zip(batch["index"].tolist(), batch["key"], texts, strict=True)
        ],
    }
    summary = f"{arguments.output}: {counted(len(texts), 'sample')} under {recipe}"
    drawn = (f"  {name}, drawn as {kind}" for name, kind in document["targets"].items())
    return Report(document, [summary, *drawn])
