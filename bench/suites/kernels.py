"""Resize and normalise alone, on one thread."""

import io
import statistics
import time
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from bench import process, report
from bench.job import MEAN, SIZE, STD, VAL_RESIZE
from bench.options import Options
from bench.process import Result

Pixels = NDArray[np.uint8]
Kernels = dict[str, Callable[[], Any]]

CALLS = 2000


def _stoker(large: Pixels, small: Pixels) -> Kernels:
    from stoker import transforms

    resize = transforms.Resize(SIZE)
    normalize = transforms.Compose([transforms.ToTensor(), transforms.Normalize(MEAN, STD)])
    return {"resize": lambda: resize(large), "normalise": lambda: normalize(small)}


def _opencv(large: Pixels, small: Pixels, interpolation: str = "INTER_LINEAR") -> Kernels:
    import cv2

    cv2.setNumThreads(1)
    flag = getattr(cv2, interpolation)

    def normalize() -> NDArray[np.float32]:
        planes = np.empty((3, SIZE, SIZE), np.float32)
        for plane, target, mean, deviation in zip(cv2.split(small), planes, MEAN, STD, strict=True):
            scale, offset = 1 / (255 * deviation), -mean / deviation
            cv2.addWeighted(plane, scale, plane, 0, offset, target, cv2.CV_32F)
        return planes

    return {
        "resize": lambda: cv2.resize(large, (SIZE, SIZE), interpolation=flag),
        "normalise": normalize,
    }


def _opencv_area(large: Pixels, small: Pixels) -> Kernels:
    return {"resize": _opencv(large, small, "INTER_AREA")["resize"]}


def _torchvision(large: Pixels, small: Pixels) -> Kernels:
    import torch
    from torchvision.transforms import v2

    torch.set_num_threads(1)
    # These views are channels-last, the layout that torchvision's uint8 resize is tuned for.
    large_view, small_view = (torch.from_numpy(each).permute(2, 0, 1) for each in (large, small))
    resize = v2.Resize(SIZE)
    steps = [v2.ToDtype(torch.float32, scale=True), v2.Normalize(MEAN, STD, inplace=True)]
    normalize = v2.Compose(steps)
    return {
        "resize": lambda: resize(large_view).permute(1, 2, 0),
        "normalise": lambda: normalize(small_view.contiguous()),
    }


LIBRARIES = {
    "Stoker": _stoker,
    "OpenCV": _opencv,
    "OpenCV, INTER_AREA": _opencv_area,
    "torchvision": _torchvision,
}


def measure(library: str, photo: str) -> Result:
    """Times one library's kernels, in a process of their own."""
    image = Image.open(io.BytesIO(bytes.fromhex(photo))).convert("RGB")
    large = image.resize((VAL_RESIZE, VAL_RESIZE))
    small = np.array(large.resize((SIZE, SIZE), Image.Resampling.BILINEAR))
    expected = {"resize": small, "normalise": ((small / 255 - MEAN) / STD).transpose(2, 0, 1)}
    return {
        name: {
            "microseconds": _median_seconds(kernel) * 1e6,
            "largest_error": float(
                np.abs(np.asarray(kernel()).astype(float) - expected[name]).max()
            ),
        }
        for name, kernel in LIBRARIES[library](np.array(large), small).items()
    }


def _median_seconds(kernel: Callable[[], Any]) -> float:
    times = []
    for _ in range(CALLS):
        start = time.perf_counter()
        kernel()
        times.append(time.perf_counter() - start)
    return statistics.median(times)


def run(options: Options) -> None:
    photo = options.dataset().photos[0].read().hex()
    rounds: dict[str, list[Result]] = {library: [] for library in LIBRARIES}
    for turn in range(options.rounds):
        for library in report.rotated(list(LIBRARIES), turn):
            arguments = {"library": library, "photo": photo}
            rounds[library].append(
                process.call(f"{__name__}:measure", arguments, options.cores[:1])
            )
    rows = {library: report.medians(results) for library, results in rounds.items()}
    header = ("library", "resize, µs", "most levels from Pillow", "normalise, µs", "largest error")
    parts = [
        "# Resize and normalise alone",
        f"One thread, called from Python. Resize is bilinear, on uint8 RGB, from {VAL_RESIZE} to "
        f"{SIZE} pixels a side; OpenCV's is not antialiased, and INTER_AREA is its nearest "
        f"substitute. Normalise takes uint8 HWC of {SIZE} pixels a side to float32 CHW.",
        report.table(header, (_row(name, row) for name, row in rows.items() if "error" not in row)),
        report.failures(rows),
    ]
    report.publish("kernels", options, {"libraries": rows}, parts)


def _row(library: str, row: Result) -> list[str]:
    resize = row["resize"]
    cells = [library, report.cell(resize["microseconds"], 1), report.cell(resize["largest_error"])]
    if normalise := row.get("normalise"):
        cells += [report.cell(normalise["microseconds"], 1), f"{normalise['largest_error']:.0e}"]
    return cells
