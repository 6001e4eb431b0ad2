"""Labels as people write them: lists, lists printed into a string, 0/1 vectors, or a field for each."""

import ast
import re
from collections import Counter
from collections.abc import Collection, Sequence
from contextlib import suppress
from enum import StrEnum
from functools import lru_cache
from typing import Any

import orjson

from isoup.learners.label_names import plain_label
from isoup.learners.spelling import MISSING
from isoup.producers.record import (
    MAX_DESCRIPTION,
    MAX_LABELS,
    BadRecord,
    as_label,
    as_name,
    check_count,
    check_labels,
    is_number,
    show,
)
from isoup.producers.values import TRUTH

Labels = list[str] | dict[str, bool]


class LabelValues(StrEnum):
    NAMES = "names"
    FLAGS = "flags"  # 1 applies, 0 does not, and -1 is unknown
    SIGNS = "signs"  # 1 applies, and -1 does not


FLAGS = {word: int(state) for word, state in TRUTH.items()} | {"-1": -1, "+1": 1, "x": 1, "✓": 1}
SHORT = 200  # characters; the same few labelsets come again and again, so short ones are remembered
NUMBER = re.compile(r"[-+]?\d{1,18}(\.\d{0,18})?")
NUMBERS = re.compile(r"[-+\d.,\s]+")
QUOTED = r"""'(?:[^'\\]|\\.)*+'|"(?:[^"\\]|\\.)*+\""""
ITEM = re.compile(rf"(?:np\.\w+\(|u)?({QUOTED})\)?|np\.\w+\(([^()]*+)\)|([^\s,][^,]*)")
CALL = re.compile(r"(?:array|frozenset|set|list|c)\((.*?)(?:,\s*dtype=[^()]*+)?\)", re.DOTALL)
TAGGED = re.compile(r"(?:<[^<>]++>\s*+)++|(?:\[[^\[\]]++\]\s*+){2,}+")


def items_of(value: Any, separators: str | None = None) -> list[Any] | dict[str, Any]:
    """What a field holds, without the empty items."""
    if isinstance(value, str):
        text = value.strip()
        if (value := printed(text)) is None:
            value = re.split(f"[{re.escape(separators)}]", text) if separators else [text]
    if isinstance(value, dict):
        if len(value) != 1 or not isinstance(only := next(iter(value.values())), list):
            return value
        value = only  # as in {"choices": [...]}
    items = value if isinstance(value, list) else [value]
    items = [plain_label(item) if isinstance(item, str) else item for item in items]
    return [item for item in items if item is not None and item != ""]


def printed(text: str) -> list[Any] | dict[str, Any] | None:
    """The collection that JSON, Python, numpy, R, Java, PostgreSQL, Stack Exchange or fastText printed."""
    if text.startswith("__label__"):
        return [name.strip(" \t,;|") for name in text.split("__label__")]
    if not text.endswith(("]", "}", ")", ">")):
        return None
    if TAGGED.fullmatch(text):
        return [name[1:-1] for name in re.findall(r"<[^<>]+>" if text[0] == "<" else r"\[[^\]]+\]", text)]
    if call := CALL.fullmatch(text):
        text = call[1] if call[1].startswith(("[", "{")) else f"[{call[1]}]"
    brackets, inner = text[0] + text[-1], text[1:-1].strip()
    if brackets == "()":  # but not a label such as (none)
        if inner and inner[0] not in "'\"" and not ("," in inner and NUMBERS.fullmatch(inner)):
            return None
    elif brackets not in ("[]", "{}"):
        return None
    with suppress(orjson.JSONDecodeError):
        return orjson.loads(text)
    if re.match(r"\[?\s*\{\s*'[^']*'\s*:", text) and (literal := python_literal(text)) is not None:
        return literal
    if NUMBERS.fullmatch(inner):
        return [as_number(item) for item in re.split(r"[\s,]+", inner)]
    return [unquoted(quoted) if quoted else number or bare for quoted, number, bare in ITEM.findall(inner)]


def python_literal(text: str) -> Any:
    """As JSON would have it, or None."""
    if len(text) <= 10 * MAX_DESCRIPTION:
        with suppress(ValueError, SyntaxError, TypeError, MemoryError, RecursionError):
            return orjson.loads(orjson.dumps(ast.literal_eval(text), option=orjson.OPT_NON_STR_KEYS))
    return None


