"""The monitor's page in Chromium, at a desktop's width and a phone's, on statuses made to order."""

import re
import time
from itertools import combinations

import pytest
from playwright.sync_api import expect

from isoup.learners.settings import Task
from isoup.pipelines.monitor.status import Survey
from isoup.pipelines.monitor.web import serve
from tests.fixtures.reports import AWKWARD, DAY, make_reports, reports_of, tickets
from tests.fixtures.statuses import RUNNING, chronicle_of, status_of

NOON = 1_767_268_800  # on 1 January 2026
LONG = [
    "customer-service/billing/refunds-and-returns/approved",
    "customer-service/billing/refunds-and-returns/denied",
]
NAMES = [*LONG, "請求書の再発行と支払い方法の変更に関するお問い合わせ", "استرداد الأموال"]


@pytest.fixture
def server():
    with serve("127.0.0.1", 0) as server:
        yield server


@pytest.fixture
def show(page, server):
    """Opens the page on a status. The test fails if the page asks another server for anything."""
    requests = []
    page.on("request", lambda request: requests.append(request.url))

    def open_page(status):
        server.status = status
        page.goto(server.url)
        expect(page.locator("#summary")).to_contain_text("support")

    yield open_page
    assert all(url.startswith(server.url) for url in requests)


def tile(page, name):
    return page.locator("#tiles div", has=page.locator("dt", has_text=name)).locator("dd")


def column(page, name):
    return page.locator(f'#labels td[data-column="{name}"]')


def plotted(page, chart, series):
    titles = page.locator(f"#{chart} [data-name={series}] title").all_text_contents()
    return [title.rpartition(": ")[2] for title in titles]


def assert_axes_can_be_read(page):
    for svg in page.locator("svg:visible").all():
        frame, *boxes = svg.evaluate(
            "svg => [svg, ...svg.querySelectorAll(':scope > text')].map(node => node.getBoundingClientRect())"
        )
        assert all(frame["x"] <= box["x"] <= frame["x"] + frame["width"] - box["width"] for box in boxes)
        for one, other in combinations(boxes, 2):
            sides = ("x", "width"), ("y", "height")
            assert any(
                one[at] + one[size] <= other[at] or other[at] + other[size] <= one[at] for at, size in sides
            )


def test_it_leads_with_a_sentence_then_warnings_and_is_green_only_without_them(page, server, show):
    reports = make_reports()
    show(status_of(reports))
    expect(page.locator("#summary")).to_have_text(re.compile(r"^support is working: .*\d+% of its tags were"))
    expect(tile(page, "F1, expected")).to_contain_text(f"{reports[-1]['expected']['f1']:.3f}")
    green = page.locator("#state").evaluate("node => getComputedStyle(node).color")

    reports[-1]["warnings"] = [{"code": "echoes", "message": f"Stop `that`. {AWKWARD}"}]
    server.status = status_of(reports)
    expect(page.locator("#warnings li")).to_have_text(f"Stop that. {AWKWARD}")
    expect(page.locator("#state")).not_to_have_css("color", green)
    assert page.locator("#warnings").bounding_box()["y"] < page.locator("#tiles").bounding_box()["y"] < 400
    assert page.locator("img").count() == 0


def test_each_figure_has_its_rows_and_margin_or_says_too_few(page, server, show):
    show(status_of(make_reports(rows=20)))
    expect(page.locator("#summary")).to_contain_text("with 20 labelled rows, it is too early")
    expect(tile(page, "F1, recent")).to_have_text("too few20 rows")
    assert plotted(page, "measures", "f1_micro") == []
    server.status = status_of(make_reports(rows=250))
    for name, rows in ("F1, recent", 150), ("Precision", 150), ("Recall", 150), ("F1, total", 250):
        expect(tile(page, name)).to_have_text(re.compile(rf"^[01]\.\d+± 0\.\d+, {rows} rows$"))


def test_one_wrong_row_and_a_flush_do_not_sink_the_figure_or_the_chart(page, show):
    wrong = {"id": "odd", "features": {"x0": 1}, "labels": ["b"]}
    reports = reports_of([*tickets(2000, "ab"), wrong, {"flush": True}])
    assert (reports[-2]["window"]["examples"], reports[-2]["window"]["measures"]["f1_micro"]) == (1, 0)
    show(status_of(reports))
    expect(tile(page, "F1, recent")).to_have_text(re.compile(r"^0\.99.*1,001 rows"))
    assert [float(value) > 0.9 for value in plotted(page, "measures", "f1_micro")] == [True, True]


