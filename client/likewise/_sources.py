"""The plan that says who gave feedback, and what it is worth."""

from dataclasses import dataclass

from likewise._plans import Plan, Rpc, Scope, all_pages, message
from likewise.v1 import feedback_pb2 as pb


@dataclass(frozen=True, slots=True)
class Source:
    """Whoever gave `count` answers. The `name` is empty for those that came without a source.

    `reliability` is the share of them that follow the learned taste rather than chance, from 0 to
    1. It is only a guess for one that has said nothing but "same". Learners leave out all or most
    of what a `discounted` source said.
    """

    name: str
    count: int
    reliability: float
    discounted: bool


def source_of(sent: pb.Source) -> Source:
    return Source(sent.name, sent.count, sent.reliability, sent.discounted)


def sources(self: Scope, *, timeout: float | None = None) -> Plan[list[Source]]:
    """The sources of the feedback, by name, each with how reliable it is."""
    request = message(pb.ListSourcesRequest, case_base=self.name, profile=self._profile)
    rpc = Rpc("ListSources", request, timeout)
    return all_pages(rpc, lambda reply: map(source_of, reply.sources))
