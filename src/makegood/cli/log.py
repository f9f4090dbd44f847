"""Prints a run's log in three ways: all events, the faults, or one job's transcript."""

import json
from collections.abc import Iterable

from makegood.cli.screen import Screen, print_json
from makegood.core.errors import UsageError
from makegood.core.messages import Call, Message, Prompt, Reply, Result
from makegood.core.text import one_line
from makegood.runtime.user_files import nearest
from makegood.store.journal import Journal
from makegood.store.transcript import Transcript
from makegood.views.faults import faults_of
from makegood.views.figures import clock
from makegood.views.log import LogLine, is_relay_wait, log_of

_STYLES = {"plain": "", "stage": "bold", "good": "green", "bad": "red"}
_MOST_EXAMPLES = 3


def show_log(screen: Screen, journal: Journal) -> None:
    lines = list(log_of(journal.ledger.entries(journal.run)))
    if screen.as_json:
        print_json({"events": lines})
    else:
        _show_lines(screen, (line for line in lines if not _comes_with_every_turn(line)))


def _comes_with_every_turn(line: LogLine) -> bool:
    return line.type == "Spent" or (line.type == "Waited" and (line.weight == "detail" or is_relay_wait(line.text)))


def _show_lines(screen: Screen, lines: Iterable[LogLine]) -> None:
    for line in lines:
        screen.say((line.text.rstrip(), _STYLES[line.tone]), label=(f"{clock(line.time)} ", "dim"))


def show_faults(screen: Screen, journal: Journal) -> None:
    groups = faults_of(journal.state)
    if screen.as_json:
        print_json({"faults": groups})
        return
    if not groups:
        screen.say("The run has absorbed no faults.")
    for group in groups:
        screen.heading(f"{group.stage}: {group.mechanism}, {'once' if group.count == 1 else f'{group.count:,} times'}")
        if group.jobs:
            screen.say((one_line(", ".join(group.jobs), 300), "dim"), indent=2)
        for evidence in group.evidence[:_MOST_EXAMPLES]:
            screen.say(one_line(evidence, 400), label="- ", indent=2)
        if len(group.evidence) > _MOST_EXAMPLES:
            screen.say((f"and {len(group.evidence) - _MOST_EXAMPLES:,} more, which --json has", "dim"), indent=2)


def show_job(screen: Screen, journal: Journal, job: str) -> None:
    everything = list(log_of(journal.ledger.entries(journal.run)))
    if not (lines := [line for line in everything if line.job == job]):
        near = nearest(job, {line.job for line in everything if line.job})
        raise UsageError(
            f"{job} is not a job of this run. " + (f"Did you mean {near}?" if near else "See `makegood log`.")
        )
    transcript = Transcript(journal, job)
    if screen.as_json:
        messages = [message.model_dump(mode="json", exclude={"opaque"}) for message in transcript.messages]
        print_json({"job": job, "system": transcript.system, "messages": messages, "events": lines})
        return
    if transcript.system:
        screen.title("System")
        screen.say((transcript.system.rstrip(), "dim"), indent=3)
    for message in transcript.messages:
        _show_message(screen, message)
    screen.title("Events")
    _show_lines(screen, lines)


def _show_message(screen: Screen, message: Message) -> None:
    match message:
        case Prompt():
            screen.title("Prompt")
        case Result():
            screen.title(f"Result of {message.name}", "cyan")
        case Reply():
            screen.title("Reply", "bold green")
            if message.reasoning:
                screen.say((message.reasoning.rstrip(), "dim italic"), indent=3)
    if message.text:
        screen.say(message.text.rstrip(), indent=3)
    for call in message.calls if isinstance(message, Reply) else ():
        _show_call(screen, call)


def _show_call(screen: Screen, call: Call) -> None:
    screen.say((call.name, "bold"), (f"  {call.fault}" if call.fault else "", "red"), label="▸ ", indent=3)
    for name, value in call.arguments.items():
        text = value.rstrip() if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
        screen.say((f"{name}:", "dim"), "\n" if "\n" in text else " ", text, indent=5)
