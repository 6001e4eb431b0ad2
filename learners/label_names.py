"""One spelling for each label, wherever it comes from."""

import unicodedata

# Characters that show as a space, or as nothing. Joiners stay: they shape words and emoji.
INVISIBLE = str.maketrans("\u00a0\u2007\u202f", "   ", "\u00ad\u200b\u200e\u200f\u2060\ufeff")


def plain_label(name: str) -> str:
    """`name` trimmed and in Unicode's composed form, so that labels which look alike are one."""
    if name.isascii():
        return name.strip()
    return unicodedata.normalize("NFC", name.translate(INVISIBLE)).strip()