def test_without_the_monitor_it_says_since_when_and_the_age_runs_on(page, server, show):
    page.clock.install(time=NOON)
    show(status_of(make_reports(), age=2))
    expect(page.locator("main")).to_have_css("opacity", "1")
    server.shutdown()
    server.server_close()
    expect(page.locator("#summary")).to_have_text(re.compile(r"not answered since 12:00:\d\d.*isoup monitor"))
    expect(page.locator("main")).to_have_css("opacity", "0.5")
    page.clock.fast_forward("20:00")
    expect(page.locator("#note")).to_have_text(re.compile(r"last report 2\d min ago"))


def test_a_tiny_error_keeps_its_digits_and_its_axis(page, show):
    rows = [{"id": str(row), "features": {"x": 1}, "targets": {"y": row % 2 / 5000}} for row in range(3000)]
    reports = reports_of(rows, task=Task.REGRESSION)
    show(status_of(reports))
    mae = reports[-1]["total"]["measures"]["mae"]
    assert 0.00005 < mae < 0.0005
    for cell in tile(page, "MAE, total"), column(page, "MAE"):
        expect(cell).to_contain_text(f"{mae:.3g}")
    levels = page.locator("#measures > text[text-anchor=end]").all_text_contents()
    assert len(set(levels)) == len(levels) > 2 and mae / 2 < float(levels[-1])
    assert_axes_can_be_read(page)


def test_every_panel_follows_the_chosen_partition_also_after_a_reload(page, show):
    busy, idle = reports_of(tickets(600, "ab"), window=100), reports_of(tickets(200, "cd"), 1, window=100)
    chronicle, now = chronicle_of(busy, idle[-1:], until=time.time()), time.time()
    show(chronicle.status(Survey({"learn": [700, 30]}, RUNNING), now))
    expect(tile(page, "Lag")).to_contain_text("730")
    assert plotted(page, "throughput", "throughput") != ["0"]
    page.select_option("#partition", "1")
    for _ in range(2):
        expect(page.locator("#partition")).to_have_value("1")
        expect(tile(page, "Lag")).to_have_text(re.compile("^30"))
        expect(tile(page, "F1, total")).to_contain_text("200 rows")
        expect(page.locator("#counts")).to_contain_text("labelled200")
        expect(column(page, "label")).to_have_text([re.compile("[cd]")] * 2)
        expect(page.locator("#partitions .chosen")).to_contain_text("partition 1")
        assert (plotted(page, "lag", "lag"), plotted(page, "throughput", "throughput")) == (["30"], ["0"])
        page.reload()


def test_a_drift_has_its_clock_time(page, show):
    reports = make_reports()
    reports[3]["drift"] = [{"offset": 345, "time": NOON + 300}]
    show(status_of(reports))
    for place in "#drifts", "#measures .drift title", "#partitions":
        expect(page.locator(place)).to_contain_text("1 Jan, 12:05")


def test_long_names_are_whole_and_a_slow_stream_has_charts_that_can_be_read(page, show):
    chronicle = chronicle_of(reports_of(tickets(700, NAMES), start=NOON, gap=DAY / 50), until=time.time())
    for seconds in range(-300, 1):
        status = chronicle.status(Survey({"learn": [1_234_567]}, RUNNING), time.time() + seconds)
    show(status)
    expect(column(page, "label")).to_have_count(4)
    assert sorted(column(page, "label").all_inner_texts()) == sorted(NAMES)
    assert page.locator("td").evaluate_all("cells => cells.every(td => td.scrollWidth <= td.clientWidth)")
    assert len(plotted(page, "measures", "f1_micro")) == 14
    assert set(plotted(page, "daily", "labelled")) == {"50"}
    expect(page.locator("#measures > text", has_text="15 Jan")).to_be_visible()
    assert_axes_can_be_read(page)


def test_all_labels_can_be_searched_and_sorted(page, show):
    names = [f"topic-{number:02}" for number in range(30)]
    rows = tickets(3000, names)
    for row in rows[2000:]:
        row["features"] = {"x8": 1} if row["labels"] == ["topic-07"] else row["features"]
    show(status_of(reports_of(rows)))
    expect(column(page, "label")).to_have_count(10)
    page.click("#more")
    expect(column(page, "label")).to_have_count(30)

    page.fill("#search", "IC-07")
    expect(column(page, "label")).to_have_text(["topic-07"])
    expect(column(page, "support")).to_have_text("100")
    expect(column(page, "trend")).to_contain_text("▼")
    expect(column(page, "confused with")).to_have_text(re.compile(r"^topic-08 \(\d+\)"))

    page.fill("#search", "topic-1")
    for order in "↑", "↓":
        if page.locator("#sort").is_visible():
            page.select_option("#sort", label=f"label {order}")
        else:
            page.click("th button[name=label]")
        expect(column(page, "label")).to_have_text(sorted(names[10:20], reverse=order == "↓"))
    page.reload()
    expect(column(page, "label").first).to_have_text("topic-19")
