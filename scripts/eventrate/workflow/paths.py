"""The path patterns of the workflow's files. `cache.py` gives the wildcards their values."""

from pathlib import Path

from eventrate.analysis.stages import STAGES

RESULTS = Path("results")  # only what is safe to publish
ARCHIVE = RESULTS / "{name}"
STATUS = ARCHIVE / "status.json"
WORK = Path("resources/{name}/work")
LOGS = Path(".snakemake/eventrate")  # of jobs that belong to no single archive
STARTUP_FAILURE = LOGS / "{name}.failed"

# Each comment says what changes the directory's name, besides whatever changes its parent's.
DOWNLOAD = WORK / "sources/{source}/{download}"  # the source's bytes
PARSED = DOWNLOAD / "{parsing}"  # ParseSettings
COUNTS = WORK / "counts/{data}/{day}"  # every parsed table and AggregationSettings; the date
MODEL = COUNTS / "{model}"  # every other setting but the report's wording
FIGURES = MODEL / "{wording}"  # the report's wording
RUN = FIGURES / "{previous}"  # the latest run
DIRECTORY_WILDCARDS = (
    "source",
    "download",
    "parsing",
    "data",
    "day",
    "model",
    "wording",
    "previous",
)

IMAGES = FIGURES / "images"
STAGE_RESULTS = {"counts": COUNTS / "counts.pickle"} | {
    name: MODEL / f"{name}.pickle" for name in STAGES
}
ALL_OUTPUTS = [
    DOWNLOAD / "snapshot.json",
    PARSED / "table.pickle",
    *STAGE_RESULTS.values(),
    RUN / "delivered.json",
    ARCHIVE / "index.html",
]
