"""A status as Prometheus metrics. Measures do not add up, so they also come merged, as `isoup_stream_*`."""

from collections.abc import Iterator

from prometheus_client import Metric, generate_latest
from prometheus_client.registry import Collector

from isoup.pipelines.monitor.board import EXPECTED
from isoup.pipelines.monitor.diagnosis import CODES, Status

HELP = {
    "kafka_up": "1 if the monitor reaches the cluster.",
    "stale": "1 if reports have stopped, and workers are missing or input waits.",
    "workers": "Workers in an agent's group.",
    "warning": "1 while the cause of a warning lasts.",
    "lag": "Offsets that an agent has yet to read.",
    "stream_measure": "A measure over all partitions, recent or total.",
    "stream_margin": "Half the 95% interval of a merged measure.",
    "expected": "Precision, recall and F1 as the scores alone predict them.",
    "weakest_label": "Recent figures of the ten weakest labels.",
    "measure": "A partition's measure, recent or total.",
    "records_total": "Records by what happened to them.",
    "decisions_total": "Label decisions: true positives, false positives and false negatives.",
    "report_timestamp_seconds": "When the last metrics report was written.",
    "last_drift_offset": "The input offset of the last drift event in the recent windows.",
    "threshold": "The decision threshold.",
    "held_examples": "Examples that wait for their labels.",
    "label_delay_seconds": "Mean record time from a recent example to its late label.",
    "model_bytes": "Size of the model.",
}
Sample = tuple[str, float | None, dict[str, str]]


class StatusCollector(Collector):
    def __init__(self, status: Status) -> None:
        self.status = status

    def collect(self) -> list[Metric]:
        families = {
            name: Metric(
                f"isoup_{name.removesuffix('_total')}",
                text,
                "counter" if name.endswith("_total") else "gauge",
            )
            for name, text in HELP.items()
        }
        for name, value, labels in samples(self.status):
            if value is not None:
                families[name].add_sample(f"isoup_{name}", {"stream": self.status["stream"], **labels}, value)
        return [family for family in families.values() if family.samples]


def exposition(status: Status) -> bytes:
    return generate_latest(StatusCollector(status))


def samples(status: Status) -> Iterator[Sample]:
    yield "kafka_up", status["state"] != "unreachable", {}
    yield "stale", status["state"] == "stale", {}
    for agent, count in status["workers"].items():
        yield "workers", count, {"agent": agent}
    for agent, lag in status["lag"].items():
        yield "lag", lag, {"agent": agent}
    present = [warning["code"] for warning in status["warnings"]]
    for code in dict.fromkeys([*CODES, *present]):
        yield "warning", code in present, {"code": code}
    if merged := status["merged"]:
        yield from measures("stream_measure", merged)
        yield from measures("stream_margin", merged, "margins")
        for name in EXPECTED if merged["expected"] else ():
            yield "expected", merged["expected"][name], {"measure": name}
        for row in merged["weakest"]:
            for name in (name for name in row if name != "label"):
                yield "weakest_label", row[name], {"label": row["label"], "measure": name}
    for view in status["partitions"]:
        for name, value, labels in partition_samples(view):
            yield name, value, {"partition": str(view["partition"]), **labels}


def partition_samples(view: Status) -> Iterator[Sample]:
    yield from measures("measure", view)
    for kind, value in view["total"]["counts"].items():
        yield "records_total", value, {"kind": kind}
    for outcome, value in view["decisions"].items():
        yield "decisions_total", value, {"outcome": outcome}
    yield "report_timestamp_seconds", view["reported"], {}
    yield "last_drift_offset", view["drift"][-1]["offset"] if view["drift"] else 0, {}
    yield "threshold", view["threshold"], {}
    yield "held_examples", view["held"], {}
    yield "label_delay_seconds", view["label_delay_seconds"], {}
    yield "model_bytes", round(view["model_mb"] * 1e6), {}


def measures(metric: str, view: Status, part: str = "measures") -> Iterator[Sample]:
    for span in ("recent", "total"):
        for name, value in view[span][part].items():
            yield metric, value, {"measure": name, "span": span}
