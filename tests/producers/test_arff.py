import bz2
import gzip
import lzma
import re
import tracemalloc

import arff as liac
import numpy as np
import pytest
from hypothesis import assume, given, settings
from hypothesis import strategies as st

from isoup.learners.errors import UserError
from isoup.learners.settings import Task
from isoup.producers.arff.reader import ArffReader
from isoup.producers.arff.tokens import unquote
from isoup.producers.arff.writer import write
from isoup.producers.generate import GeneratedStream, Shape

HEAD = "@relation 'r: -C 2'\n@attribute a {0,1}\n@attribute b {0,1}\n@attribute x numeric\n"


TOKEN = re.compile(
    r"""[ \t]*,?[ \t]*([^ \t,{}%'"][^ \t,{}%]*|'(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*"|%.*|[{},'"])"""
)


def naive_row(line, columns):
    """A slow, obvious parser: the non-zero values by name, and the weight. Raises ValueError."""
    tokens = [token for token in TOKEN.findall(line.strip()) if token[0] != "%"]
    while tokens[-1:] == [","]:
        tokens.pop()
    weight = None
    if len(tokens) > 3 and tokens[-3] == "{" and tokens[-1] == "}":
        weight, tokens = None if tokens[-2] == "?" else float(unquote(tokens[-2])), tokens[:-3]
    cells = dict(enumerate(tokens))
    if tokens[0] == "{":
        indices = tokens[1:-1:2]
        cells = dict(zip(map(int, indices), tokens[2:-1:2], strict=True))
        sound = (
            tokens[-1] == "}" and "".join(indices).isdecimal() == bool(indices) and len(cells) == len(indices)
        )
        if not sound or list(cells) != sorted(cells) or max(cells, default=0) >= len(columns):
            raise ValueError
    elif len(tokens) != len(columns):
        raise ValueError
    if set(cells.values()) & set("{},'\""):
        raise ValueError
    values = {column.name: column.omitted for column in columns}
    for place, token in cells.items():
        values[columns[place].name] = None if token == "?" else columns[place].read(unquote(token))
    return {name: value for name, value in values.items() if value != 0}, weight


SOUND = st.sampled_from(["0", "1", "1", "1", "1.0"])
ODD = st.sampled_from(
    [
        "2",
        "-0",
        "-1",
        "0.5",
        "1e31",
        "1e-400",
        "?",
        "01",
        "+1",
        ".5",
        "true",
        "null",
        "[1]",
        '"1"',
        "'1'",
        "1%c",
        "{1}",
        "u",
        "v",
        "",
        " 1",
        "1 1",
        "0.12345678901234567",
    ]
)
VALUES = st.one_of(SOUND, SOUND, SOUND, ODD)
INDICES = st.lists(st.sampled_from([*"00112233445", "-1", "-0", "1.0", "true"]), max_size=4)
DENSE = st.lists(VALUES, min_size=4, max_size=5).map(",".join)
SPARSE = st.builds(
    lambda indices, values, comma: "{" + comma.join(map(" ".join, zip(indices, values, strict=False))) + "}",
    INDICES | INDICES.map(sorted),
    st.lists(VALUES, min_size=4, max_size=4),
    st.sampled_from([",", ",", ", ", " "]),
)


@settings(max_examples=1000)
@given(
    DENSE | SPARSE,
    st.sampled_from(["", "", "", ",{2}", " {0.5},", ",, % note", "{", ",{x}"]),
    st.sampled_from(["numeric", "{0,1}", "{1,0}", "{u,1}", "string"]),
    st.sampled_from(Task),
)
def test_a_line_is_read_or_refused_as_by_a_naive_parser(tmp_path_factory, line, ending, last, task):
    path = tmp_path_factory.getbasetemp() / "row.arff"
    path.write_text(f"{HEAD}@attribute y {last}\n@data\n{line}{ending}\n")
    reader = ArffReader(path, task)
    assume(line.strip(", "))
    try:
        cells, weight = naive_row(line + ending, reader.columns)
        labels = {name: cells.pop(name) for name in "ab" if name in cells}
        expected = reader.record(cells, labels, weight, in_range=False)
    except ValueError:
        with pytest.raises(UserError, match="line 7"):
            list(reader)
    else:
        assert [(row, list(row["features"])) for row in reader] == [(expected, list(expected["features"]))]


