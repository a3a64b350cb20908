import numpy as np
import pandas as pd
import pytest
from sklearn.feature_extraction.text import HashingVectorizer
from sklearn.linear_model import BayesianRidge
from sklearn.model_selection import GridSearchCV
from sklearn.naive_bayes import BernoulliNB, ComplementNB, MultinomialNB
from sklearn.utils.estimator_checks import check_estimator

from stream_nb.adapters.sklearn import StreamNBClassifier, StreamNBRegressor
from stream_nb.errors import ConfigError
from tests.support.kinds import stream

MODELS = ["multinomial", "bernoulli", "complement", "categorical", "gaussian", "mixed"]


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize(
    "estimator", [*map(StreamNBClassifier, MODELS), StreamNBRegressor()], ids=repr
)
def test_check_estimator(estimator):
    assert sum(result["status"] == "passed" for result in check_estimator(estimator)) > 40


@pytest.mark.parametrize(
    ("model", "peer", "options"),
    [
        ("multinomial", MultinomialNB, {"class_prior": [0.9, 0.1]}),
        ("bernoulli", BernoulliNB, {}),
        ("complement", ComplementNB, {"norm": True}),
    ],
)
def test_a_sparse_matrix_with_unused_columns_agrees(model, peer, options):
    texts, labels = stream(model, 80)
    X = HashingVectorizer(n_features=500, alternate_sign=False).transform(texts)
    ours = StreamNBClassifier(model, **options).fit(X[:41], labels[:41])
    theirs = peer(**options).fit(X[:41], labels[:41])
    assert ours.predict_log_proba(X) == pytest.approx(theirs.predict_log_proba(X), abs=1e-9)


def test_a_frame_of_mixed_columns_in_a_grid_search():
    rows, labels = stream("mixed", 60)
    frame = pd.DataFrame(rows).astype({"a": "category"})
    frame.loc[::7, ["size", "b"]] = None
    estimator = StreamNBClassifier("mixed", columns={"age": "ignore", "body": "text"})
    search = GridSearchCV(estimator, {"alpha": [0.1, 1]}, cv=2, error_score="raise")
    assert search.fit(frame, labels).best_score_ > 0.9
    with pytest.raises(ConfigError, match="'bdoy'"):
        estimator.set_params(columns={"bdoy": "text"}).fit(frame, labels)


def test_classes_may_arrive_late_and_differ_only_in_case():
    X, y = np.eye(3), np.array(["b", "a", "A"])
    estimator = StreamNBClassifier()
    for at in range(3):
        estimator.partial_fit(X[at : at + 1], y[at : at + 1])
    assert estimator.classes_.tolist() == ["A", "a", "b"]
    assert estimator.predict(X).tolist() == y.tolist()


def test_the_regressor_in_parts_equals_bayesian_ridge():
    random = np.random.default_rng(0)
    X = random.normal(size=(50, 4))
    y = X @ [1, 2, 0, -1] + random.normal(size=50)
    ours = StreamNBRegressor().partial_fit(X[:20], y[:20]).partial_fit(X[20:], y[20:])
    expected = BayesianRidge().fit(X, y).predict(X, return_std=True)
    assert np.array(ours.predict(X, return_std=True)) == pytest.approx(np.array(expected))
