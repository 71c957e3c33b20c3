"""What is often found in the place of a picture or a video."""

from __future__ import annotations

_LOOKALIKES = {
    (b"<!doctype html", b"<html", b"<head", b"<body"): "an HTML page, as from a failed download",
    (b"<",): "XML, SVG or HTML",
    (b"{",): "JSON",
    (b"version https://git-lfs",): "a Git LFS pointer, whose file was never fetched",
    (b"%!ps", b"\xc5\xd0\xd3\xc6"): "PostScript, a program that Stoker does not run",
    (b"%pdf",): "a PDF document",
}


def lookalike(contents: bytes) -> str | None:
    start = contents[:256].removeprefix(b"\xef\xbb\xbf").lstrip().lower()
    return next(
        (meaning for signs, meaning in _LOOKALIKES.items() if start.startswith(signs)), None
    )
