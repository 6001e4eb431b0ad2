"""What a user would retrain in place of a stream: scikit-learn's linear SVMs, and Omikuji's label trees."""

import tempfile
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.pipeline import make_union
from sklearn.preprocessing import MultiLabelBinarizer
from sklearn.svm import LinearSVC

from isoup.learners.records import Record


def texts(records: Sequence[Record]) -> list[str]:
    return [record.get("text") or " ".join(record["features"]) for record in records]


def words_and_grams() -> Any:
    return make_union(
        TfidfVectorizer(sublinear_tf=True, ngram_range=(1, 2)),
        TfidfVectorizer(sublinear_tf=True, analyzer="char_wb", ngram_range=(3, 5), min_df=2),
    )


class LinearSvms:
    """One for each label. Their weights are one matrix, which answers faster than `OneVsRestClassifier`."""

    def __init__(self, train: Sequence[Record]) -> None:
        self.vectoriser, self.labels = words_and_grams(), MultiLabelBinarizer()
        rows = self.vectoriser.fit_transform(texts(train))
        truth = self.labels.fit_transform([record["labels"] for record in train])
        fitted = [LinearSVC(random_state=0).fit(rows, column) for column in truth.T]
        self.weights = np.stack([svm.coef_[0].astype(np.float32) for svm in fitted], axis=1)
        self.biases = np.array([svm.intercept_[0] for svm in fitted], np.float32)

    def margins(self, test: Sequence[Record]) -> Any:
        return self.vectoriser.transform(texts(test)).astype(np.float32) @ self.weights + self.biases

    def best_f1(self, test: Sequence[Record]) -> float:
        """At the one threshold that is best on these very rows, which no user could pick."""
        true = np.array([[label in record["labels"] for label in self.labels.classes_] for record in test])
        hits = true.ravel()[np.argsort(-self.margins(test), axis=None)].cumsum()
        claims = np.arange(1, true.size + 1) + sum(len(record["labels"]) for record in test)
        return float((2 * hits / claims).max())


def omikuji_best(train: Sequence[Record], test: Sequence[Record], vectoriser: Any) -> list[str]:
    """Each test row's first label, with Omikuji's defaults."""
    import omikuji

    def entries(row: Any) -> list[tuple[int, float]]:
        return sorted(zip(row.indices.tolist(), row.data.tolist(), strict=True))

    names = sorted({label for record in train for label in record["labels"]})
    numbers = {name: str(number) for number, name in enumerate(names)}
    rows = vectoriser.fit_transform(texts(train))
    with tempfile.TemporaryDirectory() as folder:
        with (path := Path(folder, "train.txt")).open("w") as file:
            print(*rows.shape, len(names), file=file)
            for record, row in zip(train, rows, strict=True):
                cells = (f"{column}:{value:.5f}" for column, value in entries(row))
                print(",".join(map(numbers.__getitem__, record["labels"])), *cells, file=file)
        model = omikuji.Model.train_on_data(str(path), n_threads=1)
    return [names[model.predict(entries(row), top_k=1)[0][0]] for row in vectoriser.transform(texts(test))]
