"""Any dataset's samples, one by one, and from there to batches of columns."""

from __future__ import annotations

import copy
import io
import os
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from stoker._loader import Loader
from stoker._pixels import is_pillow, is_tensor
from stoker._store.inference import Known, could_be_pixels, is_picture
from stoker._store.pictures import unread_jpeg
from stoker._store.schema import NUMBER, ClassLabel, Feature, Image
from stoker._store.values import BYTES, as_array

BATCH_BYTES = 16 << 20
# The first sample's size says little of the others'.
MOST_VARIABLE_ROWS = 128
_MOST_ROWS = 1024
_PILLOW_PIXEL_BYTES = 4
_USUAL_FILE_BYTES = 128 << 10

Sample = dict[str, Any]
Columns = dict[str, Any]
Map = Callable[..., Mapping[str, Any]]


def _is(value: object, package: str, name: str) -> bool:
    """Of exactly that class: a subclass may give other samples. Imports nothing."""
    kind = type(value)
    return kind.__name__ == name and kind.__module__.partition(".")[0] == package


def is_table(dataset: Any) -> bool:
    """Of pandas, polars or pyarrow, which iterate over columns or batches rather than samples."""
    has_columns = hasattr(dataset, "columns") or hasattr(dataset, "schema")
    return hasattr(dataset, "__arrow_c_stream__") and has_columns


def samples_of(dataset: Any, as_files: bool) -> tuple[Iterable[Any], Known]:
    """And what the dataset says of its fields. `as_files` asks for pictures undecoded, where a
    dataset is known to have files."""
    inner, indices = dataset, None
    while _is(inner, "torch", "Subset"):
        indices = inner.indices if indices is None else [inner.indices[n] for n in indices]
        inner = inner.dataset
    known: dict[str, Feature] = {}
    from_torchvision = type(inner).__module__.startswith("torchvision.")
    if from_torchvision and getattr(inner, "classes", None) and inner.target_transform is None:
        names = [name if isinstance(name, str) else name[0] for name in inner.classes]
        known["label"] = ClassLabel(names)
    if as_files and _is_plain_folder(inner):
        found = inner.samples if indices is None else (inner.samples[n] for n in indices)
        return ((Path(path), label) for path, label in found), known | {"image": Image()}
    if _is(dataset, "datasets", "Dataset") or _is(dataset, "datasets", "IterableDataset"):
        return _from_hugging_face(dataset, as_files)
    return _each_sample(dataset), known


def _is_plain_folder(dataset: Any) -> bool:
    return (
        (_is(dataset, "torchvision", "ImageFolder") or _is(dataset, "torchvision", "ImageNet"))
        and dataset.transform is None
        and dataset.target_transform is None
        and getattr(dataset.loader, "__module__", "") == "torchvision.datasets.folder"
    )


def _from_hugging_face(dataset: Any, as_files: bool) -> tuple[Iterable[Any], Known]:
    known: dict[str, Feature | np.dtype[Any]] = {}
    if getattr(dataset, "format", {}).get("type") == "custom":
        return dataset, known
    for name, feature in (dataset.features or {}).items():
        if _is(feature, "datasets", "ClassLabel"):
            known[name] = ClassLabel(feature.names)
        elif as_files and _is(feature, "datasets", "Image") and feature.mode is None:
            dataset, known[name] = dataset.cast_column(name, type(feature)(decode=False)), Image()
        elif (dtype := _declared_type(feature)) is not None:
            known[name] = dtype
    return dataset, known


def _declared_type(feature: Any) -> np.dtype[Any] | None:
    """Of a feature's numbers, which its samples give as Python's."""
    while hasattr(feature, "feature"):  # a list
        feature = feature.feature
    name = str(getattr(feature, "dtype", ""))
    return np.dtype(name) if NUMBER.fullmatch(name) else None


