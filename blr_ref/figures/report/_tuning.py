"""The search of `compare`, for agents that have a learning rate and a score to maximise."""

from collections.abc import Callable, Iterable

from blr_ref.comparing import tuning

Arm = tuple[str, float]  # an agent and its learning rate


def tune(
    score: Callable[[list[Arm]], list[float]],
    agents: Iterable[str],
    rates: list[float],
    extensions: int,
) -> dict[str, dict]:
    """Each agent's rates, their scores and the best. Only a grid that needs to grow does so."""

    def losses(arms: list[tuning.Arm]) -> list[float]:
        return [-value for value in score([(agent, setting["rho"]) for agent, setting in arms])]

    grids = dict.fromkeys(agents, [{"rho": rate} for rate in rates])
    return {
        agent: {
            "rates": list(found.by_rho),
            "scores": [-loss for loss in found.by_rho.values()],
            "best": found.best["rho"],
            "bracketed": found.bracketed,
        }
        for agent, found in tuning.tune(losses, grids, extensions, equal=False).items()
    }
