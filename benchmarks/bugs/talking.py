"""One conversation with a model, outside any run. It goes through makegood's gateway, so that tokens count alike."""

import math
import threading
from contextlib import ExitStack, closing
from types import SimpleNamespace

from makegood.agents.role import Refusal
from makegood.core.messages import Prompt, Request, Result, Spend
from makegood.models import Gateway
from makegood.models.budget import Budget
from makegood.models.relay import Relay
from makegood.runtime.project import Project

_MOST_TURNS = 80


def converse(settings, folder, job, system, opening, tools, context=None):
    """What the tool that ends it returned, and the spend. With the relay, answer it with `--dir FOLDER`."""
    spend, messages, by_name = [Spend()], [Prompt(text=opening)], {tool.name: tool for tool in tools}

    def count_usage(*given):
        spend[0] = spend[0].plus(given[-1])

    recorder = SimpleNamespace(
        replied=count_usage, wasted=count_usage, absorbed=print, waiting=lambda _: None, thinking=print
    )
    with ExitStack() as stack:
        model = settings.models.default
        sources = {model: stack.enter_context(closing(Relay(Project(folder).relay_path)))} if model == "relay" else {}
        gateway = stack.enter_context(
            Gateway(settings, Budget(settings.bounds, Spend(), 0), threading.Event(), sources)
        )
        for turn in range(_MOST_TURNS):
            specs = tuple(tool.spec for tool in tools)
            request = Request(job=job, turn=turn, system=system, messages=tuple(messages), tools=specs)
            messages.append(reply := gateway.ask(request, model, recorder, math.inf).reply)
            messages += [Prompt(text="Go on, with a tool call.")] * (not reply.calls)
            for call in reply.calls:
                try:
                    if call.fault or call.name not in by_name:
                        raise Refusal(call.fault or "There is no such tool.")
                    result = (tool := by_name[call.name]).act(context, tool.parse(call.arguments))
                    if tool.ends:
                        return result, spend[0]
                except Refusal as refusal:
                    result = f"Refused: {refusal}"
                messages.append(Result(call=call.id, name=call.name, text=result))
    raise SystemExit(f"{job} did not end in {_MOST_TURNS} turns.")
