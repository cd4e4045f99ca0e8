"""Record the outputs of varied analyses, to show that a refactoring changes none of them.

    python benchmarks/record_outputs.py BEFORE [NAME ...]
    python benchmarks/record_outputs.py AFTER [NAME ...]
    diff -r BEFORE AFTER

Needs EVENTRATE_TEST_DATA. Each analysis gets a directory with its tables, summary and report.
"""

import base64
import hashlib
import json
import os
import re
import sys
from pathlib import Path

import yaml

import eventrate

ANALYSES = Path(__file__).with_name("recorded_analyses.yaml")
EMBEDDED_FIGURE = re.compile(r"base64,([\w+/=]+)")
# The code's digest and the time of reading differ between any two recordings.
VOLATILE = re.compile(r"\b[0-9a-f]{12,64}\b|\d{4}-\d\d-\d\dT[\d:.+]+|\d\d:\d\d(:\d\d)? UTC")


def normalize_report(page: str) -> str:
    """Return the page with a word on each line, and a short hash in place of each figure."""

    def hash_figure(match: re.Match[str]) -> str:
        return "figure-" + hashlib.sha256(base64.b64decode(match[1])).hexdigest()[:10]

    return "\n".join(VOLATILE.sub("", EMBEDDED_FIGURE.sub(hash_figure, page)).split())


def record_analysis(config: dict, output_directory: Path) -> None:
    analysis = eventrate.analyse(**config)
    output_directory.mkdir(parents=True, exist_ok=True)
    for name, table in analysis.tables.items():
        table.to_csv(output_directory / f"{name}.csv", index=False, float_format="%.9g")
    summary = json.loads(
        json.dumps(analysis.summary), parse_float=lambda text: f"{float(text):.9g}"
    )
    (output_directory / "summary.json").write_text(json.dumps(summary, indent=1))
    (output_directory / "report.txt").write_text(normalize_report(analysis.to_html()))


def main() -> None:
    output_directory = Path(sys.argv[1]).absolute()
    configs = yaml.safe_load(ANALYSES.read_text())
    os.chdir(os.environ["EVENTRATE_TEST_DATA"])
    for name in sys.argv[2:] or configs:
        record_analysis(configs[name], output_directory / name)


if __name__ == "__main__":
    main()
