"""A model of format 2."""

from typing import Any

import numpy as np

from isoup.learners.arrays import from_array, nest, part, to_array
from isoup.learners.contract import WORD, State
from isoup.learners.featuriser.text import folded
from isoup.learners.featuriser.vocabulary import Vocabulary, kind_and_spelling
from isoup.learners.label_names import plain_label
from isoup.learners.migration.learners import learner_state_from_v2


def model_from_v2(state: State, resolved: dict[str, Any], folds_words: bool) -> State:
    """It stored no defaults, and `resolved` has today's, which are still the same."""
    about, past = from_array(state["about"]), part("threshold", state)
    names, taught = about["labels"], bool(past["rows"][0]) or about["settings"]["task"] == "regression"
    former = {plain_label(name): number for number, name in reversed([*enumerate(names)])}
    former = {name: former[name] for name in former.keys() - {"", *names}}
    labels = {"names": names, "former": dict(sorted(former.items())), "descriptions": {}, "merged": []}
    rule = {name: past[name] for name in ("shared", "rows", "by_label")} | {
        "cuts": np.array([past["cut"][0], np.nan, np.nan], np.float32),
        "label_cuts": np.nan_to_num(past["label_cuts"]),
        "label_rows": past["rows"].repeat(len(past["label_cuts"])),
    }
    return {
        "about": to_array(about | {"resolved": resolved, "version": 1, "taught": taught}),
        "labels.table": to_array(labels),
        "featuriser.about": to_array({"fields": {}, "encoder": None}),
        **nest("featuriser.vocabulary", vocabulary_from_v2(part("vocabulary", state), folds_words)),
        **nest("learner", learner_state_from_v2(about["settings"]["learner"], part("learner", state))),
        **nest("rule", rule),
    }


def vocabulary_from_v2(state: State, folds_words: bool) -> State:
    """Of words that now fold to one, the most used keeps its column."""
    named = [*map(kind_and_spelling, from_array(state["names"]))]
    kinds, spellings, taken = [kind for kind, _ in named], [spelling for _, spelling in named], set()
    for column in np.argsort(-state["uses"], kind="stable").tolist() if folds_words else ():
        if kinds[column] == WORD:
            word = folded(spellings[column]).strip()
            spellings[column] = f"{spellings[column]} " if word in taken else word
            taken.add(word)
    vocabulary = Vocabulary()
    vocabulary.replace(spellings, kinds, state["uses"].tolist())
    return vocabulary.state()
