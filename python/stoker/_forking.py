"""Keeps a fork out of the middle of Stoker's own Python work on the workers.

That work imports modules on first use, and a child would wait for ever on an import's lock.
"""

from __future__ import annotations

# Handlers run before a fork in the reverse of their order of import. Logging's takes a lock that a
# worker inside the gate may need, so it must be imported first.
import logging  # noqa: F401
import os
import threading

from stoker import _core

FORKED = (
    "this pass began before a fork, and its threads stayed in the parent process; "
    "iterate over the loader afresh"
)

# In case some other library's handler has done the same.
_LONGEST_WAIT_SECONDS = 10


class _ForkGate:
    """Any number of threads may be inside. A fork shuts it, and waits for them to leave."""

    def __init__(self) -> None:
        self._reset()
        os.register_at_fork(
            before=self._shut, after_in_parent=self._open, after_in_child=self._reset
        )

    def __enter__(self) -> None:
        with self._entrance, self._changed:
            self._inside += 1

    def __exit__(self, *exception: object) -> None:
        with self._changed:
            self._inside -= 1
            self._changed.notify_all()

    def _reset(self) -> None:
        self._entrance = threading.Lock()
        self._changed = threading.Condition()
        self._inside = 0

    def _shut(self) -> None:
        self._entrance.acquire()
        with self._changed:
            self._changed.wait_for(lambda: self._inside == 0, _LONGEST_WAIT_SECONDS)

    def _open(self) -> None:
        self._entrance.release()


# This keeps workers from entering Python at all, so it comes after the gate's wait.
os.register_at_fork(
    before=_core.shut_entrance,
    after_in_parent=_core.open_entrance,
    after_in_child=_core.open_entrance,
)
fork_gate = _ForkGate()
