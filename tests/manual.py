"""Runs the manual's samples: a page's Python blocks and `stoker` command lines, in their order.

frameworks/test_manual.py runs every page, except those that another test names in a call of
`run_page` or `each_sample` because they need a server or a process of their own, or to check more.
"""

import glob
import re
import shlex
from typing import NamedTuple
from unittest import mock

import command_line
import stoker
from samples import REPOSITORY

PAGES = sorted(
    str(path.relative_to(REPOSITORY))
    for path in [*REPOSITORY.glob("*.md"), *REPOSITORY.glob("docs/**/*.md")]
)
# By page and by a piece of the sample: why it cannot be run.
NOT_RUN = {"docs/gpu.md": {'device="cuda"': "needs a GPU; tests/cuda has its like"}}

BLOCK = re.compile(r"^( *)```(\w*)[^\n]*\n(.*?)^\1```", re.DOTALL | re.MULTILINE)
OTHER_LANGUAGES = {"", "c", "sh"}


class Sample(NamedTuple):
    line: int
    code: str
    is_command: bool


def samples_of(page):
    text, found = (REPOSITORY / page).read_text(), []
    for block in BLOCK.finditer(text):
        indent, language, code = block.groups()
        line = text.count("\n", 0, block.start(3))
        code = re.sub(f"(?m)^{indent}", "", code)
        if language == "python":
            found.append(Sample(line, code, False))
        else:
            assert language in OTHER_LANGUAGES, f"{page}:{line}: is {language} to be run?"
        if language == "sh":
            commands = re.findall(r"(?m)(?:^|&& |# or: )(stoker .*?)(?= &&| +#|$)", code)
            found += [Sample(line, command, True) for command in commands]
    return found


def samples_to_run(page):
    samples = samples_of(page)
    for piece in NOT_RUN.get(page, ()):
        [excused] = [sample for sample in samples if piece in sample.code]
        samples.remove(excused)
    return samples


def each_sample(page, names, replacing=None):
    """Runs them in the current folder and among `names`, and yields after each.

    `replacing` is for addresses and sizes that a test cannot have. All its pieces must occur."""
    samples, replacing = samples_to_run(page), replacing or {}
    assert samples and all(any(old in each.code for each in samples) for old in replacing)
    names.update(stoker=stoker, T=stoker.transforms)
    for line, code, is_command in samples:
        for old, new in replacing.items():
            code = code.replace(old, new)
        assert not re.search(r"https?://(?!127\.0\.0\.1)", code), f"{page}:{line} would call out"
        if is_command:
            run_command(code)
        else:
            run_block(compile("\n" * line + code, REPOSITORY / page, "exec"), names)
        yield


def run_page(page, names=None, replacing=None):
    names = {} if names is None else names
    list(each_sample(page, names, replacing))
    return names


def run_command(line):
    words = [each for word in shlex.split(line)[1:] for each in sorted(glob.glob(word)) or [word]]
    outcome = command_line.run(*words)
    assert outcome.status == 0, (line, outcome)


def run_block(code, names):
    """A loader that the block only makes must also give a batch."""
    loaders, make = [], stoker.Loader.__init__

    def noting(loader, *arguments, **options):
        make(loader, *arguments, **options)
        loaders.append(loader)

    with mock.patch.object(stoker.Loader, "__init__", noting):
        exec(code, names)
    for loader in loaders:
        if not loader.stats()["batches"]:
            state = loader.state_dict()
            next(iter(loader))
            loader.load_state_dict(state)
