"""Setting up a model's job: its role, its work tree and its transcript."""

from contextlib import suppress

from makegood.agents.compact.conversation import CompactConversation, is_begun
from makegood.agents.desk import Desk, Workshop
from makegood.agents.loop import Conversation
from makegood.agents.outside import OutsideConversation
from makegood.agents.role import Suspended
from makegood.agents.roles import role_for
from makegood.core.jobs import Job, Outcome
from makegood.models import NoTools
from makegood.store.transcript import Transcript


def converse(shop: Workshop, job: Job) -> Outcome | Suspended:
    transcript = Transcript(shop.journal, job.id)
    folder = shop.trees / job.id.replace("/", "-")[-200:]
    with shop.repo.work_tree(transcript.snapshot or _starting_point(shop, job), folder, job.base) as tree:
        desk, role = Desk(shop, job, transcript, tree), role_for(job)
        if command := shop.journal.state.terms.settings.models.agent_for(job.role):
            return OutsideConversation(desk, role, command).run()
        if not is_begun(transcript) and shop.gateway.takes_tools(desk.model):
            with suppress(NoTools):
                return Conversation(desk, role).run()
        return CompactConversation(desk, role).run()


def _starting_point(shop: Workshop, job: Job) -> str:
    """The work so far, carried onto the job's base, conflict markers and all."""
    assert job.base
    if not job.commit or job.role == "reviewer":
        return job.commit or job.base
    commit = shop.repo.merge(job.commit_base or job.base, job.base, job.commit).commit
    contract = shop.journal.state.contract
    # Whatever an earlier attempt did to frozen files is undone, as the next cannot undo it.
    return shop.repo.overlay(commit, job.base, contract.frozen) if contract and job.role != "architect" else commit
