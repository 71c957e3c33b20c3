"""Samples that are damaged, and files that change under a running loader."""

import functools
import itertools
import logging
import os
import shutil

import numpy as np

from soak.corpus import KINDS, Corpus, every_kind
from soak.scenario import RIGHT, outcome, scenario, tally

# No format could take any of these for a whole file.
DAMAGES = (
    lambda file, rng: b"",
    lambda file, rng: file[: rng.integers(1, 20)],
    lambda file, rng: file[: rng.integers(len(file) // 4, len(file) * 3 // 4)],
    lambda file, rng: file[:-40],
    lambda file, rng: bytes(len(file)),
    lambda file, rng: rng.bytes(len(file)),
    lambda file, rng: file[:12] + bytes(len(file) - 12),
    lambda file, rng: file[len(file) // 2 :],
    lambda file, rng: b"<!DOCTYPE html><html>404 Not Found</html>",
    lambda file, rng: b"version https://git-lfs.github.com/spec/v1\n",
)


class Warnings(logging.Handler):
    def __init__(self):
        super().__init__()
        self.count = 0
        logging.getLogger("stoker").addHandler(self)

    def emit(self, record):
        self.count += 1


def spoil(bad, rng, files):
    for number, damage in zip(sorted(bad), itertools.cycle(DAMAGES)):
        files[number] = damage(files[number], rng)


def check_raising(corpus, order, bad):
    """Every batch before the first bad sample's comes, and then the error."""
    given = []
    with corpus.loader() as loader:
        found = outcome(
            lambda: given.extend(itertools.chain.from_iterable(map(corpus.check, loader)))
        )
    first = min(map(order.index, bad))
    assert (found, given) == ("BadSampleError", order[: first - first % 16]), corpus.kind


def check_tolerating(corpus, order, bad, warnings):
    warnings.count = 0
    with corpus.loader(on_error="skip") as loader:
        assert corpus.numbers(loader) == [each for each in order if each not in bad], corpus.kind
    assert warnings.count == len(bad), f"{corpus.kind} gave {warnings.count} warnings"
    epochs = []
    for threads in (1, 4):
        with corpus.loader(on_error="replace", threads=threads) as loader:
            epochs.append(corpus.numbers(loader))
    assert epochs[0] == epochs[1], f"the substitutes of {corpus.kind} depend on the threads"
    changed = {due for due, given in zip(order, epochs[0], strict=True) if due != given}
    assert changed == bad and bad.isdisjoint(epochs[0]), corpus.kind


@scenario
def bad_samples(run):
    """With 1% of the samples damaged in ten ways, each `on_error` treats exactly those."""
    rng, warnings, total = np.random.default_rng(0), Warnings(), 0
    for kind in KINDS:
        count = run.scaled(1000 if kind == "video" else 8000, 200)
        bad = set(rng.choice(count, max(count // 100, len(DAMAGES)), replace=False).tolist())
        change = functools.partial(spoil, bad, rng)
        corpus = Corpus.write(kind, run.folder, count, change=change)
        with corpus.loader(fields=("index",), clip=None, transform=None) as loader:
            order = [number for (numbers,) in loader for number in numbers.tolist()]
        check_raising(corpus, order, bad)
        check_tolerating(corpus, order, bad, warnings)
        shutil.rmtree(corpus.folder)
        total += len(bad)
    return f"{total:,} damaged samples raised, skipped and replaced"


def replace(path, other):
    shutil.copyfile(other, partial := path.with_name("partial"))
    os.replace(partial, path)


CHANGES = {
    "truncated": lambda path, other: os.truncate(path, path.stat().st_size // 2),
    "emptied": lambda path, other: os.truncate(path, 0),
    "deleted": lambda path, other: path.unlink(),
    "replaced": replace,
    "overwritten": lambda path, other: shutil.copyfile(other, path),
}
# These have no index of what a file held, so a new one is simply the data, and a cut one is a bad
# sample. Zarr takes a missing chunk for its fill value, which is no picture.
WITHOUT_INDEX = ("folder", "zarr")


def read_through_change(corpus, others, change, **options):
    """The change comes after ten batches, and the loader goes on into the next epoch."""
    with corpus.loader(batch_size=2, **options) as loader:
        batches = iter(loader)
        numbers = corpus.numbers(itertools.islice(batches, 10))
        for path, other in zip(corpus.files(), others, strict=True):
            change(path, other)
        numbers += corpus.numbers(batches)
        assert sorted(numbers) == list(range(corpus.count)), "samples were lost"
        corpus.check_pass(loader)


@scenario
def changed_files(run):
    """Files that are cut, deleted, replaced or overwritten mid-run give the old data or an error,
    even where bad samples are skipped."""
    outcomes = []
    kinds = [kind for kind in KINDS if kind != "remote"]
    strangers = every_kind(run.folder, 200, kinds, change=list.reverse)
    cases = itertools.product(strangers, CHANGES.items(), (False, True))
    for number, (stranger, (name, change), shuffle) in enumerate(cases):
        indexed = stranger.kind not in WITHOUT_INDEX
        if not indexed and name in ("replaced", "overwritten"):
            continue
        print(stranger.kind, name, shuffle)
        corpus = Corpus.write(stranger.kind, run.folder / str(number), stranger.count)
        options = {"shuffle": shuffle} | (
            {"on_error": "skip", "max_bad_share": 1} if indexed else {}
        )
        reading = functools.partial(
            read_through_change, corpus, stranger.files(), change, **options
        )
        outcomes.append(outcome(reading))
        shutil.rmtree(corpus.folder)
    assert set(outcomes) == {RIGHT, "StorageError", "BadSampleError"}, tally(outcomes)
    return tally(outcomes)
