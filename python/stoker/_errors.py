"""Stoker's exceptions."""

import zlib


class BadSampleError(ValueError):
    """A sample's data is damaged, missing or past a limit."""

    __module__ = "stoker"


class StorageError(OSError):
    """A file cannot be read, or changed after it was indexed. It is never skipped."""

    __module__ = "stoker"


class StoreLockedError(StorageError):
    """Another writer has the store open, or has taken it over."""

    __module__ = "stoker"


class UndecodableError(Exception):
    """From the hook's own decoders. Users see a BadSampleError, which their callables may also
    raise; only this one may be skipped."""


class UnreadableError(OSError):
    """From the hook's own reading. Users see a StorageError."""

    def explain(self, name: str) -> tuple[object, ...]:
        """That error's arguments."""
        *code, cause = self.args
        return *code, f"{name}: {cause}"


def raise_if_out_of_memory(error: Exception) -> None:
    """For a handler that would blame the data. zlib reports it as it does damage, by a number."""
    if isinstance(error, MemoryError):
        raise error
    if isinstance(error, zlib.error) and str(error).startswith("Error -4 "):
        raise MemoryError from error
