import csv
import io
import json

import pytest

from isoup.learners.errors import UserError
from isoup.learners.settings import Task
from isoup.producers.fields import Mapping
from isoup.producers.record import BadRecord, parse


@pytest.fixture(params=["csv", "jsonl"])
def labels_of(request, rows_of):
    """The labels of rows whose field `labels`, or whose fields `a`, `b` and so on, hold these values."""

    def read(values, **options):
        rows = [
            dict(zip("abc", row, strict=False)) if type(row) is tuple else {"labels": row} for row in values
        ]
        rows = [{"text": "t", **row} for row in rows]
        text = io.StringIO()
        if request.param == "csv":
            csv.writer(text).writerows([rows[0], *(row.values() for row in rows)])
        else:
            text.write("\n".join(map(json.dumps, rows)))
        found = rows_of(f"a.{request.param}", text.getvalue(), labels_field=[*rows[0]][1:], **options)
        return [row.get("labels") for row in found]

    return read


@pytest.mark.parametrize(
    "printed",
    [
        '["a b", "\\u00e9"]',
        "['a b', 'é']",
        "['a b' '\\xe9']",
        "('a b', 'é')",
        "{'a b', 'é'}",
        '{"a b",é}',
        "[a b, é]",
        'c("a b", "é")',
        "array(['a b', 'é'], dtype=object)",
        "frozenset({'a b', 'é'})",
        "[np.str_('a b'), np.str_('é')]",
        "{'choices': ['a b', 'e\u0301 ']}",
        "<a b><é>",
        "[a b] [é]",
    ],
)
def test_a_list_printed_into_a_string(labels_of, printed):
    assert labels_of([printed, "[]", "(other)"]) == [["a b", "é"], None, ["(other)"]]


@pytest.mark.parametrize(
    "vectors",
    [
        [[1, 0, 1], [0, 0, 0]],
        [[True, False, True], [False] * 3],
        ["[1. 0. 1.]", "[0. 0. 0.]"],
        ["1 0 1", "0 0 0"],
        [[1, -1, 1], [-1, -1, -1]],
    ],
)
def test_a_vector_gives_the_places_of_its_ones(labels_of, vectors):
    assert labels_of(vectors) == [["0", "2"], []]


def test_short_vectors_are_told_from_ids_by_the_other_rows(labels_of):
    assert labels_of([[0, 1], [1, 0]]) == [["1"], ["0"]]
    assert labels_of([[0, 1], [1, 0], [2]]) == [["0", "1"], ["1", "0"], ["2"]]


def test_a_topic_has_no_other_rows_to_go_by():
    def labels(value, **options):
        return Mapping(**options).example(None, {"text": "t", "labels": value}, Task.CLASSIFICATION)["labels"]

    assert (
        labels([0, 0, 1])
        == parse(b'{"text": "t", "labels": [0, 0, 1]}', Task.CLASSIFICATION)["labels"]
        == ["2"]
    )
    with pytest.raises(BadRecord, match="--label-values"):
        labels([1, 0])
    assert labels([1, 0], label_values="flags") == ["0"]


def test_minus_one_is_unknown_beside_zeros_and_no_without_them(labels_of):
    assert labels_of([(1, 0), (-1, -1), (-1, 1)]) == [["a"], None, {"b": True}]
    assert labels_of([(1, -1), (-1, -1)]) == [["a"], []]
    with pytest.raises(UserError, match="-1 could mean"):
        labels_of([(1, -1)] * 1000 + [(0, 1)])


def test_a_field_for_each_name(labels_of):
    assert labels_of([("x", "Home, garden"), ("tea", None), (None, "")]) == [
        ["x", "Home, garden"],
        ["tea"],
        None,
    ]
    assert labels_of([(3, 7.0), (1, None)], label_values="names") == [["3", "7"], ["1"]]


@pytest.mark.parametrize(
    "values",
    [
        ["python sorting", "sql join date", "python", "sql sorting"],
        ["python sql", "python pandas", "sql pandas"],
        ["cs.LG stat.ML", "math.CO"],
        ["#tea #milk", "#jam"],
        ["bug/editor", "bug", "editor"],
        [f"t{n % 17} u{n % 13} v{n % 7}" for n in range(200)],
    ],
)
def test_labels_that_may_be_several_are_refused_until_told(labels_of, values):
    with pytest.raises(UserError, match="--label-separator"):
        labels_of(values)
    assert labels_of(values, label_separator="")[0] == values[:1]
    assert len(labels_of(values, label_separator=" /")[0]) > 1


@pytest.mark.parametrize(
    "values",
    [
        ["card lost", "card stolen", "top up failed", "refund"],
        ["Science & Nature", "Science", "History"],
        ["Home > Garden", "Home > Tools", "Home"],
        ["billing", "billing error", "account", "account locked"] * 10,
        ["C++", "C", "Go"],
        ["Gas/Strom", "Gas", "Wasser"],
    ],
)
def test_names_of_several_words_stay_whole(labels_of, values):
    assert labels_of(values) == [[value] for value in values]


@pytest.mark.parametrize(
    ("values", "message"), [(["010", "100"], "--label-values"), ([[0.2, 0.8]], "scores")]
)
def test_other_vectors_are_not_taken_for_names(labels_of, values, message):
    with pytest.raises(UserError, match=message):
        labels_of(values)
