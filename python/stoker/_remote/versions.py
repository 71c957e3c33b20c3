"""What tells one version of an object from the next: its ETag, or else when it was written."""

from __future__ import annotations

import os
from collections.abc import Mapping
from typing import Any

_UNKNOWN = "unknown-"
# Matches every version of the right size, for an object whose bytes are checked in another way.
ANY = _UNKNOWN


def describe(meta: Mapping[str, Any]) -> str:
    """If the server gives neither, each opening is a version, so that no cache is trusted."""
    return _stated(meta) or _UNKNOWN + os.urandom(8).hex()


def matches(meta: Mapping[str, Any], size: int, version: str) -> bool:
    return meta["size"] == size and (version.startswith(_UNKNOWN) or _stated(meta) == version)


def _stated(meta: Mapping[str, Any]) -> str:
    # Listings and replies differ in their quotes, and proxies weaken a tag.
    if tag := (meta["e_tag"] or "").removeprefix("W/").strip('"'):
        return tag
    seconds = int(meta["last_modified"].timestamp())
    return f"modified-{seconds}" if seconds else ""
