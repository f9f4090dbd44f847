"""Finds a unit or phase by name, and the changes that were made for it or by the whole run."""

from makegood.core.plan import ROOT
from makegood.core.state import State
from makegood.store.transcript import Transcript
from makegood.views.jobs import PHASES, Owner, job_ids, owner_of
from makegood.web.projects import NotFound
from makegood.web.run import Run


def owner_in(state: State, kind: str, name: str) -> Owner:
    if kind == "phases" and name in PHASES:
        return Owner(kind="phases", name=name)
    # A unit that replanning removed still has its jobs.
    if kind == "units" and (name in state.plan.units or job_ids(state, Owner(kind="units", name=name))):
        return Owner(kind="units", name=name)
    raise NotFound("This run has no such unit.")


def patch_of(run: Run, owner: Owner) -> str:
    """The owner's current diff. For a builder that is still working, it goes up to the last turn's snapshot."""
    with run.reading() as (state, _):
        old, new = _commits(run, state, owner)
    return run.repo.diff(old, new) if old and new else ""


def whole_patch(run: Run) -> str:
    with run.reading() as (state, _):
        base, trunk = state.base, state.trunk
    return run.repo.diff(base, trunk) if trunk != base else ""


def _commits(run: Run, state: State, owner: Owner) -> tuple[str | None, str | None]:
    for id, open_job in state.jobs.items():
        job = open_job.job
        writes = job.role in ("architect", "builder", "integrator") and owner_of(job.role, job.subject) == owner
        if writes and (snapshot := Transcript(run.journal, id).snapshot):
            return job.base, snapshot
    if owner.kind == "units":
        work = state.works.get(owner.name)
        return (work.base, work.commit) if work else (None, None)
    if owner.name == "contract":
        return state.base, state.contract.skeleton if state.contract else None
    if owner.name == "integration" and (number := state.numbers["integrator", ROOT]):
        snapshots = [s for s in Transcript(run.journal, f"integrator/{ROOT}/{number}").snapshots if s]
        return (snapshots[0], snapshots[-1]) if snapshots else (None, None)
    return None, None
