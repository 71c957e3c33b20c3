"""Which of a loader's fields are mixed, and which cannot be."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from stoker._program import Program
from stoker._selection import Selection
from stoker._targets import refuse_to_misalign
from stoker.transforms._policy.mixing import Mixer


def pictures_to_mix(
    selection: Selection, mixers: Sequence[Mixer], several_views: bool
) -> list[int]:
    """The engine's fields, of which the image is the first."""
    title, main = type(mixers[0]).__name__, selection.main
    if main is None:
        raise ValueError(f"{title} needs an image, and none of the fields asked for is one")
    if several_views:
        raise ValueError(f"{title} cannot mix several views; give transform= one, not a list")
    if selection.fields[selection.places[main][0]].collation == "list":
        raise ValueError(
            f"{title} needs images of one size, and these would come as a list; end the "
            "transform with one that fixes the size, such as Resize((224, 224))"
        )
    asked = selection.asked
    # The boxes are among the targets even if they were not asked for.
    targets = {column: kind for column, kind in selection.targets.items() if column in asked}
    for column, target in targets.items():
        name = asked[column]
        if target not in ("image", "mask"):
            raise ValueError(f"{title} cannot mix the target {name!r}; leave it out of fields=")
        if target == "mask" and not all(mixer.cuts for mixer in mixers):
            raise ValueError(f"MixUp would average the class numbers of {name!r}; use CutMix alone")
    refuse_to_misalign(asked, main, targets, [Program(geometric=True)])
    return [selection.places[column][0] for column in (main, *targets)]


def _default_labels(selection: Selection) -> str | None:
    candidates = {
        column: name
        for column, name in selection.asked.items()
        if column.kind != "image" and column not in selection.targets
    }
    label = selection.source.columns.get("label")
    named = [name for name in candidates.values() if "label" in name.lower()]
    second = selection.columns[1] if selection.as_tuple and len(selection.columns) > 1 else None
    if label is not None and label in candidates:
        return candidates[label]
    if len(named) == 1:
        return named[0]
    if not named and second is not None and second in candidates:
        return candidates[second]
    if candidates or not selection.targets:
        raise ValueError(
            f"cannot tell which of the fields {', '.join(selection.names)} holds the labels to "
            "mix; name it with labels_getter=, or pass labels_getter=None"
        )
    return None


class Labels:
    """Finds the field that holds the labels, and knows how many classes they have."""

    def __init__(self, selection: Selection, mixers: Sequence[Mixer]) -> None:
        self._selection = selection
        getters = [mixer.labels_getter for mixer in mixers]
        self._callables = [getter for getter in getters if callable(getter)]
        self._names = {
            _default_labels(selection) if getter == "default" else getter
            for getter in getters
            if not callable(getter)
        }
        counts = {mixer.num_classes for mixer in mixers} - {None}
        if len(counts) > 1:
            raise ValueError(f"MixUp and CutMix must agree on num_classes, unlike {counts}")
        self._classes = next(iter(counts), None)
        if self._names and (name := self._only(self._names)) is not None:
            self._check(name)

    def find(self, batch: dict[str, Any]) -> str | None:
        given = tuple(map(batch.get, self._selection.names))
        results = [
            getter(given if self._selection.as_tuple else batch) for getter in self._callables
        ]
        name = self._only(self._names | {self._name_of(result, batch) for result in results})
        if name is not None and name not in batch:
            raise ValueError(
                f"the map did not return {name!r} to mix; name the labels in fields=, or pass "
                "labels_getter=None"
            )
        return name

    def classes(self, name: str, as_numbers: bool) -> int | None:
        source = self._selection.source
        known = source.classes and source.columns.get(name, 0) is source.columns.get("label")
        return self._classes or (len(source.classes or ()) if known and as_numbers else None)

    def _only(self, names: set[str | None]) -> str | None:
        if len(names) > 1:
            raise ValueError(f"MixUp and CutMix must agree on the labels, unlike {names}")
        return next(iter(names))

    def _name_of(self, labels: Any, batch: dict[str, Any]) -> str | None:
        name = next((name for name, value in batch.items() if value is labels), None)
        if name is None and labels is not None:
            raise ValueError("labels_getter must return one of the batch's fields, as it is")
        return name

    def _check(self, name: str) -> None:
        if name not in self._selection.names:
            raise ValueError(
                f"labels_getter={name!r} is none of the fields {', '.join(self._selection.names)}"
            )
        column = self._selection.columns[self._selection.names.index(name)]
        if column is not None and column.kind in ("image", "text", "bytes"):
            raise ValueError(f"{name!r} holds no labels to mix; name them with labels_getter=")
        flat = column is None or all(each.row and not each.row.shape for each in column.storages)
        if (flat or (column and column.kind == "integer")) and not self.classes(name, True):
            raise ValueError(f"the data does not list the classes of {name!r}; pass num_classes=")
