import orjson
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from isoup.learners.errors import UserError
from isoup.learners.settings import Task
from isoup.pipelines.cli.source_options import FieldOptions
from isoup.producers.fields import EmptyLabels, Mapping
from isoup.producers.record import BadRecord

TICKETS = Mapping("ticket.id", ("subject", "ticket.body"), (), ("tags",))


def example(mapping, document, key=None, task=Task.CLASSIFICATION):
    return mapping.example(key, orjson.dumps(document), task)


def label(mapping, document, key=None):
    return mapping.label(key, orjson.dumps(document), Task.CLASSIFICATION)


def test_dotted_paths_reach_into_objects_and_lists():
    mapping = Mapping("ticket.id", ("mails.0.body", "a.b.c"), ("user", "vector", "apps"), ("tags.name",))
    document = {
        "ticket": {"id": 12},
        "mails": [{"body": "first"}, {"body": "second"}],
        "a": {"b.c": "dotted name"},
        "user": {"plan": "pro", "spent": "19.90", "zip": "01234", "seats": {"used": 3}},
        "vector": [0.5, -1],
        "apps": ["ios", "web"],
        "tags": [{"name": "billing"}, {"name": 7}],
    }
    features = {"user.plan": "pro", "user.spent": 19.9, "user.zip": "01234", "user.seats.used": 3}
    features |= {"vector.0": 0.5, "vector.1": -1, "apps=ios": 1, "apps=web": 1}
    assert example(mapping, document) == {
        "id": "12",
        "text": "first\ndotted name",
        "features": features,
        "labels": ["billing", "7"],
    }


def test_the_key_is_the_id_only_when_asked():
    assert example(Mapping(), {"text": "t"}, b"customer-1") == {"text": "t"}
    assert example(Mapping("@key"), {"text": "t"}, b"T-1") == {"id": "T-1", "text": "t"}


@pytest.mark.parametrize("empty", [[], None, "", [""], {}])
def test_empty_labels_mean_unlabelled_unless_told(empty):
    document = {"text": "t", "labels": empty}
    assert "labels" not in example(Mapping(), document)
    assert example(Mapping(empty_labels=EmptyLabels.NONE), document)["labels"] == []
    assert "labels" not in example(Mapping(empty_labels=EmptyLabels.NONE), {"text": "t"})


def test_a_string_is_one_label_unless_there_is_a_separator():
    document = {"text": "t", "labels": "a, b"}
    assert example(Mapping(), document)["labels"] == ["a, b"]
    assert example(Mapping(separator=","), document)["labels"] == ["a", "b"]


def test_a_field_for_each_label_or_target():
    mapping = Mapping(labels=("a", "b"))
    assert example(mapping, {"text": "t", "a": True, "b": 0})["labels"] == ["a"]
    assert example(mapping, {"text": "t", "a": False, "b": "no"})["labels"] == []
    assert example(mapping, {"text": "t", "a": "1", "b": None})["labels"] == {"a": True}
    assert example(mapping, {"text": "t", "a": "1.5", "b": 0}, task=Task.REGRESSION)["targets"] == {
        "a": 1.5,
        "b": 0,
    }


def test_labels_without_content_are_a_late_label():
    late = {"id": "1", "labels": ["x"]}
    assert example(TICKETS, {"ticket": {"id": 1}, "tags": "x"}) == late
    assert example(TICKETS, {"ticket": {"id": 1, "body": None}, "subject": None, "tags": "x"}) == late


EDITS = Mapping(texts=("body",), labels=("tags",), add="change.in", remove="change.out", reviewed="checked")


@pytest.mark.parametrize("read", [example, label])
@pytest.mark.parametrize(
    ("document", "meant"),
    [
        ({"change": {"in": ["x"], "out": "y"}}, {"add": ["x"], "remove": ["y"]}),
        ({"change": {"in": [], "out": ["y"]}, "checked": "no", "tags": []}, {"remove": ["y"]}),
        ({"checked": "2031-03-19T08:15:00Z", "body": None}, {"reviewed": True}),
        ({"tags": ["x", "y"], "change": {"out": ["y"]}}, {"labels": ["x"]}),
        ({"tags": []}, {"cleared": True}),
    ],
)
def test_an_edit_is_read_from_its_fields(read, document, meant):
    assert read(EDITS, {"id": 1, **document}) == {"id": "1", **meant}


