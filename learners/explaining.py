"""Why a row got its labels: the words and fields without which each would score lower. For any learner."""

import re

import numpy as np

from isoup.learners import sparse
from isoup.learners.contract import FOLLOWS, SCORE
from isoup.learners.decision import SUGGESTED, TAGGED
from isoup.learners.featuriser.text import UNSPACED_LETTERS, without_markup
from isoup.learners.model import Model
from isoup.learners.rows import Row

MAX_TRIED = 150  # words, and as many fields
MAX_COPIED = 10_000_000  # characters, so fewer are tried of a huge record
MAX_REASONS = 5
WEAKEST = 0.1  # of the strongest reason
NO_LETTERS = f"\\s\\0-/:-@[-^`{{-\xbf\u2000-\u206f\u3000-\u303f\uff00-\uff0f{UNSPACED_LETTERS}"
WORDS = re.compile(f"([{UNSPACED_LETTERS}]{{1,2}}|[^{NO_LETTERS}]+[+#]*|[:;]-?[()])")


def reasons(model: Model, row: Row) -> dict[str, list[str]]:
    """For each label that the row is tagged with or has suggested, the strongest first."""
    question = Row(row.features, mode=SCORE | row.mode & FOLLOWS, text=row.text)
    answer = model.process([question])
    chosen = np.flatnonzero(answer.decisions & (TAGGED | SUGGESTED))
    chosen = chosen[np.argsort(-answer.scores.values[chosen], kind="stable")]
    labels, lesser = answer.scores.labels[chosen], without_each(question) if len(chosen) else {}
    scores = sparse.to_matrix(model.process([*lesser.values()]).scores, len(model.labels))[:, labels]
    falls, names = log_odds(answer.scores.values[chosen]) - log_odds(scores), [*lesser]
    return {
        model.labels.names[label]: [
            names[at]
            for at in np.argsort(-fall, kind="stable")[:MAX_REASONS]
            if fall[at] > WEAKEST * max(fall.max(), 0)
        ]
        for label, fall in zip(labels.tolist(), falls.T, strict=True)
    }


def without_each(row: Row) -> dict[str, Row]:
    """By the word or field that is left out. A number is made missing, since zero is a value too."""
    rows, tried = {}, min(MAX_TRIED, MAX_COPIED // (len(row.text) + 20 * len(row.features) + 1))
    for name, value in [*row.features.items()][:tried]:
        others = {other: each for other, each in row.features.items() if other != name}
        if isinstance(value, str):
            rows[f"{name}={value}"] = row._replace(features=others)
        elif value is not None:
            rows[name] = row._replace(features=others if value == 1 else others | {name: None})
    pieces = WORDS.split(without_markup(row.text))
    lowered = [piece.lower() for piece in pieces]
    for word in [*dict.fromkeys(lowered[1::2])][:tried]:
        rows[word] = row._replace(
            text="".join([" " if a == word else b for a, b in zip(lowered, pieces, strict=True)])
        )
    return rows


def log_odds(scores: np.ndarray) -> np.ndarray:
    chances = scores.astype(float).clip(1e-9, 1 - 1e-9)
    return np.log(chances / (1 - chances))
