"""All that lies outside the core, made up from a seed: models, git, and checks that pass or fail.

A commit is the set of changes in it. A check passes on a commit that holds a change which meets it, so a
check that is run on the wrong commit fails here as it would in a real run.
"""

from simulator.planners import plan_level

from makegood.core import defects, oracle
from makegood.core.charter import Charter, Criterion, Question, Verdict
from makegood.core.checks import Baseline, Check, Contract, Record
from makegood.core.existing import BaseProject, Memory, Survey
from makegood.core.findings import Bug, Defect, Reported, Ruling
from makegood.core.jobs import (
    Blocked,
    Built,
    Chartered,
    Checked,
    Contracted,
    Delivered,
    Disputed,
    Evaluated,
    Frozen,
    Prepared,
    Reviewed,
    Seeded,
    Shipped,
    Stacked,
    Surveyed,
    Tested,
    Tried,
    Unfinished,
)
from makegood.core.levels import level_for, why_not_block
from makegood.core.plan import CONTRACT, ROOT

BASE = "base"
_CAUSES = ("gave_up", "turns", "seconds", "repeats", "context")
_SUITE = Check(kind="suite", origin="project", runner="pytest", command="pytest")
_SYSTEM = ("survey", "prepare", "gate", "merge", "prove", "verify", "trial", "freeze", "ship", "deliver")


