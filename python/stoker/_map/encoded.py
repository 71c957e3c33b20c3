"""A stored picture as a map sees it."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from stoker import _core


class Encoded(_core.LazyBytes):
    """A picture's file, which is read only if its bytes are used.

    It serves wherever a bytes-like object does, and has the methods of `bytes`.
    """

    def __init__(self, name: str, read: Callable[[], bytes]) -> None:
        self._name = name
        self._read = read
        self._bytes: bytes | None = None

    def __bytes__(self) -> bytes:
        if self._bytes is None:
            self._bytes = self._read()
        return self._bytes

    def __repr__(self) -> str:
        return f"<the bytes of {self._name!r}>"

    def __reduce__(self) -> tuple[type[bytes], tuple[bytes]]:
        return bytes, (bytes(self),)

    def __deepcopy__(self, memo: object) -> Encoded:
        return self

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_") or not hasattr(bytes, name):
            raise AttributeError(
                f"map= gets {self.__dict__.get('_name')!r} as the bytes of its file, which have no "
                f"{name!r}; stoker.decode() gives its pixels"
            )
        return getattr(bytes(self), name)

    def __bool__(self) -> bool:
        # So that `sample.get("png") or sample["jpg"]` reads neither.
        return True

    def __len__(self) -> int:
        return len(bytes(self))

    def __getitem__(self, index: Any) -> Any:
        return bytes(self)[index]

    def __contains__(self, part: Any) -> bool:
        return part in bytes(self)

    def __add__(self, other: Any) -> bytes:
        return bytes(self).__add__(other)

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, bytes | bytearray | memoryview | Encoded):
            return NotImplemented
        return bytes(self) == bytes(other)

    def __hash__(self) -> int:
        return hash(bytes(self))
