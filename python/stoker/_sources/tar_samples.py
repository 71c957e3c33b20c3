"""Members into samples by WebDataset's rules, and their extensions into fields."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from stoker._files import Strings
from stoker._source import Indices
from stoker._sources import strings
from stoker._sources.names import is_video, kind_of
from stoker._sources.tar_listing import SIZE_MASK, TAG_SHIFT, Listing, Numbers, Part, group

MAX_FIELDS = 1024

_ONE_EACH = 'pass layout="folders" if every picture is a sample of its own'


@dataclass(frozen=True, eq=False)
class Samples:
    """The samples of one shard."""

    keys: Strings
    ends: NDArray[np.uint64]
    members: NDArray[np.void]  # sample by sample; a tag is a place in `counts`
    counts: dict[str, int]  # how many samples have each extension
    # Names a sample with several pictures, if there is one; "plain" ones have no inner dot.
    several_pictures: str | None = None
    several_plain: str | None = None


def group_by_key(listing: Listing) -> Samples:
    samples, keys = group(listing.names, Part.KEY)
    tags, table = group(listing.names, Part.EXTENSION)
    _check_field_count(len(table), listing.shard)
    extensions = strings.unpack(table)
    if _first_repeat(samples, tags) is not None:
        samples, keys = _split_recurring(listing, samples, keys, tags)
    members = listing.members.copy()
    members["size_and_tag"] |= tags.astype(np.uint64) << TAG_SHIFT

    def with_several(candidates: list[str]) -> str | None:
        if len(candidates) < 2:
            return None
        chosen = np.array([extension in candidates for extension in extensions])[tags]
        sample = int(np.argmax(np.bincount(samples[chosen]) > 1))
        found = [extensions[tag] for tag in tags[chosen & (samples == sample)][:4]]
        described = f"{keys[sample]!r} in {listing.shard} has {' and '.join(found)}"
        return described if len(found) > 1 else None

    return Samples(
        keys,
        np.cumsum(np.bincount(samples), dtype=np.uint64),
        members[np.argsort(samples, kind="stable")],
        dict(zip(extensions, np.bincount(tags).tolist(), strict=True)),
        with_several(_pictures(extensions)),
        with_several(_plain(_pictures(extensions))),
    )


def unify_fields(shards: Sequence[Samples], first_shard: str) -> dict[str, Any]:
    """Gives every extension the same tag in all shards, in place, and describes the fields."""
    counts: Counter[str] = Counter()
    for shard in shards:
        counts.update(shard.counts)
    _check_field_count(len(counts), first_shard)
    extensions = sorted(counts)
    tags = {extension: tag for tag, extension in enumerate(extensions)}
    for shard in shards:
        shifted = np.array([tags[extension] for extension in shard.counts], np.uint64) << TAG_SHIFT
        packed = shard.members["size_and_tag"]
        packed[:] = packed & SIZE_MASK | shifted[(packed >> TAG_SHIFT).astype(np.intp)]

    absent: dict[str, str] = {}
    aliases = {
        "image": _choose_image(extensions, shards, absent),
        "label": _choose_label(extensions, absent),
    }
    aliases = {alias: chosen for alias, chosen in aliases.items() if chosen}
    # An extension that is also the name of another field keeps its dot.
    taken = {"key", "index"} | {alias for alias, chosen in aliases.items() if chosen != [alias]}
    names = {name: f".{name}" if name in taken or name in absent else name for name in extensions}
    fields = {names[extension]: [extension] for extension in extensions} | aliases
    if "video" not in fields and (videos := _choose_video(extensions, shards, absent)):
        fields["video"] = videos
    covered = {extension for chosen in aliases.values() for extension in chosen}
    total = sum(len(shard.keys) for shard in shards)
    others = [names[name] for name in extensions if counts[name] == total and name not in covered]
    return {
        "extensions": extensions,
        "fields": fields,
        "default_fields": [*aliases, *others],
        "absent": absent,
    }


def _check_field_count(count: int, shard: str) -> None:
    if count > MAX_FIELDS:
        raise ValueError(
            f"{shard}: the members have over {MAX_FIELDS} different extensions, counting from the "
            f"first dot of each name as WebDataset does; {_ONE_EACH}"
        )


def _pairs(samples: Numbers, tags: Numbers) -> Indices:
    return samples.astype(np.int64) * MAX_FIELDS + tags


def _first_repeat(samples: Numbers, tags: Numbers) -> int | None:
    """A member whose sample already has its extension."""
    pairs = _pairs(samples, tags)
    order = np.argsort(pairs, kind="stable")
    repeats = order[1:][np.diff(pairs[order]) == 0]
    return int(repeats.min()) if len(repeats) else None


def _split_recurring(
    listing: Listing, numbers: Numbers, keys: Strings, tags: Numbers
) -> tuple[Numbers, Strings]:
    """A key that comes again with all its members is another sample, as in WebDataset."""
    starts = np.diff(numbers.astype(np.int64), prepend=-1) != 0
    runs = np.cumsum(starts, dtype=np.uint32) - np.uint32(1)
    run_keys = numbers[starts].astype(np.int64)
    extensions_per_key = np.bincount(np.unique(_pairs(numbers, tags)) // MAX_FIELDS)
    whole = np.bincount(runs) == extensions_per_key[run_keys]
    repeat = _first_repeat(runs, tags)
    if repeat is None and whole.all():
        return runs, strings.take(keys, run_keys)
    name = listing.names[repeat or _first_repeat(numbers, tags) or 0]
    raise ValueError(
        f"{listing.shard}: {name} repeats an extension that its sample already has (case does not "
        "count); rename or remove one of the two"
    )


def _pictures(extensions: list[str]) -> list[str]:
    return [extension for extension in extensions if kind_of(extension)[0] == "image"]


def _plain(extensions: list[str]) -> list[str]:
    return [extension for extension in extensions if "." not in extension]


def _choose_image(
    extensions: list[str], shards: Sequence[Samples], absent: dict[str, str]
) -> list[str]:
    pictures = _pictures(extensions)
    several = next(filter(None, (shard.several_pictures for shard in shards)), None)
    several_plain = next(filter(None, (shard.several_plain for shard in shards)), None)
    if not pictures:
        absent["image"] = "no member has the extension of a picture"
    elif not several:
        return pictures
    elif _plain(pictures) and not several_plain:
        return _plain(pictures)
    else:
        absent["image"] = (
            f"the sample {several_plain or several}, and either could be its image; ask for one "
            f"by its extension, or {_ONE_EACH}"
        )
    return []


def _choose_video(
    extensions: list[str], shards: Sequence[Samples], absent: dict[str, str]
) -> list[str]:
    tags = [tag for tag, extension in enumerate(extensions) if is_video(f".{extension}")]
    videos = [extensions[tag] for tag in tags]
    for shard in shards if len(videos) > 1 else ():
        places = np.flatnonzero(np.isin(shard.members["size_and_tag"] >> TAG_SHIFT, tags))
        if (np.diff(np.searchsorted(shard.ends, places.astype(np.uint64), "right")) == 0).any():
            absent["video"] = f"a sample has several of {', '.join(videos[:4])}; ask for one"
            return []
    return videos


def _choose_label(extensions: list[str], absent: dict[str, str]) -> list[str]:
    classes = [name for name in extensions if f".{name}".endswith((".cls", ".cls2", ".cls.gz"))]
    if "cls" in classes:
        return ["cls"]
    if len(classes) == 1:
        return classes
    if classes:
        absent["label"] = f"{' and '.join(classes)} could each be the label; ask for one of them"
    elif "label" in extensions:
        return ["label"]
    else:
        videos = not _pictures(extensions) and any(is_video(f".{name}") for name in extensions)
        absent["label"] = (
            f'no member ends in .cls; pass layout="{"videos" if videos else "folders"}" if '
            "folders are the classes"
        )
    return []