class World:
    def __init__(self, rng):
        self.rng = rng
        self.trouble = rng.choice([0, 0.05, 0.15, 0.3, 0.5])  # the chance of each mishap; 0 is an honest world
        self.commits = {BASE: frozenset()}  # of (serial, the id of a check that the change meets)
        self.parents = {}  # of each merge whose checks all passed: trunk as it stood
        self.written = {}  # by the id of a check: the seq at which its architect was sent out

    def mishap(self, share=1.0):
        return self.rng.random() < self.trouble * share

    def existing_project(self):
        """For some runs: a suite, and earlier criteria, of which the operator's later commits may have broken one."""
        rng = self.rng
        if rng.random() < 0.7:
            return {}
        criteria = tuple(Criterion(id=f"E{n}", text="It worked.", guard=True) for n in range(rng.randint(0, 2)))
        checks = tuple(Check(kind="unittest", origin="architect", criterion=c.id, path=c.id) for c in criteria)
        self.commits[BASE] = frozenset(
            (0, check.id) for check in (_SUITE, *checks) if check is _SUITE or rng.random() < 0.8
        )
        memory = Memory(criteria=criteria, checks=checks, done=rng.choice([None, "Tests pass."]))
        return {
            "ground": BaseProject(),
            "memory": memory,
            "retired": tuple(c.id for c in criteria if rng.random() < 0.2),
        }

    def _survey(self, state, job):
        return Surveyed(survey=Survey(baseline=Baseline(commit=BASE), suites=(self._record(_SUITE, BASE, True),)))

    def outcome(self, state, job, ordered):
        """What the job ends with, or the questions that suspend it."""
        if job.role not in _SYSTEM and self.mishap(0.4):
            commit = self._work(state, job) if job.role in ("builder", "integrator") else None
            return Unfinished(cause=self.rng.choice(_CAUSES), reason="It came to nothing.", commit=commit)
        if job.role in ("interviewer", "builder", "integrator") and self.mishap(0.3):
            topic, suggestion = self.rng.choice(["done", "other"]), self.rng.choice(["", "Either."])
            return (Question(topic=topic, text="Which?", suggestion=suggestion),) * self.rng.randint(1, 2)
        if job.role in ("architect", "tester"):
            return getattr(self, f"_{job.role}")(state, job, ordered)
        return getattr(self, f"_{job.role}")(state, job)

    def _commit(self, changes):
        id = f"c{len(self.commits)}"
        self.commits[id] = frozenset(changes)
        return id

    def _record(self, check, commit, passed, **more):
        return Record(check=check, commit=commit, command="run", passed=passed, tests=("t",), **more)

    def _run(self, state, checks, commit):
        met = {id for _, id in self.commits[commit]}
        for check in checks:
            assert check.kind != "operator", "a question for the operator was run as a check"
        return tuple(self._record(check, commit, _meeting(check) in met and not self.mishap(0.1)) for check in checks)

    def _interviewer(self, state, job):
        rng = self.rng
        criteria = tuple(
            Criterion(id=f"C{n}", text="It works.", guard=n > 1 and rng.random() < 0.2, needs=needs)
            for n in range(1, rng.randint(2, 5))
            for needs in [("browser",) if rng.random() < 0.12 else ()]
        )
        retires = tuple(c.id for c in state.memory.criteria if rng.random() < 0.2)
        return Chartered(charter=Charter(title="It", summary="It works.", criteria=criteria, retires=retires))

    def _checks(self, criterion, ordered):
        kinds = self.rng.choices(["unittest", "node", "operator"], [12, 1, 1], k=self.rng.choice([1, 1, 1, 2]))
        return [
            Check(kind=kind, origin="architect", criterion=criterion, path=f"{ordered}-{n}", frozen=("acceptance/",))
            for n, kind in enumerate(kinds)
        ]

    def _architect(self, state, job, ordered):
        old, dispute = state.contract, state.drafting.dispute
        if dispute and self.mishap():
            checks, new = old.checks, [check for check in old.checks if check.criterion == dispute.criterion]
        elif dispute:
            new = self._checks(dispute.criterion, ordered)
            checks = (*(check for check in old.checks if check.criterion != dispute.criterion), *new)
        else:
            theirs = {check.criterion for check in state.operator_checks} | state.inherited
            new = [check for c in state.criteria if c.id not in theirs for check in self._checks(c.id, ordered)]
            checks = (
                *(c for c in state.memory.checks if c.criterion not in state.waived),
                *new,
                *state.operator_checks,
            )
        self.written |= {check.id: ordered for check in new}
        guards = {c.id for c in state.criteria if c.guard}
        held = {(0, check.id) for check in new if check.criterion in guards and not dispute}
        start = old.start if old else self.rng.choice([None, "start"])
        commit = job.base if old and self.rng.random() < 0.4 else self._commit(self.commits[job.base] | held)
        skeleton = old.skeleton if old else commit
        proofs = tuple(
            self._record(check, skeleton, (0, check.id) in self.commits[skeleton])
            for check in checks
            if check.origin == "architect" and check.criterion not in state.waived and oracle.can_run(state, check)
        )
        contract = Contract(commit=commit, skeleton=skeleton, checks=checks, start=start, proofs=proofs)
        contract = contract.but(one_unit=state.policy.saves_turns and self.rng.random() < 0.2)
        return Contracted(contract=_listing(state, contract))

    def _prepare(self, state, job):
        earlier = [check for check in state.memory.checks if check.criterion not in state.waived]
        proofs = [self._record(check, BASE, (0, check.id) in self.commits[BASE]) for check in earlier]
        checks = (*earlier, *state.operator_checks)
        contract = Contract(commit=BASE, skeleton=BASE, checks=checks, proofs=proofs, one_unit=True)
        return Prepared(charter=Charter(title="It", summary="It.", criteria=()), contract=_listing(state, contract))

    def _planner(self, state, job):
        level = level_for(state, job.subject)
        return plan_level(self.rng, level, careless=self.mishap(2), splitting=0.3 if len(state.plan.units) < 10 else 0)

    def _plan_reviewer(self, state, job):
        if self.mishap(0.7):
            return Reviewed(approve=False, findings=(f"{self.rng.choice([*state.plan.units, 'All'])}: change it",))
        return Reviewed(approve=True)

    def _reviewer(self, state, job):
        return Reviewed(approve=False, findings=("No.",)) if self.mishap(0.6) else self._approval()

    def _approval(self):
        return Reviewed(approve=True, findings=(f"Remark {self.rng.random()}.",) * self.mishap())

    def _work(self, state, job, own=()):
        if job.subject == ROOT:
            checks = [*oracle.all_checks(state), *oracle.final_checks(state)]
        else:
            checks = oracle.checks_of(state, state.plan.units[job.subject].criteria)
            checks += [oracle.README] * (self.rng.random() < 0.6)
        serial = len(self.commits)
        checks = [*checks, *own, *state.works[job.subject].checks]
        changes = {(serial, _meeting(check)) for check in checks if not self.mishap(0.5)} | {(serial, "")}
        return self._commit(self.commits[job.base] | self.commits[job.commit or job.base] | changes)

    def _builder(self, state, job):
        rng = self.rng
        own = (Check(kind="unittest", origin="builder", path=f"own{len(self.commits)}"),) if rng.random() < 0.2 else ()
        commit = self._work(state, job, own)
        disputable = [check.criterion for check in oracle.all_checks(state) if check.origin in ("architect", "tester")]
        if disputable and self.mishap(0.5):
            return Disputed(commit=commit, criterion=rng.choice(disputable), reason="It is wrong.")
        other = rng.choice(list(state.plan.units))
        if job.role == "builder" and self.mishap(0.7) and not why_not_block(state, job.subject, other):
            return Blocked(commit=commit, unit=other)
        return Built(commit=commit, summary="Built.", checks=own)

    _integrator = _builder

    def _gate(self, state, job):
        faults = ("A file is missing.",) if self.mishap(0.2) else ()
        return Checked(commit=job.commit, records=self._run(state, _all_of(state, job), job.commit), faults=faults)

    def _merge(self, state, job):
        commit, stack = job.base, []
        for address, work in zip(job.subjects, (job, *job.behind), strict=True):
            if commit != work.commit_base and self.mishap(0.5):
                return Checked(commit=job.commit, faults=("It conflicts with trunk.",))
            parent = commit
            if address != CONTRACT or work.commit != work.commit_base:
                commit = self._commit(self.commits[parent] | self.commits[work.commit])
            stack.append(Stacked(address=address, commit=commit, parent=parent))
        records, tried = self._run(state, _all_of(state, job), commit), ()
        if all(record.passed for record in records):
            self.parents.setdefault(commit, job.base)
            tried = self._run(state, job.tried, commit)
        return Checked(commit=commit, parent=job.base, records=records, tried=tried, stack=stack)

    def _prove(self, state, job):
        skeleton = state.contract.skeleton
        records = tuple(self._record(c, skeleton, self.mishap(0.5), broken=self.mishap(0.5)) for c in job.checks)
        return Checked(commit=skeleton, records=records)

    def _verify(self, state, job):
        return Checked(commit=job.base, records=self._run(state, job.checks, job.base))

    def _tester(self, state, job, ordered):
        rng = self.rng

        def check(name, criterion=None):
            made = Check(kind="unittest", origin="tester", criterion=criterion, path=f"{ordered}-{name}")
            self.written[made.id] = ordered
            return made

        answers = {id: rng.choice(["check", "check", "harmless", "none"]) for id in job.bugs}
        checks = [check(id, state.attack.bugs[id].bug.criterion) for id in job.bugs if answers[id] == "check"]
        commit = self._commit(self.commits[job.base] | {(ordered, each.id) for each in checks})
        remarks = [each.id for each in defects.remarks(state) if each.state == "open"]
        findings = [
            Reported(
                text=f"Defect {ordered}-{n}.",
                criterion=rng.choice([None, *(criterion.id for criterion in state.criteria)]),
                repeats=remarks.pop() if remarks and rng.random() < 0.5 else None,
                record=self._record(check(n), commit, passes),
                flaw="Its check shows nothing." * (passes or self.mishap(0.5)),
            )
            for n in range(rng.choice([0, 0, 1, 2]))
            for passes in [self.mishap()]
        ]
        return Tested(
            commit=commit,
            findings=findings,
            checks=[self._record(each, commit, True) for each in checks],
            caught={id: "It failed." for id in job.bugs if answers[id] == "check"},
            harmless={id: "Nobody could tell." for id in job.bugs if answers[id] == "harmless"},
        )

    def _seeder(self, state, job):
        ids = self.rng.choices([criterion.id for criterion in state.criteria], k=self.rng.randint(1, 3))
        return Seeded(bugs=[Bug(criterion=id, text="A bug.", path="it", old="a", new="b") for id in ids])

    def _trial(self, state, job):
        assert all(state.final[check.id].passed for check in job.checks), "a bug was tried on a check that fails anyway"
        return Tried(result=self.rng.choice(["caught", "caught", "survived", "breaks_build"]))

    def _ship(self, state, job):
        if self.rng.random() < 0.8:
            return Shipped(commit=job.base)
        self.parents[commit := self._commit(self.commits[job.base])] = job.base
        return Shipped(commit=commit)

    def _freeze(self, state, job):
        commit = self._commit(self.commits[job.base] | self.commits[job.commit or job.base])
        self.parents[commit] = job.base
        checks = (*state.contract.checks, *(record.check for record in job.records))
        return Frozen(contract=_listing(state, state.contract.but(commit=commit, checks=checks)), records=job.records)

    def _evaluator(self, state, job):
        verdicts = (Verdict(criterion=c.id, met=not self.mishap(0.5), reason="Tried it.") for c in state.criteria)
        rulings = [
            Ruling(
                id=each.id, state=self.rng.choice(["open", "mended", "rejected"]), reason="So.", blocking=self.mishap()
            )
            for each in defects.remarks(state)
            if self.rng.random() < 0.5
        ]
        seen = [Defect(text="The judge saw it.", blocking=self.rng.random() < 0.7)] * self.mishap()
        return Evaluated(verdicts=tuple(verdicts), rulings=rulings, defects=seen)

    def _deliver(self, state, job):
        return Delivered(commit=job.base)


def _all_of(state, job):
    """Any change here can affect any check."""
    return [*job.checks, *(record.check for record in oracle.standing(state, job))]


def _meeting(check):
    """A README that is right stays so as checks are added."""
    return oracle.README.id if check.kind == "readme" else check.id


def _listing(state, contract):
    return contract.but(listed=[check.id for check in oracle.to_list(state, contract.checks) or ()])
