"""Prints what the operator reads: the run's models and caps, the sandbox, a question, the charter, the plan."""

from collections.abc import Iterable, Sequence

from makegood.cli.criteria import show_protection
from makegood.cli.screen import Part, Screen
from makegood.core.events import Equipped
from makegood.core.job_kinds import MODEL_ROLES
from makegood.core.settings import ModelSettings, Settings
from makegood.core.text import count, one_line
from makegood.ecosystems.registry import install_command
from makegood.models import estimate_usd, is_priced
from makegood.models.local import is_local
from makegood.models.prices import rough_usd
from makegood.runtime.project import Project
from makegood.sandbox.backends import confines
from makegood.views.charter import CharterView
from makegood.views.figures import dollars, short
from makegood.views.plan import Change, PlanView
from makegood.views.status import OpenQuestion

_LEAVES_WITH_GOALS = 12  # beyond this, a plan with every goal is too long to read


def fact(screen: Screen, name: str, *parts: Part) -> None:
    screen.say(*parts, label=(f"{name:<9}", "dim"))


def show_terms(screen: Screen, settings: Settings) -> None:
    models, roster = settings.models, settings.models.roster()
    for number, name in enumerate(roster):
        uses = [role for role in (*MODEL_ROLES, "stronger", "fallback") if getattr(models, role) == name]
        note = f" ({', '.join(uses)})" if uses and name != models.default else ""
        fact(screen, "" if number else "Model", (name, "bold"), note)
    for command in models.agents():
        roles = ", ".join(role for role in MODEL_ROLES if models.agent_for(role) == command)
        fact(screen, "Agent", (command, "bold"), f" ({roles})")
    if settings.run.mode != "standard":
        fact(screen, "Mode", (settings.run.mode, "bold"))
    if models.base_url:
        fact(screen, "Server", models.base_url)
    if not settings.models.is_replay:
        _show_cap(screen, settings)
    if "relay" in roster:
        fact(screen, "Relay", "You carry each request to a model. In another terminal:")
        screen.command(screen.with_dir("makegood relay next"), indent=9)
    if not confines(settings.sandbox.kind):
        warning = "The sandbox is unconfined: code that a model wrote can reach your files and the network."
        fact(screen, "Warning", (warning, "bold red"))


def _show_cap(screen: Screen, settings: Settings) -> None:
    models, bounds, roster = settings.models, settings.bounds, settings.models.roster()
    unpriced = [name for name in roster if not is_priced(name, models)]
    caps = [dollars(bounds.usd)] if len(unpriced) < len(roster) else []
    if any(bounds.counts_tokens_costing(estimate_usd(name, models, 1, 0, 1)) for name in roster):
        caps.append(f"{bounds.token_cap:,} tokens")
    caps += [f"{bounds.run_minutes:g} minutes"] if bounds.run_minutes else []
    fact(screen, "Cap", (" or ".join(caps), "bold"))
    if unpriced := [name for name in unpriced if name != "relay"]:
        unknown = f"The price of {' and '.join(unpriced)} is unknown, so the {dollars(bounds.usd)} cap cannot count it."
        fact(screen, "", (f"{unknown} Set models.price to supply one.", "yellow"))


def show_sandbox(screen: Screen, equipment: Equipped) -> None:
    fact(screen, "Sandbox", (equipment.sandbox, "bold"), f", with {', '.join(equipment.offers)}")
    if equipment.mounts:
        fact(screen, "Mounts", (f"{', '.join(equipment.mounts)} (read-only)", "dim"))
    if equipment.lacks:
        lacks = ", ".join(need if fix else f"{need} (turned off)" for need, fix in equipment.lacks.items())
        install = _install(equipment, equipment.lacks)
        fact(screen, "Lacks", (lacks, "yellow"), ". If the brief needs that:" if install else "")
        if install:
            screen.command(install, indent=9)


def _install(equipment: Equipped, needs: Iterable[str]) -> str:
    wanted = [need for need in needs if equipment.lacks.get(need)]
    return install_command(wanted) if wanted else ""


def show_question(screen: Screen, question: OpenQuestion, project: Project) -> None:
    screen.gap()
    label = f"{question.id}  "
    screen.say((question.text, "bold"), label=(label, "bold cyan"))
    if not question.asker.startswith("interviewer") and question.purpose != "verdict":
        screen.say((f"Asked by {question.asker}.", "dim"), indent=len(label))
    if question.purpose == "verdict":
        screen.say("You can try the software in", indent=len(label))
        screen.command(str(project.trial), indent=len(label))
    if question.suggestion:
        screen.say(("Suggested: ", "dim"), (question.suggestion, "green"), indent=len(label))


