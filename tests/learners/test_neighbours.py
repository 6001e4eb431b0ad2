import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy.spatial import distance
from sklearn.neighbors import KNeighborsRegressor
from sklearn.preprocessing import MinMaxScaler

from isoup.learners.contract import SCORE
from isoup.learners.neighbours import rules
from isoup.learners.neighbours.condense import TILE, merge
from tests.fixtures.batches import batch_of, learner_of, sample, scores_of

RULES = ["h", "j", "l", "br"]


def bits(text):
    return np.array([np.nan if bit == "?" else int(bit) for bit in text], np.float32)


def edit_distance(one, other):
    table = list(range(len(other) + 1))
    for count, item in enumerate(one, 1):
        above, table = table, [count]
        for at, theirs in enumerate(other):
            table.append(min(above[at] + (item != theirs), above[at + 1] + 1, table[-1] + 1))
    return table[-1]


def differs(rule, ours, theirs, seen):
    if rule == "h":
        return (ours != theirs).sum() * len(seen) > seen.sum()
    if rule == "j":
        return not (ours + theirs).any() or distance.jaccard(ours, theirs) > 0.5
    if rule == "l":
        return edit_distance(np.flatnonzero(ours), np.flatnonzero(theirs)) > seen.sum() / len(seen) / 2
    return ours[0] != theirs[0]


def nearest(distances, candidates):
    return min(candidates, key=lambda other: (distances[other], -other))


def naive_condensing_set(distances, targets, rule, repeat):
    """Algorithms 1 and 2 of the paper."""
    chosen, moved = {0}, True
    while moved:
        moved = False
        for row in range(len(targets)):
            if row not in chosen and differs(
                rule, targets[row], targets[nearest(distances[row], chosen)], targets
            ):
                chosen.add(row)
                moved = repeat
    return np.isin(np.arange(len(targets)), list(chosen))


def select(name, features, targets):
    learner = learner_of(name, shuffle=False)
    return getattr(learner, "fitted", learner).select(batch_of(features, targets))


@pytest.mark.parametrize(
    ("other", "hamming", "jaccard", "levenshtein"),
    [("110001", 0, 0, 0), ("001110", 1, 1, 3), ("000010", 4 / 6, 1, 3), ("100010", 0.5, 0.75, 2)],
)
def test_the_worked_distances_of_the_paper(other, hamming, jaccard, levenshtein):
    pair = bits("110001"), bits(other)
    assert (
        rules.labelset_distance(rules.HAMMING, *pair),
        rules.labelset_distance(rules.JACCARD, *pair),
        rules.levenshtein(*pair),
    ) == (
        hamming,
        jaccard,
        levenshtein,
    )


def test_levenshtein_is_the_true_distance_where_the_shortcut_is_not():
    assert rules.levenshtein(bits("11001001"), bits("11110001")) == 2
    assert rules.levenshtein(bits("11100"), bits("00111")) == 3  # the shortcut gives 2 + 2


@given(st.lists(st.tuples(st.sampled_from("01?"), st.sampled_from("01?")), min_size=1, max_size=14))
def test_distances_match_references_on_the_labels_that_both_know(pairs):
    ours, theirs = map(bits, zip(*pairs, strict=True))
    known = ~np.isnan(ours + theirs)
    one, other = ours[known], theirs[known]
    assert rules.levenshtein(ours, theirs) == edit_distance(np.flatnonzero(one), np.flatnonzero(other))
    assert rules.labelset_distance(rules.HAMMING, ours, theirs) == pytest.approx(
        distance.hamming(one, other) if known.any() else 1
    )
    assert rules.labelset_distance(rules.JACCARD, ours, theirs) == pytest.approx(
        distance.jaccard(one, other) if (one + other).any() else 1
    )


