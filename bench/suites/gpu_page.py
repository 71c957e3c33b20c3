"""The page of the gpu suite."""

from collections.abc import Iterator
from typing import Any

from bench import report
from bench.job import BATCH_SIZE
from bench.process import Result
from bench.report import cell

MEBIBYTE = 2**20

# Each one's title, and how it is set up.
LOADERS = {
    "stoker": ("Stoker", 'Default settings and `device="cuda"`.'),
    "stoker_nvjpeg": ("Stoker, nvJPEG", 'The same with `decode="gpu"`, whose pixels differ.'),
    "pillow": (
        "DataLoader, Pillow",
        "The usual recipe in one worker a core, with pinned memory, and copied a batch ahead on a "
        "stream of its own.",
    ),
    "torchvision_io": (
        "DataLoader, torchvision.io",
        "`decode_image` and v2 transforms in the workers. uint8 is copied in the same way, and "
        "normalised on the GPU.",
    ),
    "torchvision_nvjpeg": (
        "torchvision, nvJPEG",
        "Workers read the files and draw the crops. `decode_jpeg` takes a whole batch on the GPU, "
        "each crop is resized there, and the batch is flipped and normalised at once.",
    ),
    "dali": ("DALI, GPU", "The mixed decoder that decodes only the crop, and GPU operators."),
}


def parts(results: dict[str, Any], threads: int) -> Iterator[str]:
    rows = results["loaders"]
    yield "# Batches on the GPU"
    yield (
        f"The train recipe, from a folder of {results['images']:,} JPEGs (copies of "
        f"{results['distinct_photos']} photos) to float32 batches of {BATCH_SIZE} on one "
        f"{results['gpu']}, with {threads} threads or workers."
        + " The data does not fit the page cache."
        * (not results["page_cache_warm"])
    )
    yield _rate_table({name: row for name, row in rows.items() if "error" not in row})
    yield report.failures({LOADERS[name][0]: row for name, row in rows.items()})
    yield "" if "dali" in rows else "DALI was not installed, and is not compared."
    yield (
        "Stoker's first epoch is timed from its first `next()`, with the start of nvJPEG and the "
        "pinning of memory. A peer keeps nothing between epochs; it runs without end, and is timed "
        "over whole turns of its workers after the first. GPU memory is beyond the context, and "
        f"includes batches. nvJPEG decoded {rows['stoker_nvjpeg']['share_on_gpu']:.0%} of "
        "Stoker's samples when asked to."
    )
    yield report.bullets(f"**{LOADERS[name][0]}.** {LOADERS[name][1]}" for name in rows)
    yield "## Threads"
    yield "Images/s, of one round below the last row. Every core stays open to the process."
    yield _scaling_table(results["scaling"] | {threads: rows})
    yield "## Feeding a ResNet-50"
    yield (
        "Training in bfloat16 with channels last, in one round. The idle share is one less the "
        "ratio of a step on a batch that stays on the GPU to a step that the loader feeds, so it "
        "includes the GPU time that the loader itself takes. Stoker is in its first epoch."
    )
    yield _idle_table(results["idle"])
    if results["differences"]:
        yield "## nvJPEG's pixels"
        yield 'How far `decode="gpu"` is from the default, in levels of 255, on the same photos.'
        yield _difference_table(results["differences"])


def _rate(row: Result, epoch: str = "later") -> float:
    return float(row[epoch]["images_per_second"])


def _rate_table(rows: dict[str, Result]) -> str:
    def ratio(rate: float, peer: str) -> str:
        return cell(rate / _rate(rows[peer]) if peer in rows else None, 1, "x")

    def line(name: str, epoch: str) -> list[str]:
        row, rate = rows[name], _rate(rows[name], epoch)
        title = LOADERS[name][0] + f", {epoch} epoch" * ("first" in row)
        beyond = row.get("beyond_batches")
        return [
            title + "s" * title.endswith("later epoch"),
            cell(rate),
            ratio(rate, "pillow"),
            ratio(rate, "torchvision_nvjpeg"),
            cell(row[epoch]["cpu_microseconds_per_image"]),
            cell(row["gpu_bytes"] / MEBIBYTE),
            "" if beyond is None else cell(beyond / MEBIBYTE),
        ]

    header = ["loader", "images/s", "over Pillow", "over torchvision's nvJPEG", "CPU µs an image"]
    header += ["GPU MiB", "of which not batches"]
    lines = (line(name, when) for name in rows for when in ("first", "later") if when in rows[name])
    return report.table(header, lines)


def _scaling_table(rows: dict[int, dict[str, Result]]) -> str:
    columns = [(name, when) for name in ("stoker", "stoker_nvjpeg") for when in ("first", "later")]
    return report.table(
        ["threads", *(f"{LOADERS[name][0]}, {when}" for name, when in columns)],
        (
            [str(threads), *(cell(_rate(row[name], when)) for name, when in columns)]
            for threads, row in rows.items()
        ),
    )


def _idle_table(rows: dict[str, Result]) -> str:
    def line(row: Result) -> list[str]:
        if "error" in row:
            return [row["error"]]
        steps = (cell(row[name] * 1000, 1) for name in ("step_seconds", "fed_step_seconds"))
        return [*steps, f"{row['idle_share']:.1%}"]

    header = ("loader", "ms a step, alone", "fed", "idle share")
    return report.table(header, ([LOADERS[name][0], *line(row)] for name, row in rows.items()))


def _difference_table(rows: dict[str, Result]) -> str:
    titles = {"whole": "whole photos", "train": "after the train recipe's crop and resize"}
    return report.table(
        ("", "mean", "within 1", "within 3", "most"),
        (
            [
                titles[name],
                cell(row["mean"], 2),
                f"{row['share_within_1']:.2%}",
                f"{row['share_within_3']:.3%}",
                str(row["most"]),
            ]
            for name, row in rows.items()
        ),
    )
