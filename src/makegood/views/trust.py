"""Answers "can I trust this?" in a few lines, each of which names the part of the evidence that it rests on."""

from collections import Counter
from collections.abc import Iterator
from typing import Literal, NamedTuple

from makegood.core.state import State
from makegood.core.text import count
from makegood.views import attack
from makegood.views.evidence import Evidence, FindingView


class Item(NamedTuple):
    text: str
    anchor: str


class Line(NamedTuple):
    topic: str
    tone: Literal["met", "failed", "caution", "pending"]
    text: str
    anchor: str
    items: tuple[Item, ...] = ()


def trust_of(state: State, evidence: Evidence) -> list[Line]:
    return [
        _criteria(state, evidence),
        *_guarded(evidence),
        _attacked(state, evidence),
        _seeded(state, evidence),
        _defects(evidence),
        _not_verified(evidence),
    ]


def _criteria(state: State, evidence: Evidence) -> Line:
    criteria = evidence.criteria
    met, waived = sum(bool(each.met) for each in criteria), sum(each.waived for each in criteria)
    tests = sum(record.tests for each in criteria for record in each.records if each.met)
    if not state.policy.agrees:
        earlier = f" Of those from earlier runs, {met} of {len(criteria)} are met." * bool(criteria)
        return Line("Criteria", "caution", f"None was agreed, since this was a quick run.{earlier}", "criteria")
    text = f"{met} of {len(criteria)} met{f', and {waived} waived' * bool(waived)}."
    text += f" makegood itself ran their {count(tests, 'test')}." * bool(tests)
    tone: Literal["met", "caution", "failed"] = "caution" if waived else "met"
    return Line("Criteria", tone if met + waived == len(criteria) else "failed", text, "criteria")


def _guarded(evidence: Evidence) -> Iterator[Line]:
    if (protection := evidence.protection) and (protection.tests or protection.gaps):
        text = f"{protection.tests:,} of them had to go on passing." if protection.tests else "None guarded this run."
        is_whole = protection.tests and not protection.gaps
        gaps = tuple(Item(gap, "guarded") for gap in protection.gaps)
        yield Line("The project's tests", "met" if is_whole else "caution", text, "guarded", gaps)


def _attacked(state: State, evidence: Evidence) -> Line:
    if not attack.was_attacked(state):
        return Line("Attack", "pending", "No tester attacked it.", "attack")
    earlier = {finding.id for finding in state.memory.defects}
    found = [each for each in evidence.findings if each.by == "tester" and each.id not in earlier]
    states = Counter(each.state for each in found)
    fates = ", ".join(f"{number} {name}" for name, number in states.items())
    text = f"A tester found {count(len(found), 'defect')}: {fates}." if found else "A tester found no defect."
    mended = tuple(_item(each, "Mended: ") for each in evidence.findings if each.state == "mended")
    return Line("Attack", "caution" if states["open"] or states["waived"] else "met", text, "attack", mended)


def _seeded(state: State, evidence: Evidence) -> Line:
    bugs = evidence.seeded_bugs
    missed = tuple(Item(f"Not caught: {bug.text}", f"bug-{bug.id}") for bug in bugs if not bug.caught)
    tone: Literal["met", "caution"] = "caution" if missed else "met"
    return Line("Seeded bugs", tone if bugs else "pending", next(attack.seeded(state)), "seeded-bugs", missed)


def _defects(evidence: Evidence) -> Line:
    known = evidence.known_defects
    text = f"{len(known)} remain{'s' * (len(known) == 1)}." if known else "None."
    return Line("Known defects", "caution" if known else "met", text, "known-defects", tuple(map(_item, known)))


def _not_verified(evidence: Evidence) -> Line:
    items = tuple(Item(text, "not-verified") for text in evidence.not_verified)
    text = f"{count(len(items), 'thing')} that no check shows." if items else "Nothing is listed."
    return Line("Not verified", "caution" if items else "met", text, "not-verified", items)


def _item(finding: FindingView, opening: str = "") -> Item:
    return Item(opening + finding.text, f"finding-{finding.id}")
