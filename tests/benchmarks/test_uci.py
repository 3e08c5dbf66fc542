"""The scripts for the UCI tables, on synthetic data."""

import importlib
import io
from pathlib import Path

import numpy as np
import pytest
from scipy import stats

from benchmarks import uci

NOISE, TEST_ROWS = 2.0, np.arange(0, 320, 8)


@pytest.fixture
def data():
    rng = np.random.default_rng(0)
    X = np.column_stack([rng.normal(5, 3, (320, 2)), np.ones(320)])
    return X, rng.normal(100 + 3 * X[:, 0] - X[:, 1], NOISE)


def protocol(method="Vadam", trials=4, folds=1):
    return uci.Protocol(method, 32, 2, trials, folds, seed=0)


@pytest.mark.parametrize("method", uci.METHODS)
def test_test_rows_cannot_influence_the_choice(data, method, monkeypatch):
    X, y = data
    scores, fit = [], uci.fit_and_score
    monkeypatch.setattr(uci, "fit_and_score", lambda *a: scores.append(fit(*a)) or scores[-1])
    choice, score = uci.evaluate(X, y, TEST_ROWS, protocol(method))
    X[TEST_ROWS], y[TEST_ROWS] = 50.0, -1000.0
    spoiled_choice, spoiled_score = uci.evaluate(X, y, TEST_ROWS, protocol(method))
    assert spoiled_choice == choice
    assert scores[:4] == scores[5:9]
    assert score.rmse < 2 * NOISE and spoiled_score.rmse > 100


def test_scores_are_in_the_units_of_the_target(data):
    X, y = data
    a, b = (uci.fit_and_score(X, t, TEST_ROWS, protocol(), uci.FIRST) for t in (y, 8 * y))
    assert b == pytest.approx((8 * a.rmse, a.log_likelihood - np.log(8)))


def test_held_out_rows_do_not_reach_the_fit(data, monkeypatch):
    X, y = data
    monkeypatch.setattr(uci, "score", lambda predictions, y, variance: (predictions, variance))
    predictions, variance = uci.fit_and_score(X, y, TEST_ROWS, protocol(), uci.FIRST)
    assert variance == pytest.approx(np.delete(y, TEST_ROWS).var() / np.exp(uci.FIRST.noise))
    X[TEST_ROWS[0]], y[TEST_ROWS] = 50.0, -1000.0
    spoiled, _ = uci.fit_and_score(X, y, TEST_ROWS, protocol(), uci.FIRST)
    np.testing.assert_allclose(spoiled[:, 1:], predictions[:, 1:])


def test_the_table_gives_means_and_standard_errors_over_splits(monkeypatch):
    scores = iter([uci.Score(1.0, -2.0), uci.Score(2.0, -5.0)])
    monkeypatch.setattr(uci, "evaluate", lambda *arguments: (uci.FIRST, next(scores)))
    *_, row = uci.table({"yacht": (None, None, [[0], [1]])}, ["IVON"], trials=1, folds=1)
    assert row == "| yacht | IVON | 1.50 ± 0.50 | 1.30 ± 0.09 | worse | −3.50 ± 1.50 |"


def test_the_log_likelihood_is_that_of_a_mixture():
    predictions, y = np.array([[0.0, 1.0], [2.0, 5.0]]), np.array([1.0, 0.0])
    expected = np.log(stats.norm.pdf(y, predictions, 2).mean(axis=0)).mean()
    assert uci.score(predictions, y, 4.0) == pytest.approx((4.5**0.5, expected))


def test_the_search_keeps_its_budget_and_finds_a_known_optimum(data, monkeypatch):
    best, calls = uci.Choice(-2.0, 4.0, -2.6), []

    def bowl(X, y, fold, protocol, choice):
        calls.append(choice)
        if choice.rate > -2:
            raise uci.blr.DomainError("diverged")
        return uci.Score(y.std(), -np.sum(np.subtract(choice, best) ** 2))

    monkeypatch.setattr(uci, "fit_and_score", bowl)
    assert uci.search(*data, protocol("IVON", 30, 5))[0] == pytest.approx(best, abs=0.01)
    assert len(set(calls)) == 30 and calls.count(calls[0]) == 5


@pytest.mark.parametrize("rmse, word", [(0.7, "better"), (1.19, "within"), (1.21, "worse")])
def test_the_verdict_allows_two_standard_errors(rmse, word):
    assert uci.verdict(rmse, 1.0, 0.1) == word


def test_the_command_prints_a_row_for_each_method(data, tmp_path, capsys):
    np.savez(tmp_path / "yacht.npz", X=data[0], y=data[1], test_rows=[TEST_ROWS, TEST_ROWS + 1])
    uci.main([str(tmp_path), "--data", "yacht", "--trials", "1"])
    rows = capsys.readouterr().out.splitlines()[2:]
    assert [row.split(" | ")[1] for row in rows] == ["Vadam", "VOGN", "IVON"]
    with pytest.raises(SystemExit):
        uci.main([str(tmp_path)])
    assert "energy.npz" in capsys.readouterr().err


@pytest.fixture
def script(monkeypatch):
    """Import a script as Python runs it, with its own folder on the path."""
    monkeypatch.syspath_prepend(Path(uci.__file__).parent)
    return importlib.import_module


def archive(**changes):
    rng, file = np.random.default_rng(0), io.BytesIO()
    arrays = {"X": rng.normal(size=(40, 2)), "y": np.arange(40) % 2, "test_rows": [[0, 1], [2, 3]]}
    np.savez(file, **arrays | changes)
    return file.getvalue()


def one_array():
    np.save(file := io.BytesIO(), np.ones(3))
    return file.getvalue()


UNUSABLE = {
    "empty": b"",
    "truncated": archive()[:200],
    "one array": one_array(),
    "text": archive(X=np.full((40, 2), "a")),
    "not finite": archive(X=np.full((40, 2), np.nan)),
    "rows out of range": archive(test_rows=[[0], [40]]),
    "no test rows": archive(test_rows=np.zeros((2, 0), int)),
    "no training rows": archive(test_rows=[range(40)] * 2),
}


@pytest.mark.parametrize("name, file", [("uci", "yacht"), ("uci_logistic", "breast_cancer_683")])
@pytest.mark.parametrize("fault", UNUSABLE)
def test_an_unusable_file_is_named_before_any_work(script, name, file, fault, tmp_path, capsys):
    (tmp_path / f"{file}.npz").write_bytes(UNUSABLE[fault])
    with pytest.raises(SystemExit, match="2"):
        script(name).main([str(tmp_path)])
    printed = capsys.readouterr()
    assert f"{file}.npz" in printed.err and not printed.out


def test_the_logistic_script_prints_the_loss_of_a_coin(script, tmp_path, capsys):
    # With blank columns and balanced labels, every prediction is a coin's.
    (tmp_path / "breast_cancer_683.npz").write_bytes(archive(X=np.zeros((40, 2))))
    script("uci_logistic").main([str(tmp_path)])
    assert capsys.readouterr().out.count(f"| {np.log(2):.5f} |") == 2
