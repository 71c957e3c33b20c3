"""One axis of keypoints for all categories, and which of them swap in a mirror."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Iterator, Sequence

import numpy as np
from numpy.typing import NDArray

from stoker._sources.coco.values import Entry, numbers_of

_WORD = re.compile(r"[A-Z]?[^\W\d_A-Z]+|[A-Z]+(?![a-z])|\d+")
# Where a word may name its side, from the surest place on.
_SIDES = tuple(map(re.compile, (r"^(?:left|right)|(?:left|right)$|^[lr]$", "left|right", "^[lr]")))
_OTHER_SIDE = {"left": "right", "right": "left", "l": "r", "r": "l"}
_COLUMNS = 3

# A name's words, and how often its category has had that name so far.
Joint = tuple[tuple[str, ...], int]


def _joints(names: Sequence[str]) -> list[Joint]:
    seen: Counter[tuple[str, ...]] = Counter()
    joints = []
    for name in names:
        words = tuple(word.lower() for word in _WORD.findall(name))
        joints.append((words, seen[words]))
        seen[words] += 1
    return joints


def _mirror_images(joint: Joint) -> Iterator[Joint]:
    words, repeat = joint
    for sides in _SIDES:
        other = tuple(sides.sub(lambda side: _OTHER_SIDE[side[0]], word) for word in words)
        if other != words:
            yield other, repeat


class Skeleton:
    """The joints of every category, in the order in which they are first named."""

    def __init__(self, names: Sequence[Sequence[str]]) -> None:
        self._places: dict[Joint, int] = {}
        self._by_label = [self._place(each) for each in names]

    def read(self, entry: Entry, label: int) -> NDArray[np.float32] | None:
        """An annotation's points, in its category's order."""
        if not entry.get("keypoints"):
            return None
        numbers = numbers_of(entry, "keypoints")
        if not self._by_label[label]:
            self._by_label[label] = self._place([""] * (len(numbers) // _COLUMNS))
        count = len(self._by_label[label])
        if len(numbers) != count * _COLUMNS:
            raise ValueError(
                f'its "keypoints" are {len(numbers)} numbers, but its category has {count} '
                "keypoints, each with x, y and visibility"
            )
        return np.array(numbers, np.float32)

    def gather(
        self, points: Sequence[NDArray[np.float32] | None], labels: Sequence[int]
    ) -> NDArray[np.float32]:
        """The joints that an object lacks are zeros, which COCO takes as not marked."""
        rows = np.zeros((len(points), len(self._places), _COLUMNS), np.float32)
        for row, given, label in zip(rows, points, labels, strict=True):
            if given is not None:
                row[self._by_label[label]] = given.reshape(-1, _COLUMNS)
        return rows

    def mirrored(self) -> list[int]:
        places = self._places
        found = [
            next((places[other] for other in _mirror_images(joint) if other in places), own)
            for joint, own in places.items()
        ]
        return [other if found[other] == own else own for own, other in enumerate(found)]

    def names(self) -> list[str]:
        """In one spelling."""
        return ["".join(words) for words, _ in self._places]

    def _place(self, names: Sequence[str]) -> list[int]:
        return [self._places.setdefault(joint, len(self._places)) for joint in _joints(names)]
