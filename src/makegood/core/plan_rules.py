"""Validates a planner's submissions for one level of the tree.

Each submission patches the draft that the earlier ones left. Code corrects what has one right
answer; everything else goes back to the planner, all at once.
"""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from graphlib import CycleError, TopologicalSorter

from makegood.core.checks import is_under
from makegood.core.jobs import Planned
from makegood.core.plan import CONTRACT, ROOT, Unit

# An address becomes a header, a folder name and a URL.
_ID = re.compile(r"[A-Za-z0-9][A-Za-z0-9_-]{0,47}")


@dataclass(frozen=True)
class Level:
    """The rules that a planner's level must satisfy. Its prompt is rendered from this same value."""

    parent: str
    width: int
    may_split: bool
    allowed: tuple[str, ...]  # the criteria that its units may claim
    to_cover: tuple[str, ...]  # some unit must claim each
    to_mend: tuple[str, ...] = ()  # some unfinished unit must claim each
    frozen: tuple[str, ...] = ()
    units: tuple[Unit, ...] = ()  # the level as it stands
    finished: frozenset[str] = frozenset()  # ids whose every leaf is merged
    begun: frozenset[str] = frozenset()  # ids with some merged leaf
    dead: frozenset[str] = frozenset()


@dataclass(frozen=True)
class Patch:
    units: tuple[Unit, ...]
    remove: tuple[str, ...] = ()


def validate_plan(level: Level, patches: Sequence[Patch]) -> Planned | list[str]:
    """The level after the last patch, or every fault in it."""
    draft = {unit.id: unit for unit in level.units}
    named: set[str] = set()
    notes: list[str] = []
    correcting = corrected = False
    for patch in patches:
        if correcting:
            draft = {id: unit for id, unit in draft.items() if id in level.begun}
        _apply(level, draft, patch)
        named |= {unit.id for unit in patch.units}
        correcting = not corrected and _is_too_wide(level, draft)
        corrected |= correcting

    _drop_dead(level, draft, named, notes)
    for id in level.finished:  # no patch can change these, so none of their faults may go back to the planner
        draft[id] = draft[id].model_copy(update={"depends_on": tuple(filter(draft.get, draft[id].depends_on))})
    faults = [*_repeated_ids(patches[-1]), *_faults(level, draft)]
    if correcting:
        faults.append(
            f"This level has {_size(level, draft)} units to build, and the cap is {level.width}. "
            f"Send the whole level again, with at most {level.width}: that call replaces it. Join related units"
            + (", and mark a large one `split`." if level.may_split else ".")
        )
    if faults:
        return faults
    if _is_too_wide(level, draft):
        notes.append(f"Kept {_size(level, draft)} units at one level, though the cap is {level.width}.")
    _mend_files(level, draft, notes)
    return Planned(units=tuple(draft.values()), named=tuple(sorted(named & draft.keys())), notes=tuple(notes))


def _apply(level: Level, draft: dict[str, Unit], patch: Patch) -> None:
    """Merged work stays, whatever the patch says."""
    for id in {*patch.remove, *(id for id in draft if not _is_id(level, id))} - level.begun:
        draft.pop(id, None)
    for unit in patch.units:
        if unit.id not in level.finished:
            draft[unit.id] = unit.model_copy(update={"split": True}) if unit.id in level.begun else unit


def _is_id(level: Level, id: str) -> bool:
    return bool(_ID.fullmatch(id)) and not (level.parent == ROOT and id in (ROOT, CONTRACT))


def _size(level: Level, draft: Mapping[str, Unit]) -> int:
    return len(draft.keys() - level.begun - level.dead)


def _is_too_wide(level: Level, draft: Mapping[str, Unit]) -> bool:
    # A level that was once kept too wide is not corrected again until it grows.
    return _size(level, draft) > max(level.width, _size(level, {unit.id: unit for unit in level.units}))


