"""Numbers, names and tables for people."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from itertools import zip_longest

# os.fsdecode keeps a byte that is not UTF-8 as this code point plus its value.
_RAW_BYTES = 0xDC00
_UNITS = ("B", "kB", "MB", "GB", "TB", "PB")


def _escape(character: str) -> str:
    if 0x80 <= (byte := ord(character) - _RAW_BYTES) <= 0xFF:
        return f"\\x{byte:02x}"
    return character.encode("unicode_escape").decode()


def printable(text: str) -> str:
    """With escapes for whatever a terminal would act on, or could not show."""
    if text.isprintable():
        return text
    return "".join(each if each.isprintable() else _escape(each) for each in text)


def counted(count: int, noun: str, plural: str | None = None) -> str:
    return f"{count:,} {noun if count == 1 else plural or noun + 's'}"


def in_bytes(size: float) -> str:
    power = 0
    while size >= 999.5 and power < len(_UNITS) - 1:
        size /= 1000
        power += 1
    return f"{size:.3g} {_UNITS[power]}"


def table(rows: Iterable[Sequence[str]], indent: str = "") -> list[str]:
    cells = [list(map(printable, row)) for row in rows]
    widths = [max(map(len, column)) for column in zip_longest(*cells, fillvalue="")]
    return [(indent + "  ".join(map(str.ljust, row, widths))).rstrip() for row in cells]