def _each_sample(dataset: Any) -> Iterable[Any]:
    # Like a dict, a group of arrays would give its names. A pandas Series gives its values.
    has_names = isinstance(dataset, Iterable) and callable(getattr(dataset, "keys", None))
    if isinstance(dataset, (str, os.PathLike, *BYTES)) or (
        has_names and getattr(dataset, "ndim", None) != 1
    ):
        raise TypeError(
            f"a {type(dataset).__name__} is no dataset; pass stoker.open(...) of a path or of a "
            "dict of columns"
        )
    is_loader = isinstance(dataset, Loader) or type(dataset).__name__.endswith("DataLoader")
    if is_loader and any(getattr(dataset, name, None) for name in ("batch_size", "batch_sampler")):
        raise TypeError(
            "a loader gives batches, and each would become one row; pass its dataset, or a "
            "DataLoader with batch_size=None"
        )
    if isinstance(dataset, Iterable):
        return dataset
    if not hasattr(dataset, "__len__") or not hasattr(dataset, "__getitem__"):
        raise TypeError(f"a dataset is iterable or has a length, unlike a {type(dataset).__name__}")
    return map(dataset.__getitem__, range(len(dataset)))


def own(value: Any) -> Any:
    """A dataset may fill the same array again for its next sample, or close a picture's file."""
    if isinstance(value, int | float | str | bytes):
        return value
    if isinstance(value, np.ndarray):
        return value.copy()
    if is_tensor(value):
        return value.detach().clone()
    if isinstance(value, Mapping):
        return {name: own(each) for name, each in value.items()}
    if isinstance(value, tuple) and hasattr(value, "_fields"):
        return type(value)(*map(own, value))
    if isinstance(value, list | tuple):
        return (list if isinstance(value, list) else tuple)(map(own, value))
    if is_pillow(value):
        import PIL.Image

        file = unread_jpeg(value)
        return PIL.Image.open(io.BytesIO(file)) if file else value.copy()
    return bytes(value) if isinstance(value, BYTES) else copy.copy(value)


def weight_of(value: Any) -> int:
    """Roughly, the memory that it takes."""
    if isinstance(value, str | bytes):
        return len(value)
    if isinstance(value, list | tuple):
        return sum(map(weight_of, value))
    if isinstance(value, Mapping):
        return sum(map(weight_of, value.values()))
    if is_pillow(value):
        return int(value.width * value.height * _PILLOW_PIXEL_BYTES)
    return _USUAL_FILE_BYTES if isinstance(value, os.PathLike) else getattr(value, "nbytes", 8)


def grouped(samples: Iterable[Any], most: int | None) -> Iterator[list[Any]]:
    group, weight = [], 0
    for sample in samples:
        group.append(sample)
        weight += weight_of(sample)
        if weight >= BATCH_BYTES or len(group) == (most or _MOST_ROWS):
            yield group
            group, weight = [], 0
    if group:
        yield group


def named(sample: Any, names: Sequence[str] | None) -> Sample:
    """`names` are for the items of a tuple."""
    if isinstance(sample, Mapping):
        return dict(sample)
    if hasattr(sample, "_asdict"):
        return dict(sample._asdict())
    items = sample if isinstance(sample, tuple | list) else (sample,)
    if names and len(names) == len(items):
        return dict(zip(names, items, strict=True))
    if len(items) == 2 and _is_image(items[0]) and _is_whole_number(items[1]):
        return {"image": items[0], "label": items[1]}
    raise ValueError(
        f"a sample is a {type(sample).__name__} of {len(items)} unnamed values; give a name for "
        "each in fields=, or have map= return a dict"
    )


def _is_image(value: Any) -> bool:
    is_file = isinstance(value, os.PathLike) or is_picture(value)
    return is_file or could_be_pixels(value) or getattr(value, "ndim", 0) == 3


def _is_whole_number(value: Any) -> bool:
    if getattr(value, "ndim", None) == 0:
        return as_array(value).dtype.kind in "iu"
    return isinstance(value, int)


def as_columns(samples: Sequence[Sample], first: int) -> Columns:
    """`first` is the first one's place in the dataset."""
    names = samples[0].keys()
    for place, sample in enumerate(samples, first):
        if sample.keys() != names:
            raise ValueError(
                f"sample {place} has the fields {[*sample]}, and sample {first} has {[*names]}; "
                "choose with fields= some that all have"
            )
    return {name: [sample[name] for sample in samples] for name in names}
