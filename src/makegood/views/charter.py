"""The charter, as the operator is asked to approve it."""

from makegood.core.state import State
from makegood.core.value import Value
from makegood.views.attachments import AttachmentView, attachments_of, unseen
from makegood.views.protection import Protection, protection_of

# The cost estimate uses only these figures and the number of criteria.
TOKENS_A_CRITERION = 30_000
CACHED_SHARE = 0.4
OUTPUT_SHARE = 0.15

_PACKAGES = {True: "Packages may be added, from your own registries.", False: "No package will be added."}


class RoughCost(Value):
    input_tokens: int  # the cached part included
    cached_tokens: int
    output_tokens: int

    @property
    def tokens(self) -> int:
        return self.input_tokens + self.output_tokens


class CriterionView(Value):
    id: str
    text: str
    guard: bool
    lacks: tuple[str, ...]  # what it needs and the sandbox does not have
    source: str | None = None  # in a run with attachments: the passage that it comes from
    worded: bool = False  # by the operator


class Saying(Value):
    about: str
    text: str


class CharterView(Value):
    title: str
    summary: str
    criteria: tuple[CriterionView, ...]
    answers: tuple[Saying, ...]
    assumptions: tuple[str, ...]
    not_verified: tuple[str, ...]
    packages: str  # a sentence on whether any may be added
    rough_cost: RoughCost
    kept: tuple[Saying, ...] = ()  # earlier runs' criteria that still bind, by id
    retired: tuple[Saying, ...] = ()  # earlier runs' criteria that approval retires
    protection: Protection | None = None
    attachments: tuple[AttachmentView, ...] = ()
    left_out: tuple[str, ...] = ()  # of what the attachments ask for
    unseen: tuple[str, ...] = ()  # files or pictures of the brief that no model saw


def charter_of(state: State) -> CharterView:
    charter = state.charter
    assert charter
    new = [c for c in state.criteria if c.id not in state.inherited]
    ending = state.waived.union(charter.retires)
    return CharterView(
        title=charter.title,
        summary=charter.summary,
        criteria=tuple(
            CriterionView(
                id=c.id,
                text=c.text,
                guard=c.guard,
                worded=c.id in state.worded,
                lacks=tuple(n for n in c.needs if n in state.equipment.lacks),
                source=str(c.source or "no passage that makegood could find") if state.attachments else None,
            )
            for c in new
        ),
        answers=tuple(Saying(about=about, text=text) for about, text in state.said),
        assumptions=charter.assumptions,
        not_verified=charter.not_verified,
        packages=_PACKAGES[charter.packages],
        rough_cost=rough_cost(len(new)),
        kept=tuple(Saying(about=c.id, text=c.text) for c in state.memory.criteria if c.id not in ending),
        retired=tuple(Saying(about=c.id, text=c.text) for c in state.memory.criteria if c.id in ending),
        protection=protection_of(state),
        attachments=attachments_of(state),
        left_out=charter.left_out,
        unseen=unseen(state),
    )


def rough_cost(criteria: int) -> RoughCost:
    tokens = criteria * TOKENS_A_CRITERION
    output = round(tokens * OUTPUT_SHARE)
    return RoughCost(input_tokens=tokens - output, cached_tokens=round(tokens * CACHED_SHARE), output_tokens=output)
