"""The one module that reads Snakemake's `workflow` object."""

import logging
import sys
from dataclasses import dataclass
from pathlib import Path
from typing import Any

lazy from snakemake.io import ancient

from eventrate import urls
from eventrate.config.loading import ConfigLayer, read_config_layers
from eventrate.config.yaml_loading import read_overrides


def mark_ancient(path: str) -> str:
    """Return `path` as an input whose modification time never makes a job due."""
    return ancient(path)


@dataclass(frozen=True)
class SnakemakeAdapter:
    """What Snakemake was asked to do."""

    workflow: Any

    @property
    def is_module(self) -> bool:
        """Whether another workflow uses this as a `module`. Valid while the Snakefile is parsed."""
        return not self.workflow.modifier.is_main_snakefile()

    @property
    def output_prefix(self) -> Path:
        """The `prefix` that a host gave its module. Valid while the Snakefile is parsed."""
        return Path(self.workflow.modifier.path_modifier.replace_prefix(".", "output"))

    @property
    def may_write(self) -> bool:
        """False in a dry run, and in a process that runs one job for the main process."""
        return self.workflow.is_main_process and not self.workflow.output_settings.dryrun

    @property
    def is_scheduling(self) -> bool:
        """Whether this process decides which jobs are due. Valid once the DAG is being built.

        False for commands such as `--report` and `--dag`, which describe the last run.
        """
        return bool(self.workflow.is_main_process and self.workflow.executor_plugin)

    @property
    def is_executing(self) -> bool:
        """Whether due jobs are really run. Valid once the DAG is being built."""
        return self.is_scheduling and not (self.workflow.dryrun or self.workflow.touch)

    @property
    def is_reporting(self) -> bool:
        return any(argument.partition("=")[0] == "--report" for argument in sys.argv)

    @property
    def core_count(self) -> int:
        return self.workflow.cores

    def list_outputs(self) -> list[str]:
        """Return the output patterns of every rule that has been defined."""
        return [str(output) for rule in self.workflow.rules for output in rule.output]

    def read_config(self, config: dict[str, Any], default_config: str) -> list[ConfigLayer]:
        """Return the config's layers, from the files: Snakemake's copy has turned 06 into 6.

        Args:
            config: Snakemake's `config`, which is used as it is in a module.
            default_config: The file to use if none is named, relative to the Snakefile.
        """
        base_directory = Path(self.workflow.current_basedir.get_path_or_uri(secret_free=True))
        default_files = [base_directory / default_config]
        if self.is_module:
            return (
                [ConfigLayer(config, Path.cwd())] if config else read_config_layers(default_files)
            )
        settings = self.workflow.config_settings
        overrides = (
            read_overrides(settings.config_args) if settings.config_args else settings.config
        )
        # A file from the command line overrides one from a `configfile:` directive.
        named_files = [Path(file) for file in self.workflow.overwrite_configfiles]
        directive_files = map(Path, self.workflow.configfiles[len(settings.configfiles) :])
        files = [*directive_files, *named_files] or default_files
        return [*read_config_layers(files), ConfigLayer(overrides, Path.cwd())]

    def hide_secrets(self) -> None:
        """Redact the logged command line, and keep config files out of `--report`."""
        sys.argv[1:] = map(urls.redact, sys.argv[1:])
        if not self.is_module:
            self.workflow.configfiles.clear()
        # Otherwise a full disk prints a traceback for every line of Snakemake's log.
        logging.raiseExceptions = False
