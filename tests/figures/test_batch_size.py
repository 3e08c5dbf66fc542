from dataclasses import replace

import numpy as np
import pytest
from matplotlib.figure import Figure

import blr_ref as blr
from blr_ref.figures.settings import settings_of
from blr_ref.figures.smith_le import _network, batch_size
from blr_ref.figures.study import Run

NOT = "not reproduced at this scale"
PROTOCOL = batch_size.SETTINGS["protocol"]
FULL = _network.Task(time=1000.0, width=100)
BATCHES = tuple(2 ** np.arange(0, 10, 0.25))


@pytest.mark.parametrize(("power", "verdict"), [(1.0, "reproduced"), (0.4, NOT), (1.5, NOT)])
def test_a_planted_exponent_is_recovered(power, verdict):
    factors = np.array([1.0, 2.0, 4.0, 8.0])
    curves = 90 - np.log(np.divide(BATCHES, 7 * factors[:, None] ** power)) ** 2
    fit = batch_size.scaling(list(factors), BATCHES, curves + np.arange(5)[:, None, None])
    np.testing.assert_allclose(fit["exponent"], power, atol=0.01)
    np.testing.assert_allclose(fit["best_batch"][0], 7 * factors**power, rtol=0.02)
    assert fit["verdict"] == verdict and fit["peak_is_interior"].all()


def test_a_peak_beyond_the_grid_is_flagged():
    rising = np.broadcast_to(np.log(BATCHES), (3, 2, len(BATCHES)))
    assert not batch_size.scaling([1.0, 2.0], BATCHES, rising)["peak_is_interior"].any()


def test_without_noise_equal_times_give_equal_networks():
    task = batch_size.Task(time=100.0, width=10, n_examples=100, batch=100, rate=0.1, momentum=0.0)

    def loss(**changes):
        return batch_size.train(replace(task, **changes), 0)["test_cross_entropy"]

    assert loss(rate=0.05, momentum=0.5) == pytest.approx(loss(), 0.01)
    assert loss(weight_noise=1e-6) == pytest.approx(loss(), 1e-3)
    assert loss(time=20.0) != pytest.approx(loss(), 0.01)


def test_memorised_labels_do_not_help_on_the_test_images(monkeypatch):
    rng, n = np.random.default_rng(0), 30
    X, y = rng.normal(size=(2 * n, 50)), rng.integers(10, size=2 * n)
    monkeypatch.setattr(_network, "_digits", lambda: (X, y))
    monkeypatch.setattr(_network, "N_TEST", n)
    scores = batch_size.train(batch_size.Task(time=50.0, width=20, n_examples=n, batch=n), 0)
    assert scores["train_accuracy"] == 100
    assert scores["test_accuracy"] < 10 + 4 * 100 * np.sqrt(0.1 * 0.9 / n)


def planted(task, seed):
    """Points for a small batch, unless there is decay; for decay; and for weight noise."""
    small = 0 if task.batch == task.n_examples else 1 if task.decay else 4
    return {"test_accuracy": 80.0 + small + 7 * bool(task.decay) + 2 * bool(task.weight_noise)}


def test_planted_gains_are_recovered(monkeypatch):
    monkeypatch.setattr(batch_size, "train", planted)
    gains = batch_size.gap(PROTOCOL, FULL, Run())[0]["gains"]
    expected = {"small": 4, "weight_noise": 2, "small_decay": 1, "narrowing": 3}
    assert gains == {name: [gain] * 3 for name, gain in expected.items()}


def test_decay_shrinks_each_weight_by_rate_times_decay_whatever_the_number_of_examples():
    for n in (10, 40):
        task = _network.Task(time=0.1, width=3, n_examples=n, batch=n, rate=0.1, momentum=0.0)
        start, plain, decayed = (_network.Network(task, 0) for _ in range(3))
        plain.learn(task)
        decayed.learn(replace(task, decay=0.3))
        shrinkage = 0.1 * 0.3 * start.theta * start.model.is_weight
        np.testing.assert_allclose(plain.theta - decayed.theta, shrinkage, atol=1e-12)


