import pytest

from isoup.learners.errors import UserError
from isoup.learners.settings import Task

CLEAN = 'ticket_id,subject,amount,tags\nT-1,"Paid twice, café",1249.5,billing|refund\nT-2,Hello,0.25,\n'
OPTIONS = {
    "id_field": "ticket_id",
    "text_field": ["subject"],
    "feature_field": ["amount"],
    "labels_field": ["tags"],
}
ROWS = [
    {
        "id": "T-1",
        "features": {"amount": 1249.5},
        "text": "Paid twice, café",
        "labels": ["billing", "refund"],
    },
    {"id": "T-2", "features": {"amount": 0.25}, "text": "Hello"},
]
GERMAN = 'ticket_id;subject;amount;tags\nT-1;Paid twice, café;1.249,50 €;"billing; refund"\nT-2;Hello;0,25;\n'
SAVED = {
    "clean": CLEAN,
    "windows": "\ufeff" + CLEAN.replace("\n", "\r\n"),
    "old mac": CLEAN.replace("\n", "\r"),
    "german": GERMAN,
    "separator line": "sep=;\n" + GERMAN,
    "tabs": GERMAN.replace(";", "\t").replace("\t refund", ",refund"),
    "title": "Tickets,,,\nExported,today,,\n\n" + CLEAN,
    "empty rows and columns": CLEAN.replace("\n", ",,\n,,,,,\n\n"),
    "header spelling": CLEAN.replace("ticket_id,subject", "Ticket ID, SUBJECT "),
    "pandas": ",ticket_id,subject,amount,tags\n0,T-1,\"Paid twice, café\",1249.5,\"['billing', 'refund']\"\n"
    "1,T-2,Hello,0.25,[]\n",
    "joined": CLEAN.replace("T-2", "ticket_id,subject,amount,tags\nT-2"),
    "totals": CLEAN + "Total,,1249.75,\n",
    "formatted numbers": CLEAN.replace("1249.5", '"$1,249.50"').replace("0.25", "25%"),
    "full-width digits": CLEAN.replace("0.25", "０．２５"),
}


@pytest.mark.parametrize("way", SAVED)
def test_a_file_as_people_save_it_gives_the_clean_rows(rows_of, way):
    assert rows_of("a.csv", SAVED[way], **OPTIONS) == ROWS


def test_without_options_columns_take_their_roles_by_name_and_content(rows_of):
    text = "ID,Text,note,size,pot,on,Labels\na,hi,leaves turn pale,0,clay,TRUE,x\n"
    text += "b,,roots are wet,n/a,7,false,y\n"
    assert rows_of("a.csv", text) == [
        {"id": "a", "features": {"pot": "clay", "on": 1}, "text": "hi\nleaves turn pale", "labels": ["x"]},
        {"id": "b", "features": {"size": None, "pot": 7}, "text": "roots are wet", "labels": ["y"]},
    ]


@pytest.mark.parametrize("options", [{"labels": "-2"}, {"labels_field": ["a", "b"]}])
def test_a_column_for_each_label(source_of, rows_of, options):
    source = source_of("a.csv", "Survey\nx,a,b\n1,1,0\n2,no,0.0\n3,,Yes\n4,?,\n", **options)
    assert source.schema == {"labels": ["a", "b"], "features": ["x"]}
    assert [row.get("labels") for row in source.examples()] == [["a"], [], {"b": True}, None]
    ticked = rows_of("a.csv", "x,a,b\n1,x,\n2,X,x\n3,,\n", **options)
    assert [row.get("labels") for row in ticked] == [["a"], ["a", "b"], None]


def test_a_column_for_each_target(rows_of):
    rows = rows_of("a.csv", "x;s;t\n1;0;2,5\n2;;3\n", Task.REGRESSION, labels="-2")
    assert [row["targets"] for row in rows] == [{"s": 0, "t": 2.5}, {"t": 3}]


def test_labels_split_at_the_separator_that_the_file_uses(rows_of):
    text = 'text,labels\nt,"Home, garden|Tools"\nt,"Home, garden"\nt,\n'
    labels = [row["labels"] for row in rows_of("a.csv", text, empty_labels="none")]
    assert labels == [["Home, garden", "Tools"], ["Home, garden"], []]


def test_a_file_to_predict_may_lack_its_labels(rows_of):
    options = {"text_field": ["body"], "labels_field": ["tags"]}
    assert rows_of("a.csv", 'body\n"Hi, you"\n', labelled=False, **options) == [
        {"id": "0", "features": {}, "text": "Hi, you"}
    ]


@pytest.mark.parametrize(
    ("cells", "options"),
    [
        (["1970-01-02"], {}),
        (["1970-01-02T01:00:00+01:00"], {}),
        (["02/01/1970", "13/01/1970"], {}),
        (["1/2/70 12:00 AM", "1/13/70 3:15 PM"], {}),
        (["2-Jan-70"], {}),
        (["January 2, 1970"], {}),
        (["Jan/02/1970"], {}),
        (["Fri Jan 02 01:00:00 +0100 1970"], {}),
        (["1970/Jan/02 00:00"], {}),
        (["Fri, 02 Jan 1970 01:00:00 +0100"], {}),
        (["02.01.1970"], {"date_format": "%d.%m.%Y"}),
    ],
)
def test_dates_are_epoch_seconds(rows_of, cells, options):
    rows = rows_of("a.csv", "on;labels\n" + "".join(f"{cell};x\n" for cell in cells), **options)
    assert rows[0]["features"] == {"on": 86_400}


