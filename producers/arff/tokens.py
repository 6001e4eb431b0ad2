"""ARFF's lexical rules: separators, comments, quotes and escapes."""

import re

from producers.record import BadRecord
from producers.textfile import require_utf8

TOKEN = re.compile(
    r"""[ \t]*,?[ \t]*(
        [^ \t,{}%'"][^ \t,{}%]*
        | '[^'\\]*(?:\\.[^'\\]*)*' | "[^"\\]*(?:\\.[^"\\]*)*"
        | %.* | [{},'"]
    )""",
    re.VERBOSE,
)
NEEDS_QUOTES = re.compile(r"""[\s,{}%'"\\]|\A\??\Z""")
ESCAPES = {"n": "\n", "r": "\r", "t": "\t"}
ESCAPED = str.maketrans({char: f"\\{letter}" for letter, char in (ESCAPES | {c: c for c in "\\'"}).items()})


def tokenise(line: str) -> list[str]:
    """The words and braces of a line, quotes still on."""
    tokens = TOKEN.findall(line.strip(" \t\r\n"))
    if tokens and tokens[-1][0] == "%":
        tokens.pop()
    while tokens and tokens[-1] == ",":
        tokens.pop()
    if not line.isascii():
        require_utf8("".join(tokens))
    if "," in tokens:
        raise BadRecord("a value is empty; write ? for a missing one")
    if "'" in tokens or '"' in tokens:
        raise BadRecord("a quote is not closed")
    return tokens


def unquote(token: str) -> str:
    if token[0] not in "'\"":
        return token
    return re.sub(r"\\(.)", lambda match: ESCAPES.get(match[1], match[1]), token[1:-1])


def quote(text: str) -> str:
    """The inverse of `unquote`."""
    return f"'{text.translate(ESCAPED)}'" if NEEDS_QUOTES.search(text) else text
