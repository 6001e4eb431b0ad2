"""The numbers, dates and lists of labels in a table's cells.

How a file writes them is judged from its first rows. A cell that could be read in two ways is refused.
"""

import re
from collections.abc import Callable, Iterable
from contextlib import suppress
from datetime import datetime
from functools import lru_cache
from math import inf
from unicodedata import normalize

from isoup.producers.record import BadRecord, show
from isoup.producers.values import MISSING, epoch_seconds, truth

SPREADSHEET_ERROR = re.compile(r"#[a-z/0]+[!?]")
WORDS = {"true": 1.0, "false": 0.0, "inf": inf, "-inf": -inf}

CURRENCY = r"(?:\s?[$€£¥₹]\s?)?"
AMOUNT = re.compile(
    rf"(?P<open>\()?(?P<sign>[-+−]?){CURRENCY}(?P<inner>[-−]?)"
    r"(?P<digits>[.,]?\d[\d.,'’\s]{0,400}?)(?P<exponent>[eE][-+]?\d+)?"
    rf"{CURRENCY}(?P<percent>\s?%)?(?(open)\)|(?P<after>-?))"
)
DIGITS = {  # by decimal mark
    ".": re.compile(r"(?:\d*|[1-9]\d{0,2}(?:,\d\d)*(?:[,'’\s]\d{3})+)(?:\.\d*)?"),
    ",": re.compile(r"(?:\d*|[1-9]\d{0,2}(?:[.'’\s]\d{3})+)(?:,\d*)?"),
}

LOOKS_DATED = re.compile(
    r"(\d{1,4}([-/.])\d{1,2}\2\d{1,4}|\d{1,2}[-. ]+[A-Za-z]{3,9}[-., ]+\d{2,4}|[A-Za-z]{3,9} \d{1,2},? \d{4})"
    r"(?:(?:T|,? )(\d{1,2}:\d\d.{0,25}))?"
)
DAYS = [
    "%Y %m %d",
    *(
        f"{day} {year}"
        for year in ("%Y", "%y")
        for day in ("%d %m", "%m %d", "%d %b", "%d %B", "%b %d", "%B %d")
    ),
]
TIMES = ["%H:%M", "%H:%M:%S", "%H:%M:%S.%f", "%I:%M%p", "%I:%M:%S%p", "%H:%M:%S%z", "%H:%M:%S.%f%z"]


class Numbers:
    """Reads 1234.5, 1.234,5, $1,234.50, (12) and 15%. `mark` is the decimal mark, if it is known."""

    def __init__(self, sample: Iterable[str], separator: str, mark: str | None = None) -> None:
        if not mark:
            amounts = filter(None, map(AMOUNT.fullmatch, sample))
            clues = {marks[0] for amount in amounts if len(marks := self.marks(amount)) == 1}
            mark = clues.pop() if len(clues) == 1 else "." if separator == "," else None
        self.mark = mark

    @staticmethod
    def marks(amount: re.Match[str]) -> list[str]:
        """The decimal marks with which the digits make sense."""
        return [mark for mark, digits in DIGITS.items() if digits.fullmatch(amount["digits"])]

    def read(self, cell: str) -> float | None:
        """None if the cell is no number."""
        if not (amount := AMOUNT.fullmatch(cell)) or not (marks := self.marks(amount)):
            return None
        values = {self.value(amount, mark) for mark in marks if self.mark in (mark, None)}
        if not values and cell.count(".") == 3:
            return None  # an IP address
        if not values:
            raise BadRecord(f"{show(cell)} does not have the decimal mark {self.mark!r}; check --decimal")
        if len(values) > 1:
            raise BadRecord(f"{show(cell)} could be two numbers; give --decimal . or --decimal ,")
        return values.pop()

    @staticmethod
    def value(amount: re.Match[str], mark: str) -> float:
        digits = re.sub(rf"[^\d{mark}]", "", amount["digits"]).replace(",", ".")
        value = float(digits + (amount["exponent"] or ("e-2" if amount["percent"] else "")))
        negative = amount["open"] or amount["inner"] or amount["after"] or amount["sign"] in ("-", "−")
        return -value if negative else value


