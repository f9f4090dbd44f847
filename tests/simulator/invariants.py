"""What must hold of every run. The watch keeps its own account from the events, and holds the state to it."""

from makegood.core import defects, oracle
from makegood.core import events as ev
from makegood.core.jobs import Checked, Evaluated, Frozen, Planned, Reviewed, Unfinished
from makegood.core.plan import ROOT, address_of, ancestors_of, depth_of, parent_of


class Watch:
    def __init__(self, world):
        self.world = world
        self.trunk = None
        self.merged = {}  # address: the changes that its merge put on trunk
        self.passed = set()  # (role, subject, commit) of each gate and review that passed
        self.held = set()  # (check id, commit) of each pass at a merge
        self.shown = set()  # (check id, commit) of each pass on a clean checkout
        self.failed_first = set()  # ids of checks that were sound on the skeleton
        self.assent = {}  # (criterion, commit): the judge's verdict
        self.yeses = set()  # (criterion, commit) that the operator judged met
        self.blocked = {}  # commit: how many defects the judge refused it over
        self.said = set()  # the text of each finding that must be told
        self.amended = {}  # criterion: seq
        self.replans = self.guidance = self.splits = 0

    def before(self, state, entry):
        """Called with the state that the entry is about to change."""
        event = entry.event
        self.plan = state.plan
        self.ended = None
        if isinstance(event, ev.JobOrdered):
            self._ordered(state, event.job)
        elif isinstance(event, ev.JobEnded):
            open_job = state.jobs.get(entry.job)
            if open_job and open_job.delivery == event.delivery and not open_job.paused:
                self.ended = open_job.job
                self.attempts = self._attempts(state, open_job.job)
                self._ended(state, open_job.job, event.outcome)
        elif isinstance(event, ev.UnitMerged):
            commit = state.works[event.address].commit
            assert {("gate", event.address, commit), ("reviewer", event.address, commit)} <= self.passed
            assert self.world.commits[commit] <= self.world.commits[event.trunk], "trunk lacks a merged unit's work"
            for check in oracle.usable(state, state.works[event.address].checks):
                assert (check.id, event.trunk) in self.held, "a unit's own test did not run where it landed"
            assert event.address not in self.merged, "a unit was merged twice"
            if event.address != ROOT:
                self.merged[event.address] = self.world.commits[commit]
        elif isinstance(event, ev.ContractFrozen):
            self.failed_first |= {proof.check.id for proof in event.contract.proofs}
            self.trunk = self.trunk or event.trunk
        elif isinstance(event, ev.Amended) and state.stage != "intake":
            self.amended[event.criterion] = entry.seq
        elif isinstance(event, ev.Answered):
            question = next(asking.question for asking in state.askings if asking.id == event.question)
            assert question.purpose == "ask" or entry.actor == "operator", "only a person may answer this"
            if question.purpose == "verdict" and event.text == "yes":
                self.yeses.add((question.criterion, state.trunk))
        elif isinstance(event, ev.ModeChanged) and not state.policy.agrees:
            self.trunk, self.merged = None, {}
        elif isinstance(event, ev.Guided):
            self.guidance += 1
        elif isinstance(event, ev.Replanned):
            self.replans, self.splits = self.replans + 1, 0
            assert self.replans <= state.bounds.replans + self.guidance, "replanned beyond the cap"
        elif isinstance(event, ev.UnitDied):
            assert state.works[event.address].failures >= state.bounds.unit_attempts
        elif isinstance(event, ev.Stopped):
            assert event.stop.mechanism != "bug", event.stop.sentence
            assert event.stop.stage == state.stage
            assert event.stop.sentence
            assert event.stop.next.startswith("makegood ")

    def _attempts(self, state, job):
        works = [state.works[address] for address in job.subjects] if job.behind else []
        return [(work.failures, work.step == "build") for work in works]

    def _ordered(self, state, job):
        assert job.id not in state.jobs
        if job.role == "planner" and job.subject not in state.plan.levels:
            self.splits += 1
            assert self.splits <= state.bounds.planning_jobs, "more planning jobs than the bound"
            assert depth_of(job.subject) < state.bounds.plan_depth, "a unit at the last level was given a planner"
        if job.role == "builder":
            assert job.subject not in self.merged, "a merged unit was built again"
            for leaf in _dependencies(state, job.subject):
                assert leaf in self.merged or state.works[leaf].step == "dropped", f"it started before {leaf} merged"
        if job.role == "merge":
            assert job.base == state.trunk
            assert all(other.job.role != "merge" for other in state.jobs.values()), "two merges at once"
            required = {check.id for check in job.checks} | {record.check.id for record in oracle.standing(state, job)}
            if state.survey and job.subject != "contract":
                assert required >= {check.id for check in state.survey.checks}, "a merge may break the project's tests"
            amending = state.drafting.dispute.criterion if job.subject == "contract" else "none"
            for check in (record.check for record in state.green.values()):
                excused = check.criterion in (*state.waived, amending) or not oracle.can_run(state, check)
                assert check.id in required or excused, "a merge may turn a green check red"

    def _ended(self, state, job, outcome):
        if (isinstance(outcome, Checked) and outcome.passed) or (isinstance(outcome, Reviewed) and outcome.approve):
            self.passed.add((job.role, job.subject, job.commit))
        if job.role == "merge":
            self.held |= {(record.check.id, record.commit) for record in outcome.records if record.passed}
        if job.role == "verify":
            self.shown |= {(record.check.id, record.commit) for record in outcome.records if record.passed}
        if job.role == "prove":
            guards = {criterion.id for criterion in state.criteria if criterion.guard}
            sound = (r for r in outcome.records if not r.broken and (not r.passed or r.check.criterion in guards))
            self.failed_first |= {record.check.id for record in sound}
        if job.role == "prepare":
            self.failed_first |= {proof.check.id for proof in outcome.contract.proofs}
            self.trunk = outcome.contract.commit
        if isinstance(outcome, Frozen):
            for record in job.records:
                subject = "contract.bugs" if record.passed else f"contract.{record.check.criterion}"
                assert ("reviewer", subject, job.commit) in self.passed, "a tester's check was frozen unreviewed"
                self.failed_first.add(record.check.id)
        if isinstance(outcome, Evaluated):
            self.said |= {defect.text for defect in outcome.defects}
            self.blocked[job.base] = sum(defect.blocking for defect in outcome.defects)
            self.assent |= {(verdict.criterion, job.base): verdict.met for verdict in outcome.verdicts}

    def after(self, state, entry):
        event = entry.event
        if isinstance(event, ev.JobOrdered | ev.JobResumed):
            assert len(state.running) <= state.bounds.parallel, "more jobs than `parallel`"
        if self.trunk and state.trunk != self.trunk:
            assert self.world.parents.get(state.trunk) == self.trunk, (
                "trunk moved to a commit that passed no gate on it"
            )
            self.trunk = state.trunk
        if isinstance(event, ev.UnitMerged) and event.address != ROOT:
            work = state.works[event.address]
            added = self.world.commits[work.commit] - self.world.commits[work.base]
            assert added == self.merged[event.address] - self.world.commits[work.base], "its commit is not its own"
        if self.ended and self.ended.behind:
            assert self._attempts(state, self.ended) == self.attempts, "a unit was blamed for its batch"
        if state.plan is not self.plan:
            self._replanned(state, event)
        if isinstance(event, ev.Moved):
            self._moved(state, event.to, entry.actor)

    def _replanned(self, state, event):
        if self.ended:
            assert not isinstance(event.outcome, Unfinished), "a bound cost more than its own node"
            assert isinstance(event.outcome, Planned)
            for parent, level in self.plan.levels.items():
                inside = self.ended.subject in (parent, *ancestors_of(parent))
                assert inside or state.plan.levels[parent] == level, "a planner changed a level outside its own"
        for address in self.merged:
            assert address in state.works, f"the merged unit {address} left the plan"
            assert state.works[address].step == "merged"
        assert set(state.works) == {ROOT, *state.plan.leaves}

    def _moved(self, state, stage, actor):
        if stage == "plan_review":
            assert_buildable(state)
        for criterion in state.waived:
            assert oracle.is_met(state, criterion) is None, "a waived criterion is shown as met"
        if stage != "completed":
            return
        trunk = state.trunk
        agreed = state.policy.agrees
        assert actor == ("evaluator" if agreed else "system")
        assert state.delivered == trunk
        assert not state.jobs
        assert any(not criterion.guard for criterion in state.criteria) or not agreed
        assert all(work.settled for address, work in state.works.items() if address != ROOT)
        assert all(changes <= self.world.commits[trunk] for changes in self.merged.values()), "merged work was lost"
        assert bool(state.survey) == bool(state.base_project)
        for check in (
            state.survey.checks
            if state.survey
            else [next(r.check for r in state.final.values() if r.check.kind == "readme")]
        ):
            assert (check.id, trunk) in self.shown
        assert self.blocked.get(trunk, 0) <= len(state.waived & state.findings.keys()), (
            "it was delivered over a refusal"
        )
        assert self.said <= {finding.text for finding in state.findings.values()}, "a finding was lost"
        for finding in defects.findings_of(state):
            assert finding.id not in state.confirmed or finding.state in ("mended", "waived"), "a shown defect is open"
        if state.policy.attack:
            assert not (state.attack.to_review or state.attack.agreed or state.attack.having("untried"))
            # One that is waived once the judge is at work stays listed, and has passed.
            assert all((id, trunk) in self.shown for id in state.contract.listed), "a listed check may fail"
        assert state.inherited - state.waived <= {criterion.id for criterion in state.criteria}
        for criterion in state.criteria:
            checks = [check for check in state.contract.checks if check.criterion == criterion.id]
            assert checks, f"{criterion.id} has no check"
            assert self.assent.get((criterion.id, trunk), not agreed), (
                f"the judge did not pass {criterion.id} on this commit"
            )
            for check in checks:
                if check.kind == "operator":
                    assert (criterion.id, trunk) in self.yeses
                else:
                    assert (check.id, trunk) in self.shown, f"{criterion.id} has no passing record on the final commit"
                    assert check.origin == "operator" or check.id in self.failed_first, "never seen to fail"
                if criterion.id in self.amended:
                    written = self.world.written.get(check.id, 0)  # or by an earlier run
                    assert written > self.amended[criterion.id], "met by a check of the old words"


def assert_buildable(state):
    plan = state.plan
    assert plan.leaves
    assert set(plan.waves) == set(plan.leaves), "some leaf can never start"
    theirs = {check.criterion for check in state.operator_checks}
    for criterion in state.criteria:
        covered = criterion.id in plan.claimants or oracle.is_green(state, criterion.id, state.green)
        assert covered or criterion.id in theirs | state.inherited, f"no leaf claims {criterion.id}"


def _dependencies(state, leaf):
    plan = state.plan
    for address in (leaf, *ancestors_of(leaf)):
        for sibling in plan.units[address].depends_on if address != ROOT else ():
            yield from plan.leaves_under[address_of(parent_of(address), sibling)]
    for other in state.works[leaf].blocked_on:
        yield from plan.leaves_under[other]
