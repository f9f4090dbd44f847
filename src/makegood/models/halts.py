"""Builds the stop messages for a provider's refusals and outages."""

from makegood.core.errors import RESUME, Halt
from makegood.core.text import count
from makegood.models.clouds import CLOUDS
from makegood.models.faults import Fault
from makegood.models.outage import Outage
from makegood.models.providers import Route
from makegood.models.scrub import Scrubber


def describe(model: str, fault: Fault, scrubber: Scrubber) -> str:
    detail = scrubber.evidence(fault.detail).rstrip(".")
    return f"{model} {fault.summary}{f' ({detail})' if detail else ''}"


def refusal_halt(route: Route, fault: Fault, told: str) -> Halt:
    if fault.kind == "auth":
        if route.signs_in:
            return Halt("provider_auth", f"{told}. {CLOUDS[route.provider.name].advice}")
        where = route.key_variable or "a variable, and name that as the server's key_variable"
        return Halt("provider_auth", f"{told}. Put a key that may use it in {where}.")
    if fault.kind == "quota":
        return Halt("provider_quota", f"{told}. Add credit, wait for the quota to renew, or use another model.")
    if fault.kind == "filtered":
        sentence = f"{told}. Another model may take this job; as the fallback, it gets only the jobs that are refused."
        return Halt("provider_refused", sentence, f"{RESUME} --set models.fallback=PROVIDER:NAME")
    advice = f" Check the model's name, and the address at {route.host}." if fault.kind == "unknown_model" else ""
    return Halt("provider_refused", f"{told}.{advice}", f"{RESUME} --model PROVIDER:NAME")


def outage_halt(outage: Outage) -> Halt:
    attempts = outage.failures.total()
    tried = f", after {count(attempts, 'attempt')} in {outage.lasted_seconds:.0f} s" if attempts else ""
    advice = "Resume when it is back" + ("." if outage.fallback else ", or set models.fallback.")
    return Halt("provider_outage", f"{outage.failure_summary}{tried}. {advice}")
