"""Single values of an annotation file, as the many tools that write one spell them."""

from __future__ import annotations

import re
from typing import Any

Entry = dict[str, Any]
Id = int | str

_WHOLE_NUMBER = re.compile(r"0|-?[1-9][0-9]{0,17}")
_FLAGS = {"": 0, "0": 0, "false": 0, "1": 1, "true": 1}
# What a converter of values raises, each of which stands for a value of the wrong form.
WRONG_FORM = (TypeError, ValueError, OverflowError)


def wrong(name: str, value: object, wanted: str) -> ValueError:
    if value is None:
        return ValueError(f'it has no "{name}"')
    return ValueError(f'its "{name}" must be {wanted}, not {value!r:.80}')


def id_of(entry: Entry, name: str) -> Id:
    """7, 7.0 and "7" are one id. Any other string is an id of its own."""
    value = entry.get(name)
    if isinstance(value, str):
        return int(value) if _WHOLE_NUMBER.fullmatch(value) else value
    if isinstance(value, float) and value.is_integer():
        value = int(value)
    if type(value) is not int:
        raise wrong(name, value, "a whole number or a string")
    return value if abs(value) < 2**63 else str(value)


def number_of(entry: Entry, name: str, default: float) -> float:
    value = entry.get(name)
    try:
        return default if value is None or value == "" else float(value)
    except WRONG_FORM:
        raise wrong(name, value, "a number") from None


def numbers_of(entry: Entry, name: str) -> list[float]:
    value = entry.get(name)
    try:
        if isinstance(value, list):
            return list(map(float, value))
    except WRONG_FORM:
        pass
    raise wrong(name, value, "a list of numbers")


def flag_of(entry: Entry, name: str) -> int:
    value = entry.get(name) or 0
    flag = _FLAGS.get(value.lower()) if isinstance(value, str) else value
    if flag not in (0, 1):
        raise wrong(name, value, "0 or 1")
    return int(flag)


def text_of(entry: Entry, name: str) -> str:
    value = entry.get(name)
    if not isinstance(value, str):
        raise wrong(name, value, "a string")
    return value
