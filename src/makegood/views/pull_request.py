"""The title and the Markdown description that go with a delivered branch."""

import re
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence

from makegood.core.state import State
from makegood.core.text import count, one_line, printable
from makegood.views.evidence import CriterionEvidence, evidence_of

_MOST_NAMES = 10
_LONGEST_ITEM = 2000
_ESSENTIAL = ("Before you merge", "Known defects", "Existing tests that were changed", "Not verified", "Criteria")
_SHORTENED = "\nThis part is cut short to fit. The run's evidence has the rest.\n"
_BREAK = "\u200b"  # it cannot be seen, and a forge no longer knows the word
_CLOSING = re.compile(r"(?i)\b(?:cl(?=os)|f(?=ix)|re(?=solv|open)|im(?=plement))")
_REFERENCE = re.compile(r"[#!]\d|://|(?i:GH-\d)|[A-Z\d_]-\d|\[(?:issue|work_item):")


def pull_request_of(state: State, warnings: Sequence[str] = (), *, short: bool = False) -> str:
    """The `short` form has only what a reviewer must know."""
    assert state.charter
    evidence = evidence_of(state)
    new = [criterion for criterion in evidence.criteria if criterion.id not in state.inherited or criterion.waived]
    kept = [criterion.id for criterion in evidence.criteria if criterion not in new]
    others = [
        f"{r.check}: " + (f"{count(r.tests, 'test')} passed" if r.tests else "passed") for r in evidence.other_records
    ]
    merged = (leaf for leaf in state.plan.leaves if state.works[leaf].step == "merged")
    sections: dict[str, Iterable[str]] = {
        "Before you merge": warnings,
        # An issue is linked and not quoted, since it may have fewer readers than the pull request.
        "Asked for": [state.issue_url or state.brief, *state.steers],
        "Changes": (f"{state.plan.units[leaf].title}. {state.works[leaf].summary}" for leaf in merged),
        "Criteria": map(_criterion, new),
        "Also checked": [*others, *([f"Earlier criteria, still met: {', '.join(kept)}"] if kept else [])],
        "Existing tests that were changed": evidence.test_changes,
        "Tests that were failing before this change": _by_file(evidence.failed_before),
        "What the project's own tests and linters did not guard": (
            evidence.protection.gaps if evidence.protection else ()
        ),
        "Attacked": evidence.summary,
        "Known defects": (f"{each.id}: {each.text}" for each in evidence.known_defects),
        "Choices that were made": evidence.choices_made,
        "Assumed": state.charter.assumptions,
        "Not verified": evidence.not_verified,
    }
    longest = 200 if short else _LONGEST_ITEM
    quotes_issue = state.issue_url and state.charter.summary == state.brief
    parts = [
        f"# {_text(state.charter.title)}",
        "" if short or quotes_issue else _text(state.charter.summary),
        *(_section(heading, sections[heading], longest) for heading in (_ESSENTIAL if short else sections)),
        f"Written by models through makegood, which ran the checks on {state.trunk[:10]}, based on {state.base[:10]}.",
    ]
    return "\n\n".join(filter(None, parts)) + "\n"


def title_of(state: State) -> str:
    """Plain text, since a forge reads no Markdown in a title."""
    assert state.charter
    return _without_references(_without_closing(one_line(printable(state.charter.title), 120)))


def description_with(before: str, runs: Sequence[State], issues: Mapping[str, str], longest: int) -> str:
    """Adds a part for each run that a description lacks. What it holds stays, since a person may have edited it.

    `issues` has the line that links a run's issue, by the run's commit.
    """
    missing = [run for run in runs if not is_described(run, before)]
    text = before
    for number, run in enumerate(missing):
        opening = "\n\n".join(filter(None, [text, text and "---", _mark(run), issues.get(run.trunk)])) + "\n\n"
        text = opening + _fitted(run, (longest - len(opening)) // (len(missing) - number)).rstrip()
    return text


def is_described(run: State, description: str) -> bool:
    return _mark(run) in description.splitlines()


def _mark(run: State) -> str:
    return f"<!-- makegood {run.trunk} -->"


def _fitted(run: State, room: int) -> str:
    warnings = run.delivery.warnings if run.delivery else ()
    if len(whole := pull_request_of(run, warnings)) <= room:
        return whole
    short, room = pull_request_of(run, warnings, short=True), max(0, room - len(_SHORTENED))
    return (short if len(short) <= room else short[: short.rfind("\n", 0, room) + 1]) + _SHORTENED


def _by_file(tests: tuple[str, ...]) -> Iterable[str]:
    if len(tests) <= _MOST_NAMES:
        return tests
    files = Counter(test.partition("::")[0] for test in tests).most_common()
    more = [f"and {count(sum(n for _, n in files[_MOST_NAMES:]), 'other')}"] if files[_MOST_NAMES:] else []
    return [*(f"{file}: {count(number, 'test')}" for file, number in files[:_MOST_NAMES]), *more]


def _criterion(criterion: CriterionEvidence) -> str:
    checks = "; ".join(record.check for record in criterion.records)
    return f"{criterion.id} ({'set aside' if criterion.waived else f'met, by {checks}'}): {criterion.text}"


def _section(heading: str, items: Iterable[str], longest: int) -> str:
    lines = "\n".join(f"- {_text(item, longest)}" for item in items)
    return lines and f"## {heading}\n\n{lines}"


def _text(text: str, longest: int = _LONGEST_ITEM) -> str:
    """The text on one line, with all Markdown escaped except code spans, and with nothing that a forge acts on."""
    pieces = re.split(r"(?<!`)(`[^`]+`)(?!`)", _without_closing(printable(one_line(text, longest))))
    for number in range(0, len(pieces), 2):
        piece = _without_references(re.sub(r"[\\`*\[\]<>#&~|]|(?<!\w)_|_(?!\w)", r"\\\g<0>", pieces[number]))
        # A URL would take in the backtick that follows it, and the code would then be read as Markdown.
        pieces[number] = piece + " " * bool(pieces[number + 1 :] and re.search(r"(://|www\.)\S*$", piece))
    return re.sub(r"^/", r"\\/", "".join(pieces))  # GitLab runs a line such as /merge


def _without_references(text: str) -> str:
    return re.sub(r"@|[#!](?=\d)", rf"\g<0>{_BREAK}", text)


def _without_closing(text: str) -> str:
    """Breaks each word such as "fixes" that comes before a reference. GitLab finds them in code spans too."""
    end = max((found.start() for found in _REFERENCE.finditer(text)), default=0)
    return _CLOSING.sub(rf"\g<0>{_BREAK}", text[:end]) + text[end:]
