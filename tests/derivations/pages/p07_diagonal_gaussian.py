import blr_ref as blr
from tests.derivations.pages.p06_fixed_gaussian import setting


def one(rng):
    return setting(rng, blr.DiagonalGaussian, 1)


def general(rng):
    symbols = setting(rng, blr.DiagonalGaussian, 2)
    return symbols | dict(j=2, after=dict(s_j=symbols["s_next"][1], m_j=symbols["m_next"][1]))