def test_tables_1_and_2_merge_into_table_3():
    first = {(1, 1): 1, (1, 8): 1, (2, 7): 0, (3, 8): 1, (4, 5): 1, (7, 1): 0, (8, 4): 1, (9, 1): 1}
    second = {(1, 1): 0, (2, 7): 0, (3, 8): 1, (5, 6): 1, (7, 5): 0, (8, 4): 1, (9, 9): 1}
    points = sorted(first | second)
    chosen = np.array([[point in first, point in second] for point in points])
    # A label that did not choose a point is dropped, even where the point has it.
    targets = np.array([[first.get(point, 1), second.get(point, 1)] for point in points], np.float32)
    merged = {
        point: row for point, row in zip(points, merge(targets, chosen).tolist(), strict=True) if any(row)
    }
    assert merged == {
        (1, 1): [1, 0],
        (1, 8): [1, 0],
        (3, 8): [1, 1],
        (4, 5): [1, 0],
        (5, 6): [0, 1],
        (8, 4): [1, 1],
        (9, 1): [1, 0],
        (9, 9): [0, 1],
    }


@pytest.mark.parametrize("kind", ["dense", "sparse", "ties"])
@pytest.mark.parametrize("rule", RULES)
@pytest.mark.parametrize("method", ["mlcnn", "mlib2"])
def test_selection_matches_its_naive_twin(method, rule, kind):
    features, targets = sample(1, 300, 6) if kind == "dense" else sample(2, 300, 80, density=0.08)
    if kind == "ties":
        features = 1.0 * (features != 0)
    scaled = MinMaxScaler().fit_transform(features)
    distances, repeat = distance.cdist(scaled, scaled, "sqeuclidean"), method == "mlcnn"
    if rule == "br":
        sets = [naive_condensing_set(distances, column[:, None], rule, repeat) for column in targets.T]
        carried = targets * np.transpose(sets)
        expected = carried.any(axis=1)
    else:
        carried, expected = targets, naive_condensing_set(distances, targets, rule, repeat)
    selection = select(f"{method}-{rule}", features, targets)
    assert 20 < expected.sum() < 295
    assert_array_equal(selection.rows, np.flatnonzero(expected))
    assert_array_equal(selection.targets, carried[expected])


def test_no_discarded_row_differs_from_its_nearest_prototype_even_where_single_precision_fails():
    features, targets = sample(3, 2 * TILE + 100, 2)
    features[::2] += features.std(axis=0) * 1e4
    rows = select("mlcnn-h", features, targets).rows
    scaled = MinMaxScaler().fit_transform(features)
    theirs = targets[rows[distance.cdist(scaled, scaled[rows]).argmin(axis=1)]]
    assert len(rows) < 0.7 * len(targets)
    assert (targets != theirs).sum(axis=1).max() <= targets.sum(axis=1).mean()


@pytest.mark.parametrize(("columns", "density"), [(8, 1.0), (200, 0.06)])
@pytest.mark.parametrize("k", [1, 5])
def test_brknn_matches_scikit_learn_in_bulk_and_row_by_row(k, columns, density):
    features, targets = sample(4, 600, columns, density=density)
    features[:, 0] += 1.7e9 * (density == 1)  # as a date is
    scaler = MinMaxScaler().fit(features[:500])
    peer = KNeighborsRegressor(k, algorithm="kd_tree").fit(scaler.transform(features[:500]), targets[:500])
    learner = learner_of("brknn", k=k)
    assert learner.fit(batch_of(features[:500], targets[:500])) is None
    singly = [scores_of(learner, [row], 4)[0] for row in features[500:]]
    assert_allclose(singly, peer.predict(scaler.transform(features[500:])), atol=1e-6)
    assert_array_equal(scores_of(learner, features[500:], 4), singly)


def test_rows_far_outside_the_ranges_score_the_same_in_bulk():
    features, targets = sample(5, 200)
    learner = learner_of("brknn")
    learner.fit(batch_of(features, targets))
    odd = np.column_stack([features[:40] * 10.0 ** np.linspace(0, 26, 40)[:, None], np.ones(40)])
    odd[::3, 1] = np.nan
    singly = [scores_of(learner, [row], 4)[0] for row in odd]
    assert_array_equal(scores_of(learner, odd, 4), singly)


