"""Asks the operator before a run does what they may not expect, which a terminal would ask or warn of."""

from collections.abc import Callable, Collection
from typing import TypeVar

from makegood.core import events as ev
from makegood.core.errors import UsageError
from makegood.core.settings import Settings
from makegood.core.value import Value
from makegood.models import is_priced, local
from makegood.runtime import consent, runs
from makegood.runtime.project import Project
from makegood.web.bodies import Flags

T = TypeVar("T")


class Consent(Value):
    key: str  # names exactly what was asked, so that it cannot be taken for consent to anything else
    label: str


class Unagreed(UsageError):
    def __init__(self, question: str, key: str, label: str) -> None:
        super().__init__(question)
        self.consent = Consent(key=key, label=label)


def require_agreement(project: Project, flags: Flags, stored: ev.Terms | None) -> None:
    """Raises Unagreed for the first matter that the flags do not agree to, if they ask to be asked."""
    if (agreed := flags.agreed) is None:
        return
    settings = runs.with_a_model(trusting(agreed, lambda: runs.settings_for(project, flags.options(), stored)))
    names = ",".join(settings.models.roster())
    if (key := f"download:{names}") not in agreed and (downloads := local.downloads_for(settings.models)):
        raise Unagreed("\n".join(f"This needs a download: {each}" for each in downloads), key, "Download it and go on")
    if (key := f"unpriced:{names}") not in agreed and not settings.bounds.usd and (warning := unpriced(settings)):
        raise Unagreed(warning, key, "Go on all the same")


def trusting(agreed: Collection[str], call: Callable[[], T]) -> T:
    """Calls `call`. If a repository's settings need consent, that is recorded or asked for first."""
    try:
        return call()
    except consent.NeedsConsent as needed:
        if (key := f"trust:{consent.digest_of(needed.settings)}") not in agreed:
            asked = "".join(f"\n• {each}" for each in consent.widenings(needed.settings))
            question = f"This repository's {consent.SETTINGS_FILE} asks for:{asked}"
            advice = "Allow that only if you trust whoever wrote it."
            raise Unagreed(f"{question}\n{advice}", key, "Allow that and go on") from None
        consent.give_consent(needed.folder, needed.settings)
    return call()


def unpriced(settings: Settings) -> str | None:
    """A warning, if the budget in dollars cannot bind some model. The relay and a replay have no price to know."""
    models = settings.models
    names = [] if models.is_replay else [n for n in models.roster() if n != "relay" and not is_priced(n, models)]
    if not names:
        return None
    return (
        f"The price of {' and '.join(names)} is unknown, so a budget in dollars cannot bind it. "
        f"It stops at {settings.bounds.token_cap:,} tokens. The setting `models.price` supplies a price."
    )
