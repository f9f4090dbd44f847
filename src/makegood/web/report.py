"""Renders a run as one HTML file, which has no script, makes no requests and names nothing of this machine."""

import base64
import hashlib

from markupsafe import Markup

from makegood.core.errors import UsageError
from makegood.core.text import printable
from makegood.rounds.privacy import masker
from makegood.runtime.project import Project
from makegood.store.journal import Journal
from makegood.views.charter import charter_of
from makegood.views.evidence import evidence_of
from makegood.views.faults import faults_of
from makegood.views.plan import plan_of
from makegood.views.status import status_of
from makegood.views.timeline import RunLog
from makegood.views.trust import trust_of
from makegood.web.rendering import STATIC, environment


def report_of(project: Project, journal: Journal, *, driven: bool) -> str:
    state, ledger = journal.state, journal.ledger
    entries = [entry for entry in ledger.entries(journal.run) if entry.seq <= state.seq]
    run_log, mask = RunLog(), masker(project.folder, entries)
    run_log.take(entries)
    style = "".join((STATIC / name).read_text("utf-8") for name in ("base.css", "papers.css"))
    return (
        environment(lambda text: printable(mask(text)))
        .get_template("report.html")
        .render(
            state=state,
            status=status_of(state, driven=driven),
            charter=charter_of(state) if state.charter else None,
            plan=plan_of(state),
            evidence=(evidence := evidence_of(state)),
            trust=trust_of(state, evidence),
            moving=(),
            faults=faults_of(state),
            timeline=run_log.timeline(state),
            url=None,
            text_of=lambda digest: mask(ledger.text(digest)),  # before it is clipped, which could cut a path in two
            picture=lambda digest: Markup("data:image/png;base64," + _base64(png_of(journal, digest) or b"")),
            style=Markup(style),
            style_hash=Markup(_base64(hashlib.sha256(style.encode()).digest())),
        )
    )


def png_of(journal: Journal, digest: str) -> bytes | None:
    try:
        data = journal.ledger.blob(digest)
    except UsageError:
        return None
    return data if data.startswith(b"\x89PNG\r\n\x1a\n") else None


def _base64(data: bytes) -> str:
    return base64.b64encode(data).decode()
