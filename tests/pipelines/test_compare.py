import csv
import json
import shutil
from html.parser import HTMLParser
from pathlib import Path
from xml.etree import ElementTree

import pandas as pd
import pytest
from markdown_it import MarkdownIt

from benchmarks.papers import TABLE_5
from isoup.learners.foreign import MAJORITY
from isoup.learners.model import Model
from isoup.pipelines.cli.experiment_options import LearnerOptions
from isoup.pipelines.experiments.presets import PRESETS, Paper
from isoup.producers.datasets import named
from isoup.producers.generate import GeneratedStream
from isoup.producers.shape import Shape

LEARNERS = ["--learner", "brknn:k=3,window=100", "--learner", "nbmlc:threshold=0.5"]
ODD_NAME = "=1+1 <i>x|y *z* $\\alpha^$ [a](b) _日本_"
FAULTY = """
class Faulty:
    def score(self, features):
        return {}
    def learn(self, features, labels, weight):
        if len(labels) == %d:
            raise ZeroDivisionError("oh")
"""


class Page(HTMLParser):
    def __init__(self, html):
        super().__init__()
        self.tags, self.texts = set(), set()
        self.feed(html)

    def handle_starttag(self, tag, attributes):
        self.tags.add(tag)

    def handle_data(self, data):
        self.texts.add(data)


@pytest.fixture
def files(tmp_path):
    for seed, name in enumerate(["one.arff", "two.arff"]):
        GeneratedStream(Shape(rows=500, features=40, labels=3 + seed, seed=seed)).write(tmp_path / name)
    return ["one.arff", "two.arff"]


def results():
    return pd.read_csv("comparison/results.csv", index_col=["dataset", "learner"])


def folder_with(dataset, names):
    """Skips unless every set is at hand, so that nothing is downloaded."""
    (folder,) = {dataset(file).parent for name in names for file in named(name).files}
    return folder


def test_a_comparison_on_two_cores_equals_evaluate_and_is_resumed(command, isoup, files):
    isoup("compare", *files, *LEARNERS, "--jobs", 2)
    first = results()
    options = ["--learner", "brknn", "--set", "k=3", "--set", "window=100", "--json"]
    alone = json.loads(command("evaluate", "two.arff", *options).out)["measures"]
    assert first.loc["two", "brknn:k=3,window=100"][list(alone)].to_dict() == pytest.approx(alone)
    assert (first["f1_micro"].unstack().idxmin(axis=1) == "majority").all()
    assert list(pd.read_csv("comparison/curves.csv")["rows"].unique()) == [200, 400, 500]
    assert set(pd.read_csv("comparison/friedman.csv")["measure"]) == {*alone, "seconds", "model_mb"}
    ranks = pd.read_csv("comparison/tables/ranking_loss.csv", index_col="learner")["average rank"]
    assert ranks.idxmin() == first["ranking_loss"].unstack().mean().idxmin()

    GeneratedStream(Shape(rows=300, features=40, labels=3)).write(Path("one.arff"))
    assert "Reusing 3 of 6 runs" in command("compare", *files, *LEARNERS, "--jobs", 1).err
    assert results().loc["two"].equals(first.loc["two"])
    assert (results().loc["one", "examples"] == 300).all()


@pytest.mark.parametrize("threshold", ["auto", "0.3"])
def test_the_baseline_has_the_stated_threshold_and_every_setting_is_stated(command, files, threshold):
    reading = ["--shuffle", 4, "--limit", 400, "--label-delay", 10]
    shared = [*reading, "--threshold", threshold]
    command("compare", "one.arff", *LEARNERS, "--set", "max_mb=9", "--jobs", 1, *shared)
    alone = json.loads(command("evaluate", "one.arff", "--learner", MAJORITY, "--json", *shared).out)
    assert results().loc[("one", "majority"), "f1_micro"] == pytest.approx(alone["measures"]["f1_micro"])
    page = Path("comparison/report.html").read_text()
    assert f"Threshold {threshold}, also for the majority baseline; 0.5 for nbmlc:threshold=0.5." in page
    assert "--set max_mb=9" in page and " ".join(map(str, reading)) in page


def test_with_folds_it_equals_crossval(command, files):
    command("compare", "one.arff", "--learner", "mlib2-j:jaccard=0.75", "--folds", 3, "--jobs", 1)
    options = ["--learner", "mlib2-j", "--set", "jaccard=0.75", "--folds", 3, "--json"]
    alone = json.loads(command("crossval", "one.arff", *options).out)
    expected = alone["measures"] | {"reduction_rate": alone["reduction_rate"]}
    assert results().iloc[0][list(expected)].to_dict() == pytest.approx(expected)


def test_a_failed_run_costs_no_other_and_edited_code_runs_again(isoup, command, files):
    options = ["compare", *files, "--learner", "faulty:Faulty", "--jobs", 1]
    Path("faulty.py").write_text(FAULTY % 4)
    assert "faulty:Faulty on two: ZeroDivisionError: oh" in isoup(*options, status=2).stderr.splitlines()[-1]
    assert len(results()) == 3
    assert "ZeroDivisionError" in Path("comparison/report.html").read_text()
    Path("faulty.py").write_text(FAULTY % 400)
    assert "Reusing 2 of 4" in isoup(*options).stderr


