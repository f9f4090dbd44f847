"""The interviewer: a charter made of the operator's own demand and examples."""

import builtins
import re
from collections.abc import Sequence
from typing import Any

from makegood.agents.compact.examples import Example, find, without_examples
from makegood.agents.compact.moves import Ask, Move, call, decided, decision, render
from makegood.agents.compact.task import HELD_OUT, SHOWN, beyond, importable, name_in, settle, signatures, wants_tool
from makegood.agents.context import JobContext
from makegood.agents.role import Arguments, Tool
from makegood.agents.tools.talking import put_to_operator
from makegood.core.charter import Question
from makegood.core.messages import Call, Form
from makegood.core.state import State
from makegood.core.text import count, one_line

_PROPOSED = "The model proposes these, which may be wrong:"
_UNSHOWN = "No example tries"
_OWN, _CONFIRMED = "Given by the operator", "Proposed by the model and confirmed by the operator"
_PLAIN_YES = re.compile(r"(y|yes|ok|okay|correct|right)\b(?!.*\b(but|except|not|no|wrong|only)\b)", re.I | re.S)
_NAME = "[a-z][a-z_]{2,23}"
_DEMANDING_TOPICS = ("scope", "platform", "data", "other")


class _Question(Arguments):
    topic: str
    text: str
    suggestion: str = ""


# `ask_operator` insists on a suggestion, which `--yes` would take. A model's guess needs a person's answer.
ASK_FOR_EXAMPLES = Tool(
    "ask_for_examples",
    "Ask the operator for examples.",
    _Question,
    lambda context, question: put_to_operator(context, [Question(**question.model_dump())]),
)


def interview(context: JobContext) -> Move:
    state = context.state
    if too_much := "a change to a project" if state.policy.scope == "change" else beyond(state.brief):
        return [call("give_up", reason=render("beyond.md", word=too_much))]
    demand, sources = _demand(state), _sources(state)
    name = name_in(demand, [example for _, found in sources for example in found])
    if not name:
        naming = decision(render("name.md", demand=demand), "name", {"type": "string", "pattern": f"^{_NAME}$"})
        if (reply := naming.answer_in(context.transcript)) is None:
            return naming
        chosen = decided(reply, "name")
        name = importable(chosen) if isinstance(chosen, str) and re.fullmatch(_NAME, chosen) else "solution"

    examples: dict[Example, str] = {}
    for source, found in sources:
        settled = settle(found, name, demand)
        corrected = {example.given for example in settled}
        examples = {e: s for e, s in examples.items() if e.given not in corrected} | dict.fromkeys(settled, source)
    done_is_known = "done" in state.terms.answers or any(a.question.topic == "done" for a in state.askings)
    if not examples:
        return _ask_for_some(context, demand, name, "examples" if done_is_known else "done")
    unshown = _unshown(demand, list(examples))
    if unshown and not any(_UNSHOWN in asking.question.text for asking in state.askings):
        text = f"{_UNSHOWN} {' or '.join(unshown)}. Give one or two, or answer none to go on without."
        return [call(ASK_FOR_EXAMPLES.name, topic="examples", text=text)]
    if not done_is_known:
        found_here = count(len(examples), "example")
        text = f"How will we know that it is done? I found {found_here}. Add more if you can, edge cases above all."
        return [call(ASK_FOR_EXAMPLES.name, topic="done", text=text, suggestion="The examples pass.")]
    return [_charter(state, name, demand, examples)]


def _demand(state: State) -> str:
    answers = [state.terms.answers.get(topic, "") for topic in _DEMANDING_TOPICS]
    words = [state.brief, *answers, *(text for _, text in state.requests)]
    return "\n".join(filter(None, map(without_examples, words)))


def _sources(state: State) -> list[tuple[str, list[Example]]]:
    """The examples and who gave them, in the order given, since a later example corrects an earlier one."""
    sources = [(_OWN, find(text)) for text in (state.brief, *state.terms.answers.values())]
    for asking in state.askings:
        if asking.source == "operator" and asking.answer:
            if _PROPOSED in asking.question.text and _PLAIN_YES.match(without_examples(asking.answer)):
                sources.append((_CONFIRMED, find(asking.question.text.partition(_PROPOSED)[2])))
            sources.append((_OWN, find(asking.answer)))
    return sources + [(_OWN, find(text)) for _, text in state.requests]