def unquoted(quoted: str) -> str:
    return ("\\" in quoted and python_literal(quoted)) or quoted[1:-1]


def as_number(item: Any) -> Any:
    if isinstance(item, str) and NUMBER.fullmatch(item):
        return float(item) if "." in item else int(item) if str(int(item)) == item else item
    return item


def flag_of(value: Any) -> int | None:
    """1, 0 or -1, if `value` is one of them in any spelling."""
    if isinstance(value, str):
        word = value if value in FLAGS else value.strip().lower()
        return FLAGS.get(
            re.sub(r"[.,]0*$", "", word) if word.endswith(("0", ".")) and len(word) > 1 else word
        )
    return int(value) if isinstance(value, int | float) and value in (1, 0, -1) else None


def is_blank(value: Any) -> bool:
    return value is None or (isinstance(value, str) and value.strip().lower() in MISSING)


def is_word(value: Any) -> bool:
    """Whether `value` can only be a name, or names."""
    if isinstance(value, str):
        return not is_blank(value) and flag_of(value) is None and not NUMBERS.fullmatch(value)
    return isinstance(value, list)


def bits_of(items: Any) -> list[int] | None:
    """The flags of a list that could be a vector."""
    if not isinstance(items, list) or len(items) < 2:
        return None
    bits = []
    for item in items:
        if (bit := flag_of(item)) is None or (isinstance(item, str) and item.lower() in "x✓tfyn"):
            return None
        bits.append(bit)
    return bits


def from_field(value: Any, separators: str | None, form: LabelValues | None) -> Labels | None:
    """The labels in a field that holds them all; None if it is empty. A vector's are its places."""
    try:
        short = type(value) in (list, str) and len(value if type(value) is str else "".join(value)) < SHORT
    except TypeError:
        short = False
    if not short or len(value) > SHORT:
        return read_field(value, separators, form)
    labels = recall_field(value if type(value) is str else tuple(value), separators, form)
    return None if labels is None else labels.copy()


@lru_cache(maxsize=2**12)
def recall_field(
    value: str | tuple[str, ...], separators: str | None, form: LabelValues | None
) -> Labels | None:
    return read_field(value if isinstance(value, str) else [*value], separators, form)


def read_field(value: Any, separators: str | None, form: LabelValues | None) -> Labels | None:
    if not (items := items_of(value, separators)):
        return None
    if isinstance(items, dict):
        return from_flags(items, len(items), form, complete=False)
    if form == LabelValues.NAMES:
        return names(items)
    if form:
        if len(items) == 1 and isinstance(items[0], str):
            items = items[0].split() if " " in items[0] or not items[0].isdecimal() else [*items[0]]
    elif not (bits := bits_of(items)) or bits == [0, 1]:
        return names(items)
    elif len(bits) == 2:
        raise BadRecord(f"{bits} could be a 0/1 vector or two names; give --label-values flags or names")
    return from_flags({str(place): item for place, item in enumerate(items)}, len(items), form)


def from_fields(
    values: dict[str, Any], count: int, separators: str | None, form: LabelValues | None
) -> Labels | None:
    """The labels in those of `count` fields that a record has: each is one label's flag, or holds names."""
    if form == LabelValues.NAMES or (not form and judge_fields([*values.values()]) is LabelValues.NAMES):
        filled = (value for value in values.values() if not is_blank(value))
        return names([as_number(item) for value in filled for item in items_of(value, separators)]) or None
    return from_flags(values, count, form)


def names(items: Any) -> list[str]:
    if isinstance(items, dict):
        raise BadRecord("it must list labels, and holds an object")
    if items and isinstance(items[0], dict):
        raise BadRecord(f"it lists objects, so the path must go on to one of {show(', '.join(items[0]))}")
    if float in map(type, items) and len(items) > 1 and all(map(is_score, items)) and not bits_of(items):
        raise BadRecord("it holds scores, which are neither names nor a 0/1 vector")
    check_count(items, MAX_LABELS, "labels")
    return list({as_name(item, "a label"): None for item in items})


def is_score(value: Any) -> bool:
    return is_number(value) and 0 <= value <= 1


