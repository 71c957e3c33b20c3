"""Writes docs/soak.md."""

import os

from bench.machine import describe
from soak.corpus import KINDS
from soak.parsers.targets import TARGETS
from soak.scenario import SCENARIOS

PAGE = """\
# Soak and faults

`make soak` runs these scenarios and writes this page. Each has a process of its own under a
watchdog, and must end in the right data or a clear error. Every batch is compared with what Pillow
or PyAV decodes from the same files.

```sh
make soak ARGS="--scale 0.1 forks interrupts"  # some, and smaller; this writes no page
```

The scenarios take each kind of data: {kinds}. `remote` is tar shards through the read-ahead and the
disk cache, without a server. The run needs Linux with glibc, and `unshare --map-root-user` for its
small and read-only disks.

| scenario | what must hold | result | s |
|---|---|---|--:|
{rows}

{passed} of {count} passed, in {minutes:.1f} minutes. CPU: {cpu}. Cores: {cores}. {system}, Python
{python}.

## Parsers

Those in C have libFuzzer targets in `tests/fuzz`, which `make fuzz` runs. The scenario `parsers`
gives the others seeded mutations through the public API, with checksums repaired where a file may
come from another program. `corrupted_cache` does so for the cache's files.

| target | input |
|---|---|
{targets}
"""


def _told(function):
    return " ".join(function.__doc__.split())


def _row(name, result):
    text = result.text if result.passed else f"**failed**: {result.text.splitlines()[0]}"
    return f"| `{name}` | {_told(SCENARIOS[name].function)} | {text} | {result.seconds:.0f} |"


def page(results):
    machine = describe(list(os.sched_getaffinity(0)))
    return PAGE.format(
        kinds=", ".join(f"`{kind}`" for kind in KINDS),
        rows="\n".join(_row(name, result) for name, result in results.items()),
        passed=sum(each.passed for each in results.values()),
        count=len(results),
        minutes=sum(each.seconds for each in results.values()) / 60,
        targets="\n".join(f"| `{each.__name__}` | {_told(each)} |" for each in TARGETS),
        python=machine["versions"]["python"],
        **machine,
    )
