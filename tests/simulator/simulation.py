"""One seeded run of the real `decide` and `fold`, with everything around them made up.

Trouble lasts for a while. After it the models are honest and the operator does what each stop says, so every
run that was not cancelled must complete.
"""

import random
from collections import Counter
from contextlib import suppress

from simulator.invariants import Watch
from simulator.world import BASE, World

from makegood.core import decide as deciding
from makegood.core import defects, words
from makegood.core import events as ev
from makegood.core.bounds import Bounds
from makegood.core.checks import Check
from makegood.core.errors import UsageError
from makegood.core.fold import fold
from makegood.core.policy import policy_for
from makegood.core.settings import RunSettings, SandboxSettings, Settings
from makegood.core.stages import Stop

_CHOICES = {
    "plan_depth": (1, 2, 3, 5),
    "plan_width": (1, 2, 3, 10),
    "planning_jobs": (0, 1, 2, 4, 40, 40),
    "review_rounds": (1, 2, 3),
    "unit_attempts": (1, 2, 3),
    "replans": (0, 1, 2),
    "attack_rounds": (0, None, None, 3),
    "seeded_bugs": (0, None, 3),
    "seeding_rounds": (None, 2),
    "parallel": (1, 2, 4, 8),
}
_HALTS = ("provider_auth", "provider_outage", "provider_quota", "budget", "disk_full")
_MOST_DECISIONS = 40  # in a row, with no news from outside
_MOST_HONEST_STEPS = 1500