def test_names_stay_text_in_every_format(command, files):
    Path("two.arff").write_text(Path("two.arff").read_text().replace("@attribute label", "@attribute @label"))
    shutil.move("two.arff", f"{ODD_NAME}.arff")
    shutil.copy("one.arff", "\x1b[2J.arff")
    written = command("compare", "\x1b[2J.arff", f"{ODD_NAME}.arff", *LEARNERS, "--jobs", 1)
    assert "\x1b" not in written.out + written.err
    cells = {
        cell for path in Path("comparison").rglob("*.csv") for row in csv.reader(path.open()) for cell in row
    }
    assert f"'{ODD_NAME}" in cells
    assert any(cell.startswith("'@label") for cell in cells)
    assert not any(cell.startswith(("=", "@", "+")) for cell in cells)
    rendered = MarkdownIt().enable("table").render(Path("comparison/report.md").read_text())
    for page in map(Page, (Path("comparison/report.html").read_text(), rendered)):
        assert ODD_NAME in page.texts
        assert not page.tags & {"i", "em", "script"}
    assert ODD_NAME in ElementTree.parse("comparison/pictures/curves.svg").getroot().itertext()


def test_files_of_one_name_are_told_apart(command, files):
    Path("other").mkdir()
    shutil.move("two.arff", "other/one.arff")
    command("compare", "one.arff", "other/one.arff", "--learner", "nbmlc", "--jobs", 1)
    assert list(results().index.unique("dataset")) == ["one.arff", "other/one.arff"]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["one.arff", "--learner", "brknn", "-o", "."], "might overwrite"),
        (["one.arff"], "name the learners"),
        (["--learner", "brknn"], "no dataset"),
        (["one.arff", "--learner", "brknn:colour=red"], "no parameter 'colour'"),
        (["one.arff", "--learner", "brknn", "--measure", "mae"], "choose from accuracy"),
        (["one.arff", "--learner", "brknn", "--trials", 3], "--trials needs"),
        (["one.arff", "--learner", "brknn", "--folds", 501, "--jobs", 1], "too few"),
    ],
)
def test_a_comparison_that_cannot_run_is_explained(command, files, options, message):
    assert message in command("compare", *options, status=2).err.splitlines()[-1]


@pytest.mark.parametrize("paper", Paper)
def test_a_preset_names_real_learners_and_datasets(paper):
    assert all(
        Model(settings).settings.threshold == 0.5
        for settings in LearnerOptions().settings(PRESETS[paper]).values()
    )
    assert {name for name in PRESETS[paper].datasets if not named(name)} <= {"image", "mediamill"}


def test_a_preset_names_the_datasets_that_it_lacks(command, dataset):
    options = ["--data-dir", folder_with(dataset, TABLE_5), "--learner", "brknn", "--limit", 30, "--jobs", 1]
    command("compare", "--paper", "prototypes", *options)
    assert all(
        f"dataset {name} is left out" in Path("comparison/report.md").read_text()
        for name in ("image", "mediamill")
    )
    assert list(results().index.unique("dataset")) == list(TABLE_5)


@pytest.mark.parametrize(
    "name", [name if name == "birds" else pytest.param(name, marks=pytest.mark.slow) for name in TABLE_5]
)
def test_table_5_of_the_prototypes_paper(command, dataset, name):
    command(
        "compare",
        name,
        "--paper",
        "prototypes",
        "--trials",
        5,
        "--data-dir",
        folder_with(dataset, [name]),
        "--jobs",
        1,
    )
    for learner, loss, reduction in zip(PRESETS[Paper.PROTOTYPES].learners, *TABLE_5[name], strict=True):
        ours = results().fillna(0).loc[name, learner]
        if not (name == "scene" and learner.startswith("mlib2")):  # the paper kept its sorted order
            assert 1 - ours["hamming_score"] == pytest.approx(loss, abs=0.02), learner
            assert ours["reduction_rate"] == pytest.approx(reduction, abs=4), learner


@pytest.mark.parametrize(
    ("name", "least"),
    [("emotions", 0.78)]
    + [pytest.param(*case, marks=pytest.mark.slow) for case in [("scene", 0.86), ("yeast", 0.79)]],
)
def test_ca_wnb_reaches_the_cultural_paper(command, dataset, name, least):
    options = ["--learner", "ca-wnb", "--data-dir", folder_with(dataset, [name]), "--jobs", 1]
    command("compare", name, "--paper", "cultural", *options)
    assert results().loc[(name, "ca-wnb"), "hamming_score"] >= least


@pytest.mark.slow
def test_on_cal500_ca_wnb_repairs_naive_bayes(command, dataset):
    """No method beats the majority's Hamming score there, so the ranking is what shows learning."""
    options = ["--learner", "ca-wnb", "--learner", "nbmlc", "--data-dir", folder_with(dataset, ["cal500"])]
    command("compare", "cal500", "--paper", "cultural", "--jobs", 1, *options)
    ours, naive, majority = (results().loc["cal500", name] for name in ("ca-wnb", "nbmlc", "majority"))
    assert ours["hamming_score"] > max(majority["hamming_score"] - 0.001, naive["hamming_score"] + 0.18)
    assert ours["ranking_loss"] < majority["ranking_loss"]
