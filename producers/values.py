"""Numbers, truth values and dates as files spell them."""

import re
from collections.abc import Callable
from datetime import datetime

from isoup.learners.spelling import epoch_seconds
from isoup.producers.record import BadRecord, show

TRUTH = dict.fromkeys(("1", "true", "t", "yes", "y"), True) | dict.fromkeys(
    ("0", "-1", "false", "f", "no", "n"), False
)

# Java's date letters, each with strptime's directive for a run of 1, 2, 3 and more of them.
DIRECTIVES = {
    "y": "YyYY", "M": "mmbB", "d": "dddd", "D": "jjjj", "E": "aaaA", "H": "HHHH", "h": "IIII", "a": "pppp",
    "m": "MMMM", "s": "SSSS", "S": "ffff", "z": "ZZZZ", "Z": "zzzz", "X": "zzzz",
}  # fmt: skip


def number(text: str) -> float | None:
    """None for NaN, which is a missing value."""
    try:
        if "_" in text:  # Python alone takes 1_000
            raise ValueError
        value = float(text.replace("−", "-"))
    except ValueError:
        raise BadRecord(f"{show(text)} is not a number") from None
    if value != value:
        return None
    return int(value) if value.is_integer() and abs(value) < 2**53 and "." not in text else value


def iso_date(text: str) -> float:
    try:
        return epoch_seconds(datetime.fromisoformat(text))
    except ValueError:
        raise BadRecord(f"{show(text)} is not a date like 2031-03-09T08:15:00") from None


def java_date(pattern: str) -> Callable[[str], float]:
    """A reader of the dates that a SimpleDateFormat pattern describes."""

    def translate(match: re.Match[str]) -> str:
        part = match[0]
        if not match[1]:
            return (part.strip("'") or "'").replace("%", "%%")
        if part[0] not in DIRECTIVES:
            raise BadRecord(f"the date format {show(pattern)} has the unsupported letter {part[0]}")
        return "%" + DIRECTIVES[part[0]][min(len(part), 4) - 1]

    directives = re.sub(r"'[^']*'|([a-zA-Z])\1*|%", translate, pattern)

    def read(text: str) -> float:
        try:
            return epoch_seconds(datetime.strptime(text, directives))
        except (ValueError, re.error):
            raise BadRecord(f"{show(text)} is not a date of the form {show(pattern)}") from None

    return read
