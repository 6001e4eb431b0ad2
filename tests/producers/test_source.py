import pytest

from isoup.learners.errors import UserError
from isoup.pipelines.cli.source_options import SourceOptions

TEN = "row,labels\n" + "".join(f"{row + 100},l{row}\n" for row in range(10))


def numbers(source):
    """Each row's id and its place in the file."""
    return [(int(row["id"]), row["features"]["row"] - 100) for row in source.examples()]


@pytest.mark.parametrize(
    ("options", "first_id", "expected"),
    [
        ({"limit": 2}, 0, [(0, 0), (1, 1)]),
        ({"limit": 0}, 0, []),
        ({"skip": 8}, 0, [(8, 8), (9, 9)]),
        ({"skip": 8}, 8, [(8, 8), (9, 9)]),
        ({"skip": 8}, 50, [(50, 8), (51, 9)]),
        ({"skip": 3, "limit": 2, "repeat": 2}, 0, [(3, 3), (4, 4), (5, 3), (6, 4)]),
    ],
)
def test_ids_are_row_numbers_that_count_on(source_of, options, first_id, expected):
    source = source_of("a.csv", TEN, **options)
    source.first_id = first_id
    assert numbers(source) == expected


def test_shuffling_is_seeded_keeps_ids_with_their_rows_and_comes_before_the_cut(source_of):
    shuffled = numbers(source_of("a.csv", TEN, shuffle=0))
    assert shuffled != sorted(shuffled) == [(row, row) for row in range(10)]
    assert shuffled != numbers(source_of("a.csv", TEN, shuffle=1))
    first, rest = source_of("a.csv", TEN, shuffle=0, limit=4), source_of("a.csv", TEN, shuffle=0, skip=4)
    assert numbers(first) + numbers(rest) == shuffled


def test_the_files_own_ids_stay_unique_when_repeated(rows_of):
    assert [row["id"] for row in rows_of("a.csv", "id,text\nT,hi\n", repeat=3)] == ["T", "T#2", "T#3"]


def test_a_label_follows_its_row_by_the_delay_and_the_rest_come_before_the_flush(source_of):
    source = source_of("a.csv", "x,a,b\n1,1,0\n2,?,?\n3,0,0\n4,0,1\n", labels="-2", label_delay=2)
    schema, *records, flush = source.records()
    assert [(record["id"], record.get("labels"), "features" in record) for record in records] == [
        ("0", None, True),
        ("1", None, True),
        ("2", None, True),
        ("0", ["a"], False),
        ("3", None, True),
        ("2", [], False),
        ("3", ["b"], False),
    ]
    assert schema["schema"].pop("fields")["options"] == {"features": ["x"], "labels": ["a", "b"]}
    assert (schema, flush) == ({"schema": source.schema}, {"flush": True})


@pytest.mark.parametrize("options", [{}, {"repeat": 3}, {"shuffle": 1, "repeat": 2}, {"limit": 3000}])
def test_progress_rises_steadily_to_one(source_of, options):
    source = source_of("a.jsonl", '{"text": "a few words to fill the line"}\n' * 5000, **options)
    shares = [source.progress for _ in source.examples()]
    assert shares == sorted(shares)
    assert shares[len(shares) // 2] == pytest.approx(0.5, abs=0.1)
    assert source.progress == 1


def test_a_file_that_cannot_be_read_says_why(tmp_path, source_of):
    with pytest.raises(UserError, match="--file-format"):
        source_of("a.xlsx", "")
    with pytest.raises(UserError, match="folder"):
        SourceOptions().open(str(tmp_path))
    with pytest.raises(UserError, match="isoup datasets"):
        SourceOptions().open("enrom")
    with pytest.raises(UserError, match="ARFF takes --labels"):
        source_of("a.arff", "", text_field=["body"])