def show_charter(screen: Screen, charter: CharterView, settings: Settings, equipment: Equipped) -> None:
    screen.title(f"Charter: {one_line(charter.title)}")
    screen.say(charter.summary)
    screen.heading("It is done when")
    width = max((len(criterion.id) for criterion in charter.criteria), default=0) + 2
    for criterion in charter.criteria:
        guard = " (a guard: it may hold from the start)" if criterion.guard else ""
        screen.say(criterion.text, (guard, "dim"), label=(criterion.id.ljust(width), "cyan"), indent=2)
        if criterion.source:
            screen.say((f"From {criterion.source}", "dim"), indent=2 + width)
        if criterion.lacks:
            screen.say(
                (f"Needs {' and '.join(criterion.lacks)}, which this sandbox lacks.", "yellow"), indent=2 + width
            )
    if lacks := {need for criterion in charter.criteria for need in criterion.lacks}:
        install = _install(equipment, lacks)
        screen.gap()
        screen.say(("It will be built, and then wait for what the sandbox lacks. To supply it:", "yellow"))
        screen.command(install or screen.with_dir("makegood resume --set sandbox.browser=auto"))
    screen.bullets("Attached", map(str, charter.attachments))
    screen.bullets("Left out of what is attached", charter.left_out, "bold yellow")
    screen.bullets("Not seen", charter.unseen, "bold yellow")
    screen.bullets("Still true afterwards", (f"{c.about}: {one_line(c.text, 90)}" for c in charter.kept))
    screen.bullets("No longer required", (f"{c.about}: {c.text}" for c in charter.retired), "bold yellow")
    if charter.answers:
        screen.heading("You said")
    for saying in charter.answers:
        screen.say((saying.about, "dim"), indent=2)
        screen.say(saying.text, indent=4)
    show_protection(screen, charter.protection)
    screen.bullets("Assumed", [*charter.assumptions, charter.packages])
    screen.bullets("Built, but not verified", charter.not_verified)
    # The guess is fitted to large models with tools, and would be many times too high for the rest.
    if not (settings.models.is_replay or _is_small(settings.models)):
        _show_rough_cost(screen, charter, settings)
    screen.gap()


def _is_small(models: ModelSettings) -> bool:
    return models.dialect == "compact" or all(is_local(name, models) for name in models.roster())


def _show_rough_cost(screen: Screen, charter: CharterView, settings: Settings) -> None:
    tokens, usd = charter.rough_cost.tokens, rough_usd(charter.rough_cost, settings.models)
    money = "" if usd is None else f", or {dollars(usd)}"
    screen.heading("Rough cost")
    screen.say(f"About {short(tokens)} tokens{money}: a rough guess from the number of criteria.", indent=2)
    if settings.bounds.would_stop(tokens, usd):
        screen.say(("That is over the cap, where the run will wait until you raise it.", "yellow"), indent=2)


def branches(levels: Sequence[int]) -> list[tuple[str, str]]:
    """For each row of a tree: the line-drawing prefix of its first line, and that of its further lines."""
    rows: list[tuple[str, str]] = []
    follows: dict[int, bool] = {}
    for level in reversed(levels):
        stem = "".join("│  " if follows.get(above) else "   " for above in range(1, level))
        rows.append((stem + "├─ ", stem + "│  ") if follows.get(level) else (stem + "└─ ", stem + "   "))
        follows = {above: more for above, more in follows.items() if above < level} | {level: True}
    return rows[::-1]


def show_plan(screen: Screen, plan: PlanView) -> None:
    screen.title(f"Plan: {count(plan.leaves, 'unit')} to build, in {count(plan.waves, 'wave')}")
    for unit, (guide, below) in zip(plan.units, branches([unit.level for unit in plan.units]), strict=True):
        name = unit.address.rpartition(".")[2]
        facts = [
            *([f"wave {unit.wave}"] if unit.wave and plan.waves > 1 else []),
            *([f"after {', '.join(unit.depends_on)}"] if unit.depends_on else []),
            *([" ".join(unit.criteria)] if unit.criteria else []),
        ]
        parts: list[Part] = [(name, "bold"), f"  {one_line(unit.title)}  ", (" · ".join(facts), "cyan")]
        if unit.wave and plan.leaves <= _LEAVES_WITH_GOALS:
            parts.append((f"\n{one_line(unit.goal, 240)}", "dim"))
        if unit.whole:
            parts.append((f"\nKept whole: {unit.whole}", "yellow"))
        screen.say(*parts, label=(guide, "dim"), under=(below if unit.wave else below + "│ ", "dim"))
    if plan.changes is not None:
        _show_changes(screen, plan.changes)
    screen.bullets("Notes", plan.notes)
    screen.heading("Panel")
    if plan.no_panel:
        screen.say(f"None: {plan.no_panel}", indent=2)
    for verdict in plan.panel:
        mark = ("✓ ", "green") if verdict.approve else ("✗ ", "red")
        screen.say(f"{verdict.lens}: {'approves' if verdict.approve else 'objects'}", label=mark, indent=2)
        for finding in verdict.findings if verdict.approve else ():
            screen.say((finding, "dim"), label="- ", indent=4)
    screen.bullets("Open findings on the contract", plan.contract_findings, "bold yellow")
    screen.bullets("Open findings on the plan", plan.plan_findings, "bold yellow")
    screen.gap()


def _show_changes(screen: Screen, changes: Sequence[Change]) -> None:
    screen.heading("What changed" if changes else "Nothing changed in the plan.")
    for change in changes:
        mark = {"added": ("+ ", "green"), "removed": ("- ", "red"), "changed": ("~ ", "yellow")}[change.how]
        title = "" if change.edits else f": {one_line(change.title)}"
        screen.say((change.address, "bold"), f" {change.how}{title}", label=mark, indent=2)
        for edit in change.edits:
            was = f" (was: {one_line(edit.before, 120)})"
            screen.say(f"{edit.field}: {one_line(edit.after, 400)}", (was, "dim"), indent=4)
