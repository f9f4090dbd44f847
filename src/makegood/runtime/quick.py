"""Writes a quick run's charter and contract, with no model: the brief, and the checks that stand already."""

import re
import textwrap

from makegood.agents.context import RunServices
from makegood.checks.earlier import with_earlier_checks
from makegood.checks.standalone import committed
from makegood.checks.stored_data import stores_data
from makegood.core import oracle
from makegood.core.charter import Charter
from makegood.core.commit_style import in_style
from makegood.core.jobs import Job, Prepared
from makegood.core.state import State
from makegood.core.text import one_line
from makegood.ecosystems.files import Files
from makegood.ecosystems.permission import forbidding_words


def prepare(services: RunServices, state: State, job: Job) -> Prepared:
    memory, repo = state.memory, services.repo
    words = [
        *memory.decisions,
        memory.done or "",
        *(text for _, text in memory.answers),
        *state.terms.answers.values(),
        state.brief,
    ]
    sentence = re.split(r"\.\s|\n", state.brief)[0].rstrip(".")
    title = textwrap.shorten(sentence, 72, placeholder="…").removeprefix("…") or one_line(sentence, 72)
    charter = Charter(title=title, summary=state.brief, criteria=(), packages=not forbidding_words(words))

    earlier = with_earlier_checks(repo, state, state.base)
    draft = earlier.but(checks=(*earlier.checks, *state.operator_checks), one_unit=True)
    draft = draft.but(stores_data=bool(memory.commit) and stores_data(Files.at(repo, state.base)))
    draft = committed(repo, state, draft, state.base, in_style(state.commit_style, "test", "Update the checks"))
    contract = draft.but(skeleton=draft.commit)
    checks = [check for check in earlier.checks if oracle.can_run(state, check)]
    proofs = services.checker.each(lambda check: services.checker.run(check, contract.commit, contract), checks)
    return Prepared(charter=charter, contract=contract.but(proofs=proofs))