def _drop_dead(level: Level, draft: dict[str, Unit], named: set[str], notes: list[str]) -> None:
    """A dead unit that is not named again is removed, and its dependants wait for its successors instead."""
    for dead in (unit for unit in level.units if unit.id in level.dead and not (unit.id in named and unit.id in draft)):
        if draft.pop(dead.id, None):
            notes.append(f"Dropped the dead unit `{dead.id}`.")
        heirs = [id for id, unit in draft.items() if id in named and set(unit.criteria) & set(dead.criteria)]
        for id, unit in draft.items():
            if dead.id in unit.depends_on:
                kept = [other for other in unit.depends_on if other != dead.id]
                kept += [heir for heir in heirs if heir not in kept and not _reaches(draft, heir, id)]
                draft[id] = unit.model_copy(update={"depends_on": tuple(kept)})


def _repeated_ids(patch: Patch) -> Iterator[str]:
    ids = [unit.id for unit in patch.units]
    for id in dict.fromkeys(ids):
        if ids.count(id) > 1:
            yield f"`{id}` names more than one unit; the draft holds the last. Send the others under ids of their own."


def _faults(level: Level, draft: Mapping[str, Unit]) -> Iterator[str]:
    if not draft:
        yield "The level has no units."
    for id, unit in draft.items():
        if not _is_id(level, id):
            yield (
                f"`{id}` cannot be an id: use up to 48 letters, digits, `-` and `_`, and not `{ROOT}` or `{CONTRACT}`. "
                "Send that unit again under a new id."
            )
        for other in unit.depends_on:
            if other not in draft:
                yield f"`{id}` depends on `{other}`, which is not a unit of this level ({', '.join(draft)})."
        for criterion in unit.criteria:
            if criterion not in level.allowed and id not in level.finished:
                allowed = ", ".join(level.allowed) or "none"
                yield f"`{id}` claims {criterion}, which is not among this level's criteria ({allowed})."
        for path in unit.files:
            if path.startswith("/") or ".." in path.split("/"):
                yield f"`{id}` names `{path}`; files are relative to the project's root."
    for cycle in _cycles(draft):
        yield f"These depend on each other in a circle: {' -> '.join(cycle)}."
    claimed = {criterion for unit in draft.values() for criterion in unit.criteria}
    open_claims = {criterion for id, unit in draft.items() if id not in level.finished for criterion in unit.criteria}
    for criterion in dict.fromkeys(level.to_cover + level.to_mend):
        if criterion in level.to_mend and criterion not in open_claims:
            yield f"{criterion} is not met, and no unit that is yet to be built claims it. Merged units stay as is."
        elif criterion not in claimed:
            yield f"No unit claims {criterion}."


def _cycles(draft: Mapping[str, Unit]) -> Iterator[list[str]]:
    graph = {id: [other for other in dict.fromkeys(unit.depends_on) if other in draft] for id, unit in draft.items()}
    while True:
        try:
            TopologicalSorter(graph).prepare()
            return
        except CycleError as error:
            cycle = error.args[1][::-1]
            yield cycle
            graph[cycle[0]].remove(cycle[1])


def _reaches(draft: Mapping[str, Unit], start: str, goal: str) -> bool:
    seen, ahead = set(), [start]
    while ahead:
        if (id := ahead.pop()) == goal:
            return True
        if id in draft and id not in seen:
            seen.add(id)
            ahead += draft[id].depends_on
    return False


def _mend_files(level: Level, draft: dict[str, Unit], notes: list[str]) -> None:
    """Take frozen files off the units' lists. Where two units write one file, make one depend on the other."""
    owners: dict[str, list[str]] = {}
    for id in [id for id in draft if id not in level.finished]:
        files = tuple(path for path in draft[id].files if not is_under(path, level.frozen))
        if files != draft[id].files:
            notes.append(f"Took frozen files off the list of `{id}`.")
            draft[id] = draft[id].model_copy(update={"files": files})
        for path in files:
            for earlier in reversed(owners.setdefault(path, [])):
                if not (_reaches(draft, id, earlier) or _reaches(draft, earlier, id)):
                    draft[id] = draft[id].model_copy(update={"depends_on": (*draft[id].depends_on, earlier)})
                    notes.append(f"`{id}` waits for `{earlier}`, since both write {path}.")
            owners[path].append(id)
