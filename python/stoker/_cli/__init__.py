"""The `stoker` command. A command is a row of COMMANDS and a module of that name, which has:

    its docstring            the description in --help
    EXAMPLES                 the end of --help
    add_arguments(parser)
    run(arguments)           gives a Report or raises, and prints nothing

Only the chosen command's module is imported.
"""

from __future__ import annotations

import argparse
import importlib
import os
import sys
import traceback
from collections.abc import Sequence
from contextlib import redirect_stdout, suppress
from typing import NoReturn

from stoker._cli.console import Console
from stoker._cli.report import CommandError, Report, Status, describe_error, status_of

COMMANDS = {
    "inspect": "show a dataset's samples, fields, classes, formats and sizes",
    "check": "decode everything, and list each bad sample with its cause",
    "preview": "draw a contact sheet of augmented samples",
    "index": "write an index beside shards, so that training starts at once",
    "pack": "turn a folder into WebDataset shards",
    "bench": "measure the rate on your data, and say what limits it",
    "cache": "show or clear the cache",
    "info": "show the version, SIMD level, codecs, GPU support and extras",
}

_EPILOG = """\
`stoker COMMAND --help` has each command's options and examples.

exit codes:
    0  success
    1  there are bad samples
    2  a mistake in the arguments or in your transform, or a package is missing
    3  the data is not there, or is not a dataset
    4  storage failed: something could not be read or written
   70  a fault in Stoker
  130  interrupted
  141  the output's reader has gone
"""


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise CommandError(f"{message}; see `{self.prog} --help`")


def _make_parser(words: Sequence[str]) -> _Parser:
    plain = argparse.RawDescriptionHelpFormatter
    parser = _Parser(
        prog="stoker",
        description="Looks after training data.",
        epilog=_EPILOG,
        formatter_class=plain,
        allow_abbrev=False,
    )
    parser.add_argument("--version", action="store_true", help="show the version and exit")
    parser.add_argument("--json", action="store_true", help=argparse.SUPPRESS)
    commands = parser.add_subparsers(title="commands", dest="command", metavar="COMMAND")
    chosen = next((word for word in words if not word.startswith("-")), None)
    for name, summary in COMMANDS.items():
        command = commands.add_parser(name, help=summary, formatter_class=plain, allow_abbrev=False)
        if name == chosen:
            module = importlib.import_module(f"{__name__}.{name}")
            command.description = module.__doc__
            command.epilog = f"examples:\n{module.EXAMPLES}"
            module.add_arguments(command)
            command.add_argument("--json", action="store_true", help="print one JSON document")
            command.set_defaults(run=module.run)
    return parser


def _run(words: Sequence[str]) -> Report:
    parser = _make_parser(words)
    arguments, unknown = parser.parse_known_args(words)
    parser.prog += f" {arguments.command}" if arguments.command else ""
    # No value is quoted, since it may be a secret.
    if options := [word.partition("=")[0] for word in unknown if word.startswith("-")]:
        parser.error(f"there is no option {options[0]}")
    if unknown and not isinstance(getattr(arguments, "data", None), list):
        parser.error("there are too many arguments")
    if unknown:
        arguments.data += unknown  # argparse takes only the paths that come before any option.
    if arguments.version:
        from stoker._cli.info import version_of

        version = version_of("stoker")
        return Report({"version": version}, [f"stoker {version or '(not installed)'}"])
    if arguments.command is None:
        parser.error(f"name a command: {', '.join(COMMANDS)}")
    # The user's own code may print.
    with redirect_stdout(sys.stderr):
        report: Report = arguments.run(arguments)
    return report


def _outcome(words: Sequence[str], console: Console) -> Report:
    try:
        with console.showing_warnings():
            return _run(words)
    except (Exception, KeyboardInterrupt) as error:
        status = status_of(error)
        if status == Status.CLOSED_PIPE:
            raise
        if status == Status.FAULT:
            console.complain(*traceback.format_exc().splitlines())
        return Report({}, [], status, describe_error(error))


def main(words: Sequence[str] | None = None) -> int:
    """Runs a command, and gives its exit code."""
    words = sys.argv[1:] if words is None else words
    console = Console(words)
    try:
        report = _outcome(words, console)
        console.show(report)
    except KeyboardInterrupt:
        return Status.INTERRUPTED
    except BrokenPipeError:
        return Status.CLOSED_PIPE
    except OSError as error:
        with suppress(OSError):
            console.complain(f"stoker: error: the output cannot be written: {error.strerror}")
        return Status.STORAGE
    return report.status


def console_script() -> NoReturn:
    try:
        status = main()
    finally:
        _drop_unwritable_output()
    if status == Status.INTERRUPTED:
        # Python then dies of the signal, which is how a shell knows to end its loop too.
        sys.excepthook = lambda *error: None
        raise KeyboardInterrupt
    sys.exit(status)


def _drop_unwritable_output() -> None:
    """Python would try again at exit, and complain."""
    for stream in filter(None, (sys.stdout, sys.stderr)):
        try:
            stream.flush()
        except OSError:
            os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())
