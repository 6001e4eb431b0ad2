import random
import re

import numpy as np

from benchmarks.common import text_set
from isoup.learners.arrays import pack
from isoup.learners.conformance import run
from isoup.learners.contract import SCORE
from isoup.learners.explaining import reasons
from isoup.learners.rows import Row
from tests.fixtures.streams import Stream, ticket


def test_the_deciding_word_or_field_comes_first_and_the_model_stays_as_it_was():
    rows = [
        {"text": "Hello, the printer!", "features": {"plan": "free"}, "labels": ["hardware"]},
        {"text": "Hello, the 密码!", "features": {"plan": "free"}, "labels": ["account"]},
        {"text": "Hello, the!", "features": {"plan": "gold"}, "labels": ["vip"]},
    ]
    model = Stream().send(*[ticket(str(n)) | rows[n % 3] for n in range(90)]).prequential.model
    before = pack(model.state())
    found = [reasons(model, Row(row["features"], text=row["text"])) for row in rows]
    firsts = [{label: words[0] for label, words in each.items()} for each in found]
    assert firsts == [{"hardware": "printer"}, {"account": "密码"}, {"vip": "plan=gold"}]
    assert pack(model.state()) == before


def test_removing_the_reasons_lowers_a_score_more_than_removing_as_many_other_words(dataset):
    rows, chance, lower = text_set(dataset("text"), "banking"), random.Random(0), []
    model = Stream().send(*rows[:800]).prequential.model
    for row in rows[800:900]:
        words = re.findall(r"\w+", row["text"].lower())
        for label, why in reasons(model, Row({}, text=row["text"])).items():
            if len(others := sorted({*words} - {*why})) >= len(why) > 0:
                removed = why, chance.sample(others, len(why))
                texts = [" ".join(word for word in words if word not in gone) for gone in removed]
                scores = run(model, [Row({}, mode=SCORE, text=text) for text in texts])
                lower.append(np.less(*scores[:, model.labels.numbers[label]]))
    assert len(lower) > 100 and np.mean(lower) > 0.98
