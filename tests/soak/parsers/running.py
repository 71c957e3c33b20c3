"""Runs the targets, and tells each unclear error once."""

import functools
import logging
import time
import traceback
import warnings

import numpy as np

from sanitizing import SANITIZED
from soak.parsers.targets import TARGETS
from soak.scenario import MEBIBYTE, RIGHT, cap_memory, outcome, scenario

ADDRESS_SPACE, MOST_SECONDS = 4096 * MEBIBYTE, 3


def try_mutations(target, folder, count):
    """Gives how many were accepted, and the faults."""
    attempt, accepted, faults = target(folder), 0, {}
    for seed in range(count):
        start = time.process_time()
        try:
            accepted += outcome(functools.partial(attempt, np.random.default_rng(seed))) == RIGHT
            assert time.process_time() - start < MOST_SECONDS or "it took too long"
        except Exception as error:
            frames = traceback.extract_tb(error.__traceback__)[-3:]
            where = " > ".join(
                f"{each.filename.rpartition('/')[2]}:{each.lineno}" for each in frames
            )
            faults.setdefault(where, f"{target.__name__}, seed {seed}, {where}: {error!r:.200}")
    return accepted, faults.values()


@scenario
def parsers(run):
    """Mutated input to each [parser in Python](#parsers) is read or clearly refused, in bounded
    time and memory."""
    warnings.simplefilter("ignore")
    logging.disable()
    if not SANITIZED:
        cap_memory(ADDRESS_SPACE)
    count, accepted, faults = run.scaled(500, 10), 0, []
    for target in TARGETS:
        print(target.__name__)
        (folder := run.folder / target.__name__).mkdir()
        fine, found = try_mutations(target, folder, count)
        accepted += fine
        faults += found
    assert not faults, "\n".join(faults)
    return f"{count * len(TARGETS):,} inputs to {len(TARGETS)} targets; {accepted:,} were read"
