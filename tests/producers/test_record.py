import orjson
import pytest
from hypothesis import given
from hypothesis import strategies as st

from isoup.learners.settings import Task
from isoup.producers import record as limits
from isoup.producers.partitioning import murmur2
from isoup.producers.record import BadRecord, encode, parse, schema_records


def parsed(value, task=Task.CLASSIFICATION):
    return parse(value if value is None or isinstance(value, bytes) else orjson.dumps(value), task)


def nested(depth):
    return b'{"text": "t", "extra": %b}' % (b"[" * (depth - 1) + b"]" * (depth - 1))


@pytest.mark.parametrize(
    "record",
    [
        {
            "id": "a1",
            "features": {"size": 3.5, "pot": "clay", "on": True, "gone": None},
            "labels": ["x", "y"],
        },
        {"text": "", "labels": [], "weight": 0, "hold": True},
        {"features": {}},
        {"id": "a1", "labels": {"x": True, "y": False}},
        {"schema": {"labels": ["x"], "features": ["size"]}},
        {"schema": {"labels": ["x", "y"], "descriptions": {"x": "About money"}}},
        {"id": "a1", "add": ["x"], "remove": ["y"]},
        {"id": "a1", "reviewed": True},
        {"id": "a1", "text": "t", "remove": ["y"], "reviewed": False, "fields": {"a.b": [1]}},
        {"flush": True},
        {"id": "i" * limits.MAX_NAME, "features": {"n" * limits.MAX_NAME: 1e30, "m": -1e30}},
        {"features": dict.fromkeys(map(str, range(limits.MAX_FEATURES)), 1)},
    ],
)
def test_a_plain_record_passes_unchanged(record):
    assert parsed(record) == record


@pytest.mark.parametrize(
    ("given", "meant"),
    [
        ({"id": 7, "labels": "x"}, {"id": "7", "labels": ["x"]}),
        ({"id": 7.0, "labels": [1, "1", 2.5, 1.0]}, {"id": "7", "labels": ["1", "2.5"]}),
        ({"id": 0, "labels": 0}, {"id": "0", "labels": ["0"]}),
        ({"id": "a", "labels": {"x": 1, "y": 0, "z": None}}, {"id": "a", "labels": {"x": True, "y": False}}),
        ({"id": None, "text": "t", "labels": None, "source": {"app": 1}}, {"text": "t"}),
        ({"id": 1, "labels": [" x\u00a0", "x", "u\u0308", "ü"]}, {"id": "1", "labels": ["x", "ü"]}),
        ({"id": 1, "add": 7, "remove": None}, {"id": "1", "add": ["7"]}),
        ({"id": 1, "labels": ["x", "y"], "add": "z", "remove": "x"}, {"id": "1", "labels": ["y", "z"]}),
        (
            {"schema": {"descriptions": {"x ": "d"}}},
            {"schema": {"descriptions": {"x": "d"}, "labels": ["x"]}},
        ),
        (nested(limits.MAX_DEPTH), {"text": "t"}),
    ],
)
def test_a_loose_record_is_taken_as_meant(given, meant):
    assert orjson.dumps(parsed(given)) == orjson.dumps(meant)