def _unshown(demand: str, examples: list[Example]) -> list[str]:
    """The parts that the brief names and no example tries. They could be missing, and every check would pass."""
    calls = {example.given.partition("(")[0] for example in examples if example.kind == "call"}
    named = dict.fromkeys(name for name, _ in signatures(demand) if calls and not hasattr(builtins, name))
    no_command = re.search(r"command.line|\bCLI\b", demand) and all(example.kind == "call" for example in examples)
    return [f"{name}()" for name in named if name not in calls] + ["the command line"] * bool(no_command)


def _ask_for_some(context: JobContext, demand: str, name: str, topic: str) -> Move:
    is_tool = wants_tool(demand)
    function = next((function for function, _ in signatures(demand)), name)
    proposed: Sequence[Example] = ()
    if not any(_PROPOSED in asking.question.text for asking in context.state.askings):
        prefill = "```console\n$" if is_tool else f"```python\nassert {function}("
        text = render("propose.md", demand=demand, is_tool=is_tool, name=name)
        proposing = Ask(text, Form(prefill=prefill, stop=("\n```\n",), reply_tokens=100))
        if (reply := proposing.answer_in(context.transcript)) is None:
            return proposing
        # The last line may have been cut short.
        whole = (reply if "```" in reply[:-4] else prefill + reply) + "\n" * (len(reply) < 200)
        found = [each for each in find(whole.rpartition("\n")[0]) if (each.kind == "command") == is_tool]
        proposed = list(dict.fromkeys(settle(found, name, demand)))[:3]
    form = f"`{name} <arguments>` prints <output>" if is_tool else f"{function}(<arguments>) -> <result>"
    text = render("ask.md", form=form, proposed=proposed, lead_in=_PROPOSED)
    return [call(ASK_FOR_EXAMPLES.name, topic=topic, text=text)]


def _charter(state: State, name: str, demand: str, sources: dict[Example, str]) -> Call:
    held_out = _to_hold_out(list(sources))

    def listed(examples: Sequence[Example]) -> str:
        groups = {source: [str(e) for e in examples if sources[e] == source] for source in (_OWN, _CONFIRMED)}
        return " ".join(f"{source}: {'; '.join(group)}." for source, group in groups.items() if group)

    shown = [example for example in sources if example not in held_out]
    criteria: list[dict[str, Any]] = [{"id": SHOWN, "text": f"These examples hold. {listed(shown)}"}]
    if held_out:
        criteria.append({"id": HELD_OUT, "text": f"So do these, which no builder sees. {listed(held_out)}"})
    said = [a.answer or "" for a in state.askings if a.source == "operator" and a.question.topic == "done"]
    of_done = [
        rest for text in (state.terms.answers.get("done", ""), *said) if len(rest := without_examples(text)) > 20
    ]
    return call(
        "submit_charter",
        title=f"{name}.py",
        summary=demand or f"{name}.py does as the examples show.",
        criteria=criteria,
        assumptions=["It is one Python file, and uses only the standard library."],
        left_out=[f"All of {each.name}: a model with no tools is not shown attachments." for each in state.attachments],
        not_verified=[
            *(f"{_UNSHOWN} {part}, which may be wrong or missing." for part in _unshown(demand, list(sources))),
            f"Whatever the brief demands beyond its {count(len(sources), 'example')}.",
            *(f"What was said of done, where it asks for more than the examples: {one_line(t, 400)}" for t in of_done),
        ],
    )


def _to_hold_out(examples: list[Example]) -> list[Example]:
    """Picks about one in three. Never the first of its kind or an edge case, which may show what the demand omits."""
    seen, spare = set(), []
    for example in examples:
        kind = example.given.partition("(")[0] if example.kind == "call" else ""
        if not _is_edge(example):
            spare += [example] * (kind in seen)
            seen.add(kind)
    return spare[::2][: max(1, len(examples) // 3)]


def _is_edge(example: Example) -> bool:
    if example.kind == "command":
        return bool(re.search(r"""(^| )(''|"")|^python3 \S+$""", example.given))
    return example.raises or example.wanted == "None" or example.has_empty_input
