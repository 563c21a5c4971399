import numpy as np
import pytest

from afterword.retrieval.fitting import Example, fit_weights
from afterword.retrieval.policy import FEATURES


def test_the_fit_finds_the_weights_that_made_the_choices():
    random = np.random.default_rng(0)
    true = random.normal(size=len(FEATURES)) / 2
    examples = []
    for _ in range(1500):
        features = random.normal(size=(8, len(FEATURES)))
        examples.append(Example(features, np.eye(8)[(features @ true + random.gumbel(size=8)).argmax()]))
    assert list(fit_weights(examples).values()) == pytest.approx(true, abs=0.2)


def test_with_nothing_to_learn_from_the_prior_stands():
    assert fit_weights([], prior={"meaning": 2})["meaning"] == 2