@given(
    st.lists(
        st.from_regex(
            r"[-+]?\d{0,19}(\.\d{0,19})?([eE]-?[01]?\d)?", fullmatch=True, alphabet="0123456789+-.eE"
        )
    )
)
def test_numbers_are_read_as_python_reads_them(tmp_path_factory, spellings):
    spellings = [text for text in spellings if re.match(r"[-+]?\.?\d", text) and abs(float(text)) <= 1e30]
    path = tmp_path_factory.getbasetemp() / "numbers.arff"
    path.write_text(f"{HEAD}@data\n" + "".join(f"0,1,{text}\n" for text in spellings))
    assert [row["features"].get("x", 0) for row in ArffReader(path)] == list(map(float, spellings))


@pytest.mark.parametrize("zeros", [0.0, 0.1, 0.9])
@pytest.mark.parametrize("sparse", [False, True])
def test_rows_and_line_numbers_hold_across_blocks(tmp_path, zeros, sparse):
    random, names = np.random.default_rng(0), [f"x{column}" for column in range(40)]
    values = random.normal(size=(900, 40)) * (random.random((900, 40)) >= zeros)
    values[::3], values[1::3] = (values[::3] * 99).round(), values[1::3].round(5)
    rows = [{name: value for name, value in zip(names, row, strict=True) if value} for row in values.tolist()]
    records = [{"features": row, "labels": ["a"] * (len(row) % 2)} for row in rows]
    write(path := tmp_path / "a.arff", {"labels": ["a"], "features": names}, records, sparse=sparse)
    assert list(ArffReader(path)) == records
    path.write_text(text := path.read_text().replace("\n", "\n% note\n\n") + "1,1\n")
    with pytest.raises(UserError, match=f"line {len(text.splitlines())}: the row has 2 values"):
        list(ArffReader(path))


@pytest.mark.parametrize("sparse", [False, True])
def test_many_nominal_and_missing_values_are_told_apart_up_to_an_undeclared_one(tmp_path, sparse):
    random, values = (
        np.random.default_rng(0),
        [None, "1", "red tin", *(f"v{number}" for number in range(3000))],
    )
    picks = random.integers(len(values), size=(3000, 3)) % [4, 4, len(values)]
    rows = [{"x": values[x], "y": values[y], "z": values[z], "size": None if x else 0.5} for x, y, z in picks]
    records = [{"features": row, "labels": ["a"]} for row in rows]
    write(path := tmp_path / "a.arff", {"labels": ["a"]}, records, sparse=sparse)
    path.write_text(text := path.read_text() + "\n1,v0,v5,v5,1\n")
    read = []
    with pytest.raises(UserError, match=f"line {len(text.splitlines())}: 'y': 'v5' is not one"):
        read.extend(ArffReader(path))
    assert read == records


@pytest.mark.parametrize("name", ["emotions.arff", "birds-train.arff", "Enron.arff.bz2"])
def test_real_files_give_liac_arffs_values(dataset, name):
    reader = ArffReader(dataset(name))
    with (bz2.open if name.endswith("bz2") else open)(dataset(name), "rt") as file:
        loaded = liac.load(file)
    names = [
        name.replace("\\'", "'") for name, _ in loaded["attributes"]
    ]  # liac-arff leaves escapes in names
    for record, values in zip(reader, loaded["data"], strict=True):
        cells = record["features"] | dict.fromkeys(record["labels"], 1)
        assert [float(cells.get(name, 0)) for name in names] == list(map(float, values))


@pytest.mark.parametrize(("suffix", "codec"), [("gz", gzip), ("bz2", bz2), ("XZ", lzma)])
def test_a_compressed_file_is_read_and_a_damaged_one_refused(rows_of, suffix, codec):
    data = codec.compress(f"{HEAD}@data\n1,0,2\n".encode())
    assert rows_of(f"a.arff.{suffix}", data) == [{"id": "0", "features": {"x": 2}, "labels": ["a"]}]
    for damaged in (data[:-9], data[:12] + bytes(40), b"plain text, not compressed"):
        with pytest.raises(UserError, match="damaged"):
            rows_of(f"a.arff.{suffix}", damaged)


def test_other_encodings_may_stand_in_comments_alone(rows_of):
    assert len(rows_of("a.arff", f"% Müller\n{HEAD}@data\n1,0,2 % é\n".encode("latin-1"))) == 1
    with pytest.raises(UserError, match=r"line 5: .*UTF-8"):
        rows_of("a.arff", f"{HEAD}@attribute é numeric\n@data\n".encode("latin-1"))
    with pytest.raises(UserError, match=r"line 1: .*UTF-8"):
        rows_of("a.arff", HEAD.encode("utf-16"))


