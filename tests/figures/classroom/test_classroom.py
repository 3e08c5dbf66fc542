import warnings
from types import SimpleNamespace

import numpy as np
import pytest
from matplotlib.figure import Figure
from numpy.testing import assert_allclose

import blr_ref as blr
from blr_ref.figures.classroom import geometry, inference, mixture, positive
from blr_ref.figures.errors import FigureError
from blr_ref.figures.settings import settings_of


def result_of(name, **changes):
    return blr.figures.run(name, quick=True, **changes)


def drawn(panel, result):
    panel.draw(axes := Figure().add_subplot(), result)
    return axes


def test_the_positive_path_ends_in_the_optimal_ellipse_and_draws_without_covariances():
    result = result_of("positive", starts=1, rhos=[0.5])
    m, covariance = (result.data[key]["positive_step"][-1] for key in ("means", "covariances"))
    expected_hessian = [[48 * (m[0] ** 2 + covariance[0][0]) - 15, -2], [-2, 4]]
    assert_allclose(np.linalg.inv(covariance), expected_hessian, rtol=1e-3)
    assert len(drawn(positive.PANELS[0], result).patches) == 4 + 2  # the plain rule has two qs
    del result.data["covariances"]
    assert not drawn(positive.PANELS[0], result).patches


def test_no_failure_is_marked_where_the_plain_rule_finishes():
    result = result_of("positive", start=[1, 1], steps=3, starts=1, rhos=[0.5])
    _, labels = drawn(positive.PANELS[0], result).get_legend_handles_labels()
    assert labels == ["positive step", "plain rule"]


def test_the_discs_count_the_runs_that_find_each_number_of_modes():
    result = SimpleNamespace(
        settings={"sizes": [2, 8], "starts": 3}, statistics={"modes_found": [[1, 2, 2], [4, 4, 4]]}
    )
    counts = {t.get_position(): t.get_text() for t in drawn(mixture.PANELS[3], result).texts}
    assert counts == {(0, 1): "1", (0, 2): "2", (1, 4): "3"}


def test_an_unconverged_fit_is_told_in_the_caption_and_not_by_a_warning():
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        result = result_of("inference", sweeps=2)
    assert "had not converged in 2 sweeps" in inference.PANELS[2].draw(
        Figure().add_subplot(), result
    )


@pytest.mark.parametrize(
    ("study", "name", "value"),
    [
        (geometry, "start", [0, -1]),
        (geometry, "rhos", [0.1]),
        (positive, "start", [1, 2, 3]),
        (mixture, "sizes", [0]),
        (inference, "gap", [50, 500]),
        (inference, "stay", 1.5),
        (inference, "components", 1),
    ],
)
def test_a_bad_setting_is_refused_by_name(study, name, value):
    with pytest.raises(FigureError, match=name):
        settings_of(study.STUDY, changes={name: value})
