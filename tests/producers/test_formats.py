import datetime
import decimal
import io
import json
import lzma

import pyarrow
import pyarrow.parquet
import pytest
from scipy import sparse
from sklearn.datasets import dump_svmlight_file

from isoup.learners.errors import UserError
from isoup.learners.settings import Task
from isoup.pipelines.cli.source_options import SourceOptions
from isoup.producers.known_labels import read_known_labels


def parquet(rows):
    file = io.BytesIO()
    pyarrow.parquet.write_table(pyarrow.Table.from_pylist(rows), file)
    return file.getvalue()


@pytest.mark.parametrize("name", ["a.txt", "cooking.train"])
def test_fasttext_labels_may_stand_anywhere(rows_of, name):
    text = "__label__a __label__b Hot, or not\r\n\r\nCold soup __label__c\n__label__1 , news\nNo label\n"
    rows = [(row["text"], row.get("labels")) for row in rows_of(name, text)]
    assert rows == [("Hot, or not", ["a", "b"]), ("Cold soup", ["c"]), ("news", ["1"]), ("No label", None)]


def test_a_table_with_fasttext_labels_is_a_table(rows_of):
    assert rows_of("a.txt", "labels\ttext\n__label__a __label__b\tt\n")[0]["labels"] == ["a", "b"]


def test_cooking_is_the_published_set(dataset):
    lines = lzma.decompress(dataset("text/cooking.jsonl.xz").read_bytes()).splitlines()
    rows = SourceOptions(data_dir=dataset("text")).open("cooking").examples()
    assert [sorted(row["labels"]) for row in rows] == [sorted(json.loads(line)["labels"]) for line in lines]


@pytest.mark.parametrize("header", [b"", b"40 30 6\n"])
def test_libsvm_is_read_as_scikit_learn_writes_it(rows_of, header):
    x, y = (
        sparse.random(40, 30, 0.3, "csr", random_state=0),
        sparse.random(40, 6, 0.2, "csr", random_state=1).ceil(),
    )
    dump_svmlight_file(x, y.toarray(), file := io.BytesIO(), multilabel=True, comment="a note")
    rows = rows_of("a.txt", header + file.getvalue())
    assert [row["labels"] for row in rows] == [[*map(str, row.indices)] for row in y]
    for row, wanted in zip(rows, x, strict=True):
        assert row["features"] == pytest.approx(dict(zip(map(str, wanted.indices), wanted.data, strict=True)))


def test_libsvm_targets(rows_of):
    assert rows_of("a.svm", "1.5,-2 qid:3 1:1\n", Task.REGRESSION)[0]["targets"] == {"0": 1.5, "1": -2}


def test_parquet_columns_take_their_roles_as_in_a_table(rows_of):
    day = datetime.datetime(1970, 1, 2)
    rows = [
        {
            "ID": 7,
            "note": "leaves turn pale",
            "on": day,
            "cost": decimal.Decimal("5.50"),
            "labels": ["a", "b"],
        },
        {"ID": 8, "note": "roots are wet", "on": None, "cost": None, "labels": []},
    ]
    assert rows_of("a.parquet", parquet(rows)) == [
        {
            "id": "7",
            "text": "leaves turn pale",
            "features": {"on": 86_400, "cost": 5.5},
            "labels": ["a", "b"],
        },
        {"id": "8", "text": "roots are wet", "features": {"on": None, "cost": None}},
    ]


def test_parquet_takes_paths_and_label_columns(rows_of):
    content = parquet([{"mail": {"body": "t"}, "tags": [{"name": "x"}], "a": 1, "b": False}])
    assert rows_of("a.parquet", content, text_field=["mail.body"], labels_field=["tags.name"])[0][
        "labels"
    ] == ["x"]
    assert rows_of("a.parquet", content, text_field=["mail.body"], labels="-2")[0]["labels"] == ["a"]


@pytest.mark.parametrize(
    ("name", "content", "options", "message"),
    [
        ("a.svm", "1 1:1\n2 1:1 x\n", {}, "line 2: expected INDEX:VALUE"),
        ("a.svm", "1 1:1 1:2\n", {}, "twice"),
        ("a.svm", "0.5 1:1\n", {}, "--task regression"),
        ("a.svm", "1 " + " ".join(f"{n}:1" for n in range(60_000)), {}, "limit is 50,000"),
        ("a.txt", "__label__a t\n", {"text_field": ["t"]}, "field options"),
        ("a.dat", "just words\n", {}, "--file-format"),
        ("a.parquet", "text,labels\n", {}, "not a Parquet file"),
        ("a.parquet", parquet([{"text": "t"}]), {"labels_field": ["tags"]}, "no 'tags'"),
        ("a.parquet", parquet([{"text": "t", "x": 1.0}, {"text": "t", "x": 1e31}]), {}, "row 2: .*beyond"),
    ],
    ids=lambda value: str(value)[:20],
)
def test_a_bad_file_is_refused_with_its_cause(rows_of, name, content, options, message):
    with pytest.raises(UserError, match=message):
        rows_of(name, content, **options)


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("a.txt", "billing \tCharges, refunds\n\nHome, garden\n"),
        ("a.tsv", '# Our tags\nLabel\tDescription\nbilling\t"Charges, refunds"\nHome, garden\t\n'),
        ("a.csv", 'billing,"Charges, refunds"\n"Home, garden"\n'),
        ("a.csv", "tag;description\nbilling;Charges, refunds\nHome, garden;\n"),
    ],
)
def test_known_labels_as_people_save_them(tmp_path, name, text):
    (tmp_path / name).write_text(text)
    assert read_known_labels(tmp_path / name) == {"billing": "Charges, refunds", "Home, garden": ""}


def test_known_labels_with_descriptions_need_their_tab(tmp_path):
    (tmp_path / "a.txt").write_text("billing;Charges and refunds\n")
    with pytest.raises(UserError, match="put a tab"):
        read_known_labels(tmp_path / "a.txt")
