"""Renders a log's history as terminal text, Markdown or CSV. What people and models wrote is escaped in each."""

import csv
import io
import re
import unicodedata
from collections.abc import Iterable, Iterator, Sequence

from makegood.core.text import count, one_line, printable
from makegood.rounds.comparison import ArmSummary, Finding, History, ShownRow, Spread

_MOVED = {
    "first": "the first of its arm",
    "downstream": "moved downstream",
    "upstream": "moved upstream",
    "new mechanism": "same stage, new mechanism",
    "same": "did not move",
}
_REACH = {
    "questions": ("question", ""),
    "planning_jobs": ("planning job", ""),
    "depth": ("level", ""),
    "leaves": ("leaf", "leaves"),
    "corrections": ("correction", ""),
    "merged": ("unit merged", "units merged"),
}
_COLUMNS = (
    *("number", "arm", "date", "model", "makegood", "sandbox", "offers", "settings", "testing", *_REACH),
    *("seconds", "tokens", "estimated", "usd", "stage", "mechanism", "sentence", "moved"),
)


def row_lines(row: ShownRow, findings: Sequence[Finding]) -> Iterator[str]:
    """The lines that describe a row. The first is its heading."""
    yield f"Round {row.number}, {row.arm}: {_stop(row)} ({_MOVED[row.moved]})"
    facts = {
        "Why": row.sentence,
        "Testing": row.testing,
        "Model": row.model or "unknown",
        "Setup": _setup(row),
        "Reach": _reach(row),
        "Spent": _spent(row),
    }
    yield from (f"{name}: {text}" for name, text in facts.items() if text)
    if row.contract:
        held = sum(query.holds for query in row.contract)
        yield f"Evidence contract, the half that {row.contract[0].half}: {held} of {len(row.contract)} hold"
    for query in row.contract:
        yield f"  {'yes' if query.holds else 'NO '} {query.claim}{query.detail and f' ({query.detail})'}"
    ids = {finding.key: finding.id for finding in findings}
    for seen in row.findings:
        yield f"{ids.get(seen.key, '')}{f' ({seen.count} times)' if seen.count > 1 else ''}: {seen.text}"
    yield from (f"Note: {note}" for note in row.notes)
    yield from (f"Corrected: {name} was {'unknown' if old is None else old}" for name, old in row.was.items())


def arm_lines(arm: ArmSummary) -> Iterator[str]:
    yield f"{arm.arm}: {arm.completed} of {count(arm.runs, 'run')} completed ({arm.completion_rate:.0%})"
    yield f"Stops: {' > '.join(arm.stops)}"
    for name, spread, shape in (
        ("Cost", arm.usd, "${:,.2f}"),
        ("Tokens", arm.tokens, "{:,.0f}"),
        ("Time", arm.seconds, "{:,.0f} s"),
    ):
        yield f"{name}: {_spread(spread, shape, arm.runs)}"


def as_text(history: History) -> str:
    parts = [block(row_lines(row, history.findings)) for row in history.rounds]
    if history.findings:
        parts.append(block(["Findings", *map(_finding, history.findings)]))
    parts += [block(arm_lines(arm)) for arm in history.arms]
    return "\n\n".join([block([f"Brief: {one_line(history.brief or '')}"]), *parts])


def block(lines: Iterable[str]) -> str:
    return "\n  ".join(printable(line).replace("\n", " ") for line in lines)


def as_markdown(history: History) -> str:
    lines = ["# Rounds", "", f"Brief: {_escaped(history.brief or '')}", ""]
    lines += ["| round | arm | model | stop | moved | spent |", "| --- | --- | --- | --- | --- | --- |"]
    for row in history.rounds:
        cells = (row.number, row.arm, row.model or "unknown", _stop(row), _MOVED[row.moved], _spent(row))
        lines.append(f"| {' | '.join(map(_escaped, cells))} |")
    sections = [arm_lines(arm) for arm in history.arms]
    sections += [iter(["Findings", *map(_finding, history.findings)])] if history.findings else []
    for heading, *items in (*sections, *(row_lines(row, history.findings) for row in history.rounds)):
        lines += ["", f"## {_escaped(heading)}", ""]
        lines += [f"{'  ' * item.startswith(' ')}- {_escaped(item)}" for item in items]
    return "\n".join(lines)


def as_csv(history: History) -> str:
    """An empty cell is a value that nobody recorded."""
    ids = {finding.key: finding.id for finding in history.findings}
    text = io.StringIO()
    writer = csv.writer(text, lineterminator="\n", quoting=csv.QUOTE_NONNUMERIC)
    writer.writerow([*_COLUMNS, "contract", "findings", "notes"])
    for row in history.rounds:
        values = row.model_dump() | {"offers": " ".join(row.offers), "settings": _settings(row)}
        contract = "; ".join(f"{query.claim}: {'yes' if query.holds else 'no'}" for query in row.contract)
        extra = (contract, " ".join(ids.get(seen.key, "") for seen in row.findings), "; ".join(row.notes))
        writer.writerow([_inert(cell) for cell in (*(values[name] for name in _COLUMNS), *extra)])
    return text.getvalue().removesuffix("\n")


def _inert(cell: object) -> object:
    """Escapes a cell that starts like a formula, which a spreadsheet would run."""
    if not isinstance(cell, str):
        return cell
    formula = unicodedata.normalize("NFKC", cell).lstrip().startswith(("=", "+", "-", "@")) or cell.startswith("\t")
    return "'" * formula + printable(cell)


def _escaped(text: str) -> str:
    return re.sub(r"[\\`*\[\]<>|&~#$]|(?<!\w)_|_(?!\w)", r"\\\g<0>", " ".join(printable(text).split()))


def _stop(row: ShownRow) -> str:
    if row.stage == "completed":
        return "completed"
    return f"stopped at {row.stage}{f' with {row.mechanism}' if row.mechanism else ''}"


def _settings(row: ShownRow) -> str:
    return " ".join(f"{name}={value}" for name, value in row.settings.items())


def _setup(row: ShownRow) -> str:
    sandbox = row.sandbox and f"{row.sandbox}{f' with {offers}' if (offers := ', '.join(row.offers)) else ''}"
    return "; ".join(filter(None, (row.date, row.makegood and f"makegood {row.makegood}", sandbox, _settings(row))))


def _reach(row: ShownRow) -> str:
    known = [count(number, *nouns) for name, nouns in _REACH.items() if (number := getattr(row, name)) is not None]
    return ", ".join(known) or "unknown"


def _spent(row: ShownRow) -> str:
    time = "time unknown" if row.seconds is None else f"{row.seconds:,.0f} s"
    tokens = "tokens unknown" if row.tokens is None else count(row.tokens, "token") + " (estimated)" * row.estimated
    return f"{time}, {tokens}, {'cost unknown' if row.usd is None else f'${row.usd:,.2f}'}"


def _spread(spread: Spread | None, shape: str, runs: int) -> str:
    if not spread:
        return "unknown"
    least, middle, most = map(shape.format, (spread.least, spread.median, spread.most))
    known = f" (known for {spread.known} of {runs})" if spread.known < runs else ""
    return (middle if spread.known == 1 else f"median {middle}, from {least} to {most}") + known


def _finding(finding: Finding) -> str:
    why = f" Closed: {finding.closed_because}" if finding.state == "closed" and finding.closed_because else ""
    return f"{finding.id} {finding.state}, seen in {', '.join(finding.rounds)}: {finding.text}{why}"
