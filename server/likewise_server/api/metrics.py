"""Prometheus metrics. Gauges are read from the state at each scrape, so none outlives its case
base."""

from collections.abc import Iterator

from prometheus_client import CollectorRegistry, Counter, Histogram, ProcessCollector
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, Metric
from prometheus_client.registry import Collector

from likewise_server.service.service import Service

_BUCKETS = [step * 10.0**power for power in range(-4, 2) for step in (1, 2.5, 5)]


class Metrics(Collector):
    def __init__(self, service: Service) -> None:
        self._service = service
        self.registry = CollectorRegistry()
        self.calls = Counter(
            "likewise_calls",
            "Calls that have ended, by method and gRPC status name.",
            ["method", "status"],
            registry=self.registry,
        )
        self.durations = Histogram(
            "likewise_call_duration_seconds",
            "Time in the handler of a call, by method.",
            ["method"],
            buckets=[round(bucket, 6) for bucket in _BUCKETS],
            registry=self.registry,
        )
        ProcessCollector(registry=self.registry)
        self.registry.register(self)

    def collect(self) -> Iterator[Metric]:
        state, trainer = self._service.journal.state, self._service.trainer
        yield GaugeMetricFamily("likewise_revision", "The store's revision.", state.revision)
        gauges = {
            name: GaugeMetricFamily(f"likewise_{name}", text, labels=["case_base"])
            for name, text in [
                ("cases", "Cases in a case base."),
                ("feedback_items", "Feedback items stored, over all profiles."),
                ("model_version", "The version of the default profile's live model."),
            ]
        }
        for name, base in state.by_name.items():
            feedback = sum(len(profile.feedback) for profile in base.profiles.values())
            gauges["cases"].add_metric([name], base.cases.count)
            gauges["feedback_items"].add_metric([name], feedback)
            gauges["model_version"].add_metric([name], base.profile().live or 0)
        yield from gauges.values()
        rounds = CounterMetricFamily(
            "likewise_trainings", "Rounds of training, by their result.", labels=["result"]
        )
        for result in ("accepted", "rejected", "dropped", "failed"):
            rounds.add_metric([result], trainer.tally[result])
        yield rounds
        yield CounterMetricFamily("likewise_training_seconds", "Time in training.", trainer.seconds)
