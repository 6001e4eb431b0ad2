"""Users' text in a terminal."""


def printable(text: str) -> str:
    """`text` on one line, with control characters spelled out so that a terminal cannot act on them."""
    return "".join(char if char.isprintable() else repr(char)[1:-1] for char in text)