@pytest.mark.parametrize(
    ("value", "reason"),
    [
        (None, "tombstone"),
        (b"", "not valid JSON"),
        (b'{"text": "\xff"}', "not valid JSON"),
        (b'{"text": "\\ud800"}', "not valid JSON"),
        (b'{"features": {"a": NaN}}', "not valid JSON"),
        (b'{"features": {"a": 1e999}}', "not valid JSON"),
        (b"[" * 100_000, "not valid JSON"),
        (nested(limits.MAX_DEPTH + 1), "nested"),
        ([], "must be an object"),
        ({}, "no features"),
        ({"labels": ["x"]}, "needs the id"),
        ({"text": "t", "label": "x"}, "did you mean 'labels'"),
        ({"text": "t" * limits.MAX_BYTES}, "bytes"),
        ({"text": 1}, "text must be a string"),
        ({"features": [1]}, "features must be an object"),
        ({"features": {"a": [1]}}, "'a' must be a number"),
        ({"features": {"a": 1e31, "b": -1e31}}, "beyond"),
        ({"features": {"a": "x", "b": 1e308}}, "beyond"),
        ({"features": {"n" * 1001: 1}}, "name is longer"),
        ({"features": {"a": "v" * 1001}}, "as text"),
        ({"features": dict.fromkeys(map(str, range(limits.MAX_FEATURES + 1)), 1)}, "50,001 features"),
        ({"text": "t", "labels": list(range(limits.MAX_LABELS + 1))}, "50,001 labels"),
        ({"text": "t", "labels": [["x"]]}, "a label must be"),
        ({"text": "t", "labels": [""]}, "empty"),
        ({"text": "t", "labels": True}, "a label must be"),
        ({"text": "t", "labels": {"x": "yes"}}, "true, false or null"),
        ({"text": "t", "targets": {"x": 1}}, "--task regression"),
        ({"text": "t", "weight": -1}, "weight"),
        ({"text": "t", "weight": "1"}, "weight"),
        ({"text": "t", "hold": 1}, "hold"),
        (b'{"text": "t", "id": 123456789012345678901234567890}', "too large"),
        ({"text": "t", "add": ["x"]}, "needs the id"),
        ({"id": 1, "add": ["x"], "remove": ["x "]}, "both added and removed"),
        ({"id": 1, "add": {"x": True}}, "must be a list"),
        ({"id": 1, "reviewed": "yes"}, "true or false"),
        ({"schema": {"descriptions": {"x": 1}}}, "describe 'x'"),
        ({"schema": {"descriptions": ["x"]}}, "must be an object"),
        ({"flush": False}, "flush"),
        ({"flush": True, "text": "t"}, "of its own"),
        ({"schema": {"labels": "x"}}, "must be a list"),
    ],
    ids=lambda value: str(value)[:40],
)
def test_a_bad_record_is_refused_with_its_reason(value, reason):
    with pytest.raises(BadRecord, match=reason):
        parsed(value)


def test_regression_takes_numeric_targets_alone():
    record = {"features": {}, "targets": {"a": 1.5, "b": None}}
    assert parsed(record, Task.REGRESSION)["targets"] == {"a": 1.5}
    for truth in ({"labels": ["x"]}, {"targets": {"a": "1"}}, {"targets": {"a": 1e31}}, {"targets": [1]}):
        with pytest.raises(BadRecord):
            parsed({"features": {}, **truth}, Task.REGRESSION)


FIELDS = st.sampled_from([*sorted(limits.EXAMPLE_FIELDS), "schema", "flush", "x"])
VALUES = st.recursive(
    st.none() | st.booleans() | st.integers(-(2**63), 2**63) | st.floats() | st.text(max_size=3),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(FIELDS, inner, max_size=3),
    max_leaves=4,
)


@given(st.dictionaries(FIELDS, VALUES, max_size=2), st.sampled_from(Task))
def test_any_json_is_refused_or_comes_out_in_a_form_that_checking_again_keeps(fields, task):
    try:
        record = parsed({"text": "t", **fields}, task)
    except BadRecord as reason:
        assert str(reason).isprintable()
    else:
        assert parsed(encode(record), task) == record


def test_a_wide_schema_is_cut_into_records_that_pass():
    schema = {"labels": [f"l{i}" for i in range(52_000)], "features": [f"f{i:020}" for i in range(120_000)]}
    parts = [parsed(encode(record))["schema"] for record in schema_records(schema)]
    assert {key: [name for part in parts for name in part[key]] for key in schema} == schema


def test_descriptions_go_with_their_labels_when_a_schema_is_cut():
    described = {f"l{i}": f"{i} " * 1000 for i in range(600)}
    records = schema_records({"labels": [*described], "descriptions": described})
    parts = [parsed(encode(record))["schema"] for record in records]
    assert len(parts) > 1
    assert all(part["labels"] == [*part["descriptions"]] for part in parts)
    assert {label: text for part in parts for label, text in part["descriptions"].items()} == described


def test_murmur2_gives_the_values_in_kafkas_own_tests():
    keys = {
        b"21": -973932308,
        b"foobar": -790332482,
        b"a-little-bit-long-string": -985981536,
        b"abc": 479470107,
    }
    assert {key: murmur2(key) for key in keys} == {key: value % 2**32 for key, value in keys.items()}