@pytest.mark.parametrize(
    ("declared", "text", "seconds"),
    [
        ("", "1970-01-02T00:00:01", 86_401),
        ("\"yyyy-MM-dd'T'HH:mmXXX\"", "1970-01-02T01:00+01:00", 86_400),
        ("'d MMM yy h:mm a'", "'2 Jan 70 1:00 PM'", 86_400 + 13 * 3600),
    ],
)
def test_dates_are_epoch_seconds(rows_of, declared, text, seconds):
    (row,) = rows_of("a.arff", f"{HEAD}@attribute on date {declared}\n@data\n0,0,0,{text}\n")
    assert row["features"] == {"on": seconds}


def test_regression_keeps_zero_targets_and_leaves_out_missing_ones(rows_of):
    text = (
        "@relation r\n@attribute x real\n@attribute s real\n@attribute t real\n@data\n1,0,2.5\n{2 ?}\n1,?,?\n"
    )
    rows = rows_of("a.arff", text, Task.REGRESSION, labels="-2")
    assert [row.get("targets") for row in rows] == [{"s": 0, "t": 2.5}, {"s": 0}, None]
    with pytest.raises(UserError, match="--task regression"):
        rows_of("a.arff", text, labels="-2")


@pytest.mark.parametrize(
    ("row", "reason"),
    [
        ("0,0,1e31,a", "beyond"),
        ("0,0,inf,a", "beyond"),
        ("0,0,1_0,a", "not a number"),
        ("0,0,1,a,{-1}", "weight"),
        ("0,0,1,'a", "quote"),
        ("0,0,1," + "a" * 1_000_000, "bytes"),
        ("0" * 16_000_001, "longer"),
    ],
    ids=lambda value: value[:20],
)
def test_a_row_that_a_worker_would_reject_is_refused_at_its_line(rows_of, row, reason):
    with pytest.raises(UserError, match=f"line 7: .*{reason}"):
        rows_of("a.arff", f"{HEAD}@attribute note string\n@data\n{row}\n")


def test_a_row_of_numbers_may_be_too_large_by_its_names(rows_of):
    attributes = "".join(f"@attribute {index:0900} numeric\n" for index in range(1200))
    with pytest.raises(UserError, match=r"line 1206: .*bytes"):
        rows_of("a.arff", f"{HEAD}{attributes}@data\n{','.join('1' * 1203)}\n")


def test_memory_does_not_grow_with_the_rows(tmp_path):
    def peak(rows):
        GeneratedStream(Shape(rows=rows, features=50)).write(tmp_path / "a.arff")
        next(iter(ArffReader(tmp_path / "a.arff")))  # loads the kernels
        tracemalloc.start()
        assert sum(1 for _ in ArffReader(tmp_path / "a.arff")) == rows
        most = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        return most

    assert peak(60_000) < 1.05 * peak(20_000) < 2_000_000


NAMES = st.text("ab ,{}%'\"\\?\t\n@é\x0b", min_size=1, max_size=4)
ROWS = st.fixed_dictionaries(
    {
        "features": st.fixed_dictionaries(
            {"pot": st.none() | NAMES}, optional={"text": st.none() | st.floats(1e-30, 1e30)}
        )
    },
    optional={"text": NAMES | st.just(""), "weight": st.floats(0, 10)},
)


@given(
    st.lists(NAMES.filter(lambda name: name == name.strip()), min_size=2, max_size=2, unique=True),
    st.lists(ROWS, max_size=4),
    st.booleans(),
)
def test_what_is_written_is_read_back(tmp_path_factory, labels, rows, sparse):
    truths = [{"labels": labels}, {"labels": []}, {"labels": {labels[1]: False}}, {}]
    records = [row | truth for row, truth in zip(rows, truths, strict=False)]
    path = tmp_path_factory.getbasetemp() / "written.arff"
    write(path, {"labels": labels}, records, sparse=sparse)
    assert list(ArffReader(path)) == records


def test_a_written_file_loads_elsewhere_and_has_mulans_xml(tmp_path):
    record = {"features": {"x y": 1.5, "pot": "red clay"}, "labels": ["a&b"]}
    write(tmp_path / "a.arff", {"labels": ["a&b", "c"]}, [record], sparse=False, xml=True)
    loaded = liac.loads((tmp_path / "a.arff").read_text())
    assert (loaded["relation"], loaded["data"]) == ("a: -C 2", [["1", "0", 1.5, "red clay"]])
    assert '<label name="a&amp;b" />' in (tmp_path / "a.xml").read_text()
    assert list(ArffReader(tmp_path / "a.arff")) == [record]


def test_an_absurdly_wide_header_is_refused_before_it_is_read(rows_of):
    with pytest.raises(UserError, match="more than 2,000,000 attributes"):
        rows_of("a.arff", "@relation r\n" + "@attribute a real\n" * 2_000_001)
