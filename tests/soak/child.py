"""Runs one scenario in this process: python -m soak.child NAME SCALE FOLDER."""

import faulthandler
import importlib
import signal
import sys
from pathlib import Path

from soak.scenario import SCENARIOS, Run, use_cache
from soak.watchdog import RESULT

MODULES = (
    "endurance",
    "sanitizers",
    "damage",
    "caches",
    "allocation",
    "interruptions",
    "limits",
    "growth",
    "parsers.running",
)


def all_scenarios():
    for name in MODULES:
        importlib.import_module(f"soak.{name}")
    return SCENARIOS


def main(name, scale, folder):
    faulthandler.enable()
    faulthandler.register(signal.SIGUSR1)
    run = Run(Path(folder, "work"), float(scale))
    run.folder.mkdir()
    use_cache(Path(folder, "cache"))
    Path(folder, RESULT).write_text(all_scenarios()[name].function(run))


if __name__ == "__main__":
    main(*sys.argv[1:])