class Dates:
    """Reads one column's dates as epoch seconds. `pattern` is strptime's, if it is known."""

    def __init__(self, sample: Iterable[str], pattern: str | None = None) -> None:
        self.pattern = pattern
        self.days = DAYS
        for dated in filter(None, map(LOOKS_DATED.fullmatch, sample)):
            if len(self.days) > 1:
                self.days = list(self.readings(dated[1])) or self.days

    def readings(self, day: str, patterns: list[str] | None = None) -> dict[str, datetime]:
        return parse_all(re.sub(r"[-/., ]+", " ", day), patterns or self.days)

    def read(self, cell: str) -> float | None:
        """None if the cell is no date."""
        if self.pattern and len(cell) < 100 and (moment := parse(cell, self.pattern)):
            return epoch_seconds(moment)
        if not (dated := LOOKS_DATED.fullmatch(cell)):
            return None
        with suppress(ValueError):
            return epoch_seconds(datetime.fromisoformat(cell))
        days = set(self.readings(dated[1]).values())
        if not days and not self.readings(dated[1], DAYS):
            return None  # a version, say
        clock = (dated[3] or "0:00").removesuffix("UTC").replace(" ", "")
        time = next(filter(None, (parse(clock, pattern) for pattern in TIMES)), None)
        if len(days) != 1 or not time:
            raise BadRecord(f"the date {show(cell)} is unclear; give its form, as in --date-format %d/%m/%Y")
        return epoch_seconds(datetime.combine(days.pop(), time.timetz()))


def parse_all(text: str, patterns: list[str]) -> dict[str, datetime]:
    return {pattern: moment for pattern in patterns if (moment := parse(text, pattern))}


@lru_cache(maxsize=2**14)
def parse(text: str, pattern: str) -> datetime | None:
    try:
        return datetime.strptime(text, pattern)
    except (ValueError, re.error):
        return None


def value_reader(sample: list[str], numbers: Numbers, dates: Dates) -> Callable[[str], float | str | None]:
    """What is no number, boolean, date or missing value is a nominal value, but not among fractions."""
    amounts = [
        amount["digits"] for amount in map(AMOUNT.fullmatch, sample) if amount and numbers.marks(amount)
    ]
    measured = len(amounts) * 2 > sum(map(bool, sample)) and not all(map(str.isdecimal, amounts))

    def read(cell: str) -> float | str | None:
        if (word := normalize("NFKC", cell).lower()) in MISSING or SPREADSHEET_ERROR.fullmatch(word):
            return None
        if word in WORDS:
            return WORDS[word]
        if (value := dates.read(cell)) is not None or (value := numbers.read(word)) is not None:
            return value
        if measured:
            raise BadRecord(f"{show(cell)} is not a number, unlike the rest of its column")
        return cell

    return read


def is_prose(sample: list[str]) -> bool:
    """Whether a column's cells mostly differ, and have three words or more."""
    cells = [cell for cell in sample if cell]
    words = sum(len(re.findall(r"(?<!\S)\S*?[^\W\d]{2}", cell)) for cell in cells)
    return len(set(cells)) * 2 > len(cells) and words >= 3 * len(cells)


def tick(cell: str) -> bool | None:
    """The cell of one label."""
    return None if cell.lower() in MISSING else cell in ("x", "X", "✓") or truth(cell)


def label_splitter(sample: list[str], separators: str | None) -> Callable[[str], list[str]]:
    """Unless told, it splits at the first of | ; , that the sample uses. It also reads ['a', 'b']."""
    separators = separators or next((mark for mark in "|;," if any(mark in cell for cell in sample)), "|;,")
    between = re.compile(f"[{re.escape(separators)}\n]")

    def split(cell: str) -> list[str]:
        if cell.lower() in MISSING:
            return []
        if cell[0] + cell[-1] in ("[]", "{}"):
            return [
                "".join(item) for item in re.findall(r"""'([^']*)'|"([^"]*)"|([^\s,][^,]*)""", cell[1:-1])
            ]
        return between.split(cell)

    return split
