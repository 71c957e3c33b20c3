"""How a command ends: with a report or an error, and an exit code."""

from __future__ import annotations

import enum
from dataclasses import dataclass
from typing import Any

from stoker._errors import BadSampleError


class Status(enum.IntEnum):
    """In lower case, the names are the kinds of error in JSON."""

    SUCCESS = 0
    BAD_SAMPLES = 1
    USAGE = 2
    NO_DATASET = 3
    STORAGE = 4
    FAULT = 70
    INTERRUPTED = 130
    CLOSED_PIPE = 141


@dataclass(frozen=True)
class Report:
    """The same facts for programs and for people. Neither may hold a secret, such as a raw URL."""

    document: dict[str, Any]
    lines: list[str]
    status: Status = Status.SUCCESS
    error: str | None = None  # why the command could not do all of its work


class CommandError(Exception):
    """A failure that is told in one line."""

    def __init__(self, message: str, status: Status = Status.USAGE) -> None:
        super().__init__(message)
        self.status = status


# The first row that fits decides.
_STATUSES: tuple[tuple[Any, Status], ...] = (
    (KeyboardInterrupt, Status.INTERRUPTED),
    (BrokenPipeError, Status.CLOSED_PIPE),
    (BadSampleError, Status.BAD_SAMPLES),
    (OSError, Status.STORAGE),
    (ValueError | ImportError | NotImplementedError | MemoryError, Status.USAGE),
)


def status_of(error: BaseException) -> Status:
    if isinstance(error, CommandError):
        return error.status
    return next((status for kind, status in _STATUSES if isinstance(error, kind)), Status.FAULT)


def describe_error(error: BaseException) -> str:
    if isinstance(error, KeyboardInterrupt):
        return "interrupted"
    message = str(error) or type(error).__name__
    if isinstance(error, OSError) and error.strerror:
        message = f"{error.filename}: {error.strerror}" if error.filename else error.strerror
    return "; ".join([message, *getattr(error, "__notes__", ())])
