"""`eventrate run`: Snakemake in this process, with its messages withheld unless they matter."""

import argparse
import re
import sys
from contextlib import redirect_stderr
from io import StringIO
from pathlib import Path

lazy from snakemake.cli import main as run_snakemake

from eventrate.config.yaml_loading import read_config, read_overrides
from eventrate.provenance import WORKFLOW_DIRECTORY
from eventrate.workflow.invocation import STARTED_INVOCATIONS
from eventrate.workflow.process import tune_interpreter

TARGET = re.compile(r"results/([^/]+/)?(latest/.+|index\.html)")


def _is_explained(exit_code: object) -> bool:
    """Return whether eventrate's own closing lines say all that happened."""
    if isinstance(exit_code, str):  # a message, which Python prints
        return True
    has_failure = any(
        invocation.find_failure(name)
        for invocation in STARTED_INVOCATIONS
        for name in invocation.started_names
    )
    return bool(STARTED_INVOCATIONS) and (has_failure or not exit_code)


def run_workflow(arguments: argparse.Namespace, options: list[str]) -> None:
    """Run Snakemake, and exit with its code.

    Args:
        arguments: The options that `eventrate run` declares.
        options: Every word after `run`. All but `--verbose` go to Snakemake.
    """
    # A target that follows --configfile or --config would be taken for one of their values.
    targets = list(filter(TARGET.fullmatch, [*arguments.configfile, *arguments.config]))
    # Snakemake would answer an error in any of these with a traceback.
    for file in arguments.configfile:
        if file not in targets:
            read_config(Path(file))
    read_overrides([word for word in arguments.config if word not in targets])
    if sys.path[0] in ("", str(Path.cwd())):
        del sys.path[0]  # a file in the working directory must not shadow a module
    tune_interpreter()
    sys.argv = [
        "snakemake",
        f"--snakefile={WORKFLOW_DIRECTORY / 'Snakefile'}",
        # Otherwise Snakemake prefers any `default` or `profiles/default` in the working directory.
        f"--workflow-profile={WORKFLOW_DIRECTORY / 'profiles/default/config.yaml'}",
        *targets,
        *(option for option in options if option not in ("--verbose", *targets)),
    ]
    if arguments.verbose:
        run_snakemake()
    try:
        with redirect_stderr(StringIO()) as withheld_messages:
            run_snakemake()
    except SystemExit as system_exit:
        if not _is_explained(system_exit.code):
            print(withheld_messages.getvalue(), end="", file=sys.stderr)
        raise
