"""Writes what `doctor --full` found as Markdown that can be posted: with no key, address or path of this machine."""

import os
import platform
import re
from collections.abc import Sequence
from importlib.metadata import version

from makegood.core.settings import ModelSettings
from makegood.core.text import count, one_line
from makegood.models.providers import secret_variables, split_name
from makegood.models.scrub import Scrubber
from makegood.runtime.doctor import Finding
from makegood.runtime.version import own_version

_LIBRARIES = ("pydantic-ai-slim", "anthropic", "openai", "google-genai")
# A server's or a cloud's error may name an account in any of these ways.
_PRIVATE = {
    r"https?://[^\s)]+|arn:aws[^\s)]+|[\w.+-]+@[\w-]+\.[\w.]+": "[address]",
    r"\b\d{1,3}(\.\d{1,3}){3}(:\d+)?|(?<=reached at )\S+|(?<=address at )\S+": "[address]",
    r"\b(org[-_]|proj_|user_|projects/)[\w-]+|\b\d{12}\b": "[account]",
    r"\b(sk|pk|rk)-[\w*.-]{6,}": "[key]",  # providers echo a wrong key's two ends
    r"(?<![\w/])/(?:[\w.@+-]+/)+": "…/",
}


def bug_report(findings: Sequence[Finding], models: ModelSettings) -> str:
    libraries = ", ".join(f"{name} {version(name)}" for name in _LIBRARIES)
    system = f"Python {platform.python_version()}, {platform.system()} {platform.machine()}"
    lines = [f"makegood {own_version()}; {system}; {libraries}", ""]
    for finding in findings:
        if finding.spend is None:
            lines.append(
                f"- {finding.subject.partition(':')[0]}: {'ok' if finding.ok else 'FAILED'}. {finding.sentence}"
            )
            continue
        provider, spend = split_name(finding.subject, models).provider.name, finding.spend
        cost = "" if spend.usd is None else f", ${spend.usd:.3f}"
        spent = f"{count(spend.requests, 'request')}, {count(spend.tokens, 'token')}{cost}"
        lines.append(
            f"- {finding.subject} ({provider}; {spent}): {'ok' if finding.ok else 'FAILED'}. {finding.sentence}"
        )
        lines += [f"  - {each.feature}: {each.result}. {each.note}".rstrip() for each in finding.tried]
        lines += [f"  - absorbed {one_line(fault, 400)}" for fault in finding.faults]
    text = Scrubber(os.environ, secret_variables(models)).data("\n".join(lines))
    for pattern, stand_in in _PRIVATE.items():
        text = re.sub(pattern, stand_in, text)
    return str(text)
