"""The objective that the rule descends (the report, eq. 2)."""

from .._base import checks
from ..families.base import ExponentialFamily
from ..problems.loss import Loss, check_fits, finite
from .expectations import Expectation, check_expectation


def bayes_objective(
    q: ExponentialFamily, loss: Loss, *, expectation: Expectation, temperature: float = 1.0
) -> float:
    """Compute L(q) = E_q[ℓ] − τ H(q).

    At τ = 1, −L bounds log ∫ exp(−ℓ) from below, with equality if q ∝ exp(−ℓ).

    Returns
    -------
    float, L(q), the negative of the ELBO at τ = 1

    Examples
    --------
    >>> from blr_ref import Gaussian, Loss, gauss_hermite
    >>> q, bowl = Gaussian([0.0], precision=1.0), Loss(lambda t: t**2 / 2)
    >>> round(bayes_objective(q, bowl, expectation=gauss_hermite(5)), 6)  # −log √(2π)
    -0.918939
    """
    checks.instance("q", q, ExponentialFamily, "an exponential family")
    check_fits(loss, "q", q.mean.size)
    check_expectation(expectation)
    expected = sum(w @ finite("value", loss.values(thetas)) for thetas, w in expectation(q))
    return float(expected - checks.non_negative("temperature", temperature) * q.entropy())
