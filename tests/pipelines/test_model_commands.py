import json

import numpy as np
import pytest
from pytest import approx
from sklearn.metrics import f1_score, label_ranking_loss

from isoup.learners.evaluation.measures import MEASURES
from isoup.learners.settings import Task

TOPICS = {"hardware": "printer jams", "account": "password expired", "\x1b[31m[bold]": "strange colours"}


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder, random = tmp_path_factory.mktemp("tickets"), np.random.default_rng(0)
    rows = [{"text": "everything", "labels": list(TOPICS)}]
    for tags in (
        random.choice(list(TOPICS), random.integers(1, 3), replace=False).tolist() for _ in range(900)
    ):
        words = [TOPICS[tag] for tag in tags if random.random() < 0.9] + [f"word{random.integers(50)}"]
        rows.append({"text": " ".join(words), "labels": tags})
    (folder / "tickets.jsonl").write_text("\n".join(map(json.dumps, rows)))
    (folder / "new.csv").write_text("id,text\na,the printer jams\nb,my password has expired\n")
    return folder


@pytest.fixture(scope="module")
def result(isoup, folder):
    options = ["--json", "--predictions", "predictions.jsonl", "--save", "tags.model"]
    return json.loads(isoup("evaluate", "tickets.jsonl", *options, cwd=folder).stdout)


def lines(path):
    return [json.loads(line) for line in path.read_text().splitlines()]


def test_evaluate_reports_the_measures_of_the_predictions_that_it_writes(folder, result):
    assert list(result) == ["learner", "examples", "measures", "seconds", "model_mb"]
    assert tuple(result["measures"]) == MEASURES[Task.CLASSIFICATION]
    predictions = lines(folder / "predictions.jsonl")
    assert [row["id"] for row in predictions] == list(map(str, range(result["examples"])))
    truth, tagged = (
        [[tag in row["labels"] for tag in TOPICS] for row in rows]
        for rows in (lines(folder / "tickets.jsonl"), predictions)
    )
    scores = [[row["scores"].get(tag, 0) for tag in TOPICS] for row in predictions]
    assert result["measures"]["f1_micro"] == approx(f1_score(truth, tagged, average="micro"))
    assert result["measures"]["ranking_loss"] == approx(label_ranking_loss(truth, scores))


def test_predict_tags_a_file_that_has_no_labels(isoup, folder, result):
    isoup("predict", "tags.model", "new.csv", "--top", 1, "-o", "tagged.jsonl", cwd=folder)
    found = [(row["id"], list(row["scores"]), row["labels"]) for row in lines(folder / "tagged.jsonl")]
    assert found == [("a", ["hardware"], ["hardware"]), ("b", ["account"], ["account"])]


def test_show_names_the_strongest_words_and_keeps_labels_as_text(isoup, folder, result):
    shown = isoup("model", "show", "tags.model", "--top", 2, cwd=folder).stdout
    (line,) = [line for line in shown.splitlines() if line.startswith("  hardware:")]
    assert '"printer"' in line and '"jams"' in line
    assert "\x1b" not in shown and r"\x1b[31m[bold]" in shown


def test_a_warm_start_is_ahead_of_a_cold_one(isoup, folder, result):
    cold, warm = (
        json.loads(isoup("evaluate", "tickets.jsonl", "--json", "--limit", 15, *more, cwd=folder).stdout)
        for more in ([], ["--warm-start", "tags.model"])
    )
    assert warm["measures"]["f1_micro"] > cold["measures"]["f1_micro"] + 0.05


def test_examples_that_could_not_wait_for_their_labels_are_reported(isoup, folder):
    printed = isoup("evaluate", "tickets.jsonl", "--label-delay", 500, "--hold-mb", 0.05, cwd=folder)
    assert "raise --hold-mb" in printed.stderr


def test_options_come_from_the_command_line_then_variables_then_the_config_file(isoup, folder, monkeypatch):
    config = 'learner = "isoup-rt"\nlimit = 5\nskip = 891\njson = true\nbrokers = "b:1"\n[set]\nmax_mb = 8\n'
    (folder / "isoup.toml").write_text(config)
    monkeypatch.setenv("ISOUP_LIMIT", "50")
    monkeypatch.setenv("ISOUP_LEARNER", "nbmlc")
    printed = isoup(
        "evaluate", "tickets.jsonl", "--config", "isoup.toml", "--learner", "isoup", cwd=folder
    ).stdout
    assert (json.loads(printed)["learner"], json.loads(printed)["examples"]) == ("isoup", 10)


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("evaluate absent.arff", "absent.arff"),
        ("evaluate tickets.jsonl --nonsense", "--nonsense"),
        ("evaluate tickets.jsonl --learner oak", "unknown learner 'oak'"),
        ("evaluate tickets.jsonl --set leaves=3", "no parameter 'leaves'"),
        ("evaluate tickets.jsonl --set max_depth=deep", "max_depth=deep"),
        ("evaluate tickets.jsonl --set max_mb=0", "max_mb"),
        ("evaluate tickets.jsonl --threshold 2", "--threshold 2"),
        ("evaluate tickets.jsonl --config new.csv", "new.csv"),
        ("evaluate tickets.jsonl --predictions tickets.jsonl", "also an input"),
        ("evaluate tickets.jsonl --save absent/tags.model", "no folder"),
        ("evaluate tickets.jsonl --warm-start tags.model --learner isoup-rt", "made with --learner isoup,"),
        ("predict new.csv new.csv", "not a model file"),
    ],
)
def test_bad_usage_is_one_line_that_names_the_cause(isoup, folder, result, arguments, cause):
    failed = isoup(*arguments.split(), status=2, cwd=folder)
    assert cause in failed.stderr and failed.stderr.count("\n") == 1 and not failed.stdout


def test_a_failed_run_leaves_the_old_output_as_it_was(isoup, folder):
    (folder / "broken.jsonl").write_text((folder / "tickets.jsonl").read_text() + "\n{oops")
    (folder / "kept.jsonl").write_text("old")
    failed = isoup("evaluate", "broken.jsonl", "--predictions", "kept.jsonl", status=2, cwd=folder)
    assert "line 902" in failed.stderr
    assert (folder / "kept.jsonl").read_text() == "old" and not list(folder.glob(".*"))


def test_help_gives_each_option_its_value_and_default_and_a_flag_neither(isoup):
    text = " ".join(isoup("compare", "--help").stdout.split() + isoup("replay", "--help").stdout.split())
    assert "isoup compare [OPTIONS] [FILE]... " in text and "isoup replay [OPTIONS] FILE " in text
    assert (
        "--append Add to a stream that holds records; ids count on. --task classification|regression" in text
    )
    assert "--jobs N Processes to run. Default: all cores." in text and "start with NAME. Required." in text


def test_help_loads_no_heavy_library(isoup, monkeypatch):
    monkeypatch.setenv("PYTHONPROFILEIMPORTTIME", "1")
    printed = isoup("--help")
    imported = {line.split("|")[-1].strip() for line in printed.stderr.splitlines()}
    assert "typer" in imported and "evaluate" in printed.stdout
    assert not imported & {"numpy", "numba", "faust", "confluent_kafka", "pandas"}
