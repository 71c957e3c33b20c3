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
from typing import TextIO

from stoker._cli.report import Report
from stoker._cli.text import printable

_HIDDEN = "***"
_SECRET_NAME = re.compile(r"(secret|token|password|credentials?|key|headers)(?![a-z])", re.I)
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
        self._warnings: dict[str, None] = {}  # each once, in order

    def show(self, report: Report) -> None:
        error = report.error and _with_options(report.error)
        if self._json:
            document = {**report.document, "warnings": list(map(self._hide, self._warnings))}
            if error:
                kind = report.status.name.lower()
                document["error"] = {"kind": kind, "message": self._hide(error)}
            _write(sys.stdout, [json.dumps(document, indent=2)])
        else:
            _write(sys.stdout, map(printable, report.lines))
        if error:
            self.complain(f"stoker: error: {error}")

    def complain(self, *lines: str) -> None:
        _write(sys.stderr, (printable(self._hide(line)) for line in lines))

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
            self._warnings[message] = None
            self.complain(f"stoker: warning: {message}")

    def _hide(self, text: str) -> str:
        """For messages, which may quote anything. Results name URLs only in their safe form, and
        must stay exact even where a weak secret is also part of a path."""
        for secret in self._secrets:
            text = text.replace(secret, _HIDDEN)
        return _URL_QUERY.sub(r"\1", _URL_PASSWORD.sub("", text))


@contextmanager
def progress(title: str, total: float | None, unit: str) -> Iterator[Callable[[float], object]]:
    """Gives a function that advances a bar, which only a terminal gets."""
    if not (sys.stderr and sys.stderr.isatty()):
        yield lambda amount: None
        return
    from tqdm import tqdm

    with tqdm(desc=printable(title), total=total, unit=unit, unit_scale=True, leave=False) as bar:
        yield bar.update
