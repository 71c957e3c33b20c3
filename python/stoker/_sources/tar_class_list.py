"""The class names that `stoker pack` keeps in the first member of each shard."""

from __future__ import annotations

import hashlib
import json
import re
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

# WebDataset skips a name of this form. The digest tells whether shards agree, without a read.
MEMBER_NAME = re.compile(r"__stoker_classes_[0-9a-f]{16}__")
_LARGEST = 1 << 28


class ClassList(NamedTuple):
    name: str
    offset: int
    size: int


def class_list_member(classes: Sequence[str]) -> tuple[str, bytes]:
    content = json.dumps(classes).encode()
    return _name_of(content), content


def _name_of(content: bytes) -> str:
    return f"__stoker_classes_{hashlib.sha256(content).hexdigest()[:16]}__"


def name_classes(
    facts: dict[str, Any],
    lists: Sequence[ClassList | None],
    shards: Sequence[str],
    read_first_shard: Callable[[int, int], bytes],
) -> None:
    """Adds "class_names" to the facts, or takes away labels that do not mean one thing."""
    drop_unlike_labels(facts, lists, shards)
    if has_packs_labels(facts) and lists[0] and all(lists):
        name, offset, size = lists[0]
        content = read_first_shard(offset, offset + min(size, _LARGEST))
        facts["class_names"] = _parse(shards[0], name, content)


def has_packs_labels(facts: dict[str, Any]) -> bool:
    return bool(facts["fields"].get("label") == ["cls"])


def drop_unlike_labels(
    facts: dict[str, Any], lists: Sequence[ClassList | None], shards: Sequence[str]
) -> None:
    holders = {each.name: shard for each, shard in zip(lists, shards, strict=True) if each}
    if has_packs_labels(facts) and len(holders) > 1:
        one, other, *_ = holders.values()
        del facts["fields"]["label"]
        facts["default_fields"].remove("label")
        facts["absent"]["label"] = f'{explain_unlike(one, other)}, or ask for "cls"'
        facts["notes"].append(f'there is no "label": {facts["absent"]["label"]}')


def explain_unlike(one: str, other: str) -> str:
    return (
        f"{one} and {other} were packed from different classes, so their numbers differ in "
        "meaning; pack them together"
    )


def _parse(shard: str, name: str, content: bytes) -> list[str]:
    try:
        classes = json.loads(content) if _name_of(content) == name else None
    except (ValueError, RecursionError):
        classes = None
    if not isinstance(classes, list) or not all(isinstance(each, str) for each in classes):
        raise ValueError(f"{shard}: its list of classes is damaged")
    return classes
