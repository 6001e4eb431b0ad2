"""When a row's labels differ enough from its nearest prototype's for it to become a prototype too."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from isoup.learners.compiling import compiled

KEEP_ALL, HAMMING, JACCARD, LEVENSHTEIN, BINARY_RELEVANCE = range(5)

Labels = NDArray[np.float32]  # 0, 1, or NaN for a label that is unknown and so left out


class Rule(NamedTuple):
    kind: int
    jaccard: float


@compiled
def limit(rule: Rule, positives: float, known: float, rows: int) -> float:
    """The distance to exceed, given how many labels were positive and known in so many rows."""
    if rule.kind == HAMMING:
        return positives / known  # the density
    if rule.kind == LEVENSHTEIN:
        return positives / rows / 2  # half the cardinality
    return rule.jaccard


@compiled
def labelset_distance(kind: int, ours: Labels, theirs: Labels) -> float:
    """Hamming's is the share of the known labels that differ; Jaccard's, of those that either set has.

    Two empty sets have no label in common, so their Jaccard distance is 1, as the paper's figures imply.
    """
    if kind == LEVENSHTEIN:
        return levenshtein(ours, theirs)
    unequal = compared = 0
    for label in range(len(ours)):
        unequal += ours[label] + theirs[label] == 1
        compared += ours[label] + theirs[label] >= (kind == JACCARD)
    return unequal / compared if compared else 1.0


@compiled
def levenshtein(ours: Labels, theirs: Labels) -> float:
    """The edits that turn one ordered list of positive labels into the other."""
    word, length = np.empty(len(ours), np.int64), 0
    edits = np.empty(len(ours) + 1, np.int64)  # from the part of `ours` read so far to each prefix of `word`
    edits[0] = 0
    for label in range(len(ours)):
        if theirs[label] == 1 and ours[label] >= 0:
            word[length], edits[length + 1] = label, length + 1
            length += 1
    for label in range(len(ours)):
        if ours[label] == 1 and theirs[label] >= 0:
            diagonal = edits[0]
            edits[0] += 1
            for at in range(length):
                replaced, diagonal = diagonal + (word[at] != label), edits[at + 1]
                edits[at + 1] = min(replaced, diagonal + 1, edits[at] + 1)
    return float(edits[length])
