import math
from fractions import Fraction

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from asdcli.evaluation.metrics import (
    MISSED,
    Curve,
    auc,
    average_precision,
    balanced_accuracy,
    f1,
    thresholds,
)

# Few distinct scores, so that ties are the rule.
CASES = st.lists(
    st.tuples(st.booleans(), st.sampled_from([MISSED, -2.0, 0.0, 0.5, 3.0]) | st.floats(-9, 9)),
    max_size=30,
).map(lambda cases: [(True, 0.5), (False, 0.0), *cases])


@given(CASES, st.randoms())
def test_ap_is_the_mean_over_positives_of_the_best_precision_that_retrieves_each(cases, random):
    def precision(threshold):
        retrieved = [truth for truth, score in cases if score >= threshold]
        return Fraction(sum(retrieved), len(retrieved))

    best = [
        max((precision(other) for _, other in cases if MISSED < other <= score), default=0)
        for truth, score in cases
        if truth
    ]
    random.shuffle(cases)
    assert average_precision(*zip(*cases, strict=True)) == pytest.approx(sum(best) / len(best))


@given(CASES)
def test_auc_is_the_chance_that_a_positive_outscores_a_negative(cases):
    wins = [(p > n) + (p == n) / 2 for yes, p in cases if yes for no, n in cases if not no]
    assert auc(*zip(*cases, strict=True)) == pytest.approx(np.mean(wins))


@given(CASES, st.randoms())
def test_a_weight_is_that_many_copies_of_the_row(cases, random):
    truth, scores = map(np.array, zip(*sorted(cases, key=lambda case: -case[1]), strict=True))
    weights = np.array([random.randrange(3) for _ in cases])
    weighted = Curve.ranked(truth, thresholds(scores), weights)
    copied = Curve.of(truth.repeat(weights), scores.repeat(weights))
    for metric in (Curve.average_precision, Curve.auc):
        assert metric(weighted) == pytest.approx(metric(copied), nan_ok=True)


@pytest.mark.parametrize("truth", [[1, 1, 0, 0], [0, 0, 1, 1]])
def test_equal_scores_earn_the_share_of_positives(truth):
    assert average_precision(truth, [0.3] * 4) == 0.5


def test_decision_metrics():
    truth, decided = [1, 1, 1, 0, 0, 0, 0, 0], [1, 1, 0, 1, 1, 0, 0, 0]
    assert f1(truth, decided) == pytest.approx(4 / 7)
    assert balanced_accuracy(truth, decided) == pytest.approx((2 / 3 + 3 / 5) / 2)


def test_undefined_is_nan_and_a_nan_score_is_refused():
    assert math.isnan(average_precision([0, 0], [0.1, 0.2]))
    assert math.isnan(average_precision([], []))
    assert math.isnan(auc([1, 1], [0.1, 0.2]))
    with pytest.raises(ValueError, match="one score"):
        average_precision([1, 0], [0.1, math.nan])
