"""Writes the evidence's screenshots to files. A record names one by its hash, and the ledger holds it."""

from pathlib import Path

from makegood.git.disk import put
from makegood.runtime.project import Project
from makegood.store.journal import Journal
from makegood.views.evidence import evidence_of


def keep_screenshots(project: Project, journal: Journal) -> dict[str, Path]:
    evidence = evidence_of(journal.state)
    records = [*evidence.other_records, *(record for criterion in evidence.criteria for record in criterion.records)]
    digests = filter(None, (record.screenshot for record in records))
    paths = {digest: project.home / "screenshots" / f"{digest}.png" for digest in digests}
    for digest, path in paths.items():
        put(path, journal.ledger.blob(digest))
    return paths
