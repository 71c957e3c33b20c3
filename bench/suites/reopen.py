"""Reopening a very large WebDataset whose index is cached."""

import io
import tempfile
import time
from collections.abc import Iterator
from functools import partial
from pathlib import Path

from PIL import Image

from bench import memory, prepare, process, report
from bench.job import BATCH_SIZE, BenchError
from bench.options import Options
from bench.process import Result
from bench.report import cell

SHARDS = 400
REAL_SHARDS = 4


def _members(shard: int, samples: int) -> Iterator[tuple[str, bytes]]:
    file = io.BytesIO()
    Image.new("RGB", (8, 8), "grey").save(file, "JPEG", optimize=True)
    for index in range(shard * samples, (shard + 1) * samples):
        yield f"{index:09}.cls", str(index % 1000).encode()
        yield f"{index:09}.jpg", file.getvalue()


def _write_shards(samples_a_shard: int, folder: Path) -> None:
    for shard in range(SHARDS):
        path = folder / f"{shard:06}.tar"
        if shard < REAL_SHARDS:
            prepare.write_tar(path, _members(shard, samples_a_shard))
        else:
            path.hardlink_to(folder / f"{shard % REAL_SHARDS:06}.tar")


def measure(pattern: str, samples: int) -> Result:
    """Opens the shards and takes a shuffled batch, in a process of its own."""
    import stoker

    before = memory.private_bytes()
    start = time.perf_counter()
    data = stoker.open(pattern)
    count = len(data)
    opened = time.perf_counter()
    if count != samples:
        raise BenchError(f"the dataset has {count} samples, not {samples}")
    with stoker.Loader(data, BATCH_SIZE, fields=("image", "label"), shuffle=True) as loader:
        next(iter(loader))
        first_batch = time.perf_counter()
        # Taken this late so that whatever opening put off is counted too.
        added = memory.private_bytes() - before
    return {
        "open_seconds": opened - start,
        "first_batch_seconds": first_batch - start,
        "private_bytes_a_sample": added / samples,
    }


def run(options: Options) -> None:
    samples_a_shard = -(-options.samples // SHARDS)
    samples = samples_a_shard * SHARDS
    target = options.prepared / f"reopen-{prepare.FORMAT_VERSION}-{samples}"
    folder = prepare.cached(target, partial(_write_shards, samples_a_shard))
    arguments = {"pattern": f"{folder}/{{000000..{SHARDS - 1:06}}}.tar", "samples": samples}
    with tempfile.TemporaryDirectory(prefix="stoker-bench-") as cache:
        variables = {"STOKER_CACHE_DIR": cache}
        cold, *rounds = (
            process.require(
                process.call(f"{__name__}:measure", arguments, options.cores, variables)
            )
            for _ in range(1 + options.rounds)
        )
        cache_bytes = sum(path.stat().st_size for path in Path(cache).rglob("*") if path.is_file())
    warm = report.medians(rounds)
    header = ("index", "open, s", "open and first batch, s", "private bytes a sample")
    parts = [
        "# Reopening a large dataset",
        f"{samples:,} samples of a tiny JPEG and a label, in {SHARDS} shards. To spare the disk "
        f"the shards are hard links to {REAL_SHARDS} files, so building the index is quicker here "
        f"than on real data. The cache folder holds {cache_bytes / samples:.1f} bytes a sample.",
        report.table(header, [_row("built, one run", cold), _row("cached", warm)]),
    ]
    results = {"samples": samples, "shards": SHARDS, "real_shards": REAL_SHARDS}
    results |= {"cache_bytes": cache_bytes, "cold": cold, "warm": warm, "each_round": rounds}
    report.publish("reopen", options, results, parts)


def _row(title: str, figures: Result) -> list[str]:
    return [
        title,
        cell(figures["open_seconds"], 3),
        cell(figures["first_batch_seconds"], 3),
        cell(figures["private_bytes_a_sample"], 1),
    ]