def test_words_that_appear_after_a_fit_change_no_score():
    features, targets = sample(5, 240, 100, density=0.05)
    learner = learner_of("brknn")
    learner.fit(batch_of(features[:200], targets[:200]))
    before = scores_of(learner, features[200:], 4)
    wider = batch_of(np.column_stack([features[200:], np.ones(40)]), targets[200:], SCORE)
    wider.indices[wider.indices == 100] = 999_999
    assert_array_equal(learner.process(wider._replace(columns=1_000_000)).scores, before)


@pytest.mark.parametrize("rule", ["all", *RULES])
def test_a_stream_matches_its_naive_twin_with_running_ranges_and_a_window(rule):
    features, targets = sample(6, 150)
    features[40::7, 2] = 0  # a column that was never zero before
    name = "brknn" if rule == "all" else f"mlib2-{rule}"
    scores = learner_of(name, window=30).process(batch_of(features, targets)).scores
    kept = {}  # row -> the labels that it is a prototype of
    for row, labels in enumerate(targets):
        spans = np.ptp(features[: max(row, 1)], axis=0)
        distances = (((features - features[row]) / np.where(spans, spans, np.inf)) ** 2).sum(axis=1)
        if voters := [other for other in kept if rule != "br" or (targets[other] * kept[other]).any()]:
            best = nearest(distances, voters)
            assert_array_equal(scores[row], targets[best] * kept[best])
        if rule == "br":
            sets = [[other for other in kept if kept[other][label]] for label in range(4)]
            joins = [
                not rows or targets[nearest(distances, rows), at] != labels[at]
                for at, rows in enumerate(sets)
            ]
        else:
            joins = [
                rule == "all" or not kept or differs(rule, labels, targets[best], targets[: row + 1])
            ] * 4
        if any(joins):
            kept = dict([*kept.items(), (row, joins)][-30:])


def test_a_missing_value_is_the_mean_and_an_unknown_label_the_rate():
    learner = learner_of("brknn")
    learner.process(batch_of([[1], [5], [9]], [[1, 1], [0, np.nan], [1, 0]]))
    assert_array_equal(scores_of(learner, [[np.nan], [0.5]], 2), [[0, 0.5], [1, 1]])


def test_weights_count_in_the_vote_and_a_row_of_weight_zero_is_not_kept():
    learner = learner_of("brknn", k=3)
    learner.process(batch_of([[1], [2], [3]], [[1], [0], [0]], weights=[3, 1, 0]))
    assert scores_of(learner, [[3]], 1) == 0.75


def test_dropping_columns_is_as_if_they_had_never_been():
    features, targets = sample(7, 120, density=0.7)
    kept, whole, narrow = np.array([0, 2, 5], np.int32), learner_of("brknn"), learner_of("brknn")
    whole.process(batch_of(features[:80], targets[:80]))
    whole.keep_columns(kept)
    narrow.process(batch_of(features[:80, kept], targets[:80]))
    rest = batch_of(features[80:, kept], targets[80:])
    assert_array_equal(whole.process(rest).scores, narrow.process(rest).scores)


def test_a_stream_refits_on_its_window_at_fixed_row_counts():
    features, targets = sample(8, 260)
    scores = learner_of("mlcnn-j", window=70, period=100).process(batch_of(features, targets)).scores
    for fitted, until in [(2, 8), (8, 32), (32, 100), (100, 200), (200, 260)]:
        twin, window = learner_of("mlcnn-j"), slice(max(fitted - 70, 0), fitted)
        twin.fit(batch_of(features[window], targets[window]))
        later = batch_of(features[fitted:until], targets[fitted:until], SCORE)
        assert_array_equal(scores[fitted:until], twin.process(later).scores)