class Simulation:
    def __init__(self, seed, bounds=None):
        self.rng = rng = random.Random(seed)
        self.world = World(rng)
        self.watch = Watch(self.world)
        self.out = {}  # by delivery: the job, and what it will end with if that is settled already
        self.sent = []  # (job id, event) of every ending, to be delivered again
        self.ordered = {}  # by job id: its seq
        self.lacks = {need for need in ("browser", "node") if rng.random() < 0.5}
        is_released = rng.random() < 0.2  # a run of the first release, which has no policy
        mode = "standard" if is_released else rng.choice(["quick", "standard", "standard", "standard", "thorough"])
        settings = Settings(
            run=RunSettings(mode=mode),
            bounds=bounds or Bounds(**{name: rng.choice(values) for name, values in _CHOICES.items()}),
            sandbox=SandboxSettings(browser=rng.choice(["auto", "auto", "off"])),
        )
        terms = ev.Terms(settings=settings, yes=rng.random() < 0.6, answers=rng.choice([{}, {"done": "Tests pass."}]))
        own = (Check(kind="command", origin="operator", criterion="O1", command="true"),) * (rng.random() < 0.2)
        started = ev.Started(brief="It.", base=BASE, terms=terms, checks=own, **self.world.existing_project())
        if not is_released:
            started = started.model_copy(update={"policy": policy_for(started.base_project, None, mode)})
        self.ledger = [ev.Entry(1, 0, "operator", None, started)]
        self.state = fold(self.ledger)

    def run(self):
        self._equip()
        self._settle()
        troubled = self.world.trouble > 0
        for _ in range(self.rng.choice([30, 80, 200]) if troubled else 0):
            if not self.state.over:
                self._step()
        self.world.trouble = 0
        for _ in range(_MOST_HONEST_STEPS):
            if self.state.over:
                break
            self._step()
        assert self.state.over, "honest models and a willing operator did not complete it"
        assert troubled or not self.state.faults, "honest work was sent back"
        self._deliver_again()
        assert deciding.decide(self.state) == []
        # This fold never met `decide`, so it also shows that `decide` left no mark on the state.
        assert fold(map(_stored, self.ledger)) == self.state, "the stored ledger folds to another state"
        return self

    def plan(self):
        """Only as far as an approved plan, with erring models, and bounds that stay as they were given."""
        self._equip()
        for _ in range(_MOST_HONEST_STEPS):
            self._settle(crashing=False)
            if self.state.stage == "executing":
                return self
            if self.state.stop:
                self._obey(self.state.stop)
            else:
                self._end_a_job()
        raise AssertionError("planning does not end")

    def tally(self):
        """What happened, so that a test can see that the seeds reach everything."""
        state = self.state
        seen = Counter(type(entry.event).__name__ for entry in self.ledger)
        seen.update(f"stop {e.event.stop.mechanism}" for e in self.ledger if isinstance(e.event, ev.Stopped))
        seen.update(f"{move.start} to {move.end}" for move in state.transitions)
        seen.update(f"dispute by {dispute.by} {dispute.ruling}" for dispute in state.disputes)
        seen.update(existing=bool(state.survey), retired=len(state.waived & state.inherited))
        seen.update(f"earlier check {d.ruling}" for d in state.disputes if d.criterion in state.inherited)
        orders = (entry.event.job for entry in self.ledger if isinstance(entry.event, ev.JobOrdered))
        batches = {job.id for job in orders if job.behind}
        endings = (e.event for e in self.ledger if e.job in batches and isinstance(e.event, ev.JobEnded))
        seen.update(f"batch {'passed' if ending.outcome.passed else 'failed'}" for ending in endings)
        seen.update(f"{finding.by}'s finding {finding.state}" for finding in defects.findings_of(state))
        seen.update(f"bug {bug.state}" for bug in state.attack.bugs.values())
        seen.update(fault.mechanism for fault in state.faults)
        seen.update(events=len(self.ledger), cancelled=state.cancelled, completed=not state.cancelled)
        return seen

    def _write(self, event, actor="system", job=None):
        entry = ev.Entry(len(self.ledger) + 1, len(self.ledger), actor, job, event)
        self.ledger.append(entry)
        self.watch.before(self.state, entry)
        fold([entry], self.state)
        self.watch.after(self.state, entry)

    def _settle(self, *, crashing=True):
        state = self.state
        for _ in range(_MOST_DECISIONS):
            decisions = deciding.decide(state)
            assert not (decisions and state.stop), "a waiting run emitted an event"
            if not decisions:
                break
            for decision, actor in [(decision, deciding.actor_of(state, decision)) for decision in decisions]:
                self._write(decision, actor)
            if crashing and self.world.mishap(0.03):
                self._crash()
        else:
            raise AssertionError("`decide` does not settle")
        assert state.over or state.stop or state.running, "the run is silent: no job, and no stop"
        for open_job in state.running:
            if open_job.delivery not in self.out:
                job = open_job.job
                self.ordered.setdefault(job.id, open_job.delivery)
                # The run may have moved on between a job's last look at it and its report.
                early = self.rng.random() < 0.5
                self.out[open_job.delivery] = (job, self._outcome(job) if early else None)

    def _outcome(self, job):
        return self.world.outcome(self.state, job, self.ordered[job.id])

    def _step(self):
        world, state = self.world, self.state
        if world.mishap(0.3):
            self._meddle()
        elif world.mishap(0.2):
            self._deliver_again()
        elif state.stop:
            self._obey(state.stop)
        else:
            self._end_a_job()
            while state.running and self.rng.random() < 0.2:  # workers can write several before the driver decides
                self._end_a_job()
        if world.mishap(0.1):
            self._crash()
        self._settle()

    def _end_a_job(self):
        running = self.state.running
        # Merges are slow, so that units queue up behind them.
        weights = [0.1 if open_job.job.role == "merge" else 1 for open_job in running]
        delivery = self.rng.choices(running, weights)[0].delivery
        job, outcome = self.out.pop(delivery)
        if self.world.mishap(0.2):
            self._lose_worker(job, delivery, outcome or self._outcome(job))
            return
        if self.state.halt and self.rng.random() < 0.7:
            event = ev.JobPaused(delivery=delivery)
        elif self.world.mishap(0.1):
            stop = Stop(stage=self.state.stage, mechanism=self.rng.choice(_HALTS), sentence="It must wait.")
            event = ev.JobPaused(delivery=delivery, stop=stop)
        elif isinstance(outcome := outcome or self._outcome(job), tuple):
            event = ev.Asked(questions=outcome, asker=job.id, key=str(delivery), delivery=delivery)
        else:
            event = ev.JobEnded(delivery=delivery, outcome=outcome)
        self.sent.append((job.id, event))
        self._write(event, job.role, job.id)

    def _lose_worker(self, job, delivery, outcome):
        """Its job is taken back. It may yet report, under a delivery that is stale."""
        taken = ev.JobTaken(delivery=delivery, worker="w")
        returned = ev.JobReturned(delivery=delivery, reason="Its worker fell silent.")
        self._write(taken, "system", job.id)
        self._write(returned, "system", job.id)
        self.sent += [(job.id, taken), (job.id, returned)]
        if not isinstance(outcome, tuple):
            self.sent.append((job.id, ev.JobEnded(delivery=delivery, outcome=outcome)))

    def _deliver_again(self):
        if self.sent:
            job, event = self.rng.choice(self.sent)
            before = self._outline()
            self._write(event, job.partition("/")[0], job)
            assert self._outline() == before, "a duplicate or stale delivery changed the run"

    def _outline(self):
        state = self.state
        jobs = {id: (open_job.delivery, open_job.paused) for id, open_job in state.jobs.items()}
        works = [(work.step, work.failures, work.commit) for work in state.works.values()]
        return jobs, works, state.halt, state.trunk, len(state.askings), len(state.faults), len(state.disputes)

    def _crash(self):
        """The process dies, or is interrupted. Its jobs may yet report, but under deliveries that are stale."""
        state = self.state
        if state.over or state.stop:
            return
        for delivery, (job, _) in self.out.items():
            self.sent.append((job.id, ev.JobPaused(delivery=delivery)))
        self.sent += [
            (job.id, ev.JobEnded(delivery=delivery, outcome=outcome))
            for delivery, (job, outcome) in self.out.items()
            if outcome and not isinstance(outcome, tuple)
        ]
        self.out.clear()
        if self.rng.random() < 0.3:
            self._write(ev.Stopped(stop=Stop(stage=state.stage, mechanism="interrupted", sentence="Interrupted.")))
        if self.rng.random() < 0.3:
            self._meddle()
        if not state.over:
            name = self.rng.choice(list(_CHOICES))
            self.lacks ^= {self.rng.choice(["browser", "node", "none"])}
            self._resume(**{f"bounds.{name}": self.rng.choice(_CHOICES[name])} if self.rng.random() < 0.4 else {})

    def _meddle(self):
        """The operator types something, whether or not it applies now."""
        rng, state = self.rng, self.state
        criterion = rng.choice(["C1", "C2", "C3", "O1", *sorted(state.inherited), *state.findings])
        word, *arguments = rng.choices(
            [
                (words.answer, rng.choice(["yes", "no", "Go on."])),
                (words.approve, rng.choice([None, f"{rng.choice([*state.plan.units, 'All'])}: change it"])),
                (words.amend, criterion, "It works otherwise."),
                (words.waive, criterion),
                (words.steer, "Keep it small."),
                (words.cancel,),
            ],
            [10, 10, 8, 5, 3, 0.4],
        )[0]
        with suppress(UsageError):
            self._write(word(state, *arguments), "operator")

    def _obey(self, stop):
        """Do what the stop says to type next, and see that the run then moves."""
        state, spoken = self.state, self.state.heard
        _, command, *rest = stop.next.split()
        if spoken and stop.for_operator:
            self._resume()
            return
        if command == "answer":
            self._write(words.answer(state, "no" if self.world.mishap() else "yes", rest[0]), "operator")
            self._resume()
        elif command == "approve":
            self._write(words.approve(state, "Change it." if self.world.mishap() else None), "operator")
            self._resume()
        elif stop.mechanism == "replan_cap" and self.world.mishap():
            self._write(words.answer(state, "Try another way."), "operator")
            self._resume()
        else:
            assert command == "resume"
            assert rest or not stop.for_operator, "a bare resume cannot lift this stop"
            if stop.mechanism == "sandbox_lacks":
                self.lacks.clear()
            self._resume(**dict(setting.split("=") for setting in rest[1::2]))
        if stop.mechanism in ("replan_cap", "sandbox_lacks", "no_usable_reply", "gave_up") and not spoken:
            after = [event.stop for event in deciding.decide(state) if isinstance(event, ev.Stopped)]
            assert stop not in after, f"`{stop.next}` did not let the run move"

    def _resume(self, **settings):
        terms = self.state.terms
        if settings:
            data = terms.settings.model_dump()
            for name, value in settings.items():
                section, key = name.split(".")
                data[section][key] = value
            terms = terms.model_copy(update={"settings": Settings.model_validate(data)})
        self.out.clear()
        self._write(ev.Resumed(terms=terms))
        self._equip()

    def _equip(self):
        off = {"browser"} if self.state.terms.settings.sandbox.browser == "off" else set()
        self._write(ev.Equipped(sandbox="made up", offers=(), lacks=dict.fromkeys(sorted(self.lacks | off), "")))


def _stored(entry):
    event = ev.TYPES[type(entry.event).__name__].model_validate_json(entry.event.model_dump_json())
    return ev.Entry(entry.seq, entry.time, entry.actor, entry.job, event)


def simulate(seeds):
    """The tally of these runs. A failure names its seed."""
    tally = Counter()
    for seed in seeds:
        try:
            tally.update(Simulation(seed).run().tally())
        except Exception as error:
            error.add_note(f"Seed {seed}. To see its ledger: bin/simulate --seed {seed}")
            raise
    return tally
