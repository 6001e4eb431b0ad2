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
        ('{"text": "t"}\n{"text": \n', {}, "line 2: not valid JSON.*one whole object"),
        ('{"body": "t"}\n', {}, "line 1: .*--text-field.*'body'"),
        ('{"id": 1, "body": "a b", "labels": ["x"]}\n', {}, "line 1: .*--text-field.*'body'"),
        ('{"text": "t", "tags": ["x"]}\n', {"labels_field": ["tag"]}, "no row has the field 'tag'"),
        ('{"text": "t"}\n', {"labels": "2"}, "--labels-field"),
    ],
)
def test_a_bad_file_is_refused_with_its_cause(rows_of, text, options, message):
    with pytest.raises(UserError, match=message):
        rows_of("a.jsonl", text, **options)
