"""The sentence that a comparison opens with."""

import pandas as pd

from isoup.learners.foreign import BASELINE
from isoup.pipelines.experiments.protocol import Protocol
from isoup.pipelines.experiments.significance import (
    DIGITS,
    FEWEST_PAIRS,
    is_ahead_over_datasets,
    is_ahead_over_parts,
)
from isoup.pipelines.experiments.tables import Tables, lower_is_better
from isoup.pipelines.figures import counted, significant

CANNOT_TELL = "The data cannot tell which learner is best"


def verdict(tables: Tables, measure: str, protocol: Protocol) -> str:
    """A winner must beat each of the others: over the datasets, or else within every one of them."""
    if measure not in tables.measures or (contest := tables.ranked(measure).round(DIGITS)).empty:
        return f"{CANNOT_TELL}: no dataset has a {measure} for every learner."
    ranks = contest.rank(axis=1, ascending=False).mean()
    leader = max(contest, key=lambda name: (-ranks[name], contest[name].mean()))
    sentence = standing(tables, measure, protocol, contest, leader)
    return sentence + beside_baseline(tables.tables[measure][contest.index], measure, leader)


def standing(tables: Tables, measure: str, protocol: Protocol, contest: pd.DataFrame, leader: str) -> str:
    ours, rivals, datasets = contest[leader], contest.drop(columns=leader), len(contest)
    means = tables.tables[measure][contest.index].mean(axis=1)
    score = f"{'a mean ' * (datasets > 1)}{measure} of {significant(means[leader], 4)}"
    where = contest.index[0] if datasets == 1 else counted(datasets, "dataset")
    if rivals.empty:
        return f"{leader} has {score} on {where}, and no other learner to compare with."
    second = rivals.mean().idxmax()
    score += f" against {significant(means[second], 4)} for {second}"
    firsts = int((ours > rivals.max(axis=1)).sum())
    if all(is_ahead_over_datasets(ours.to_numpy(), rivals[name].to_numpy()) for name in rivals):
        return f"{leader} wins: it is best on {firsts} of {where}, with {score}."
    if firsts == datasets and all(
        is_ahead_over_parts(parts[leader].to_numpy(), parts[name].to_numpy(), protocol.overlap)
        for parts in (tables.parts(dataset, measure) for dataset in contest.index)
        for name in rivals
    ):
        return (
            f"{leader} wins on {'each of the ' * (datasets > 1)}{where}, with {score}."
            f" To tell whether it wins on other data takes {FEWEST_PAIRS} datasets."
        )
    if rivals.eq(ours, axis=0).all().any():
        return f"{CANNOT_TELL}: {leader} and {rivals.eq(ours, axis=0).all().idxmax()} tie on {where}."
    if datasets == 1:
        return f"{CANNOT_TELL}: {leader} leads on {where}, with {score}, but that may be chance."
    return (
        f"{CANNOT_TELL}: {leader} has the best average rank in {measure}"
        f" and is first on {firsts} of {where}, but that may be chance."
    )


def beside_baseline(values: pd.DataFrame, measure: str, leader: str) -> str:
    if BASELINE not in values.index:
        return ""
    lead = (values.loc[leader] - values.loc[BASELINE]).round(DIGITS) * (-1 if lower_is_better(measure) else 1)
    if not (lost := list(lead.index[lead <= 0])):
        return ""
    return f" On {', '.join(lost)}, the {BASELINE} baseline, which ignores the features, does no worse."
