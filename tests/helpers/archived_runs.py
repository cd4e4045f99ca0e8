"""Publish runs in this process, with only the files that a later run compares with."""

import uuid
from pathlib import Path

from eventrate import analyse, provenance
from eventrate.archive.alert_periods import save_group_vintage
from eventrate.archive.archive import Archive
from eventrate.archive.comparison import Comparison
from eventrate.archive.run import FORMAT
from eventrate.csv_tables import to_csv
from eventrate.files import to_json

ARCHIVE = Archive(Path("results/job"))  # relative to the test's working directory


def publish_run(source, manifest_overrides=None, **config):
    analysis = analyse(source, **config)

    def write_files(directory, run_name):
        summary = {"format": FORMAT, "run": run_name, **analysis.summary}
        (directory / "summary.json").write_text(to_json(summary))
        (directory / "tables").mkdir()
        for name in {"counts", "groups", "rows"} & set(analysis.tables):
            (directory / f"tables/{name}.csv").write_bytes(to_csv(analysis.tables[name]))
        save_group_vintage(ARCHIVE, run_name, analysis.counts)

    manifest = {
        "identity": uuid.uuid4().hex,
        "config": analysis.settings.to_public_dict(),
        "inputs": [snapshot.to_record() for snapshot in analysis.snapshots],
        "offline_copy": False,
        "as_of": analysis.counts.vintage.as_of.isoformat(),
        "events_by_year": analysis.counts.events_by_year,
        **provenance.get_environment(),
    }
    ARCHIVE.snapshot_store.directory.mkdir(parents=True, exist_ok=True)
    return ARCHIVE.publish(manifest | (manifest_overrides or {}), write_files)


def compare_with_last_run(source, **config):
    """The runs have no event index, so single events are not compared."""
    analysis = analyse(source, **config)
    results = analysis.context.results
    return Comparison(
        ARCHIVE.last_readable, analysis.settings, analysis.snapshots, results, Path("absent")
    )
