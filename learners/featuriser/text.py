"""Raw text in any script, made ready for `terms` to cut at spaces and at ASCII punctuation."""

import html
import re
import unicodedata

# Thai, Lao, Tibetan, Myanmar, Khmer, kana, Han and Hangul: spaces do not mark their words.
UNSPACED_LETTERS = (
    "\u0e00-\u0fff\u1000-\u109f\u1780-\u17ff\u3040-\u30ff\u3400-\u9fff\uac00-\ud7af\U00020000-\U0003ffff"
)
UNSPACED = re.compile(f"([{UNSPACED_LETTERS}]+)")
# Marks that writers may leave out: accents, Hebrew and Arabic vowels, and Arabic's stretching stroke.
OPTIONAL_MARKS = re.compile("[\u0300-\u036f\u0591-\u05c7\u0610-\u061a\u0640\u064b-\u065f\u0670\u06d6-\u06ed]")
# Letters that Unicode does not decompose, with what is often typed for them.
VARIANTS = dict(zip("ıøłđħæœىیکةٱ¿¡؟", [*"ioldh", "ae", "oe", *"ييكها?!?"], strict=True))
# Known elements only, since <IBM> and List<String> are text.
ELEMENTS = (
    "a|b|blockquote|body|br|code|div|em|font|h[1-6r]|head|html|i|img|li|meta|ol|p|pre|span|strong|table"
)
MARKUP = re.compile(
    rf"<(?:style[^<>]{{0,200}}>[^<]*</style|/?(?:{ELEMENTS}|tbody|t[dhr]|ul?)(?:[\s/][^<>]{{0,2000}})?)>",
    re.I,
)


class Spacing(dict[int, str]):
    """A `str.translate` table that keeps letters and ASCII, sets symbols apart and blanks the rest."""

    def __missing__(self, code: int) -> str:
        result = self.spaced(chr(code))
        if len(self) < 100_000:
            self[code] = result
        return result

    def spaced(self, char: str) -> str:
        category = unicodedata.category(char)
        if category == "Cf" or "\ufe00" <= char <= "\ufe0f":  # joiners, soft hyphens, emoji styles
            return " " if char == "\u200b" else ""
        if category[0] in "LMN" or char.isascii():
            return char
        return f" {char} " if category == "So" else " "


class Folding(Spacing):
    """It also takes letters and digits to their plainest form."""

    def spaced(self, char: str) -> str:
        if char.isdecimal():
            return str(int(char))
        if unicodedata.category(char) == "Sc":
            return f" {char} "
        if char in VARIANTS or not (spaced := super().spaced(char)).isspace():
            plain = unicodedata.normalize("NFC", OPTIONAL_MARKS.sub("", unicodedata.normalize("NFD", char)))
            return VARIANTS.get(plain) or (plain if spaced == char else spaced)
        return spaced


SPACING, FOLDING = Spacing(), Folding()


def spaced(text: str, table: Spacing = SPACING) -> str:
    """Case-folded, with unspaced scripts as characters and pairs of them.

    >>> spaced("Straße 打印机").split()
    ['strasse', '打', '印', '机', '打印', '印机']
    """
    if text.isascii():
        return text.lower()
    text = unicodedata.normalize("NFKC", text).casefold().translate(table)
    return text if text.isascii() else UNSPACED.sub(pieces, text)


def folded(text: str) -> str:
    """As `spaced`, and without HTML, accents and other marks that may hide a known word.

    >>> folded("<p>Geb&uuml;hr İNDİRİM</p>").split()
    ['gebuhr', 'indirim']
    """
    return spaced(without_markup(text), FOLDING)


def without_markup(text: str) -> str:
    return html.unescape(MARKUP.sub(" ", text) if "<" in text else text)


def pieces(match: re.Match[str]) -> str:
    run = match[0]
    return f" {' '.join([*run, *map(str.__add__, run, run[1:])])} "