def test_the_evidence_is_that_of_the_dense_gauss_newton_matrix():
    task = _network.Task(time=20.0, width=3, n_examples=12, batch=12, decay=0.05)
    found, network = _network.train_with_evidence(task, 0), _network.Network(task, 0)
    network.learn(task)
    model, theta, X, y = network.model, network.theta, network.X[:12], network.y[:12]
    free, delta = model.is_weight, 12 * 0.05
    G = blr.Risk(model, X, y, likelihood="softmax", prior_precision=delta).gauss_newton(theta)
    log_det = np.linalg.slogdet(G[np.ix_(free, free)] / delta)[1]
    assert found["log_occam_factor"] == pytest.approx(-log_det / 2)
    f = model(theta, X)
    cross_entropy = np.sum(np.log(np.exp(f).sum(axis=1)) - f[range(12), y.astype(int)])
    assert found["cost"] == pytest.approx(cross_entropy + delta * np.sum(theta[free] ** 2) / 2)


def test_arriving_data_goes_on_from_the_last_weights_with_each_stages_batch():
    task = _network.Task(time=5.0, width=3, n_examples=20, batch=20, momentum=0.0)

    def losses(*arrivals):
        return _network.train_as_data_arrives(replace(task, arrivals=arrivals), 0)[
            "test_cross_entropy"
        ]

    twice_as_long = _network.train(replace(task, time=10.0), 0)["test_cross_entropy"]
    assert losses((20, 20), (20, 20))[1] == pytest.approx(twice_as_long)
    for last in ((20, 5), (40, 20)):
        assert losses((20, 20), last)[1] != pytest.approx(twice_as_long)


def test_each_budget_gets_its_own_planted_exponent(monkeypatch):
    def peaked(task, seed):
        best = 7 * (task.n_examples / 250) ** (100 / task.time)
        return {"test_accuracy": 90 - np.log(task.batch / best) ** 2}

    monkeypatch.setattr(batch_size, "train", peaked)
    p = PROTOCOL | {"seeds": 2, "budgets": [100.0, 400.0], "size_batches": BATCHES}
    fits = batch_size.budgets(p, FULL, Run())[0]["budgets"]
    np.testing.assert_allclose([fit["exponent"][0] for fit in fits], [1, 0.25], atol=0.01)


@pytest.mark.parametrize(
    ("breadth", "elsewhere", "verdict"), [(3, 0, "reproduced"), (3, 5, "partly"), (1, 0, NOT)]
)
def test_the_evidence_agrees_if_breadth_outweighs_cost(monkeypatch, breadth, elsewhere, verdict):
    def weighed(task, seed):
        best = task.batch == 20
        return {
            "test_accuracy": 80.0 + best,
            "cost": 2.0 * best,
            "log_occam_factor": breadth * best + elsewhere * (task.batch == 8),
        }

    monkeypatch.setattr(batch_size, "train_with_evidence", weighed)
    found = batch_size.evidence(PROTOCOL, FULL, Run())[0]["evidence"]
    assert (found["best_by_test"], found["verdict"]) == (20, verdict)


@pytest.mark.parametrize(("penalty", "verdict"), [(1, "reproduced"), (-1, NOT)])
def test_growing_wins_if_a_batch_proportional_to_the_data_is_best(monkeypatch, penalty, verdict):
    def staged(task, seed):
        misses = np.cumsum([batch * 250 != 13 * n for n, batch in task.arrivals])
        return {"test_accuracy": 90.0 - penalty * misses}

    monkeypatch.setattr(batch_size, "train_as_data_arrives", staged)
    found = batch_size.arrival(PROTOCOL, FULL, Run())[0]["arrival"]
    assert (found["batches"], found["verdict"]) == ([13, 26, 52, 104], verdict)


@pytest.mark.parametrize(
    ("name", "value"),
    [("sizes", [250, 2500]), ("rates", [0.1]), ("momentum", 1.0), ("batches", [5, 600])],
)
def test_a_setting_that_cannot_run_is_named(name, value):
    with pytest.raises(ValueError, match=f"protocol.{name} must"):
        settings_of(batch_size.STUDY, changes={"protocol": {name: value}})


def test_the_preview_draws_and_too_much_noise_ruins_training():
    result = blr.figures.run("batch-size", quick=True)
    (slow, fast) = np.mean(result.data["rate"]["test_accuracy"], axis=0)
    assert fast[0] < 50 and min(fast[-1], slow[-1]) > 80
    for panel in batch_size.PANELS:
        caption = panel.draw(axes := Figure().add_subplot(), result)
        assert axes.has_data() and "2 seeds" in caption
