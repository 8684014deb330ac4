"""Prometheus metrics. A case base's are read at each scrape, so they vanish when it is dropped."""

import re
from collections.abc import Callable, Iterator

from prometheus_client import CollectorRegistry, ProcessCollector, generate_latest
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, Metric
from prometheus_client.registry import Collector

from likewise_server.api.access import NOBODY, Tokens
from likewise_server.engine.state import CaseBase
from likewise_server.errors import Unauthenticated
from likewise_server.runtime import log
from likewise_server.service.monitoring.queries import count_queries
from likewise_server.service.service import Service

_GAUGES: dict[str, tuple[str, Callable[[CaseBase], float | None]]] = {
    "cases": ("Cases in a case base.", lambda base: base.cases.count),
    "case_bytes": (
        "Memory that the cases, their index and what measures derive from them take.",
        lambda base: (
            sum(segment.size + segment.derived_size for segment in base.cases.segments)
            + base.cases.embeddings_size
        ),
    ),
    "texts_to_embed": (
        "Texts of cases whose embeddings are still to be computed, if the schema embeds any.",
        lambda base: base.embedded.total - base.embedded.done if base.embedding_progress else None,
    ),
    "feedback_items": (
        "Feedback items stored, over all profiles, not counting skips.",
        lambda base: sum(profile.answer_count for profile in base.profiles.values()),
    ),
    "model_version": ("The default profile's live model.", lambda base: base.profile().live or 0),
    "model_score": (
        "That model's cross-validated accuracy, if it has one.",
        lambda base: base.version().score if base.fits else None,
    ),
    "model_evidence": (
        "How sure that model is that its feedback is more than chance, if it has any.",
        lambda base: base.version().evidence if base.fits else None,
    ),
    "live_error": (
        "The error on the latest solved cases, each predicted before it was stored.",
        lambda base: base.live.mean("error"),
    ),
    "live_expected_error": (
        "The error that the models which predicted them had on held-out cases.",
        lambda base: base.live.mean("expected"),
    ),
    "live_baseline_error": (
        "The error of answering them all with the median or the commonest solution.",
        lambda base: base.live.mean("baseline_error"),
    ),
    "live_coverage": (
        "The share of them that their 90% intervals or candidates held.",
        lambda base: base.live.mean("held"),
    ),
    "live_error_high": (
        "1 while the live error is clearly above the expected one.",
        lambda base: base.live.is_high if base.live.scores else None,
    ),
}
# Each is a key of a case base's `activity`.
_COUNTERS = {
    "searched_cases": "The cases that queries would have read without the index.",
    "scanned_cases": "The cases that queries did read.",
    "watched_queries": "Queries that were checked for the next two counts.",
    "novel_queries": "Those that lay farther from any case than 99% of cases do from another.",
    "unknown_category_queries": "Those with a category that no case has.",
    "swaps": "Changes of a profile's live model.",
    "checked_answers": "New comparisons, set against the live model before it learned them.",
    "agreed_answers": "Those of them that it got right.",
}

_SAMPLE_OF_A_CASE_BASE = re.compile(r'^(.*[{,]case_base=")([^"]*)(".*\n)', re.MULTILINE)


class Metrics(Collector):
    def __init__(self, service: Service, tokens: Tokens | None) -> None:
        self._service, self._tokens = service, tokens
        self.registry = CollectorRegistry()
        ProcessCollector(registry=self.registry)
        self.registry.register(self)

    def scrape(self) -> bytes:
        return generate_latest(self.registry)

    def shown_to(self, authorization: str | None, page: bytes) -> bytes:
        """Hides the names of the case bases that a token does not cover, in a page of metrics.

        A name may be a customer's. The uid takes its place, so that alerts still fire.
        """
        if not self._tokens:
            return page
        try:
            scraper = self._tokens.identify(authorization) if authorization else NOBODY
        except Unauthenticated:  # To refuse the scrape would silence the alerts.
            log.warning("the token of a scrape is not one of this server's")
            scraper = NOBODY
        uids = self._service.journal.state.uids

        def shown(sample: re.Match[str]) -> str:
            before, name, after = sample.groups()
            label = name if scraper.sees(name) else uids.get(name)  # None if dropped meanwhile
            return f"{before}{label}{after}" if label else ""

        return _SAMPLE_OF_A_CASE_BASE.sub(shown, page.decode()).encode()

    def collect(self) -> Iterator[Metric]:
        journal, trainer = self._service.journal, self._service.trainer
        state = journal.state
        with self._service.limits.in_force():
            count_queries(state.by_uid.values())
        for name, (text, read) in _GAUGES.items():
            gauge = GaugeMetricFamily(f"likewise_{name}", text, labels=["case_base"])
            for base in state.by_name.values():
                if (value := read(base)) is not None:
                    gauge.add_metric([base.name], value)
            yield gauge
        for name, text in _COUNTERS.items():
            counter = CounterMetricFamily(f"likewise_{name}", text, labels=["case_base"])
            for base in state.by_name.values():
                counter.add_metric([base.name], base.activity[name])
            yield counter
        rounds = CounterMetricFamily(
            "likewise_trainings", "Rounds of training, by their result.", labels=["result"]
        )
        for result in ("accepted", "rejected", "dropped", "failed"):
            rounds.add_metric([result], trainer.tally[result])
        yield rounds
        for name, text, value in [
            ("training_seconds", "Time in training.", trainer.seconds),
            ("store_failures", "Writes that the store refused.", journal.store.failures),
            ("worker_restarts", "Workers that were replaced.", 0),
        ]:
            yield CounterMetricFamily(f"likewise_{name}", text, value)
        if self._tokens:
            self._tokens.refresh()
        lag, broken = self._service.follower.lag(), bool(self._tokens and self._tokens.broken)
        for name, text, value in [
            ("revision", "The revision that is served.", state.revision),
            ("lag_revisions", "Revisions in the store that are not yet served.", lag.revisions),
            ("lag_seconds", "For how long the oldest of them has been known.", lag.seconds),
            ("store_lost", "1 while the database cannot be reached.", journal.store.is_lost),
            ("workers", "Processes that answer calls.", 1),
            ("store_bytes", "The store's size on disk.", journal.store.size()),
            ("memory_limit_bytes", "The limit memory_bytes.", self._service.limits.memory_bytes),
            ("tokens_broken", "1 if the tokens file cannot be used.", broken),
        ]:
            yield GaugeMetricFamily(f"likewise_{name}", text, value)
