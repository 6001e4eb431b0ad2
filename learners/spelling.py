"""Numbers, truth values and dates as people and spreadsheets write them."""

import re
from collections.abc import Iterable
from contextlib import suppress
from datetime import UTC, datetime
from functools import lru_cache
from math import inf
from typing import Any
from unicodedata import normalize

from isoup.learners.records import MAX_MAGNITUDE

MISSING = frozenset(("", "?", "-", "na", "n/a", "#n/a", "nan", "null", "\\n"))
SPREADSHEET_ERROR = re.compile(r"#[a-z/0]+[!?]")
WORDS = {"true": 1.0, "false": 0.0, "inf": inf, "-inf": -inf}

NUMERAL = re.compile(r"-?(0|[1-9][0-9]{0,14})(\.[0-9]+)?")  # many services send amounts as strings
UNIT = re.compile("[$€£¥₹%]")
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
    r"(?:(?:Mon|Tue|Wed|Thu|Fri|Sat|Sun)[a-z]{0,6},? )?"
    r"(\d{1,4}([-/.])\d{1,2}\2\d{1,4}|(?:\d{1,2}|\d{4})[-/. ]+[A-Za-z]{3,9}[-/., ]+\d{1,4}"
    r"|[A-Za-z]{3,9}[-/. ]+\d{1,2}[-/, ]+(?:\d\d){1,2})"
    r"(?:(?:T|(?<=\d{4}):|,? | at )(\d{1,2}:\d\d.{0,25}))?"
)
YEAR_LAST = re.compile(r"(\w{3} \w{3}) +(\d\d?) (\d\d:\d\d:\d\d(?: [-+]\d{4}| UTC)?) (\d{4})")  # as C prints
DIGIT_DATE = re.compile(r"\d{1,3}[-/.]\d")  # a day or a month first, or a version
DAYS = [
    "%Y %m %d",
    "%Y %b %d",
    *(
        f"{day} {year}"
        for year in ("%Y", "%y")
        for day in ("%d %m", "%m %d", "%d %b", "%d %B", "%b %d", "%B %d")
    ),
]
TIMES = [
    "%H:%M",
    "%H:%M:%S",
    "%H:%M:%S.%f",
    "%I:%M%p",
    "%I:%M:%S%p",
    "%H:%M%z",
    "%H:%M:%S%z",
    "%H:%M:%S.%f%z",
]


class UnclearError(ValueError):
    """A cell could be read in two ways, or not as the others are. The message goes on from the cell."""


class Numbers:
    """Reads 1234.5, 1.234,5, $1,234.50, (12) and 15%."""

    def __init__(self, sample: Iterable[str] = (), mark: str | None = None) -> None:
        """The decimal mark is that which `sample` shows, or else `mark`."""
        amounts = filter(None, map(AMOUNT.fullmatch, sample))
        clues = {marks[0] for amount in amounts if len(marks := self.marks(amount)) == 1}
        self.mark = clues.pop() if len(clues) == 1 else mark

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
            raise UnclearError(f"does not have the decimal mark {self.mark!r}; check --decimal")
        if len(values) > 1:
            raise UnclearError("could be two numbers; give --decimal . or --decimal ,")
        return values.pop()

    @staticmethod
    def value(amount: re.Match[str], mark: str) -> float:
        digits = re.sub(rf"[^\d{mark}]", "", amount["digits"]).replace(",", ".")
        value = float(digits + (amount["exponent"] or ("e-2" if amount["percent"] else "")))
        negative = amount["open"] or amount["inner"] or amount["after"] or amount["sign"] in ("-", "−")
        return -value if negative else value


