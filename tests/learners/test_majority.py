"""The baseline of comparisons, against a naive twin."""

from collections import Counter

import pytest
from hypothesis import given
from hypothesis import strategies as st

from isoup.learners import sparse
from isoup.learners.contract import LEARN, SCORE
from isoup.learners.foreign import MAJORITY
from isoup.learners.model import Model
from isoup.learners.rows import Row
from isoup.learners.settings import ModelSettings

LABELS = ["a", "b", "c"]
TRUTHS = st.dictionaries(st.sampled_from(LABELS), st.booleans())
FIELDS = st.just({}), TRUTHS, st.sampled_from([0, 1, 2.5]), st.sampled_from([SCORE, SCORE | LEARN])
ROWS = st.tuples(*FIELDS).map(lambda fields: Row(*fields))


@given(st.lists(st.lists(ROWS, min_size=1, max_size=6), max_size=4))
def test_a_score_is_the_weighted_rate_among_earlier_lessons_that_knew_the_label(batches):
    model, true, known = Model(ModelSettings(MAJORITY)), Counter(), Counter()
    model.add_labels(LABELS)
    for rows in batches:
        for row, scores in zip(rows, sparse.to_matrix(model.process(rows).scores, 3), strict=True):
            assert scores.tolist() == pytest.approx([true[name] / (known[name] or 1) for name in LABELS])
            for name, value in row.truth.items() if row.mode & LEARN else ():
                true[name] += row.weight * value
                known[name] += row.weight