def from_flags(
    values: dict[str, Any], count: int, form: LabelValues | None, complete: bool = True
) -> Labels | None:
    """If all `count` are known, and they are the `complete` set of labels, a list of those that apply."""
    flags = {}
    for name, value in values.items():
        if (flag := flag_of(value)) is not None:
            flags[name] = flag
        elif not is_blank(value):
            hint = "real targets need --task regression, and names --label-values names"
            raise BadRecord(f"{show(name)}: {show(str(value))} is neither 0 nor 1 ({hint})")
    used = set(flags.values())
    if (form == LabelValues.SIGNS and 0 in used) or (not form and -1 in used and 0 not in used):
        raise BadRecord("-1 could mean unknown or no; give --label-values flags or signs")
    known = {name: flag == 1 for name, flag in flags.items() if flag >= 0 or form == LabelValues.SIGNS}
    if complete and len(known) == count:
        return [as_label(name) for name, state in known.items() if state]
    return check_labels(known) or None


def judge_fields(sample: Collection[Any]) -> LabelValues | None:
    """What the values of several label fields are, if the sample shows it."""
    flags = Counter(map(flag_of, sample))
    del flags[None]
    if sum(map(is_word, sample)) > flags.total():
        return LabelValues.NAMES
    return LabelValues.FLAGS if 0 in flags else LabelValues.SIGNS if -1 in flags else None


def judge_field(sample: Sequence[Any], separators: str | None) -> LabelValues | None:
    """What the values of the one label field are, if the sample shows it."""
    held = [items for value in sample if (items := items_of(value, separators))]
    if objects := [items for items in held if isinstance(items, dict)]:
        form = judge_fields([value for members in objects for value in members.values()])
        return form if len(objects) == len(held) and form != LabelValues.NAMES else None
    vectors = [bits for items in held if (bits := bits_of(items))]
    if len(vectors) < len(held):
        codes = [code for items in held for code in items if re.fullmatch("[01]{3,}", str(code))]
        if len(codes) == len(held) == sum(map(len, held)) and len({len(str(code)) for code in codes}) == 1:
            raise BadRecord(f"{codes[0]} could be a 0/1 vector or a name; give --label-values flags or names")
        return LabelValues.NAMES
    if len(set(map(len, vectors))) != 1:
        return None
    return judge_fields([bit for bits in vectors for bit in bits]) or LabelValues.FLAGS


def judge_separators(sample: Collection[Any], usual: str = "") -> str | None:
    """The first of the `usual` separators that the sample's strings use, or else any of them.

    Strings that look like lists with another separator are refused, as they might be names all the same.
    """
    texts = [text for value in sample if isinstance(value, str) and (text := value.strip())]
    texts = [text for text in texts if printed(text) is None]
    if used := next((mark for mark in usual if any(mark in text for text in texts)), None):
        return used
    if any(" " in text for text in texts) and all(re.fullmatch(r"[-\d. ]+", text) for text in texts):
        return " "
    for mark in "|;,\t /+&:":
        if example := joined_by(mark, texts):
            raise BadRecord(
                f"{show(example)} could be one label or several; give --label-separator {mark!r} to part it, "
                "or --label-separator '' to keep it whole"
            )
    return usual or None


def joined_by(mark: str, texts: list[str]) -> str | None:
    """One of `texts`, if their parts between `mark` come and go as labels do, and not as a name's words."""
    parts = {text: [*filter(None, map(str.strip, text.split(mark)))] for text in texts}
    worded = {text: own for text, own in parts.items() if all(re.search(r"\w", part) for part in own)}
    if not (several := {text: own for text, own in worded.items() if len(own) > 1}):
        return None
    uses = Counter(part for own in worded.values() for part in set(own))
    inner = set().union(*several.values())
    alone, shared = inner.intersection(parts), sum(uses[part] > 1 for part in inner)
    moving = {own[0] for own in several.values()} & {own[-1] for own in several.values()}
    signs = [sum(alone.issuperset(own) for own in several.values()) * 2 >= len(several)]
    if mark in "|;,\t +":
        seldom_repeated = len(texts) < 5 * len(parts)
        signs += [
            seldom_repeated and shared > 1 and shared * 3 >= len(inner) and bool(alone or moving),
            len(several) >= 20
            and (len(uses) < len(worded) or (len(several) * 2 > len(texts) and shared > 0)),
            all(re.search(r"\w[-._]\w|^#", part) for part in inner),  # such as cs.LG
        ]
    if mark in "|;,\t":
        signs += [shared > 0, mark != "," or not any(", " in text for text in several)]
    return next(iter(several)) if any(signs) else None
