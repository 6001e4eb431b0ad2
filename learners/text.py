"""Raw text in any script as words."""

import re
import unicodedata

# Thai, Lao, Tibetan, Myanmar, Khmer, kana, Han and Hangul: spaces do not mark their words.
UNSPACED = re.compile(
    "([\u0e00-\u0fff\u1000-\u109f\u1780-\u17ff\u3040-\u30ff\u3400-\u9fff\uac00-\ud7af\U00020000-\U0003ffff]+)"
)


class Spacing(dict[int, str]):
    """A `str.translate` table that keeps letters, sets symbols apart and blanks the rest."""

    def __missing__(self, code: int) -> str:
        char = chr(code)
        category = unicodedata.category(char)
        if category == "Cf" or 0xFE00 <= code <= 0xFE0F:  # joiners, soft hyphens, emoji styles
            result = " " if char == "\u200b" else ""
        elif category[0] in "LMN" or char == "_":
            result = char
        else:
            result = f" {char} " if category == "So" else " "
        if len(self) < 100_000:
            self[code] = result
        return result


SPACING = Spacing()


def words(text: str) -> list[str]:
    """Case-folded words, and the characters and character pairs of unspaced scripts.

    >>> words("Can't log IN: 打印机")
    ['can', 't', 'log', 'in', '打', '印', '机', '打印', '印机']
    """
    text = unicodedata.normalize("NFKC", text).casefold().translate(SPACING)
    if not text.isascii():
        text = UNSPACED.sub(pieces, text)
    return text.split()


def pieces(match: re.Match[str]) -> str:
    run = match[0]
    return f" {' '.join([*run, *map(str.__add__, run, run[1:])])} "
