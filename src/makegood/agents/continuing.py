"""Decides whether a job whose work was sent back goes on with the last job's conversation, which a cache holds."""

from makegood.agents.context import JobContext
from makegood.agents.role import Role
from makegood.models.tokens import message_tokens
from makegood.store.transcript import Transcript


def conversation_to_continue(context: JobContext, role: Role, system: str) -> Transcript | None:
    job, state = context.job, context.state
    changes_model = job.attempt == 2 and state.terms.settings.models.stronger
    if not (state.policy.saves_turns and job.commit and job.number > 1) or changes_model:
        return None
    earlier = context.services.transcript_of(f"{job.role}/{job.subject}/{job.number - 1}")
    # One that gave up or reached a bound has shown that it needs a fresh start.
    handed_in = [call.name for call in earlier.unanswered()[:1]] not in ([], ["give_up"])
    fits = not earlier.condensed and sum(map(message_tokens, earlier.history)) < context.context_tokens / 2
    is_same_job = earlier.system == system and handed_in and role.continues(context, earlier.history[0].text)
    return earlier if is_same_job and fits else None
