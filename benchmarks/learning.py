"""Predict + learn beside MOA, Vowpal Wabbit and River, on the same rows."""

from functools import partial
from pathlib import Path

from benchmarks.common import TEXT_SETS, in_turn, load, parser, print_table, rate
from benchmarks.peers import Contest, Outcome, moa
from isoup.learners.offline import warm_up
from isoup.learners.settings import ModelSettings

HEADER = ["Rows", "Ours, rows/s CPU (wall)", "Peer", "Ratio", "Our micro-F1", "Peer's"]


def versus(contest: Contest, ours: Outcome, peer: Outcome) -> list[str]:
    rows = len(contest.rows)
    rates = [f"{rate(rows, seconds.cpu)} ({rate(rows, seconds.wall)})" for seconds, _ in (ours, peer)]
    return [f"{rows:,}", *rates, f"{peer[0].cpu / ours[0].cpu:.3g} ×", f"{ours[1]:.3f}", f"{peer[1]:.3f}"]


def against_moa(data_dir: Path | None, repeats: int, rows: int) -> None:
    table = []
    for name in (*TEXT_SETS, "yeast", "scene"):
        contest = Contest(*load(name, data_dir, limit=rows))
        for kind in ("mt", "rt"):
            (ours,) = in_turn(repeats, partial(contest.ours, f"isoup-{kind}"))
            table.append(
                [name, f"isoup-{kind}", *versus(contest, ours, moa(contest, name, data_dir, repeats, kind))]
            )
    print_table("The paper's trees and MOA's ISOUPTree", ["Set", "Tree", *HEADER], table)


def against_vowpal_wabbit(data_dir: Path | None, repeats: int, rows: int) -> None:
    table, parsing, bags = [], [], []
    for name in TEXT_SETS:
        contest = Contest(*load(name, data_dir))
        outcomes = in_turn(repeats, partial(contest.ours, "isoup"), contest.vowpal_wabbit)
        table.append([name, *versus(contest, *outcomes)])
        outcomes = in_turn(repeats, contest.ours_from_names, partial(contest.vowpal_wabbit, parsing=True))
        parsing.append([name, *versus(contest, *outcomes)[:-2]])
        outcomes = in_turn(repeats, partial(contest.ours, "isoup-mt"), partial(contest.ours, "bag-mt"))
        one, bag = (seconds.cpu for seconds, _ in outcomes)
        bags.append([name, rate(len(contest.rows), one), rate(len(contest.rows), bag), f"{bag / one:.1f} ×"])
    print_table("`isoup` and Vowpal Wabbit, each on rows prepared in its own form", ["Set", *HEADER], table)
    print_table("`isoup` from named features, Vowpal Wabbit from text lines", ["Set", *HEADER[:-2]], parsing)
    print_table("`bag-mt` and one tree", ["Set", "`isoup-mt`, rows/s CPU", "`bag-mt`", "Time"], bags)


def against_river(data_dir: Path | None, repeats: int, rows: int) -> None:
    table = []
    for name in TEXT_SETS:
        contest = Contest(*load(name, data_dir, limit=1500))
        outcomes = in_turn(repeats, contest.ours_one_by_one, contest.river_logistic)
        table.append([name, "logistic regression", *versus(contest, *outcomes)])
    contest = Contest(*load("20ng", data_dir, limit=300))
    table.append(
        ["20ng", "iSOUP", *versus(contest, *in_turn(1, contest.ours_one_by_one, contest.river_isoup))]
    )
    print_table("`predict_one` + `learn_one` of `isoup`, and River's", ["Set", "River model", *HEADER], table)


PEERS = {"moa": against_moa, "vw": against_vowpal_wabbit, "river": against_river}


def main() -> None:
    options = parser(__doc__)
    options.add_argument("--peer", action="append", choices=PEERS, help="only this peer; repeatable")
    options.add_argument("--moa-rows", type=int, default=30_000, help="the most rows of a set that MOA gets")
    arguments = options.parse_args()
    for learner in ("isoup", "isoup-mt", "isoup-rt", "bag-mt"):
        warm_up(ModelSettings(learner))
    for peer in arguments.peer or PEERS:
        PEERS[peer](arguments.data_dir, arguments.repeats, arguments.moa_rows)


if __name__ == "__main__":
    main()
