"""Forks, Ctrl-C and exceptions, at any moment of a pass."""

import functools
import itertools
import os
import signal
import time

import numpy as np

from soak.corpus import every_kind
from soak.scenario import in_child, outcome, scenario, tally

ROWS = 200
LONGEST_STOP_SECONDS = 1


def after_fork(corpus, loader, batches):
    begun = outcome(lambda: corpus.numbers(batches), RuntimeError)
    corpus.check_pass(loader)
    corpus.check_epoch()
    loader.close()
    return begun


@scenario
def forks(run):
    """After a fork amid loading, the child's old pass raises, and all other passes are right."""
    outcomes = []
    corpora = every_kind(run.folder, ROWS)
    for turn, corpus in itertools.product(range(run.scaled(20, 2)), corpora):
        steps = [lambda image: image] * (turn % 2)
        with corpus.loader(batch_size=4, steps=steps, prefetch=32, threads=4) as loader:
            batches = iter(loader)
            numbers = corpus.numbers(itertools.islice(batches, 1 + turn % 3))
            outcomes.append(in_child(functools.partial(after_fork, corpus, loader, batches), 30))
            assert sorted(numbers + corpus.numbers(batches)) == list(range(corpus.count))
    assert set(outcomes) == {"RuntimeError"}
    return f"{len(outcomes)} forks; the old pass: {tally(outcomes)}"


def interrupt(action, delay):
    """Repeats the action until a SIGINT ends it, and gives the seconds which that took."""
    start = time.monotonic()
    try:
        signal.setitimer(signal.ITIMER_REAL, delay, LONGEST_STOP_SECONDS / 4)
        while True:
            action()
    except KeyboardInterrupt:
        signal.setitimer(signal.ITIMER_REAL, 0)
    return time.monotonic() - start - delay


@scenario
def interrupts(run):
    """SIGINT ends opening, loading or closing within a second, and later passes are right."""
    # Python drops an exception that is raised in a finaliser, so the signal repeats, as users do.
    signal.signal(signal.SIGINT, signal.default_int_handler)
    signal.signal(signal.SIGALRM, lambda *_: os.kill(os.getpid(), signal.SIGINT))
    rng, waits = np.random.default_rng(0), []
    for corpus in every_kind(run.folder, ROWS):
        corpus.check_epoch()
        with corpus.loader(batch_size=4, steps=[lambda image: image]) as loader:
            actions = (corpus.check_epoch, functools.partial(corpus.check_pass, loader))
            for turn in range(run.scaled(100, 4)):
                waits.append(interrupt(actions[turn % 2], rng.uniform(1e-5, 0.02)))
                actions[turn % 2]()
    assert max(waits) < LONGEST_STOP_SECONDS, f"one took {max(waits):.1f} s"
    return f"{len(waits):,} interrupts; the slowest took {max(waits) * 1000:.0f} ms"


class UsersError(Exception):
    pass


def raising_once(error, calls):
    counter = itertools.count()

    def callable_(value):
        if next(counter) == calls:
            raise error
        return value

    return callable_


def check_raises(corpus, loader, error):
    try:
        corpus.numbers(loader)
    except BaseException as raised:
        # A StopIteration that came through as it is would end the epoch without a word.
        assert error in (raised, raised.__cause__), f"{error!r} became {raised!r}"
    else:
        raise AssertionError(f"{error!r} was lost")


@scenario
def callables(run):
    """What a map or a transform raises reaches the loop, unskipped, and the next pass is right."""
    errors = (UsersError, StopIteration, SystemExit, KeyboardInterrupt, MemoryError, OSError)
    cases = list(itertools.product(every_kind(run.folder, ROWS), errors, ("map", "steps")))
    for number, (corpus, kind, place) in enumerate(cases):
        print(corpus.kind, kind, place)
        error = kind("from the user's code")
        failing = raising_once(error, number % corpus.count)
        option = {place: failing if place == "map" else [failing]}
        with corpus.loader(on_error=("raise", "skip", "replace")[number % 3], **option) as loader:
            check_raises(corpus, loader, error)
            corpus.check_pass(loader)
    return f"{len(cases)} exceptions of {len(errors)} types"
