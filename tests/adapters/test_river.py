import pytest
from river import checks, evaluate, feature_extraction, metrics

from stream_nb.adapters.river import StreamNBClassifier
from stream_nb.errors import ConfigError
from tests.support.kinds import stream


@pytest.mark.parametrize("model", ["mixed", "gaussian", "bernoulli", "categorical"])
def test_rivers_checks(model):
    """Their data has negative values, which the multinomial and complement models refuse."""
    checks.check_estimator(StreamNBClassifier(model))


def test_in_a_pipeline_with_rivers_own_labels():
    texts, labels = stream("multinomial", 100)
    model = feature_extraction.BagOfWords() | StreamNBClassifier("multinomial", {"alpha": 0.5})
    pairs = zip(texts, [label == "spam" for label in labels], strict=True)
    assert evaluate.progressive_val_score(pairs, model, metrics.Accuracy()).get() > 0.9
    assert model.predict_one("cheap pills") is True


def test_a_regression_is_refused():
    with pytest.raises(ConfigError, match="not classes"):
        StreamNBClassifier("ridge")
