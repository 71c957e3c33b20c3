"""Decoding formats other than JPEG, beside Pillow."""

import io
import statistics
import time
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from bench import process, report
from bench.job import BenchError
from bench.options import Options
from bench.process import Result

PHOTOS = 12
CALLS = 5
SIDEWAYS = 6

Preparer = Callable[[Image.Image], Image.Image]


def _colour(photo: Image.Image) -> Image.Image:
    return photo


def _grey(photo: Image.Image) -> Image.Image:
    return photo.convert("L")


def _bilevel(photo: Image.Image) -> Image.Image:
    return photo.convert("1")


def _palette(photo: Image.Image) -> Image.Image:
    return photo.quantize(method=Image.Quantize.FASTOCTREE)


def _alpha(photo: Image.Image) -> Image.Image:
    return Image.merge("RGBA", [*photo.split(), Image.radial_gradient("L").resize(photo.size)])


def _wide(photo: Image.Image) -> Image.Image:
    return Image.fromarray((np.asarray(photo.convert("F")) * 257).astype(np.uint16))


def _sideways_exif() -> bytes:
    exif = Image.Exif()
    exif[0x0112] = SIDEWAYS
    return exif.tobytes()


# How each case prepares a photo, and the arguments that Pillow saves it with.
CASES: dict[str, tuple[Preparer, dict[str, Any]]] = {
    "PNG, RGB": (_colour, {"format": "PNG"}),
    "PNG, RGB, EXIF orientation 6": (_colour, {"format": "PNG", "exif": _sideways_exif()}),
    "PNG, RGBA": (_alpha, {"format": "PNG"}),
    "PNG, palette": (_palette, {"format": "PNG"}),
    "PNG, grey": (_grey, {"format": "PNG"}),
    "PNG, 1-bit": (_bilevel, {"format": "PNG"}),
    "PNG, 16-bit grey": (_wide, {"format": "PNG"}),
    "WebP, lossy": (_colour, {"format": "WEBP"}),
    "WebP, lossy with alpha": (_alpha, {"format": "WEBP"}),
    "WebP, lossless": (_colour, {"format": "WEBP", "lossless": True, "method": 1}),
    "TIFF, uncompressed": (_colour, {"format": "TIFF"}),
    "TIFF, LZW": (_colour, {"format": "TIFF", "compression": "tiff_lzw"}),
    "TIFF, deflate": (_colour, {"format": "TIFF", "compression": "tiff_adobe_deflate"}),
    "TIFF, grey": (_grey, {"format": "TIFF"}),
    "TIFF, 16-bit grey": (_wide, {"format": "TIFF"}),
    "BMP": (_colour, {"format": "BMP"}),
    "BMP, palette": (_palette, {"format": "BMP"}),
    "GIF": (_palette, {"format": "GIF"}),
    "PPM": (_colour, {"format": "PPM"}),
}


def _encode(photo: Image.Image, case: str) -> bytes:
    prepare, arguments = CASES[case]
    file = io.BytesIO()
    prepare(photo).save(file, **arguments)
    return file.getvalue()


def _pillow(encoded: bytes) -> NDArray[Any]:
    """It leaves a sideways image as it is, which is less work than Stoker does."""
    return np.asarray(Image.open(io.BytesIO(encoded)).convert("RGB"))


def _seconds(decode: Callable[[bytes], Any], encoded: bytes) -> float:
    start = time.thread_time()
    decode(encoded)
    return time.thread_time() - start


def measure(case: str, photos: list[str]) -> Result:
    """Times the two in turns, in a process of their own. The figures are means over the photos."""
    import stoker

    images = [Image.open(io.BytesIO(bytes.fromhex(each))).convert("RGB") for each in photos]
    decoders = {"stoker": stoker.decode, "pillow": _pillow}
    microseconds = dict.fromkeys(decoders, 0.0)
    for encoded in (_encode(image, case) for image in images):
        same = np.array_equal(stoker.decode(encoded, exif=False), _pillow(encoded))
        if not same and CASES[case][0] is not _wide:
            raise BenchError("its pixels differ from Pillow's")
        calls: dict[str, list[float]] = {name: [] for name in decoders}
        for turn in range(CALLS):
            for name in report.rotated(list(decoders), turn):
                calls[name].append(_seconds(decoders[name], encoded))
        for name, seconds in calls.items():
            microseconds[name] += statistics.median(seconds) * 1e6 / len(images)
    pixels = statistics.mean(image.width * image.height for image in images)
    return {"microseconds": microseconds, "pixels": pixels}


def run(options: Options) -> None:
    photos = [photo.read().hex() for photo in options.dataset().photos[:PHOTOS]]
    rounds: dict[str, list[Result]] = {case: [] for case in CASES}
    for turn in range(options.rounds):
        report.progress(f"round {turn + 1}")
        for case in report.rotated(list(CASES), turn):
            arguments = {"case": case, "photos": photos}
            rounds[case].append(process.call(f"{__name__}:measure", arguments, options.cores[:1]))
    rows = {case: report.medians(results) for case, results in rounds.items()}
    lines = (_line(case, row) for case, row in rows.items() if "error" not in row)
    parts = [
        "# Formats other than JPEG",
        f"CPU time on one thread, as a mean over {len(photos)} photos that Pillow saved in each "
        'format: `stoker.decode(bytes)` beside `np.asarray(Image.open(...).convert("RGB"))`.',
        report.table(("µs an image", "Stoker", "Pillow", "speed"), lines),
        report.failures(rows),
    ]
    report.publish("formats", options, {"photos": len(photos), "cases": rows}, parts)


def _line(case: str, row: Result) -> list[str]:
    ours, theirs = row["microseconds"]["stoker"], row["microseconds"]["pillow"]
    return [case, report.cell(ours), report.cell(theirs), report.cell(theirs / ours, 2, "x")]
