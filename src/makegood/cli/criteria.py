"""Prints each criterion with its evidence."""

from collections.abc import Callable, Sequence

from makegood.cli.screen import Screen
from makegood.core.text import count, one_line
from makegood.sandbox.backends import confines
from makegood.views.evidence import CriterionEvidence, Evidence, RecordView
from makegood.views.protection import Protection

_RULINGS = {
    "amended": "the check was amended",
    "upheld": "the check stands",
    "referred": "it went to the operator",
    "moot": "it no longer matters",
    None: "not settled yet",
}


def show_evidence(screen: Screen, evidence: Evidence) -> None:
    if evidence.criteria:
        screen.heading("Criteria")
    for criterion in evidence.criteria:
        show_criterion(screen, criterion, evidence.commit)
    if evidence.other_records:
        screen.heading("Also checked")
    for record in evidence.other_records:
        _show_record(screen, record, evidence.commit, 2)
    screen.bullets("Existing tests that were changed, with a reviewer's approval", _first(evidence.test_changes))
    screen.bullets("Failing before this run began", _first(evidence.failed_before))
    show_protection(screen, evidence.protection)
    mended = [f"{each.id}: {one_line(each.text, 200)}" for each in evidence.findings if each.state == "mended"]
    screen.bullets("Found and mended", _first(mended))
    screen.bullets("Chosen for you", evidence.choices_made)
    screen.bullets("Not verified", evidence.not_verified, "bold yellow")
    known = [f"{each.id}{' (waived)' * (each.state == 'waived')}: {each.text}" for each in evidence.known_defects]
    screen.bullets("Known defects", known, "bold yellow")
    screen.bullets("In short", evidence.summary)
    if not confines(evidence.sandbox):
        screen.heading("The checks ran unconfined.", "yellow")


def show_protection(screen: Screen, protection: Protection | None) -> None:
    if protection:
        screen.bullets("Guarded by the project's own tests and linters", protection.by)
        screen.bullets("Not guarded", protection.gaps, "bold yellow")


def _first(lines: Sequence[str], most: int = 10) -> list[str]:
    return [*lines[:most], *([f"and {len(lines) - most} more, which --json lists"] if len(lines) > most else [])]


def show_criterion(
    screen: Screen, criterion: CriterionEvidence, commit: str | None, output: Callable[[str], str] | None = None
) -> None:
    """Prints one criterion. Given `output`, which reads a stored output, it prints every record in full."""
    if criterion.waived:
        mark, word, style = "-", "waived", "yellow"
    else:
        marks = {True: ("✓", "met", "green"), False: ("✗", "not met", "red"), None: ("○", "not shown yet", "dim")}
        mark, word, style = marks[criterion.met]
    screen.say((f"{criterion.id} {word}: ", style), criterion.text, label=(f"{mark} ", style), indent=2)
    notes = [f"Amended by the operator. It read: {criterion.amended_from}"] if criterion.amended_from else []
    notes += [
        f"Disputed by the {dispute.by}; {_RULINGS.get(dispute.ruling, dispute.ruling)}: {one_line(dispute.reason, 300)}"
        for dispute in criterion.disputes
        if dispute.by != "operator"
    ]
    if criterion.lacks and not criterion.waived:
        notes.append(f"The sandbox lacks {' and '.join(criterion.lacks)}.")
    for note in notes:
        screen.say((note, "yellow"), indent=4)
    for record in criterion.records if output or not criterion.waived else ():
        _show_record(screen, record, commit, 4)
        if output:
            _show_output(screen, record, output)
    if criterion.verdict and not criterion.waived and (output or criterion.met is False):
        screen.say(("The judge: ", "dim"), criterion.verdict, indent=4)


def _show_record(screen: Screen, record: RecordView, commit: str | None, indent: int) -> None:
    if record.check == "operator" and record.passed:
        result = "you said yes"
    elif record.passed:
        result = f"{count(record.tests, 'test')} passed" if record.tests else "passed"
    else:
        result = f"failed: {record.reason}"
    elsewhere = "" if record.commit == commit else f" (on {record.commit[:10]})"
    flaky = " Flaky: it once failed, and passed at a second try." if record.flaky else ""
    line = f"{one_line(record.check, 100)}: {result}{elsewhere}" + ("." if flaky and record.passed else "")
    screen.say((line, "dim" if record.passed else "red"), (flaky, "yellow"), indent=indent)


def _show_output(screen: Screen, record: RecordView, output: Callable[[str], str]) -> None:
    code = "" if record.exit_code is None else f", exit status {record.exit_code}"
    screen.say((f"From the {record.origin}; run on {record.commit[:10]}{code}", "dim"), indent=4)
    if record.command:
        screen.say(record.command, label=("$ ", "dim"), indent=4)
    if record.output and (text := output(record.output).rstrip()):
        screen.say(text, label=("│ ", "dim"), under=("│ ", "dim"), indent=4)
