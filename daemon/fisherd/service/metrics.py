"""The Prometheus metrics. Labels are bounded, and never a person's name."""

import time
from collections.abc import Iterable
from contextlib import suppress
from typing import get_args

import prometheus_client as prometheus
from prometheus_client import Counter, Gauge, Histogram

from fisherd import __version__
from fisherd.config.settings import SourceSettings
from fisherd.domain import Reason
from fisherd.protocol import Event, File, Identity

prometheus.disable_created_metrics()  # type: ignore[no-untyped-call]

STAGES = ("decode", "detect", "align", "features", "match")
MOST_PUSHING_SOURCES = 16
_SECONDS = (0.0001, 0.0003, 0.001, 0.003, 0.01, 0.03, 0.1, 0.3, 1, 3, 10)
_SCORES = (0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9, 1)
_OUTCOMES = [("known", "none"), ("stranger", "none"), *(("uncertain", r) for r in get_args(Reason))]


class _StageTimer:
    __slots__ = ("_began", "_histogram")

    def __init__(self, histogram: Histogram) -> None:
        self._histogram, self._began = histogram, time.perf_counter()

    def __enter__(self) -> None:
        pass

    def __exit__(self, *_: object) -> None:
        self._histogram.observe(time.perf_counter() - self._began)


def _remove(metric: Counter | Gauge | Histogram, *labels: str) -> None:
    with suppress(KeyError):
        metric.remove(*labels)


class Metrics:
    def __init__(self) -> None:
        self.registry = prometheus.CollectorRegistry()
        prometheus.ProcessCollector(namespace="fisherd", registry=self.registry)
        self.gauge("build_info", "The running version.", ["version"]).labels(__version__).set(1)
        self.reloads = self.counter("model_reloads", "Models loaded.")
        self.refusals = self.counter("model_refusals", "Models refused, and trainings that failed.")
        self.journal_failures = self.counter("journal_failures", "Journal outages and repairs.")
        self.lost_events = self.counter("journal_lost_events", "Events that damage destroyed.")
        self.errors = self.counter("internal_errors", "Unexpected errors; the log has each.")
        stages = self.histogram(
            "stage_seconds", "Time in each stage of the chain.", "stage", _SECONDS
        )
        self.stages = {stage: stages.labels(stage) for stage in STAGES}
        by = ["source"]
        self._own_sources: set[str] = set()
        self._pushing_sources: set[str] = set()
        self.info = self.gauge("source_info", "Each source's kind.", ["source", "kind"])
        self.up = self.gauge("source_up", "Whether the source is delivering.", by)
        self.faulty = self.gauge("source_faulty", "1 while it has a fault, though not down.", by)
        self.age = self.gauge(
            "source_last_frame_age_seconds", "Time since its last frame or file.", by
        )
        self.expected = self.gauge(
            "source_expected_interval_seconds", "Its `expect_every`, or 0.", by
        )
        self.backlog = self.gauge("source_backlog_files", "Files waiting in a watched folder.", by)
        self.frames = self.counter("source_frames", "Frames and files read.", by)
        self.dropped = self.counter("source_frames_dropped", "Frames dropped under overload.", by)
        self.file_errors = self.counter("source_file_errors", "Files that could not be read.", by)
        self.faces = self.counter("faces", "Identity events.", ["source", "verdict", "reason"])
        self.scores = self.histogram("match_score", "Scores of identity events.", "source", _SCORES)
        self.latency = self.histogram(
            "latency_seconds",
            "From a new frame's or file's arrival until it is done.",
            "source",
            _SECONDS,
        )

    def gauge(self, name: str, text: str, labels: Iterable[str] = ()) -> Gauge:
        return Gauge(name, text, labels, "fisherd", registry=self.registry)

    def counter(self, name: str, text: str, labels: Iterable[str] = ()) -> Counter:
        return Counter(name, text, labels, "fisherd", registry=self.registry)

    def histogram(self, name: str, text: str, label: str, buckets: tuple[float, ...]) -> Histogram:
        return Histogram(name, text, [label], "fisherd", registry=self.registry, buckets=buckets)

    def stopwatch(self, stage: str) -> _StageTimer:
        return _StageTimer(self.stages[stage])

    def add_source(self, name: str, source: SourceSettings) -> None:
        self._own_sources.add(name)
        self.expected.labels(name).set(source.expect_every)
        for metric in (self.backlog, self.dropped, self.file_errors, self.scores):
            metric.labels(name)
        for outcome in _OUTCOMES:
            self.faces.labels(name, *outcome)

    def remove_source(self, name: str, *, keep_counts: bool) -> None:
        for gauge in (self.up, self.faulty, self.age, self.expected, self.backlog):
            _remove(gauge, name)
        if not keep_counts:
            for metric in (self.frames, self.dropped, self.file_errors, self.scores, self.latency):
                _remove(metric, name)
            for outcome in _OUTCOMES:
                _remove(self.faces, name, *outcome)

    def _label_of(self, source: str) -> str:
        """The API's callers make up names, so only the first few get labels of their own."""
        if source not in self._own_sources and len(self._pushing_sources) < MOST_PUSHING_SOURCES:
            self._pushing_sources.add(source)
        has_label = source in self._own_sources or source in self._pushing_sources
        return source if has_label else "(other)"

    def count(self, event: Event) -> None:
        if isinstance(event, Identity):
            source = self._label_of(event.source)
            self.faces.labels(source, event.verdict, event.reason or "none").inc()
            self.scores.labels(source).observe(event.score)
        elif isinstance(event, File) and event.error:
            self.file_errors.labels(event.source).inc()
