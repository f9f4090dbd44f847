"""Setting up a model's job: its role, its work tree and its transcript."""

from contextlib import suppress

from makegood.agents.compact.conversation import CompactConversation, is_begun
from makegood.agents.context import JobContext, RunServices
from makegood.agents.loop import Conversation
from makegood.agents.outside import OutsideConversation
from makegood.agents.role import Suspended
from makegood.agents.roles import role_for
from makegood.core.jobs import Job, Outcome
from makegood.models import NoTools
from makegood.store.transcript import Transcript


def converse(services: RunServices, job: Job) -> Outcome | Suspended:
    transcript = Transcript(services.journal, job.id)
    folder = services.trees / job.id.replace("/", "-")[-200:]
    with services.repo.work_tree(transcript.snapshot or _starting_point(services, job), folder, job.base) as tree:
        context, role = JobContext(services, job, transcript, tree), role_for(job)
        if command := services.journal.state.terms.settings.models.agent_for(job.role):
            return OutsideConversation(context, role, command).run()
        if not is_begun(transcript) and services.gateway.takes_tools(context.model):
            with suppress(NoTools):
                return Conversation(context, role).run()
        return CompactConversation(context, role).run()


def _starting_point(services: RunServices, job: Job) -> str:
    """The work so far, carried onto the job's base, conflict markers and all."""
    assert job.base
    if not job.commit or job.role == "reviewer":
        return job.commit or job.base
    commit = services.repo.merge(job.commit_base or job.base, job.base, job.commit).commit
    contract = services.journal.state.contract
    # Whatever an earlier attempt did to frozen files is undone, as the next cannot undo it.
    return services.repo.overlay(commit, job.base, contract.frozen) if contract and job.role != "architect" else commit
