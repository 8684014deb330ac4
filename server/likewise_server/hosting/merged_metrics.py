"""The metrics of several workers, as those of one server."""

from collections import Counter
from collections.abc import Hashable, Iterator, Mapping

from prometheus_client import generate_latest
from prometheus_client.core import Metric
from prometheus_client.registry import Collector

# Counters are summed, except these: every worker counts the same events.
_SEEN_BY_ALL = {"likewise_swaps", "likewise_checked_answers", "likewise_agreed_answers"}
# Gauges take the greatest value, except these.
_SUMMED_GAUGES = {
    "likewise_calls_in_flight",
    "likewise_case_bytes",
    "likewise_memory_limit_bytes",
    "likewise_workers",
    "process_open_fds",
    "process_resident_memory_bytes",
    "process_virtual_memory_bytes",
}

_Series = tuple[str, tuple[tuple[str, str], ...]]


class MergedMetrics(Collector):
    """Merges the workers' reports. A dead worker's counts stay, so that no counter falls."""

    def __init__(self) -> None:
        self.restarts = 0
        self._reports: dict[Hashable, list[Metric]] = {}
        self._retired: dict[str, Counter[_Series]] = {}  # by family

    def merged(self, reports: Mapping[Hashable, list[Metric] | None]) -> bytes:
        """Returns the page of metrics. If a worker gave no report, its last report is used."""
        for worker in self._reports.keys() - reports.keys():
            for family in filter(_accumulates, self._reports.pop(worker)):
                self._retired.setdefault(family.name, Counter()).update(_values(family))
        self._reports |= {worker: report for worker, report in reports.items() if report}
        return generate_latest(self)

    def collect(self) -> Iterator[Metric]:
        families: dict[str, list[Metric]] = {}
        for report in self._reports.values():
            for family in report:
                families.setdefault(family.name, []).append(family)
        for name, parts in families.items():
            merged = Metric(name, parts[0].documentation, parts[0].type)
            for (sample, labels), value in self._combined(parts).items():
                merged.add_sample(sample, dict(labels), value)
            yield merged

    def _combined(self, parts: list[Metric]) -> dict[_Series, float]:
        name, values = parts[0].name, dict[_Series, float]()
        is_summed = _accumulates(parts[0]) or name in _SUMMED_GAUGES
        for series, value in (each for part in parts for each in _values(part).items()):
            before = values.get(series, 0)
            values[series] = before + value if is_summed else max(before, value)
        retired = self._retired.get(name, Counter())
        for series, value in list(retired.items()):
            if series in values or "case_base" not in dict(series[1]):
                values[series] = values.get(series, 0) + value
            else:  # its case base has been dropped
                del retired[series]
        if name == "likewise_worker_restarts":
            return dict.fromkeys(values, self.restarts)
        return values


def _accumulates(family: Metric) -> bool:
    return family.type in ("counter", "histogram") and family.name not in _SEEN_BY_ALL


def _values(family: Metric) -> dict[_Series, float]:
    return {
        (sample.name, tuple(sample.labels.items())): sample.value
        for sample in family.samples
        if not sample.name.endswith("_created")
    }
