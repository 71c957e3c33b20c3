"""Runs the scenarios, each in a process of its own. A whole run at full scale writes the page."""

import argparse
import os
import sys
import tempfile
from pathlib import Path

from samples import REPOSITORY
from soak.child import all_scenarios
from soak.page import page
from soak.watchdog import watch

PAGE = REPOSITORY / "docs" / "soak.md"


def parse_arguments(names):
    parser = argparse.ArgumentParser(prog="make soak ARGS=", description=__doc__)
    parser.add_argument("names", nargs="*", metavar="SCENARIO", help=", ".join(names))
    parser.add_argument("--scale", type=float, default=1, help="a share of the full size, as 0.1")
    arguments = parser.parse_args()
    if unknown := set(arguments.names) - set(names):
        parser.error(f"there is no scenario {min(unknown)}; choose from {', '.join(names)}")
    return arguments


def main():
    scenarios = all_scenarios()
    arguments = parse_arguments(scenarios)
    os.environ.pop("STOKER_CACHE_SIZE", None)
    results = {}
    for name in arguments.names or scenarios:
        scenario = scenarios[name]
        with tempfile.TemporaryDirectory(prefix="stoker-soak-") as folder:
            environment = scenario.environment(Path(folder))
            result = watch(name, arguments.scale, folder, scenario.launcher, environment)
        verdict = "ok" if result.passed else "FAILED"
        print(f"{name}: {verdict} in {result.seconds:.0f} s: {result.text}", flush=True)
        results[name] = result
    if not arguments.names and arguments.scale == 1:
        PAGE.write_text(page(results))
        print(f"Wrote {PAGE}")
    return 0 if all(each.passed for each in results.values()) else 1


if __name__ == "__main__":
    sys.exit(main())
