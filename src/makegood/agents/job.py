"""Sets up a model's job: its work tree, its transcript, and the `Caller` that makes its tool calls."""

from contextlib import ExitStack, suppress
from dataclasses import replace

from makegood.agents.compact.conversation import CompactModel, is_begun
from makegood.agents.context import JobContext, RunServices
from makegood.agents.loop import Conversation
from makegood.agents.outside.conversation import OutsideAgent
from makegood.agents.role import Ending, Role
from makegood.agents.tool_model import ToolModel
from makegood.agents.tools.attachments import COPY_ATTACHMENT, READ_ATTACHMENT
from makegood.agents.tools.files import WRITE_FILE
from makegood.core.checks import CHECK_LIST, all_under, paths_of
from makegood.core.jobs import Job
from makegood.core.state import State
from makegood.ecosystems.registry import is_test
from makegood.git import Repo
from makegood.models.asking import NoTools


def converse(services: RunServices, state: State, job: Job, role: Role) -> Ending:
    transcript = services.transcript_of(job.id)
    folder = services.trees / job.id.replace("/", "-")[-200:]
    role = role.instead(state, job) or role
    if state.readable:
        copying = [COPY_ATTACHMENT] * (WRITE_FILE in role.tools)
        role = replace(role, tools=(*role.tools, READ_ATTACHMENT, *copying))
    head = job.base if role.sees_checks else _without_checks(services.repo, state, job)
    start = transcript.snapshot or (_starting_point(services.repo, state, job) if role.sees_checks else head)
    assert start
    leftovers = state.survey.leftovers if state.survey else ()
    with services.repo.work_tree(start, folder, head, leftovers) as tree, ExitStack() as held:
        held.callback(services.checker.dependencies.release, folder)
        context = JobContext(services, state, job, transcript, tree)
        conversation = Conversation(context, role)
        if command := state.terms.settings.models.agent_for(job.role):
            return conversation.run(OutsideAgent(conversation, command))
        if not is_begun(transcript) and services.gateway.takes_tools(context.model):
            with suppress(NoTools):
                return conversation.run(ToolModel(conversation))
        return conversation.run(CompactModel(conversation))


def _without_checks(repo: Repo, state: State, job: Job) -> str:
    """The job's base, less every check and every test that this run added. Their helpers stay."""
    assert job.base
    assert state.contract
    checks = (*state.contract.checks, *(record.check for record in state.green.values()))
    files, before = repo.files(job.base), repo.files(state.base)
    hidden = all_under(files, (CHECK_LIST, *paths_of(checks))) + [p for p in files if p not in before and is_test(p)]
    return repo.commit(repo.with_files(job.base, dict.fromkeys(hidden)), None, "The product")


def _starting_point(repo: Repo, state: State, job: Job) -> str:
    """The commit that a job starts from: the work so far, merged onto its base, with any conflict markers."""
    assert job.base
    if not job.commit or job.kind.activity == "reviewing":
        return job.commit or job.base
    commit = repo.merge(job.commit_base or job.base, job.base, job.commit).commit
    # Whatever an earlier attempt did to frozen files is undone, as the next attempt cannot edit them.
    return (
        repo.overlay(commit, job.base, state.contract.frozen) if state.contract and job.role != "architect" else commit
    )
