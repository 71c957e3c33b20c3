"""The shards of one dataset, on a disk or behind URLs."""

from __future__ import annotations

import os
from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

from stoker._sources.states import States, read_states, remote_states
from stoker._sources.unpacking import Copies

if TYPE_CHECKING:
    from stoker._remote import RemoteObject


@dataclass(frozen=True, eq=False)
class Shards:
    names: Sequence[str]  # as the user knows them
    paths: Sequence[str]  # absolute, or URLs that are safe to show
    states: States
    copies: Copies
    objects: Sequence[RemoteObject] | None = None

    @classmethod
    def local(cls, names: Sequence[str]) -> Shards:
        here = os.getcwd()
        paths = [os.path.join(here, name) for name in names]
        states = read_states(paths)
        return cls(names, paths, states, Copies(paths, states))

    @classmethod
    def remote(cls, objects: Sequence[RemoteObject]) -> Shards:
        urls = [each.url for each in objects]
        states = remote_states(objects)
        return cls(urls, urls, states, Copies(urls, states, objects), objects)
