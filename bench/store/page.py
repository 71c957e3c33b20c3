"""The page of the suite `store`."""

from collections.abc import Iterable, Iterator

from bench import report
from bench.process import Result
from bench.report import MEGABYTE, cell
from bench.store import access, compression, iteration
from bench.store.data import BATCHES, DATASETS
from bench.store.sides import PACKAGES, SUBJECT

PLACES = ("local", "remote")
BULK = (access.READ_WHOLE, access.READ_BATCHES, access.WRITE_WHOLE, access.WRITE_BATCHES)
BULK += (access.WRITE_TRANSACTION,)
# Each task's title, and the least that Stoker aims for, over the fastest peer.
ACCESS_TARGETS = {
    access.READ_WHOLE: ("whole reads", 1.5),
    "256": ("random batches of 256", 3),
    access.WRITE_WHOLE: ("whole writes", 1),
    access.WRITE_BATCHES: ("writes in batches", 1),
}
ITERATION_TARGET = 10

METHOD = (
    "Every side stores, and every read gives, an image and an int64 label for each sample. Stoker "
    "has its default settings throughout. A peer tries several layouts for each task, and its "
    "fastest is repeated, in turns with the other sides; the JSON file has them all. "
    "Remote figures are measured once, unless `--full` is given.",
    "A layout is the samples in a chunk or tile, with those in a shard after *in*, and without "
    "compression unless it names zstd. The peers make up to 64 requests at once. Every side "
    "fetches remote images and labels together, Stoker on a second thread. TileDB "
    "is told not to read the gaps between local tiles.",
    "Every side syncs what it writes: Stoker, tensorstore and TileDB by themselves, and "
    "zarr-python through a store that syncs each file and its folder. A write includes creating "
    "the store. In batches, the peers fill whole chunks of arrays that have their final size, and "
    "Stoker appends and commits each batch, which writes its last shard again. With one commit, "
    "the appends are a transaction, and are durable only at its end.",
    "Library caches are off, Stoker's disk cache too, and local files are in the page cache. "
    "Whole reads and reads in batches include opening the store, and random batches do not. "
    "An open Stoker store keeps the indexes of its shards; the peers' unsharded layouts need none. "
    "A remote dataset for the Loader also keeps each field's last shard, unless that is full. "
    "`malloc` is told to keep freed memory, so the peers reuse buffers as Stoker does.",
    "Stoker verifies a CRC32C of every chunk that it reads. No peer verifies any of its data here: "
    "each could be given a checksum codec, which would slow it.",
    "Everything that is read, or written and read back, or encoded, is compared with the source. "
    "While iterating, that goes for the first and the last batch of each figure.",
    "Iteration is shuffled over all samples locally, and in stored order from S3. The DataLoader "
    "and tf.data fetch a whole batch in one call, from the peer and layout that do so fastest. "
    "Their workers or parallel calls are the best number at prefetch 4, and are started off the "
    "clock. A local pass is timed once it runs steadily, and a remote one from its start, "
    "for three times as long at batch 16. "
    "Prefetch counts batches, for the DataLoader those of each worker. Only batch 16 at "
    "prefetch 4 is measured in every round.",
)


def parts(results: Result, quick: bool) -> Iterator[str]:
    yield "# The store" + ", a trial on a tenth of the data" * quick
    yield _introduction(results)
    measured = results["parts"]
    for place in PLACES:
        if place in measured:
            yield from _access(place, measured[place])
        if f"{place}-iteration" in measured:
            yield from _iteration(place, measured[f"{place}-iteration"])
    if "png" in measured:
        yield from _png(measured["png"])
    yield "## Method"
    yield report.bullets(METHOD)
    yield "## Targets"
    yield "Stoker's rate over the other's. For iteration, each has its best prefetch depth."
    yield report.table(["", "target", *DATASETS], _targets(measured))


def _introduction(results: Result) -> str:
    def described(name: str, shape: list[int], bytes: int) -> str:
        return (
            f"{name}: {shape[0]:,} uint8 arrays of {'x'.join(map(str, shape[1:]))} "
            f"({bytes / MEGABYTE:,.0f} MB), in batches of {shape[0] // BATCHES:,}"
        )

    fashion, photos = (described(name, **results["datasets"][name]) for name in DATASETS)
    return (
        f"The benchmarks of Activeloop's Hub, in samples a second. {fashion}. Decoded crops of "
        f"{photos}, since tensorstore cannot hold files. Remote is MinIO on the same cores, behind "
        f"a proxy that adds {results['delay_seconds'] * 1000:.0f} ms to each request."
    )


def _working(results: Result) -> Result:
    return {name: result for name, result in results.items() if "error" not in result}


def _lead(sides: Result) -> float | None:
    """Over the fastest peer."""
    peers = [result["rate"] for side, result in sides.items() if side != SUBJECT]
    return sides[SUBJECT]["rate"] / max(peers) if peers else None


