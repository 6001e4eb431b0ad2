"""Numbers as people read them."""

import math


def significant(value: float | None, digits: int = 3) -> str:
    """With at least `digits` significant digits, so that a small error never reads as 0. Unknown is "-"."""
    if value is None or math.isnan(value):
        return "-"
    if not value or math.isinf(value):
        return f"{value:g}"
    scientific = f"{value:.{digits - 1}e}"
    power = int(scientific.partition("e")[2])
    return f"{value:,.{max(digits - 1 - power, 0)}f}" if -5 <= power < 9 else scientific


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'s' * (count != 1)}"
