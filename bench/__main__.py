"""The command line."""

import argparse
import importlib
import os
import sys
from pathlib import Path

from bench.job import BATCH_SIZE, RECIPES, BenchError
from bench.loaders import LOADERS
from bench.options import SHARED_DATA, Options
from bench.prepare import default_root
from bench.recipes.paths import PATHS
from bench.store import FASHION_FOLDER, PARTS
from bench.timing import LEAST_TURNS

LEAST_IMAGES = 40 * BATCH_SIZE

SUITES = {
    "loaders": "Stoker beside other loaders (the default)",
    "adapters": "the PyTorch drop-in, JAX and TensorFlow, beside the native loader and torch's",
    "collate": "Arrow tables to tensors, beside Ray Data's default and memcpy",
    "kernels": "resize and normalise alone, beside OpenCV and torchvision",
    "scaling": "one thread against two, CPU time while idle, and memory",
    "reopen": "reopening a very large WebDataset",
    "cloud": "reading from S3 through a delay, beside WebDataset and LitData",
    "store": "the store beside zarr-python, tensorstore, TileDB, DataLoader, tf.data and Pillow",
    "jpeg": "Stoker's JPEG decoder against its libjpeg-turbo path, and the opt-ins",
    "formats": "decoding PNG, WebP, TIFF, BMP and GIF, beside Pillow",
    "tables": "Hugging Face's Parquet and Arrow files, beside tar shards and `datasets`",
    "recipes": "the 57 augmentation recipes of arXiv:2609.06635, beside its seven paths",
    "video": "clips of video, beside torchcodec and decord",
    "gpu": "batches on the GPU, beside torchvision and DALI",
    "transforms": "each transform alone, beside AlbumentationsX",
}
# The options that a page cites with its command.
CITED = ("recipes", "loaders", "parts", "columns", "full", "quick", "paths", "seeds", "batches")


def positive(text: str) -> int:
    if int(text) < 1:
        raise argparse.ArgumentTypeError(f"{text} is not positive")
    return int(text)


def image_count(text: str) -> int | str:
    return text if text == "all" else positive(text)


def make_parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="python -m bench",
        formatter_class=argparse.RawDescriptionHelpFormatter,
        description="suites:\n" + "\n".join(f"  {name:12}{text}" for name, text in SUITES.items()),
    )
    add = parser.add_argument
    add("suite", nargs="?", choices=SUITES, default="loaders")
    add("--data", help="an image folder, or tar shards as a path, glob or brace pattern")
    add(
        "--images",
        type=image_count,
        help=f"images an epoch, or 'all' (default: {LEAST_IMAGES}, more on many cores)",
    )
    add("--rounds", type=positive, default=3, help="interleaved rounds (default: 3)")
    add("--cores", type=positive, help="how many cores to pin to (default: all that are allowed)")
    add("--out", type=Path, default=Path("build/bench"), help="folder for the results")
    add("--name", help="of the files written there (default: after the suite)")
    add("--prepared", type=Path, default=default_root(), help="folder for prepared data")
    add(
        "--recipes",
        nargs="+",
        help=f"for loaders: {', '.join(RECIPES)}, of which the last runs only when named and gets "
        "its own page; for recipes: names from recipes.json, or 'common' (default: all)",
    )
    group = parser.add_argument_group("the loaders, cloud and store suites")
    group.add_argument(
        "--loaders", nargs="+", choices=[*LOADERS, "litdata"], help="run these on every recipe"
    )
    group.add_argument(
        "--full",
        action="store_true",
        help="run every peer on every recipe, for two epochs; for cloud and store, every round",
    )
    parser.add_argument_group("the reopen suite").add_argument(
        "--samples", type=positive, default=10_000_000, help="default: ten million"
    )
    add_store_arguments(parser)
    parser.add_argument_group("the collate suite").add_argument(
        "--columns", nargs="+", type=positive, help="default: 1 to 128, which takes up to 16 GB"
    )
    add_recipes_arguments(parser)
    return parser


def add_store_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument_group(
        "the store suite", "With --quick it takes a tenth of the data, to try the suite out."
    ).add_argument
    add("--parts", nargs="+", choices=PARTS, metavar="PART", help=f"of {', '.join(PARTS)}")
    add("--fashion", type=Path, default=FASHION_FOLDER, help="has Fashion-MNIST's gzipped files")


def add_recipes_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument_group(
        "the recipes suite",
        "Measures the cells that are missing, and reports all that are up to date. To have a cell "
        "measured again, delete its file.",
    ).add_argument
    add("--quick", action="store_true", help="one seed and fewer batches, labelled so")
    add("--paths", nargs="+", choices=PATHS, metavar="PATH", help=f"of {', '.join(PATHS)}")
    add("--seeds", nargs="+", type=positive, help="default: 137 138 139")
    add("--batches", type=positive, help="timed batches, rounded up to whole turns (default: 32)")
    add("--report-only", action="store_true", help="only make the last run's page again")
    add("--cells", type=Path, default=Path("build/bench/cells"), help="folder for the cells")
    add("--catalogue", type=Path, default=SHARED_DATA, help="has recipes.json and coverage.txt")


def cited_command(arguments: argparse.Namespace) -> str:
    words = ["python -m bench", arguments.suite]
    for name in CITED:
        if value := getattr(arguments, name):
            values = value if isinstance(value, list) else [] if value is True else [value]
            words += [f"--{name}", *map(str, values)]
    return " ".join(words)


def make_options(arguments: argparse.Namespace) -> Options:
    allowed = sorted(os.sched_getaffinity(0))
    if (arguments.cores or 0) > len(allowed):
        raise BenchError(f"--cores is {arguments.cores}, but only {len(allowed)} may be used")
    cores = allowed[: arguments.cores]
    # A loader whose workers each make whole batches needs several turns to show its rate.
    images = arguments.images or max(LEAST_IMAGES, LEAST_TURNS * BATCH_SIZE * len(cores))
    return Options(
        command=cited_command(arguments),
        name=arguments.name,
        data=arguments.data,
        images=None if images == "all" else images,
        rounds=arguments.rounds,
        cores=cores,
        out=arguments.out,
        prepared=arguments.prepared.resolve(),
        loaders=arguments.loaders,
        recipes=arguments.recipes,
        full=arguments.full,
        samples=arguments.samples,
        columns=arguments.columns,
        paths=arguments.paths,
        seeds=arguments.seeds,
        batches=arguments.batches,
        quick=arguments.quick,
        report_only=arguments.report_only,
        cells=arguments.cells,
        catalogue=arguments.catalogue,
        parts=arguments.parts,
        fashion=arguments.fashion,
    )


def main() -> None:
    arguments = make_parser().parse_args()
    try:
        importlib.import_module(f"bench.suites.{arguments.suite}").run(make_options(arguments))
    except BenchError as error:
        sys.exit(f"bench: {error}")


if __name__ == "__main__":
    main()
