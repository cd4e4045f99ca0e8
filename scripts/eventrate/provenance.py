"""Which code and which package versions made a result."""

import json
import platform
import subprocess
from contextlib import suppress
from functools import cache
from importlib import metadata
from pathlib import Path

from eventrate.files import hash_file, hash_json

PACKAGE_DIRECTORY = Path(__file__).parent
# A wheel carries the Snakefile, rules, config and profiles inside the package.
IS_WHEEL = (PACKAGE_DIRECTORY / "workflow/Snakefile").exists()
WORKFLOW_DIRECTORY = PACKAGE_DIRECTORY / "workflow" if IS_WHEEL else PACKAGE_DIRECTORY.parents[1]
# The libraries that can change a table or a figure.
LIBRARIES = (
    "duckdb holidays jinja2 matplotlib numpy pandas pillow pydantic python-calamine scipy snakemake"
)


@cache
def get_versions() -> dict[str, str]:
    """Return the versions of Python, eventrate and LIBRARIES, by name."""
    names = ["eventrate", *LIBRARIES.split()]
    return {"python": platform.python_version()} | {name: metadata.version(name) for name in names}


def find_changed_versions(recorded_versions: dict[str, str]) -> list[dict[str, str | None]]:
    """Return the `package`, `old` and `new` version of each package that has changed.

    Args:
        recorded_versions: The `versions` of a manifest.
    """
    return [
        {"package": name, "old": recorded_versions.get(name), "new": version}
        for name, version in get_versions().items()
        if recorded_versions.get(name) != version
    ]


@cache
def get_code_digest() -> str:
    """Return a hash of the modules, templates and rules, the same for a wheel and a checkout."""
    package_files = [
        *PACKAGE_DIRECTORY.rglob("*.py"),
        *PACKAGE_DIRECTORY.glob("report/templates/*"),
    ]
    rule_files = [WORKFLOW_DIRECTORY / "Snakefile", *WORKFLOW_DIRECTORY.glob("scripts/rules/*.smk")]
    hashes = {str(path.relative_to(PACKAGE_DIRECTORY)): hash_file(path) for path in package_files}
    return hash_json(hashes | {path.name: hash_file(path) for path in rule_files})


def get_environment() -> dict[str, object]:
    """Return the manifest's `code_digest` and `versions`."""
    return {"code_digest": get_code_digest(), "versions": get_versions()}


def get_git_commit() -> str | None:
    """Return the commit of the checkout, or of the git URL that the package was installed from."""
    if (WORKFLOW_DIRECTORY / ".git").exists():
        with suppress(OSError, subprocess.CalledProcessError):
            command = ["git", "describe", "--always", "--dirty", "--abbrev=40", "--exclude=*"]
            return subprocess.check_output(
                command, cwd=WORKFLOW_DIRECTORY, text=True, stderr=subprocess.DEVNULL
            ).strip()
    origin = json.loads(metadata.distribution("eventrate").read_text("direct_url.json") or "{}")
    return origin.get("vcs_info", {}).get("commit_id")
