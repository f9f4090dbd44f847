"""The description that goes with a delivered branch, in Markdown."""

import re
from collections import Counter
from collections.abc import Iterable, Sequence

from makegood.core.state import State
from makegood.core.text import count, one_line, printable
from makegood.views.evidence import CriterionEvidence, evidence_of

_MOST_NAMES = 10


def pull_request_of(state: State, warnings: Sequence[str] = ()) -> str:
    assert state.charter
    evidence = evidence_of(state)
    new = [criterion for criterion in evidence.criteria if criterion.id not in state.inherited or criterion.waived]
    kept = [criterion.id for criterion in evidence.criteria if criterion not in new]
    others = [
        f"{r.check}: " + (f"{count(r.tests, 'test')} passed" if r.tests else "passed") for r in evidence.other_records
    ]
    merged = (leaf for leaf in state.plan.leaves if state.works[leaf].step == "merged")
    parts = [
        f"# {_text(state.charter.title)}",
        _text(state.charter.summary),
        _section("Before you merge", warnings),
        _section("Asked for", [state.brief, *state.steers]),
        _section("Changes", (f"{state.plan.units[leaf].title}. {state.works[leaf].summary}" for leaf in merged)),
        _section("Criteria", map(_criterion, new)),
        _section("Also checked", [*others, *([f"Earlier criteria, still met: {', '.join(kept)}"] if kept else [])]),
        _section("Existing tests that were changed", evidence.test_changes),
        _section("Tests that were failing before this change", _by_file(evidence.failed_before)),
        _section(
            "What the project's own tests and linters did not guard",
            evidence.protection.gaps if evidence.protection else (),
        ),
        _section("Attacked", evidence.summary),
        _section("Known defects", (f"{each.id}: {each.text}" for each in evidence.known_defects)),
        _section("Choices that were made", evidence.choices_made),
        _section("Assumed", state.charter.assumptions),
        _section("Not verified", evidence.not_verified),
        f"Written by models through makegood, which ran the checks on {state.trunk[:10]}, based on {state.base[:10]}.",
    ]
    return "\n\n".join(filter(None, parts)) + "\n"


def _by_file(tests: tuple[str, ...]) -> Iterable[str]:
    if len(tests) <= _MOST_NAMES:
        return tests
    files = Counter(test.partition("::")[0] for test in tests).most_common()
    more = [f"and {count(sum(n for _, n in files[_MOST_NAMES:]), 'other')}"] if files[_MOST_NAMES:] else []
    return [*(f"{file}: {count(number, 'test')}" for file, number in files[:_MOST_NAMES]), *more]


def _criterion(criterion: CriterionEvidence) -> str:
    checks = "; ".join(record.check for record in criterion.records)
    return f"{criterion.id} ({'set aside' if criterion.waived else f'met, by {checks}'}): {criterion.text}"


def _section(heading: str, items: Iterable[str]) -> str:
    lines = "\n".join(f"- {_text(item)}" for item in items)
    return lines and f"## {heading}\n\n{lines}"


def _text(text: str) -> str:
    """The text on one line, with all Markdown escaped except code spans, and with @-mentions disabled."""
    pieces = re.split(r"(?<!`)(`[^`]+`)(?!`)", printable(one_line(text, 2000)))
    return "".join(
        piece if number % 2 else re.sub(r"[\\`*\[\]<>#&~|]|(?<!\w)_|_(?!\w)", r"\\\g<0>", piece).replace("@", "@\u200b")
        for number, piece in enumerate(pieces)
    )
