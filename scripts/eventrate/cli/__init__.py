"""The `eventrate` command. Each part imports what it needs when it is called."""

import argparse
import os
import sys
from pathlib import Path
from typing import Any

import eventrate
from eventrate.cli import audit
from eventrate.errors import Problem, translate_os_errors
lazy from eventrate.cli.init import write_config
lazy from eventrate.cli.run import run_workflow
lazy from eventrate.workflow.process import tune_interpreter


class _Version(argparse.Action):
    def __call__(self, parser: argparse.ArgumentParser, *_: Any, **__: Any) -> None:
        print(parser.prog, eventrate.__version__)
        parser.exit()


def _write_config(arguments: argparse.Namespace) -> None:
    tune_interpreter()
    write_config(arguments.file, arguments.output)


def _build_parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="eventrate",
        description="How often does this happen, how sure are we, and has it changed?",
    )
    parser.add_argument("--version", action=_Version, nargs=0, help="show the version and exit")
    commands = parser.add_subparsers(required=True, dest="command")

    command = commands.add_parser(
        "run",
        help="count, estimate and publish whatever has changed",
        description="Count, estimate and publish whatever has changed, into results/<name>/.",
        epilog="Any other option, or a target such as results/<name>/latest/report.html, goes to "
        "Snakemake. `snakemake --help` lists those.",
        allow_abbrev=False,
    )
    words: dict[str, Any] = {"nargs": "+", "default": []}
    command.add_argument(
        "--configfile", "--configfiles", **words, metavar="FILE", help="default: police shootings"
    )
    command.add_argument("--config", "-C", **words, metavar="KEY=VALUE", help="override settings")
    command.add_argument("--directory", "-d", metavar="DIR", help="where results/ goes")
    command.add_argument("--cores", "-c", metavar="N", help="default: all")
    command.add_argument("--dry-run", "-n", action="store_true", help="only list what is due")
    command.add_argument("--verbose", action="store_true", help="show Snakemake's messages too")

    command = commands.add_parser("init", help="write a commented config, fitted to FILE if given")
    command.add_argument("file", nargs="?", type=Path, metavar="FILE")
    command.add_argument(
        "-o", "--output", type=Path, default=Path("config.yaml"), help="default: config.yaml"
    )
    command.set_defaults(action=_write_config)

    run_help = "a run's directory, or results/<name> for its latest; default: every latest"
    command = commands.add_parser("verify", help="check a run's files against their hashes")
    command.add_argument("run", nargs="?", type=Path, help=run_help)
    command.add_argument("--all", action="store_true", help="check every run, not only the latest")
    command.set_defaults(action=audit.verify)

    command = commands.add_parser(
        "reproduce",
        help="rebuild a run offline from its snapshots, and compare",
        epilog="Exit code: 0 if the run matches, 1 if it is damaged or does not match, "
        "3 if it is intact but was made by other code that gave other tables.",
    )
    command.add_argument("run", nargs="?", type=Path, help=run_help)
    command.add_argument("--cores", default="all")
    command.set_defaults(action=audit.reproduce)

    command = commands.add_parser(
        "prune", help="delete old runs, and snapshots that no kept run needs"
    )
    command.add_argument("results", type=Path, help="results/<name>")
    command.add_argument(
        "--keep", type=int, required=True, help="how many of the newest runs to keep"
    )
    command.add_argument("--yes", action="store_true", help="delete; without it, only list")
    command.set_defaults(action=audit.prune)
    return parser


def main() -> None:
    parser = _build_parser()
    try:
        with translate_os_errors():
            arguments, _ = parser.parse_known_args()
            if arguments.command == "run":
                run_workflow(arguments, sys.argv[2:])
            sys.exit(int(arguments.action(parser.parse_args()) or 0))
    except Problem as problem:
        sys.exit(f"eventrate: error: {problem}")
    except KeyboardInterrupt:
        sys.exit(130)
    except BrokenPipeError:  # as after `| head`
        os._exit(141)
