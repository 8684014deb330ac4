"""The plan that says who gave feedback, and what it is worth."""

from dataclasses import dataclass

from likewise._plans import Plan, Scope, all_pages, as_dataclass, rpc_on


@dataclass(frozen=True, slots=True)
class Source:
    """Someone who gave `count` answers. `name` is empty for answers that came without a source.

    `reliability`, from 0 to 1, is the share of the answers that follow the learned model rather
    than chance. It is only a guess for a source that has always answered "same". Learners leave out
    all or most of what a `discounted` source said.
    """

    name: str
    count: int
    reliability: float
    discounted: bool


def sources(self: Scope, *, timeout: float | None = None) -> Plan[list[Source]]:
    """The sources of the feedback, by name, each with how reliable it is."""
    call = rpc_on(self, "ListSources", timeout)
    return all_pages(call, lambda reply: [as_dataclass(Source, each) for each in reply.sources])
