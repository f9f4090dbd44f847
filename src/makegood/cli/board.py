"""The board, a short summary of a run: the stage, the units, the spend, and whatever is being waited for."""

from collections.abc import Callable

from rich.text import Text

from makegood.cli.documents import branches
from makegood.cli.screen import Part, styled
from makegood.core.plan import ROOT
from makegood.core.stages import STAGES
from makegood.core.state import State
from makegood.core.text import count, one_line
from makegood.views.figures import dollars, duration, short
from makegood.views.log import doing, is_relay_wait
from makegood.views.status import Status, UnitStatus

_MARKS = {"pending": ("○", "dim"), "merged": ("✓", "green"), "dead": ("✗", "red")}
_MOST_WAITS = 3
WAITING = "waiting: "


def board(state: State, status: Status, height: int, aim: Callable[[str], str], spinner: str = "◐") -> list[Text]:
    """The board's lines: at most `height`, unless that is too few for the stage, the spend and the waits."""
    running = [open_job.job for open_job in state.running if status.state == "running"]
    active = {subject: doing(job) for job in running for subject in job.subjects}
    others = [
        styled((f"{spinner} ", "cyan"), doing(job))
        for job in running
        if job.subject not in state.plan.units or job.role == "plan_reviewer"
    ]
    active.pop(ROOT, None)
    if state.stage == "plan_review":
        active.clear()
    foot = [*others[:_MOST_WAITS], *_waits(status, aim), _spend(state, status)]
    return [_stages(status), *_units(status, active, max(2, height - 1 - len(foot)), spinner), *foot]


def _stages(status: Status) -> Text:
    place = STAGES.index(status.stage)
    leaves = [unit for unit in status.units if unit.leaf]
    merged = sum(unit.state == "merged" for unit in leaves)
    units = f"{merged} of {len(leaves)} merged" if place > STAGES.index("approval") else count(len(leaves), "unit")
    return styled(
        ("●" * place, "green"),
        ("" if status.stage == "completed" else "◐", "cyan"),
        ("○" * (len(STAGES) - 2 - place), "dim"),
        (f" {status.stage}", "bold"),
        f" · {units}" if leaves else "",
        (f" · {duration(status.seconds)}", "dim"),
    )


def _units(status: Status, active: dict[str, str], height: int, spinner: str) -> list[Text]:
    units = status.units
    if len(units) <= height:
        guides = branches([unit.level for unit in units])
        return [
            _unit(unit, guide, unit.address.rpartition(".")[2], active, spinner)
            for unit, (guide, _) in zip(units, guides, strict=True)
        ]
    # Active units come first, then dead leaves, then the top of the tree.
    ranked = sorted(units, key=lambda u: (u.address not in active, not (u.leaf and u.state == "dead"), u.level))
    kept = {unit.address for unit in ranked[: height - 1]}
    rows = [_unit(unit, "  ", unit.address, active, spinner) for unit in units if unit.address in kept]
    return [*rows, styled((f"  and {len(units) - len(kept):,} more", "dim"))]


def _unit(unit: UnitStatus, guide: str, name: str, active: dict[str, str], spinner: str) -> Text:
    mark, style = (spinner, "cyan") if unit.address in active else _MARKS.get(unit.state, ("◐", "cyan"))
    note: Part = ""
    if unit.address in active:
        note = (f"{active[unit.address]}  ", "cyan")
    elif unit.leaf and unit.state != "pending":
        note = (f"{unit.state if unit.state in _MARKS else 'begun'}  ", style)
    return styled((guide, "dim"), (f"{mark} ", style), f"{name}  ", note, (one_line(unit.title), "dim"))


def _waits(status: Status, aim: Callable[[str], str]) -> list[Text]:
    waits = [one_line(wait) for wait in status.waits if not is_relay_wait(wait)]
    if relayed := len(status.waits) - len(waits):
        waits.append(f"{count(relayed, 'reply', 'replies')}: {aim('makegood relay next')}")
    if status.state == "running":
        waits += [f"your answer to {question.id}: {one_line(question.text)}" for question in status.questions]
    return [styled((WAITING, "bold yellow"), (wait, "yellow")) for wait in waits[:_MOST_WAITS]]


def _spend(state: State, status: Status) -> Text:
    spend, bounds = status.spend, state.bounds
    counted = bounds.counted_tokens(spend)
    tokens = f"{short(counted)} of {short(bounds.token_cap)}" if counted or not spend.usd else short(spend.tokens)
    parts = [f"{'about ' if spend.estimated else ''}{tokens} tokens"]
    if spend.usd is not None:
        parts.insert(0, f"${spend.usd:,.2f} of {dollars(bounds.usd)}")
    near = counted > 0.8 * bounds.token_cap or (spend.usd or 0) > 0.8 * bounds.usd
    return styled((" · ".join(parts), "yellow" if near else "dim"))