def _access(place: str, datasets: Result) -> Iterator[str]:
    def figure(side: str, sides: Result) -> str:
        if side not in sides:
            return "n/a"
        return cell(sides[side]["rate"]) + f" ({sides[side]['setting']})" * (side != SUBJECT)

    sizes = access.SMALL_SIZES[place == "remote"]
    titles = {task: task for task in BULK}
    titles |= {str(size): f"random batches of {size}" for size in sizes}
    yield f"## {place.capitalize()} reads and writes"
    for name, result in _working(datasets).items():
        tasks = result["tasks"]
        rows = (
            [title, *(figure(s, tasks[task]) for s in PACKAGES), cell(_lead(tasks[task]), 2, "x")]
            for task, title in titles.items()
        )
        yield report.table([name, *PACKAGES, "Stoker over the fastest peer"], rows)
        if missing := [side for side in PACKAGES if side not in tasks[access.READ_WHOLE]]:
            yield f"Not installed: {', '.join(missing)}."
    yield report.failures(datasets)


def _iteration(place: str, result: Result) -> Iterator[str]:
    yield f"## {place.capitalize()} iteration"
    yield "In brackets are the threads, workers or parallel calls."
    for name, stores in result["stores"].items():
        rows = [["the best store", "", *stores.values()]]
        for framework in _working(result["frameworks"]).values():
            rows += _feed_rows(framework["datasets"][name])
        yield report.table([name, "prefetch", *(f"batch {size}" for size in stores)], rows)
    yield report.failures(result["frameworks"])


def _feed_rows(sizes: Result) -> Iterator[list[str]]:
    depths = [str(depth) for depth in sorted(iteration.DEPTHS)]
    for feed in sizes[str(iteration.TARGET_SIZE)][depths[0]]:
        for depth in depths:
            cells = (size[depth][feed] for size in sizes.values())
            figures = (f"{cell(each['rate'])} ({each['setting']})" for each in cells)
            yield [feed if depth == depths[0] else "", depth, *figures]


def _png(datasets: Result) -> Iterator[str]:
    yield "## PNG"
    for name, result in _working(datasets).items():
        pillow = result["sides"][compression.PILLOW]
        rows = (
            [
                side,
                cell(own["rate"]),
                cell(own["rate"] / pillow["rate"], 2, "x"),
                cell(own["bytes"]),
                cell(100 * own["bytes"] / pillow["bytes"], 1, "%"),
            ]
            for side, own in result["sides"].items()
        )
        title = f"{result['images']:,} of {name}"
        yield report.table([title, "images/s", "speed", "bytes an image", "size"], rows)
    for library in {result["zlib_ng"] for result in _working(datasets).values()}:
        deflater = f"zlib-ng {library}" if library else "zlib"
        yield f"On one thread unless it says otherwise. Pillow deflates with {deflater}."
    yield report.failures(datasets)


def _target(title: str, least: float | None, ratios: Iterable[float | None]) -> list[str]:
    def judged(ratio: float | None) -> str:
        return cell(ratio, 2, "x") + ", missed" * bool(least and ratio and ratio < least)

    return [title, f"{least}x" if least else "none", *map(judged, ratios)]


def _targets(measured: Result) -> Iterator[list[str]]:
    for place in (place for place in PLACES if place in measured):
        tasks = [measured[place][name].get("tasks") for name in DATASETS]
        for task, (title, least) in ACCESS_TARGETS.items():
            ratios = (each and _lead(each[task]) for each in tasks)
            yield _target(f"{place} {title}, over the fastest peer", least, ratios)
    if "png" in measured:
        encoders = [measured["png"][name].get("sides") for name in DATASETS]
        for figure, title, least in (("rate", "speed", 1), ("bytes", "size", None)):
            ratios = (e and e[SUBJECT][figure] / e[compression.PILLOW][figure] for e in encoders)
            yield _target(f"PNG {title} on one thread, over Pillow's", least, ratios)
    for place in (place for place in PLACES if f"{place}-iteration" in measured):
        torch = measured[f"{place}-iteration"]["frameworks"]["torch"]
        yield from _iteration_targets(place, torch["datasets"]) if "datasets" in torch else ()


def _iteration_targets(place: str, datasets: Result) -> Iterator[list[str]]:
    size = str(iteration.TARGET_SIZE)

    def best(name: str, feed: str) -> float:
        return max(feeds[feed]["rate"] for feeds in datasets[name][size].values())

    for feed in datasets[DATASETS[0]][size][str(iteration.DEPTHS[0])]:
        if feed != SUBJECT:
            ratios = (best(name, SUBJECT) / best(name, feed) for name in DATASETS)
            yield _target(f"{place} batches of {size}, beside the {feed}", ITERATION_TARGET, ratios)
