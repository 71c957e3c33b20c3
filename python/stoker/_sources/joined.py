"""Several datasets, one after the other, as one source."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence

import numpy as np

from stoker._source import IDENTITY, Indices, Source
from stoker._sources.index import fingerprint
from stoker._sources.joined_fields import JoinedFields, Labels

# A source, and which of its samples are taken if not all.
Part = tuple[Source, Indices | None]


def opened_sources(source: Source) -> Sequence[Source]:
    return source.layout.sources if isinstance(source, JoinedSource) else [source]


class Layout:
    """Which sample of which opened source each joined sample is. Parts may share a source."""

    def __init__(self, parts: Sequence[Part]) -> None:
        self.sources = list(
            dict.fromkeys(each for part, _ in parts for each in opened_sources(part))
        )
        numbers = {source: number for number, source in enumerate(self.sources)}
        sizes = [source.size if taken is None else len(taken) for source, taken in parts]
        self.bounds = np.cumsum([0, *sizes], dtype=np.int64)
        self._source_of = np.array([numbers.get(source, -1) for source, _ in parts], np.int64)
        self._nested = {
            part: (source.layout, np.array([numbers[each] for each in opened_sources(source)]))
            for part, (source, _) in enumerate(parts)
            if isinstance(source, JoinedSource)
        }
        # All subsets' samples are in one table, so that a batch costs the same for many parts.
        subsets = [np.empty(0, np.int64) if taken is None else taken for _, taken in parts]
        self._taken = np.concatenate(subsets)
        self._taken_starts = np.cumsum([0, *map(len, subsets)], dtype=np.int64)
        self._is_subset = np.array([taken is not None for _, taken in parts])

    def parts_of(self, samples: Indices) -> Indices:
        return np.searchsorted(self.bounds[1:], samples, side="right").astype(np.int64)

    def find(self, samples: Indices) -> tuple[Indices, Indices]:
        """Each sample's place among `sources`, and its number there."""
        parts = self.parts_of(samples)
        sources, found = self._source_of[parts], samples - self.bounds[parts]
        slots = self._is_subset[parts]
        found[slots] = self._taken[self._taken_starts[parts[slots]] + found[slots]]
        for part in set(parts[sources < 0].tolist()):
            (layout, numbers), slots = self._nested[part], parts == part
            inner, found[slots] = layout.find(found[slots])
            sources[slots] = numbers[inner]
        return sources, found


class JoinedSource(Source):
    """Has the fields that all its parts have. `part_field` tells which part a sample is of."""

    def __init__(self, parts: Sequence[Part], labels: Labels, part_field: str | None) -> None:
        self.layout = Layout(parts)
        sources = self.layout.sources
        fields = JoinedFields(sources, self.layout.find, labels)
        if part_field in (*fields.columns, *IDENTITY):
            raise ValueError(
                f"the data has a field {part_field!r} of its own; give part_field= another name "
                "for the one that tells the parts apart"
            )
        self.size = int(self.layout.bounds[-1])
        self.identity = IDENTITY if part_field is None else (*IDENTITY, part_field)
        self.columns = fields.columns
        self.default_fields = fields.defaults
        held = {name for each in sources for name in (*each.default_fields, *each.unbatched)}
        self.unbatched = sorted(held.difference(self.default_fields))
        self.absent = fields.absent
        self.classes = fields.classes
        self.field_classes = fields.field_classes
        self.has_keys = any(source.has_keys for source in sources)
        self.targets = fields.targets
        self.ignored = dict(sum((Counter(source.ignored) for source in sources), Counter()))
        known = [source.fingerprint_of(taken) for source, taken in parts]
        self.fingerprint = fingerprint(
            [(name, None if taken is None else len(taken)) for name, taken in known],
            [taken for _, taken in known if taken is not None],
        )

    def keys(self, samples: Indices) -> list[str]:
        sources, found = self.layout.find(samples)
        names = np.empty(len(samples), object)
        for source in set(sources.tolist()):
            names[sources == source] = self.layout.sources[source].keys(found[sources == source])
        return list(names)

    def numbers(self, name: str, samples: Indices) -> Indices:
        return self.layout.find(samples)[1] if name == "index" else self.layout.parts_of(samples)

    def locate(self, sample: int) -> str:
        (source,), (found,) = self.layout.find(np.array([sample]))
        return str(self.layout.sources[source].locate(int(found)))

    def repair(self) -> bool:
        repaired = [source.repair() for source in self.layout.sources]
        return any(repaired)