def test_a_reviewed_ticket_with_no_tags_has_none():
    mapping = Mapping(reviewed="done")
    assert example(mapping, {"id": 1, "text": "t", "labels": [], "done": True})["labels"] == []
    assert example(mapping, {"id": 1, "text": "t", "labels": [], "done": False})["cleared"]


ROW = {"id": 1, "body": "two words", "tags": "{a,b}"}


@pytest.mark.parametrize(
    ("prefix", "value"),
    [
        *((prefix, {"schema": {}, "payload": ROW}) for prefix in ("", "payload.")),
        *((prefix, {"op": "u", "before": None, "after": ROW}) for prefix in ("", "after.")),
        *(
            (prefix, {"schema": None, "payload": {"op": "r", "after": orjson.dumps(ROW).decode()}})
            for prefix in ("", "after.", "payload.after.")
        ),
    ],
)
def test_paths_may_start_at_the_row_or_at_its_envelope(prefix, value):
    mapping = Mapping(f"{prefix}id", (f"{prefix}body",), (), (f"{prefix}tags",))
    assert example(mapping, value) == {"id": "1", "text": "two words", "labels": ["a", "b"]}
    assert label(mapping, value) == {"id": "1", "labels": ["a", "b"]}


@pytest.mark.parametrize(
    "value",
    [
        None,
        {"schema": None, "payload": None},
        {"op": "d", "before": ROW, "after": None},
        {"schema": {}, "payload": {"op": "t", "ts_ms": 1}},
        ROW | {"__deleted": "true"},
    ],
)
def test_a_delete_tells_nothing(value):
    mapping = Mapping(texts=("body",), labels=("tags",))
    assert example(mapping, value) is label(mapping, value) is None
    assert mapping.example(b"1", None, Task.CLASSIFICATION) is None


def test_an_unchanged_column_leaves_the_held_version_in_place():
    mapping, unchanged = Mapping(texts=("subject", "body"), labels=("tags",)), "__debezium_unavailable_value"
    row = {"id": 1, "subject": "s", "body": unchanged}
    assert example(mapping, row | {"tags": ["a"]}) == {"id": "1", "labels": ["a"]}
    assert example(mapping, row | {"tags": []}) == {"id": "1", "cleared": True}
    assert example(mapping, row | {"tags": None}) is None
    assert example(mapping, row | {"body": "b", "tags": [unchanged]}) == {"id": "1", "text": "s\nb"}


@pytest.mark.parametrize(
    ("path", "key"),
    [
        ("@key", b'{"no": 7}'),
        ("@key", b'{"schema": {}, "payload": {"no": 7}}'),
        ("@key.b", b'{"a": 1, "b": 7}'),
    ],
)
def test_a_structured_key_gives_its_field(path, key):
    assert example(Mapping(path), {"text": "t"}, key)["id"] == "7"


@pytest.mark.parametrize(
    "body",
    [
        {"blocks": [{"key": "k", "text": "Saving fails"}, {"text": "again"}], "entityMap": {}},
        {
            "ops": [
                {"insert": "Sav"},
                {"insert": "ing fails\n", "attributes": {"bold": True}},
                {"insert": "again"},
            ]
        },
        [
            {"type": "p", "children": [{"text": "Sav"}, {"text": "ing fails"}]},
            {"children": [{"text": "again"}]},
        ],
        [{"role": "user", "content": "Saving fails"}, {"role": "user", "content": "again"}],
        '{"type": "doc", "content": [{"type": "text", "text": "Saving fails"}, {"type": "hardBreak"},'
        '{"type": "text", "text": "again", "marks": [{"attrs": {"value": "red"}}]}]}',
    ],
)
def test_rich_text_gives_its_words(body):
    assert example(Mapping(texts=("body",)), {"body": body})["text"].split() == ["Saving", "fails", "again"]


