"""A gateway in front of the scripted server, with a recorder that keeps what it is told."""

import threading
from contextlib import ExitStack

import pytest
from support.server import Server, say

from makegood.core.errors import Halt
from makegood.core.messages import Prompt, Reply, Request, Result, Spend, ToolSpec
from makegood.core.settings import Settings
from makegood.models import Budget, Gateway
from makegood.models.providers import KEY_VARIABLES, PROVIDERS

KEY = "sk-made-up-for-tests-0123456789"
CLAUDE = "anthropic:claude-sonnet-5-5"
PNG = b"\x89PNG\r\n\x1a\nscripted"
STRING = {"type": "string"}
UNIT = {
    "type": "object",
    "properties": {"id": STRING, "files": {"type": "array", "items": STRING}, "split": {"type": "boolean"}},
}
TOOLS = (
    ToolSpec(
        name="write_file",
        description="Writes a file.",
        parameters={"type": "object", "properties": {"path": STRING, "content": STRING}, "required": ["path"]},
    ),
    ToolSpec(
        name="submit_plan",
        description="Submits the plan.",
        parameters={
            "type": "object",
            "properties": {
                "units": {"type": "array", "items": {"$ref": "#/$defs/Unit"}},
                "note": {"anyOf": [STRING, {"type": "null"}]},
                "depth": {"type": "integer"},
            },
            "$defs": {"Unit": UNIT},
        },
    ),
)
BEGIN = Prompt(text="Build it.")


def request(*messages, job="builder/game/1"):
    turn = sum(isinstance(message, Reply) for message in messages)
    return Request(job=job, turn=turn, system="You build.", messages=messages or (BEGIN,), tools=TOOLS)


def after(reply, text="Done."):
    """The next turn's messages, with the reply as a resumed run would read it from the ledger."""
    stored = Reply.model_validate_json(reply.model_dump_json())
    results = [Result(call=call.id, name=call.name, text=call.fault or text) for call in stored.calls]
    return (BEGIN, stored, *(results or [Prompt(text=text)]))


class Notes:
    def __init__(self):
        self.replies, self.waste, self.faults, self.waits = [], [], [], []
        self.thinkers = []
        self.threads = set()

    def _keep(self, where, what):
        self.threads.add(threading.get_ident())
        where.append(what)

    def replied(self, reply, usage):
        self._keep(self.replies, (reply, usage))

    def wasted(self, usage):
        self._keep(self.waste, usage)

    def absorbed(self, mechanism, evidence):
        self._keep(self.faults, (mechanism, evidence))

    def waiting(self, text):
        self._keep(self.waits, text)

    def thinking(self, model):
        self._keep(self.thinkers, model)

    def image(self, digest):
        self.threads.add(threading.get_ident())
        return PNG

    @property
    def mechanisms(self):
        return [mechanism for mechanism, _ in self.faults]


class Bench(ExitStack):
    def __init__(self, monkeypatch, model):
        super().__init__()
        self.model = model
        self.server = self.enter_context(Server())
        self.notes = Notes()
        self.stop = threading.Event()
        self.gateway = None
        for variable in KEY_VARIABLES:
            monkeypatch.setenv(variable, KEY)
        for provider in PROVIDERS.values():
            monkeypatch.setenv(provider.url_variable, self.server.url)

    def open(self, *steps, models=None, sources=None, spent=None, seconds_run=0, **bounds):
        if steps:
            self.server.cast["builder"] = list(steps)
        models = {"default": self.model, "base_url": self.server.url} | (models or {})
        settings = Settings.model_validate({"models": models, "bounds": {"outage_seconds": 2} | bounds})
        self.budget = Budget(settings.bounds, spent or Spend(), seconds_run)
        self.gateway = self.enter_context(Gateway(settings, self.budget, self.stop, sources or {}))
        return self

    def ask(self, *messages, job="builder/game/1", seconds=60, model=None):
        return self.gateway.ask(request(*messages, job=job), model or self.model, self.notes, seconds)

    @property
    def sent(self):
        return [seen.body for seen in self.server.seen()]


def halt(bench, *messages, **options):
    with pytest.raises(Halt) as caught:
        bench.ask(*messages, **options)
    return caught.value


def own_model(step):
    """The step for the job's own model. The model `spare` always answers."""
    return lambda seen: say("From the fallback.") if seen.body.get("model") == "spare" else step
