"""ARFF's lexical rules: separators, comments, quotes, escapes and numbers."""

import re

import numpy as np
from numpy.typing import NDArray

from isoup.learners.compiling import compiled, kernel, signed, subroutine, unsigned
from isoup.producers.record import BadRecord
from isoup.producers.textfile import NOT_UTF8, TextFile

Text = NDArray[np.uint8]  # whole lines, the last with its line break
Token = tuple[int, int, int, float]  # its kind, start and stop, and its value if it is a NUMBER

# Kinds of token. Those from WORD on are values. A LONG_NUMBER is valid JSON, with too many digits for here.
END, OPEN, CLOSE, EMPTY, UNCLOSED, WORD, LONG_NUMBER, NUMBER, DIGITS = range(9)
FAULTS = {EMPTY: "a value is empty; write ? for a missing one", UNCLOSED: "a quote is not closed"}

NEWLINE, SPACE, TAB, COMMA, PERCENT, LEFT, RIGHT, SINGLE, DOUBLE, BACKSLASH = b"\n \t,%{}'\"\\"
ZERO, MINUS, PLUS, POINT, E = b"0-+.e"
ENDS_A_WORD = np.isin(np.arange(256), list(b"\n \t,%{}"))
POWERS = np.array([float(10**power) for power in range(23)])  # all exact
EXACT_DIGITS, LARGEST_POWER = 15, 29
ESCAPES = {"n": "\n", "r": "\r", "t": "\t"}


class Cursor:
    """A place in a file, which is read a block at a time. `file.line` counts the lines passed."""

    def __init__(self, file: TextFile) -> None:
        self.file, self.blocks = file, file.blocks()
        self.block, self.at = b"", 0

    def has_lines(self) -> bool:
        if self.at == len(self.block):
            self.block, self.at = next(self.blocks, b""), 0
            self.text: Text = np.frombuffer(bytearray(self.block), np.uint8)
        return bool(self.block)

    def take_line(self) -> list[str]:
        """Its words and braces, quotes still on."""
        self.file.line += 1
        kind, self.at, tokens = _one_a_line(self.text, self.at)
        if kind in FAULTS:
            raise BadRecord(FAULTS[kind])
        return decode(tokens.tobytes()).split("\n")[:-1]


def decode(token: bytes) -> str:
    try:
        return token.decode()
    except UnicodeDecodeError:
        raise BadRecord(NOT_UTF8) from None


def unquote(token: str) -> str:
    if token[0] not in "'\"":
        return token
    return re.sub(r"\\(.)", lambda match: ESCAPES.get(match[1], match[1]), token[1:-1])


@compiled
def _one_a_line(text: Text, at: int) -> tuple[int, int, Text]:
    """The kind of token that ends a line, where it stops, and the tokens before it."""
    end = at
    while text[end] != NEWLINE:
        end += 1
    tokens, size = np.full(2 * (end - at), NEWLINE, np.uint8), 0
    while True:
        kind, start, at, _ = next_token(text, at)
        if kind in (END, EMPTY, UNCLOSED):
            return kind, at, tokens[:size]
        for place in range(start, at):
            tokens[size + place - start] = text[place]
        size += at - start + 1


@kernel
def next_token(text: Text, at: int) -> Token:
    """The token after `at`. END stops at the next line; it takes in trailing commas and a comment."""
    start = _past_blanks(text, at)
    if _byte(text, start) == COMMA:
        start = _past_blanks(text, start + 1)
    kind, stop, value = _number(text, start)
    if kind != WORD and ENDS_A_WORD[_byte(text, stop)]:
        return kind, start, stop, value
    kind, stop = _other(text, start)
    return kind, start, stop, 0.0


@subroutine
def _byte(text: Text, at: int) -> int:
    return text[unsigned(at)]


@subroutine
def _past_blanks(text: Text, at: int) -> int:
    while _byte(text, at) == SPACE or _byte(text, at) == TAB:
        at += 1
    return at


@subroutine
def _other(text: Text, at: int) -> tuple[int, int]:
    first = text[at]
    if first in (LEFT, RIGHT):
        return OPEN if first == LEFT else CLOSE, at + 1
    if first in (SINGLE, DOUBLE):
        at += 1
        while text[at] != first and text[at] != NEWLINE:
            at += 2 if text[at] == BACKSLASH and text[at + 1] != NEWLINE else 1
        return WORD if text[at] == first else UNCLOSED, at + 1
    if not ENDS_A_WORD[first]:
        while not ENDS_A_WORD[text[at]]:
            at += 1
        return WORD, at
    while text[at] in (COMMA, SPACE, TAB):
        at += 1
    if text[at] != NEWLINE and text[at] != PERCENT:
        return EMPTY, at
    while text[at] != NEWLINE:
        at += 1
    return END, at + 1


@subroutine
def _digits(text: Text, at: int, number: int) -> tuple[int, int]:
    """Where a run of digits stops, and `number` with them appended."""
    while unsigned(_byte(text, at) - ZERO) < unsigned(10):
        at, number = at + 1, number * 10 + _byte(text, at) - ZERO
    return at, number


@subroutine
def _number(text: Text, start: int) -> tuple[int, int, float]:
    """A few digits times a small power of ten are rounded once, and so exactly. Rarer spellings are WORDs."""
    negative = _byte(text, start) == MINUS
    first = start + negative
    stop, mantissa = _digits(text, first, 0)
    whole, decimals, power = stop - first, 0, 0
    if not whole:
        return WORD, stop, 0.0
    if _byte(text, stop) == POINT:
        stop, mantissa = _digits(text, stop + 1, mantissa)
        decimals = stop - first - whole - 1
        if not decimals:
            return WORD, stop, 0.0
    if _byte(text, stop) | 32 == E:
        sign = _byte(text, stop + 1)
        after = stop + 1 + (sign in (MINUS, PLUS))
        stop, power = _digits(text, after, 0)
        if not 0 < stop - after <= 3:
            return WORD, stop, 0.0
        power = -power if sign == MINUS else power
    if whole + power > LARGEST_POWER or power - decimals < -300:
        return WORD, stop, 0.0
    if whole + decimals > EXACT_DIGITS or abs(power - decimals) >= len(POWERS):
        if mantissa:
            return LONG_NUMBER if whole == 1 or text[first] != ZERO else WORD, stop, 0.0
        return WORD, stop, 0.0
    scale, mantissa = POWERS[abs(power - decimals)], mantissa * (1 - 2 * signed(negative))
    return (
        DIGITS if stop - start == whole else NUMBER,
        stop,
        mantissa * scale if power >= decimals else mantissa / scale,
    )
