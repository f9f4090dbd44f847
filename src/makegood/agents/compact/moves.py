"""What a role does next in this dialect: put one short question to the model, or make calls."""

import json
from dataclasses import dataclass
from functools import cache
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined

from makegood.agents.prompts import fenced
from makegood.core.messages import Call, Form, Prompt, Reply
from makegood.store.transcript import Transcript


@dataclass(frozen=True)
class Ask:
    """A question for the model. It is sent with no history, since each token of a prompt costs a slow model time."""

    text: str
    form: Form

    def answer_in(self, transcript: Transcript) -> str | None:
        pairs = zip(transcript.messages, transcript.messages[1:], strict=False)
        return next((b.text for a, b in pairs if a == Prompt(text=self.text) and isinstance(b, Reply)), None)


Move = Ask | list[Call]


def call(name: str, /, **arguments: Any) -> Call:
    return Call(id="", name=name, arguments=arguments)


def decision(text: str, name: str, schema: dict[str, Any]) -> Ask:
    """A question whose reply is a JSON object of one field. Servers do not show the schema, so the text names it."""
    whole = {"type": "object", "properties": {name: schema}, "required": [name], "additionalProperties": False}
    return Ask(text, Form(json_schema=whole, reply_tokens=80))


def decided(reply: str, name: str) -> object:
    """The field's value in a JSON reply, or None. A server that ignores the schema may wrap the object in prose."""
    try:
        value, _ = json.JSONDecoder(strict=False).raw_decode(reply, max(0, reply.find("{")))
    except (ValueError, RecursionError):
        return None
    return value.get(name) if isinstance(value, dict) else None


def render(template: str, **variables: Any) -> str:
    return _environment().get_template(template).render(variables).strip()


@cache
def _environment() -> Environment:
    loader = PackageLoader("makegood.agents.compact", "prompts")
    environment = Environment(loader=loader, undefined=StrictUndefined, trim_blocks=True, lstrip_blocks=True)
    environment.filters |= {"fenced": fenced, "repr": repr}
    return environment
