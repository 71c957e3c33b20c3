"""All that the command prints goes through here, where it loses its secrets and control codes."""

from __future__ import annotations

import json
import logging
import os
import re
import sys
import warnings
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any, TextIO

from stoker._cli.report import Report
from stoker._cli.text import printable

_HIDDEN = "***"
_SECRET_NAME = re.compile(r"secret|token|password|credential|sas|key|headers", re.IGNORECASE)
_SECRET_VARIABLE = re.compile(r"(AWS|AZURE|GOOGLE)_\w*(SECRET|TOKEN|KEY)\w*(?<!FILE)")
_SETTING = re.compile(r"(?:--[\w-]+=)?([\w.-]+)=(.*)", re.DOTALL)
_URL_PASSWORD = re.compile(r"(?<=://)[^/\s:]*:[^/\s]*@")
# A question mark without a setting after it is a wildcard.
_URL_QUERY = re.compile(r"(://[^\s?]*)\?[^\s'\"=]*=[^\s'\"]*?(?=[:;,]?(?:[\s'\"]|$))")
# To hide anything shorter would garble other words, and protect nothing.
_SHORTEST_SECRET = 6
# The library's remedies name Python's arguments.
_ARGUMENT = re.compile(r'\b(layout|unpaired|images|storage_option)s?=(?:"(\w+)"|(?=[\s,;.]|$))')


def _secrets_among(words: Sequence[str]) -> list[str]:
    """Taken before parsing, whose errors may quote any word."""
    settings = filter(None, map(_SETTING.fullmatch, words))
    secrets = [each[2] for each in settings if _SECRET_NAME.search(each[1])]
    secrets += (value for name, value in os.environ.items() if _SECRET_VARIABLE.fullmatch(name))
    return sorted((each for each in secrets if len(each) >= _SHORTEST_SECRET), key=len)[::-1]


def _with_options(message: str) -> str:
    return _ARGUMENT.sub(
        lambda found: f"--{found[1].replace('_', '-')} {found[2] or ''}".rstrip(), message
    )


def _write(stream: TextIO | None, lines: Iterable[str]) -> None:
    if stream is not None:
        encoding = stream.encoding or "utf-8"
        for line in lines:
            stream.write(line.encode(encoding, "backslashreplace").decode(encoding) + "\n")
        stream.flush()


class _LogHandler(logging.Handler):
    def __init__(self, warn: Callable[[str], None]) -> None:
        super().__init__(logging.WARNING)
        self._warn = warn

    def emit(self, record: logging.LogRecord) -> None:
        self._warn(record.getMessage())


class Console:
    def __init__(self, words: Sequence[str]) -> None:
        self._json = "--json" in words
        self._secrets = _secrets_among(words)
        self._warnings: list[str] = []

    def show(self, report: Report) -> None:
        error = report.error and _with_options(report.error)
        if self._json:
            document = {**report.document, "warnings": self._warnings}
            if error:
                document["error"] = {"kind": report.status.name.lower(), "message": error}
            _write(sys.stdout, [json.dumps(self._hide_within(document), indent=2)])
        else:
            _write(sys.stdout, map(self._safe, report.lines))
        if error:
            self.complain(f"stoker: error: {error}")

    def complain(self, *lines: str) -> None:
        _write(sys.stderr, map(self._safe, lines))

    @contextmanager
    def showing_warnings(self) -> Iterator[None]:
        handler = _LogHandler(self._warn)
        logging.getLogger().addHandler(handler)
        try:
            with warnings.catch_warnings():
                warnings.showwarning = lambda message, *where, **how: self._warn(str(message))
                yield
        finally:
            logging.getLogger().removeHandler(handler)

    def _warn(self, message: str) -> None:
        if (message := _with_options(message)) not in self._warnings:
            self._warnings.append(message)
            self.complain(f"stoker: warning: {message}")

    def _safe(self, line: str) -> str:
        return printable(self._hide(line))

    def _hide(self, text: str) -> str:
        for secret in self._secrets:
            text = text.replace(secret, _HIDDEN)
        return _URL_QUERY.sub(r"\1", _URL_PASSWORD.sub("", text))

    def _hide_within(self, value: Any) -> Any:
        if isinstance(value, dict):
            return {name: self._hide_within(each) for name, each in value.items()}
        if isinstance(value, list | tuple):
            return [self._hide_within(each) for each in value]
        return self._hide(value) if isinstance(value, str) else value


@contextmanager
def progress(title: str, total: float | None, unit: str) -> Iterator[Callable[[float], object]]:
    """Gives a function that advances a bar, which only a terminal gets."""
    if not (sys.stderr and sys.stderr.isatty()):
        yield lambda amount: None
        return
    from tqdm import tqdm

    with tqdm(desc=printable(title), total=total, unit=unit, unit_scale=True, leave=False) as bar:
        yield bar.update
