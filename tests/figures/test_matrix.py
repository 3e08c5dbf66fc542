"""The figure of matrix optimisers: its rows, its measure of doubt, and its preview."""

import numpy as np
import pytest
from scipy import stats

import blr_ref as blr
from blr_ref.figures import matrix


def test_no_image_is_used_twice_and_unseen_digits_are_in_no_split():
    *parts, unseen = matrix.split(7, seed=0)
    assert [len(y) for _, y in parts] == [2100, 525, 875]
    assert all(set(y) == set(range(7)) for _, y in parts)
    assert len(np.unique(np.vstack([unseen, *(X for X, _ in parts)]), axis=0)) == 5000
    X, y = blr.datasets.digits()
    assert unseen[0, 3 * 7 + 4] == pytest.approx(X[y == 7][0].reshape(14, 14)[6:8, 8:10].mean())


def test_auroc_counts_the_pairs_in_which_the_unseen_image_has_more_entropy():
    rng = np.random.default_rng(0)
    seen, unseen = rng.dirichlet([0.3] * 3, 30), rng.dirichlet([2] * 3, 20)
    wins = [stats.entropy(u) > stats.entropy(s) for u in unseen for s in seen]
    assert matrix.auroc(seen, unseen) == pytest.approx(np.mean(wins))
    assert matrix.auroc(np.eye(3), np.eye(3)) == 0.5  # all ties


@pytest.mark.filterwarnings("ignore:.*(not bracketed|after 25 steps)")
def test_the_preview_learns_and_pairs_its_scores_by_seed():
    result = blr.figures.run("matrix", quick=True)
    scores = result.data["scores"]
    assert len(scores) == 7
    for method, line in result.data["tuning"].items():
        assert max(scores[method]["log_loss"]) < np.log(7)  # that of guessing
        assert result.statistics["best"][method]["rho"] == line["rho"][np.argmin(line["log_loss"])]
    paired = stats.ttest_rel(scores["EVON"]["auroc"], scores["IVON"]["auroc"])
    interval = result.statistics["differences"]["EVON − IVON"]["auroc"][1:]
    assert interval == pytest.approx(paired.confidence_interval(1 - 0.05 / 7), abs=1e-4)
