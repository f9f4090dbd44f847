"""What the operator can type next, and the failures that brought a run to its cap on replanning."""

import re
import shlex

from makegood.core import defects, oracle
from makegood.core.decide.executing import why_dead
from makegood.core.errors import RESUME
from makegood.core.plan import ROOT
from makegood.core.stages import Stop
from makegood.core.state import State
from makegood.core.value import Value

_COMMANDS = (
    "resume|status|evidence|log|answer|approve|amend|waive|steer|change|cancel|relay|doctor|preview|export|trust|check"
)
_QUOTED = re.compile(rf"(?<=`)makegood (?:{_COMMANDS})\b[^`\n]*(?=`)|(?<=: )makegood (?:{_COMMANDS}) [^`\n]*$")


class Choice(Value):
    to: str
    command: str


def choices_of(state: State, stop: Stop | None, *, driven: bool) -> tuple[Choice, ...]:
    choices = {} if state.over else _choices(state, stop)
    # A run that has a driver goes on by itself, and would refuse a second one.
    return tuple(
        Choice(to=to, command=command) for to, command in choices.items() if not (driven and RESUME in command)
    )


def _choices(state: State, stop: Stop | None) -> dict[str, str]:
    choices = {}
    if unanswered := state.unanswered:
        choices["answer"] = f'makegood answer {unanswered[0].id} "…"'
    elif state.awaiting:
        choices = {"approve": "makegood approve", "ask for changes": 'makegood approve --changes "…"'}
    elif stop and stop.mechanism == "replan_cap" and not state.heard:
        unmet = [c.id for c in state.criteria if oracle.is_met(state, c.id) is False]
        id = next(iter(unmet or [finding.id for finding in defects.refusals(state)]), None) or _stuck_on(state)
        return {
            "plan once more": stop.next,
            "give guidance, and plan once more": 'makegood answer "…"',
            **({} if id in state.findings else {"reword a criterion": f'makegood amend {id} "…"'}),
            "do without it": f"makegood waive {id}",
            "give up": "makegood cancel",
        }
    if not stop:
        return choices
    if stop.mechanism == "too_large":
        return {"begin again in standard mode": stop.next, "give up": "makegood cancel"}
    if choices and stop.for_operator:
        return choices | {"go on afterwards": RESUME}
    if stop.next.endswith("makegood cancel"):
        return {"go on, if you can put it right": RESUME, "end the run": stop.next}
    if RESUME not in stop.next:
        first = "look into it" if stop.next.startswith("makegood ") else "put it right"
        return choices | {first: stop.next, "go on afterwards": RESUME}
    return choices | {"go on": stop.next}


def _stuck_on(state: State) -> str:
    dead = (leaf for leaf in state.plan.leaves if state.works[leaf].step == "dead")
    return next((id for leaf in dead for id in state.plan.units[leaf].criteria if id not in state.waived), "ID")


def failures_of(state: State) -> tuple[str, ...]:
    dead = [
        why_dead("The integration" if address == ROOT else f"`{address}`", work)
        for address, work in state.works.items()
        if work.step == "dead"
    ]
    records = {**state.red, **state.final}.values()
    red = [r.failure for r in records if not r.passed and r.check.criterion not in state.waived]
    verdicts = state.report.verdicts if state.report and state.report.commit == state.trunk else ()
    refused = [
        f"The judge refused {v.criterion}: {v.reason}"
        for v in verdicts
        if not v.met and v.criterion not in state.waived
    ]
    refused += [f"The judge refused {finding.id}: {finding.text}" for finding in defects.refusals(state)]
    return tuple(dict.fromkeys([*dead, *red, *refused]))


def with_dir(command: str, folder: str | None) -> str:
    """The command, made to act on that folder. None is the current one."""
    if folder and re.search(rf"(^|\s)makegood ({_COMMANDS})\b[^&;]*$", command) and " --dir " not in command:
        return f"{command} --dir {shlex.quote(folder)}"
    return command


def with_dir_in_text(sentence: str, folder: str | None) -> str:
    return _QUOTED.sub(lambda match: with_dir(match[0], folder), sentence)
