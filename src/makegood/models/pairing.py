"""Repairs a history in which a crash or a trim left a call or a result unpaired, which servers refuse."""

from collections.abc import Sequence

from makegood.core.messages import Message, Prompt, Reply, Result

NO_RESULT = "No result was recorded for this call. It may not have run."


def mend_history(messages: Sequence[Message]) -> tuple[tuple[Message, ...], list[str]]:
    """Returns the history with one result for each call straight after its reply, and a list of what was wrong."""
    turns: list[tuple[Reply | None, list[Prompt | Result]]] = [(None, [])]
    for message in messages:
        if isinstance(message, Reply):
            turns.append((message, []))
        else:
            turns[-1][1].append(message)
    mended: list[Message] = []
    faults = []
    for reply, rest in turns:
        unanswered = {call.id: call for call in reply.calls} if reply else {}
        results, prompts = [], []
        for message in rest:
            if isinstance(message, Prompt):
                prompts.append(message)
            elif unanswered.pop(message.call, None):
                results.append(message)
            else:
                faults.append(f"the result of {message.name} ({message.call}) had no call")
                prompts.append(Prompt(text=f"An earlier {message.name} gave:\n{message.text}", images=message.images))
        for call in unanswered.values():
            faults.append(f"the call of {call.name} ({call.id}) had no result")
            results.append(Result(call=call.id, name=call.name, text=call.fault or NO_RESULT))
        mended += [*([reply] if reply else []), *results, *prompts]
    if not mended or isinstance(mended[0], Reply):
        mended.insert(0, Prompt(text="Begin."))
    if isinstance(mended[-1], Reply):
        mended.append(Prompt(text="Go on."))
    return tuple(mended), faults
