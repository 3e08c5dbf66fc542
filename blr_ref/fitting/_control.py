"""Step control for the rule when its expectations need samples.

The noise behind the samples is held fixed, so that the iteration can come to rest and two bounds
can be compared: ρ is halved while a step fails the bound, and regrows after. Rest on one sample
proves little, so a larger one is then drawn. The run has converged if a whole step on that fresh
noise would still barely move q. Otherwise it goes on with the larger sample.
"""

from collections.abc import Callable
from typing import Generic, NamedTuple, Protocol, TypeVar

import numpy as np

from .._base.checks import DomainError
from .._base.types import Array
from ._draws import Draws

_SHORTEST = 2.0**-20  # the least ρ worth trying


class Proposal(Protocol):
    @property
    def distance(self) -> float:
        """How far a step of ρ = 1 would go, in nats."""

    @property
    def change(self) -> Array:
        """What it would do to the precision."""


State = TypeVar("State")
P = TypeVar("P", bound=Proposal)


class Solver(Protocol[State, P]):
    """The estimates and the step, which are all that two solvers differ in."""

    def draw(self, n: int, rng: np.random.Generator) -> Draws: ...

    def begin(self, state: State, draws: Draws) -> tuple[State, float]:
        """The state from which to go on with new draws, and its evidence bound."""

    def propose(self, state: State, draws: Draws) -> P:
        """Estimate the natural gradient."""

    def settled(self, proposal: P, bounds: list[float], draws: Draws) -> bool:
        """Whether q is as near to these draws' fixed point as is worth the work."""

    def advance(
        self, state: State, proposal: P, draws: Draws, bound: float, rho: float
    ) -> tuple[State, float] | None:
        """One step and its bound, or None if that is not good enough beside the old `bound`."""


class Limits(NamedTuple):
    tolerance: float  # nats; an error of ε standard deviations costs ε²/2
    longest: float  # ρ
    regrowth: float  # of ρ, in each step
    enlargement: int  # of the sample, at each rest
    most_draws: int
    steps: int
    budget: float  # draws, summed over steps


class Run(NamedTuple, Generic[State, P]):
    state: State
    draws: Draws
    bounds: list[float]  # after each step
    verdict: P | None  # the short step, not taken, that showed convergence


def settle(
    solver: Solver[State, P],
    state: State,
    draws: Draws,
    rho: float,
    limits: Limits,
    rng: np.random.Generator,
    tick: Callable[[], object],
) -> Run[State, P]:
    """Run the rule until fresh draws agree that q is at rest, or a limit is reached."""
    state, bound = solver.begin(state, draws)
    bounds: list[float] = []
    since, budget, last = 0, limits.budget, None
    try:
        while len(bounds) < limits.steps and budget > 0:
            proposal, recent = solver.propose(state, draws), bounds[since:]
            if solver.settled(proposal, recent, draws) or _stalled(recent, limits.tolerance):
                n = min(limits.enlargement * len(draws.noise), limits.most_draws)
                draws, since, rho = solver.draw(n, rng), len(bounds), max(rho, 0.25)
                state, bound = solver.begin(state, draws)
                proposal = solver.propose(state, draws)
                if proposal.distance < limits.tolerance:
                    return Run(state, draws, bounds, proposal)
            overshot = last is not None and last @ proposal.change < 0  # The precision turns back.
            rho = rho / 2 if overshot else min(limits.regrowth * rho, limits.longest)
            state, bound, rho = back_off(solver, state, proposal, draws, bound, rho)
            last, budget = proposal.change, budget - len(draws.noise)
            bounds.append(bound)
            tick()
    except DomainError:
        pass  # Floating point allows no further step: q stands, and has not converged.
    return Run(state, draws, bounds, None)


def back_off(
    solver: Solver[State, P], state: State, proposal: P, draws: Draws, bound: float, rho: float
) -> tuple[State, float, float]:
    """Take the step, halving ρ while it leaves the family or fails the bound."""
    rho = max(rho, _SHORTEST)
    while rho >= _SHORTEST:
        try:
            if taken := solver.advance(state, proposal, draws, bound, rho):
                return *taken, rho
        except DomainError:
            pass
        rho /= 2
    raise DomainError("no step is short enough.")


def _stalled(bounds: list[float], tolerance: float) -> bool:
    return len(bounds) > 8 and max(bounds[-8:]) < bounds[-9] + tolerance / 20