def test_kept_fields_are_copied_as_they_are():
    document = {"text": "t", "user": {"no": "007", "teams": [1]}, "due": None}
    kept = example(Mapping(keep=("user.no", "user.teams", "due", "absent")), document)["fields"]
    assert kept == {"user.no": "007", "user.teams": [1], "due": None}


def test_the_labels_topic_gives_labels_alone():
    late = {"id": "1", "labels": ["x"]}
    assert label(TICKETS, {"ticket": {"id": 1, "body": "again"}, "tags": ["x"]}) == late
    assert label(TICKETS, ["x"], b"1") == late
    assert label(TICKETS, {"ticket": {"id": 1}, "tags": None}) is None
    with pytest.raises(BadRecord, match="--labels-field"):
        label(TICKETS, {"ticket": {"id": 1}, "topics": ["x"]})


@pytest.mark.parametrize(
    ("mapping", "document", "key", "reason"),
    [
        (Mapping(), {"body": "t"}, None, "--text-field.*'body'"),
        (Mapping(texts=("typo",)), {"id": 1, "body": "two words", "labels": []}, None, "--text-field"),
        (Mapping(), {"id": 1, "body": "two words", "labels": ["x"]}, None, "--text-field"),
        (TICKETS, {"subject": "t"}, None, "'ticket.id'.*--id-field"),
        (TICKETS, {"subject": "t", "ticket": {"id": [1]}}, None, "--id-field"),
        (TICKETS, {"subject": {"en": "t"}, "ticket": {"id": 1}}, None, "--text-field"),
        (TICKETS, {"subject": "t", "ticket": {"id": 1}, "tags": [{"name": "x"}]}, None, "--labels-field"),
        (Mapping("@key"), {"text": "t"}, None, "no key.*--id-field"),
        (Mapping("@key"), {"text": "t"}, b"\xff", "UTF-8.*--id-field"),
        (Mapping(features=("f",)), {"f": orjson.loads("[" * 40 + "]" * 40)}, None, "nested"),
        (Mapping(features=("f",)), {"f": [0] * 50_001}, None, "features"),
        (Mapping(features=("f",)), {"f": "long " * 300}, None, "--text-field"),
    ],
)
def test_a_reason_names_the_option_that_would_fix_it(mapping, document, key, reason):
    with pytest.raises(BadRecord, match=reason):
        example(mapping, document, key)


@pytest.mark.parametrize("field", ["ticket", "ticket.tags", "ticket.tags.name"])
def test_a_field_that_holds_the_labels_cannot_be_a_feature(field):
    with pytest.raises(UserError, match="would show the model the labels"):
        FieldOptions(feature_field=[field], labels_field=["ticket.tags"]).mapping()


texts = st.sampled_from(["a b", " c ", "", "d", "e", '{"ops": []}', "__debezium_unavailable_value", None, 7])
documents = st.fixed_dictionaries(
    {"id": st.sampled_from(["x", " 7", 7, 8, "", 7.0, True, None]), "subject": texts, "body": texts},
    optional={
        "tags": st.sampled_from([[], [], None, "", ["a"], {}]),
        "Tags": st.just(["b"]),
        "added": st.just(["c"]),
        "__op": st.just("d"),
        "text": st.just("other"),
    },
)
mappings = st.builds(
    Mapping,
    id=st.sampled_from([None, "id"]),
    texts=st.sampled_from([("subject",), ("subject", "body")]),
    labels=st.sampled_from([(), ("tags",)]),
    add=st.sampled_from([None, "added"]),
    inherited=st.sampled_from([frozenset(), frozenset({"subject", "tags"})]),
)


def test_the_short_cut_for_new_tickets_gives_what_the_whole_reading_does():
    taken = []

    @settings(max_examples=600)
    @given(mappings, documents)
    def agrees(mapping, document):
        if record := mapping.new_ticket(document, Task.CLASSIFICATION):
            taken.append(record)
            assert record == mapping.record(document, Task.CLASSIFICATION, live=True)

    agrees()
    assert {"cleared" in record for record in taken} == {True, False}
