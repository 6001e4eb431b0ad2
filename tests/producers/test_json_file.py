import json

import pytest

from isoup.learners.errors import UserError

LINES = [
    '{"n": {"id": 1}, "body": "NaN?", "size": 2, "tags": "x"}',
    '{"n": {"id": 2}, "size": null, "tags": []}',
]
OPTIONS = {"id_field": "n.id", "text_field": ["body"], "feature_field": ["size"], "labels_field": ["tags"]}


@pytest.mark.parametrize(
    "text",
    [
        "\n".join(LINES),
        "\ufeff" + "\r\n\r\n".join(LINES) + "\r\n",
        "[\n" + ",\n".join(LINES) + "\n]\n",
        "[" + " " * 2_000_000 + ",".join(LINES) + "]",
        "".join(f"[{line}]" for line in LINES),
        "\n".join(json.dumps(json.loads(line), indent=2) for line in LINES),
        "\n".join(f'{{"total": 2, "issues": [{line}]}}' for line in LINES),
        "\n".join(LINES).replace("null", "NaN").replace('"size": 2', '"size": "2"'),
    ],
)
def test_the_users_records_as_people_save_them(rows_of, text):
    assert rows_of("a.jsonl", text, **OPTIONS) == [
        {"id": "1", "features": {"size": 2}, "text": "NaN?", "labels": ["x"]},
        {"id": "2", "features": {"size": None}},
    ]


def test_what_convert_prints_is_read_back_as_it_is(isoup, tmp_path):
    (tmp_path / "a.csv").write_text("x,a,b\n1,0,0\n2,1,?\n3,1,1\n")
    printed = isoup("convert", tmp_path / "a.csv", "--labels", -2, "--label-delay", 1).stdout
    assert len(printed.splitlines()) == 8
    assert isoup("convert", "/dev/stdin", "--file-format", "jsonl", input=printed).stdout == printed


@pytest.mark.parametrize(
    ("text", "options", "message"),
    [
        ('{"text": "t"}\n{"text": \n', {}, "line 2: not valid JSON"),
        ('{"body": "t"}\n', {}, "line 1: .*--text-field.*'body'"),
        ('{"id": 1, "body": "a b", "labels": ["x"]}\n', {}, "line 1: .*--text-field.*'body'"),
        ('{"text": "t", "tags": ["x"]}\n', {"labels_field": ["tag"]}, "no row has the field 'tag'"),
        ('[{"text": "t"},\n{"text": "u"}', {}, "ends inside an array"),
        ('[{"text": "t"},\n\n{"text": 1, "labels": [[1]]}]', {}, "line 3: "),
        ('{"text": {"0": "t"}, "labels": {"0": ["x"]}}', {}, "orient"),
        ('{"text": "\\ud800", "x": NaN}', {}, "not valid JSON"),
        ('{"text": "t", "label": "x"}', {}, "--labels-field label"),
        ('{"text": "t", "l": []}\n{"text": "t", "l": [{"a": 1}]}', {"labels_field": ["l.b"]}, "no row has"),
        ('{"f": "01/02/2031"}', {"feature_field": ["f"]}, "--date-format"),
        ('{"text": "t"}\n', {"labels": "2"}, "--labels-field"),
    ],
)
def test_a_bad_file_is_refused_with_its_cause(rows_of, text, options, message):
    with pytest.raises(UserError, match=message):
        rows_of("a.jsonl", text, **options)


def test_an_array_longer_than_a_line_may_be_is_read_piece_by_piece(rows_of):
    rows = [{"id": str(number), "text": "é" * 900 + "\n", "features": {}} for number in range(4000)]
    assert rows_of("a.json", json.dumps(rows)) == rows


def test_a_field_that_first_comes_after_the_limit_is_no_typo(rows_of):
    text = '{"body": "t"}\n' * 1500 + '{"body": "t", "tags": ["x"]}\n'
    assert len(rows_of("a.jsonl", text, text_field=["body"], labels_field=["tags"], limit=2)) == 2


def test_dates_are_judged_by_their_column(rows_of):
    rows = rows_of("a.jsonl", '{"on": "02/01/1970"}\n{"on": "13/01/1970"}', feature_field=["on"])
    assert rows[0]["features"] == {"on": 86_400}