def test_decimal_settles_an_ambiguous_number(rows_of):
    values = [rows_of("a.csv", "x;labels\n1.234;a\n", decimal=mark)[0]["features"]["x"] for mark in ".,"]
    assert values == [1.234, 1234]


@pytest.mark.parametrize(
    ("text", "options", "message"),
    [
        ("x;labels\n1.234;a\n", {}, "line 2: 'x': '1.234'.*--decimal"),
        ("x;labels\n1,5;a\n2.5;a\n", {"decimal": ","}, "line 3: .*--decimal"),
        ("x,labels\n01/02/2031,a\n", {}, "line 2: .*01/02/2031.*--date-format"),
        ("x,labels\n1.5,a\n2,a\nabout 3,a\n", {}, "line 4: .*not a number"),
        ("x,labels\n1e31,a\n", {}, "line 2: .*beyond"),
        ('text,labels\n"two\nlines",a\nb\n', {}, "line 4: the header has 2 columns"),
        ("text,labels\nhi, you,a\nb,c\nd,e\n", {}, "line 2: the header has 2 columns"),
        ('text,labels\nt,a\n"open,a\nt,a\n', {}, "line 3: .*quote"),
        (b"text,labels\nt,a\ncaf\xe9,a\n", {}, "line 3: .*UTF-8"),
        ("text,topics\nt,a\n", {"labels_field": ["tags"]}, "no 'tags'.*--labels-field.*'topics'"),
        ("x,x,labels\n1,2,a\n", {}, "two columns"),
        ("x,a\n1,1\n", {"labels": "-1", "feature_field": ["a"]}, "cannot hold the labels"),
        ("1.5,0,1\n2.5,1,1\n", {"labels": "-2"}, "must name the columns"),
        ("x,a,b\n1,2,0\n", {"labels": "-2"}, "line 2: 'a': '2' is neither 0 nor 1"),
        ("", {}, "empty"),
    ],
)
def test_what_is_unclear_or_wrong_is_refused_with_its_cause(rows_of, text, options, message):
    with pytest.raises(UserError, match=message):
        rows_of("a.csv", text, **options)


def test_a_whole_number_saved_with_a_point_is_the_same_id(rows_of):
    rows = rows_of("a.csv", "id,size,labels\n7.0,1,a\n7.10,2,a\nv7.0,3,a\n")
    assert [row["id"] for row in rows] == ["7", "7.10", "v7.0"]


def test_edits_have_columns_of_their_own(rows_of):
    text = "id,text,in,out,ok\n1,t,a|b,c,\n2,t,,,yes\n3,t,,,no\n"
    rows = rows_of("a.csv", text, add_field="in", remove_field="out", reviewed_field="ok")
    edits = [{key: row[key] for key in row.keys() - {"id", "text", "features"}} for row in rows]
    assert edits == [{"add": ["a", "b"], "remove": ["c"]}, {"reviewed": True}, {}]


@pytest.mark.parametrize(
    ("width", "message"), [(100_000, "100,000 features"), (1_000_000, "1,000,000 columns")]
)
def test_an_absurdly_wide_table_is_refused_before_its_columns_are_studied(
    rows_of, monkeypatch, width, message
):
    monkeypatch.delattr("isoup.producers.table.reader.CsvReader.study")
    with pytest.raises(UserError, match=message):
        rows_of("a.csv", ",".join(f"c{i}" for i in range(width)) + "\n" + ",".join("1" * width) + "\n")


def test_a_wide_table_of_zeros_is_read(rows_of):
    text = ",".join(f"c{i}" for i in range(60_000)) + "\n" + "0," * 59_999 + "2\n"
    assert rows_of("a.csv", text) == [{"id": "0", "features": {"c59999": 2}}]


def test_tabs_may_have_quotes_of_either_habit(rows_of):
    text = (
        'labels\ttext\na\t"Open quote\nb\t"two\n\nlines ""here"""\nc\t"tab\tinside"\nd\t"Iron" age\ne\t12"\n'
    )
    texts = ['"Open quote', 'two\n\nlines "here"', "tab\tinside", '"Iron" age', '12"']
    assert [row["text"] for row in rows_of("a.tsv", text)] == texts


@pytest.mark.parametrize("text", ["It rained all day,joy\nWe won at last,joy\n", "red,1,x\nblue,1,y\n"])
def test_a_table_without_a_header_needs_its_names(rows_of, text):
    with pytest.raises(UserError, match="--header"):
        rows_of("a.csv", text)
    header = "text,labels" if " " in text else "text,size,labels"
    assert rows_of("a.csv", text, header=header)[0]["text"] == text.partition(",")[0]


def test_columns_that_pandas_numbered_are_all_labels(rows_of):
    rows = rows_of("a.csv", 'text,Labels,Labels.1\nt,"Home, garden",b\n')
    assert rows == [{"id": "0", "features": {}, "text": "t", "labels": ["Home, garden", "b"]}]
