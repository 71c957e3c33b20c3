"""What a store's fields hold."""

from __future__ import annotations

import functools
import re
import unicodedata
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from numbers import Integral
from typing import Any, Literal

import numpy as np
from numpy.typing import DTypeLike

from stoker._arguments import as_sequence, one_of, whole

Compression = Literal["zstd"] | None
ImageFormat = Literal["any", "png", "jpeg"]

MAX_SAMPLE_BYTES = 1 << 30
MAX_AXES = 7  # STOKER_MAX_AXES, less that of the samples
MAX_CLASSES = 1 << 20
_COMPRESSIONS = ("zstd", None)
NUMBER = re.compile(r"bool|u?int(8|16|32|64)|float(16|32|64)|complex(64|128)")
# Zarr reserves names that begin with two underscores.
_NAME = re.compile(r"(?!__)\w[\w .-]*")
_MAX_NAME_BYTES = 200


@dataclass(frozen=True, init=False)
class Tensor:
    """Numbers of one shape in every sample. The shape `()` is a single number."""

    __module__ = "stoker"
    kind = "tensor"

    shape: tuple[int, ...]
    dtype: str
    compression: Compression

    def __init__(
        self, shape: Iterable[int] | int, dtype: DTypeLike, compression: Compression = None
    ) -> None:
        sides = tuple(whole("each side of a Tensor's shape", n, 1) for n in as_sequence(shape))
        number = np.dtype(dtype)
        if dtype is None or not NUMBER.fullmatch(number.name):
            raise TypeError(f"a Tensor holds booleans, integers, floats or complex, not {dtype}")
        whole("the number of a Tensor's axes", len(sides), 0, MAX_AXES)
        size = np.prod([number.itemsize, *sides], dtype=object)
        whole("the size of a Tensor in bytes", size, 1, MAX_SAMPLE_BYTES)
        compression = one_of("compression", compression, _COMPRESSIONS)
        vars(self).update(shape=sides, dtype=number.name, compression=compression)


@dataclass(frozen=True, init=False)
class ClassLabel:
    """One of the named classes, kept as its number. A count names them "0", "1" and so on."""

    __module__ = "stoker"
    kind = "label"

    classes: tuple[str, ...]

    def __init__(self, classes: Iterable[str] | int) -> None:
        if isinstance(classes, int | Integral):
            classes = map(str, range(whole("the number of classes", classes, 1, MAX_CLASSES)))
        names = () if isinstance(classes, str | set | frozenset | Mapping) else tuple(classes)
        if not names or not all(isinstance(name, str) for name in names):
            raise TypeError("a ClassLabel takes a list of the classes' names, or their number")
        whole("the number of classes", len(names), 1, MAX_CLASSES)
        vars(self).update(classes=tuple(map(str, names)))

    @functools.cached_property
    def _numbers(self) -> dict[str, int | None]:
        """None for a name that several classes have, as "crane" in ImageNet."""
        numbers: dict[str, int | None] = {}
        for number, name in enumerate(self.classes):
            numbers[name] = None if name in numbers else number
        return numbers


@dataclass(frozen=True)
class Image:
    """A picture of any size, kept as a file of this format.

    A file that has the format is kept as it is. "any" keeps both PNG and JPEG files, and makes
    PNGs of everything else. `quality` is for the JPEGs that are made, and 95 by default.
    """

    __module__ = "stoker"
    kind = "image"

    format: ImageFormat = "any"
    quality: int | None = None

    def __post_init__(self) -> None:
        one_of("format", self.format, ("any", "png", "jpeg"))
        if self.quality is not None:
            if self.format != "jpeg":
                raise ValueError("quality goes with format='jpeg'; other images are lossless")
            vars(self).update(quality=whole("quality", self.quality, 1, 100))


@dataclass(frozen=True)
class Text:
    """A string of any length."""

    __module__ = "stoker"
    kind = "text"


@dataclass(frozen=True)
class Bytes:
    """Bytes of any length."""

    __module__ = "stoker"
    kind = "bytes"


Feature = Tensor | ClassLabel | Image | Text | Bytes
Schema = Mapping[str, Feature]

FEATURES: dict[str, Any] = {each.kind: each for each in (Tensor, ClassLabel, Image, Text, Bytes)}


def checked_schema(schema: Schema) -> dict[str, Feature]:
    if not isinstance(schema, Mapping) or not schema:
        raise TypeError("a schema is a dict of fields, such as {'image': stoker.Image()}")
    folders: dict[str, str] = {}
    for name, feature in schema.items():
        check_name(name)
        if not isinstance(feature, Feature):
            raise TypeError(
                f"field {name!r} must be a stoker.Tensor(...), ClassLabel(...), Image(), Text() or "
                f"Bytes(), not {feature!r}"
            )
        other = folders.setdefault(unicodedata.normalize("NFD", name).casefold(), name)
        if other != name:
            raise ValueError(f"{other!r} and {name!r} are one folder on some disks; rename one")
    if schema.get("key", Text()) != Text():
        raise ValueError("the field 'key' names each sample, so it must be stoker.Text()")
    return dict(schema)


def check_name(name: object) -> None:
    if name == "index":
        raise ValueError("every dataset has its own field 'index'; give this one another name")
    if (
        not isinstance(name, str)
        or not _NAME.fullmatch(name)
        or name.casefold() == "zarr.json"
        or len(name.encode()) > _MAX_NAME_BYTES
    ):
        raise ValueError(
            f"{name!r} cannot name a field, which is a folder: use up to {_MAX_NAME_BYTES} bytes "
            "of letters, digits and '_', and after the first also '-', '.' and spaces, other than "
            "'zarr.json' and names that begin with '__'"
        )