class Dates:
    """Reads one column's dates as epoch seconds."""

    def __init__(
        self, sample: Iterable[str] = (), pattern: str | None = None, day: str | None = None
    ) -> None:
        """`pattern` is strptime's. `day`, one of DAYS, settles what `sample` leaves open."""
        self.pattern = pattern
        self.days = DAYS
        for dated in filter(None, map(LOOKS_DATED.fullmatch, sample)):
            if len(self.days) > 1:
                self.days = list(self.readings(dated[1])) or self.days
        self.usual = day

    @property
    def day(self) -> str | None:
        """The one of DAYS that the column uses, if that is known."""
        return self.days[0] if len(self.days) == 1 else self.usual

    def readings(self, day: str, patterns: list[str] | None = None) -> dict[str, datetime]:
        return parse_all(re.sub(r"[-/., ]+", " ", day).replace("Sept ", "Sep "), patterns or self.days)

    def read(self, cell: str) -> float | None:
        """None if the cell is no date."""
        if self.pattern and len(cell) < 100 and (moment := parse(cell, self.pattern)):
            return epoch_seconds(moment)
        if printed := YEAR_LAST.fullmatch(cell):
            cell = printed.expand(r"\1 \2 \4 \3")
        if not (dated := LOOKS_DATED.fullmatch(cell)):
            return None
        with suppress(ValueError):
            return epoch_seconds(datetime.fromisoformat(cell))
        readings = self.readings(dated[1])
        days = {readings[self.usual]} if self.usual in readings else set(readings.values())
        if not days and not self.readings(dated[1], DAYS):
            return None  # a version, say
        clock = (dated[3] or "0:00").removesuffix("UTC").removesuffix("GMT").replace(" ", "")
        time = next(filter(None, (parse(clock, pattern) for pattern in TIMES)), None)
        if len(days) != 1 or not time:
            raise UnclearError("is an unclear date; give its form, as in --date-format %d/%m/%Y")
        return epoch_seconds(datetime.combine(days.pop(), time.timetz()))


def parse_all(text: str, patterns: list[str]) -> dict[str, datetime]:
    return {pattern: moment for pattern in patterns if (moment := parse(text, pattern))}


@lru_cache(maxsize=2**14)
def parse(text: str, pattern: str) -> datetime | None:
    try:
        return datetime.strptime(text, pattern)
    except (ValueError, re.error):
        return None


def epoch_seconds(moment: datetime) -> float:
    return (moment if moment.tzinfo else moment.replace(tzinfo=UTC)).timestamp()


def cell_value(cell: str, numbers: Numbers, dates: Dates) -> float | str | None:
    """A table's cell. What is no number, truth value, date or missing value stays as it is."""
    if (word := normalize("NFKC", cell).lower()) in MISSING or SPREADSHEET_ERROR.fullmatch(word):
        return None
    if word in WORDS:
        return WORDS[word]
    if (value := dates.read(cell)) is not None or (value := numbers.read(word)) is not None:
        return value
    return cell


ANY_NUMBERS, ANY_DATES = Numbers(), Dates()


@lru_cache(maxsize=2**12)
def evident_value(text: str) -> float | str | None:
    """A string of JSON. It stays unless it is empty, or can only be one number, truth value or date."""
    if NUMERAL.fullmatch(text):
        return float(text)
    if text.lower() in ("", "true", "false"):
        return text.lower() == "true" if text else None
    with suppress(UnclearError):
        if UNIT.search(text) and (value := ANY_NUMBERS.read(text)) is not None:
            return value if abs(value) <= MAX_MAGNITUDE else text
        if not DIGIT_DATE.match(text) and (value := ANY_DATES.read(text)) is not None:
            return value
    return text


def check_fields(fields: Any) -> dict[str, Any]:
    """A model's record of how its columns were written. Raises ValueError if it is malformed."""
    texts = fields.get("decimal", "."), fields.get("date_format", ""), fields.get("separator", "")
    tables = fields.get("types", {}), fields.get("days", {})
    if (
        texts[0] not in (".", ",")
        or not all(isinstance(table, dict) for table in (*tables, fields.get("options", {})))
        or not all(isinstance(text, str) for text in (*texts, *tables[0].values(), *tables[1].values()))
    ):
        raise ValueError("its column types are malformed")
    return dict(fields)
