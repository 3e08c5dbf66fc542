"""The Normal-Wishart in the dimensions that the laws' even grids cannot reach."""

import numpy as np
import pytest
from scipy import stats

import blr_ref as blr
from tests.families import test_laws as laws
from tests.oracles import MEAN, PRECISION, assert_close


@pytest.fixture(params=[2, 3])
def q(request):
    d = request.param
    return blr.NormalWishart(MEAN[:d], kappa=1.5, scale=PRECISION[:d, :d] / 30, dof=6.5)


@pytest.mark.parametrize(
    "law",
    [
        laws.test_mu_is_the_gradient_of_the_log_partition,
        laws.test_fisher_is_the_hessian_of_the_log_partition,
        laws.test_coordinates_are_minimal,
        laws.test_entropy_gradient_is_the_gradient_in_mu,
        laws.test_kl_is_half_the_fisher_form_to_second_order,
        laws.test_samples_have_the_right_statistics,
    ],
)
def test_the_laws_that_need_no_grid_hold(q, law):
    law(q)


def test_lambda_and_mu_round_trip(q):
    laws.test_lambda_and_mu_round_trip(q, 0)


def test_density_agrees_with_scipy(q):
    d = q.location.size
    for point in q.sample(5, 0):
        lower = np.zeros((d, d))
        lower[np.tril_indices(d)] = point[d:]
        S = lower + np.tril(lower, -1).T
        normal = stats.multivariate_normal.logpdf(point[:d], q.location, np.linalg.inv(q.kappa * S))
        assert_close(q.log_pdf(point), normal + stats.wishart.logpdf(S, q.dof, q.scale), 1e-12)
