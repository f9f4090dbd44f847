"""Planners for one level: one that writes at random, and one that does just what a refusal tells it."""

import re
from itertools import pairwise

from makegood.core.jobs import Planned
from makegood.core.plan import Unit
from makegood.core.plan_rules import Patch, validate_plan

_FILES = ("a.py", "b.py", "c.py", "d.py", "e.py", "f.py", "acceptance/test.py")
_CORRECTIONS = 4  # mending one fault can uncover another: a unit that goes takes its claims with it


def plan_level(rng, level, *, careless, splitting=0.3):
    """The accepted level. It fails if the planner obeys every correction and is still refused."""
    patches = [_first_try(rng, level, careless, splitting)]
    draft = {unit.id: unit for unit in level.units}
    for _ in range(_CORRECTIONS + 1):
        judged = validate_plan(level, patches)
        if isinstance(judged, Planned):
            return judged
        named = {unit.id for patch in patches for unit in patch.units}
        draft = {id: u for id, u in draft.items() if id not in patches[-1].remove or id in level.begun}
        draft |= {unit.id: unit for unit in patches[-1].units if unit.id not in level.finished}
        draft = {id: unit for id, unit in draft.items() if id in named or id not in level.dead}
        patches.append(_obey(rng, level, draft, judged))
    raise AssertionError(f"a planner who obeyed every correction was refused: {judged}")


def _unit(id, **fields):
    return Unit(id=id, title=id, goal=fields.pop("goal", "Build it."), **fields)


def _some(rng, items, chance):
    return tuple(item for item in items if rng.random() < chance)


def _first_try(rng, level, careless, splitting):
    size = rng.randint(1, min(level.width, 4)) if not careless else rng.randint(0, min(level.width, 4) + 2)
    ids = list(dict.fromkeys(f"u{rng.randrange(9)}" for _ in range(size)))
    claims = {id: list(_some(rng, level.allowed, 0.15)) for id in ids}
    for criterion in level.to_cover + level.to_mend:
        if ids and not (careless and rng.random() < 0.3):
            claims[rng.choice(ids)].append(criterion)
    units = [
        _unit(
            id,
            goal=f"Build it in way {rng.randrange(2)}.",
            files=_some(rng, _FILES, 0.15) + _some(rng, ["../up.py"], 0.1 * careless),
            criteria=tuple(dict.fromkeys(claims[id])) + _some(rng, ["C99"], 0.1 * careless),
            depends_on=_some(rng, [*ids, "ghost", *(u.id for u in level.units)] if careless else ids[:place], 0.25),
            split=rng.random() < splitting,
        )
        for place, id in enumerate(ids)
    ]
    if careless and units:
        units += [units[0].model_copy(update={"id": id}) for id in _some(rng, ["a.b", "root", units[0].id], 0.1)]
    return Patch(tuple(units), _some(rng, [unit.id for unit in level.units], 0.2))


def _obey(rng, level, draft, faults):
    """It reads the words of each fault, as a model must."""
    said = "\n".join(faults)
    if cap := re.search(r"with at most (\d+)", said):
        for id in draft.keys() - level.begun:
            del draft[id]
        ids = [f"w{number}" for number in range(99) if f"w{number}" not in draft][: rng.randint(1, int(cap[1]))]
        claims = tuple(dict.fromkeys(level.to_cover + level.to_mend))
        return Patch(tuple(_unit(id, criteria=claims[place :: len(ids)]) for place, id in enumerate(ids)))

    changed = {}

    def drop(id, field, value):
        unit = changed.get(id, draft[id])
        changed[id] = unit.model_copy(update={field: tuple(v for v in getattr(unit, field) if v != value)})

    for id, other in re.findall(r"`(\S+)` depends on `(\S+)`", said):
        drop(id, "depends_on", other)
    for cycle in re.findall(r"circle: (.*)\.", said):
        id, other = next(link for link in pairwise(cycle.split(" -> ")) if link[0] not in level.finished)
        drop(id, "depends_on", other)
    for id, criterion in re.findall(r"`(\S+)` claims (\S+),", said):
        drop(id, "criteria", criterion)
    for id, path in re.findall(r"`(\S+)` names `(\S+)`", said):
        drop(id, "files", path)
    fresh = (f"n{number}" for number in range(99) if f"n{number}" not in draft)
    for id in re.findall(r"`(\S+)` cannot be an id", said):
        new = next(fresh)
        changed[new] = changed.pop(id, draft[id]).model_copy(update={"id": new})
        del draft[id]
    unclaimed = re.findall(r"No unit claims (\S+)\.", said) + re.findall(r"(\S+) is not met", said)
    if unclaimed or "has no units" in said:
        open_ids = [id for id in draft if id not in level.finished]
        id = rng.choice(open_ids) if open_ids else next(fresh)
        unit = changed.get(id) or draft.get(id) or _unit(id)
        changed[id] = unit.model_copy(update={"criteria": tuple(dict.fromkeys([*unit.criteria, *unclaimed]))})
    return Patch(tuple(changed.values()))
