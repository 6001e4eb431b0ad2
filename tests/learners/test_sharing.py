"""Which lessons are the most informative."""

import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose

from isoup.learners import sparse
from isoup.learners.rows import blank
from isoup.learners.sharing import errors_of


@given(st.integers(0, 8), st.integers(1, 5), st.integers(0, 99))
def test_a_rows_error_is_the_distance_of_its_scores_from_its_truth(rows, labels, seed):
    random = np.random.default_rng(seed)
    scores, truth = random.random((rows, labels), np.float32), random.choice([0, 1, np.nan], (rows, labels))
    scored, listed = random.random((2, rows, labels)) < 0.6
    answers = blank(rows)._replace(
        scores=sparse.from_matrix(scores, scored), truth=sparse.from_matrix(truth.astype("f4"), listed)
    )
    assert_allclose(errors_of(answers), abs(scores * scored - np.nan_to_num(truth) * listed).sum(1), 1e-5)
