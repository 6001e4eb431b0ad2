"""Figures as short text."""

from collections.abc import Mapping, Sequence

from isoup.pipelines.figures import significant

BARS = "▁▂▃▄▅▆"  # taller ones would touch the row above
ABSENT = "–"
TOO_FEW = "too few"


def headline(measures: Mapping[str, object]) -> str:
    """The name of the one measure to show where there is room for one."""
    return "f1_micro" if "f1_micro" in measures else "mae"


def figure(value: float | None, digits: int = 3) -> str:
    return ABSENT if value is None else significant(value, digits)


def margin(value: float) -> str:
    return f"± {figure(value, 2)}"


def with_margin(value: float, error: float) -> str:
    return f"{figure(value)} {margin(error)}"


def count(value: float | None) -> str:
    return ABSENT if value is None else f"{value:,.0f}"


def duration(seconds: float | None) -> str:
    if seconds is None:
        return ABSENT
    for unit, size in (("d", 86_400), ("h", 3600), ("min", 60)):
        if seconds >= 1.5 * size:
            return f"{seconds / size:.{int(seconds < 10 * size)}f} {unit}"
    return f"{max(seconds, 0):.{int(seconds < 10)}f} s"


def sparkline(values: Sequence[float | None], low: float | None = None) -> str:
    """One bar a value, scaled from `low`, or else the least, to the greatest."""
    known = [value for value in values if value is not None]
    least = min(known, default=0) if low is None else low
    span = max(known, default=0) - least or 1
    return "".join(
        " " if value is None else BARS[round((value - least) / span * (len(BARS) - 1))] for value in values
    )
