"""What can be chosen, and the classical name and the update formula of each choice."""

from dataclasses import dataclass

MENUS = {
    "method": ("plain rule", "positive rule", "Adam", "IVON"),
    "family": ("fixed", "diagonal", "full"),
    "approximation": ("delta", "one sample", "quadrature"),
}
# An optimiser has made the other two choices already.
OPTIMISERS = {
    "Adam": {"family": "diagonal", "approximation": "delta"},
    "IVON": {"family": "diagonal", "approximation": "one sample"},
}
_NAMES = {
    ("fixed", "delta"): "Gradient descent",
    ("fixed", "one sample"): "Gradient descent with weight noise",
    ("fixed", "quadrature"): "Gradient descent on the smoothed loss",
    ("diagonal", "delta"): "Diagonal online Newton",
    ("diagonal", "one sample"): "Variational online Newton (VON)",
    ("diagonal", "quadrature"): "Mean-field VI",
    ("full", "delta"): "Online Newton",
    ("full", "one sample"): "VON with a full covariance",
    ("full", "quadrature"): "Natural-gradient VI",
}
_OPTIMISER_LINES = {
    "Adam": [
        r"g = \nabla\ell(m)",
        r"u \leftarrow 0.9u + 0.1g,\quad v \leftarrow 0.999v + 0.001g^2",
        r"m \leftarrow m - \rho\,\hat{u}/(\hat{v}^{1/2} + \epsilon)",
    ],
    "IVON": [
        r"\theta \sim q,\quad g = \nabla\ell(\theta),\quad h = s(\theta - m)g",
        r"u \leftarrow 0.9u + 0.1g,\quad p = 0.9s + 0.1h",
        r"s \leftarrow (s + p^2/s)/2,\quad m \leftarrow m - \rho\,\hat{u}/s",
    ],
}


@dataclass(frozen=True)
class Choice:
    """One method. Without a `rho`, `follow` finds one."""

    method: str = "plain rule"
    family: str = "fixed"
    approximation: str = "delta"
    rho: float | None = None


def name(choice: Choice, *, conjugate: bool = False) -> str:
    """The classical algorithm that takes the same steps."""
    usual = _NAMES[choice.family, choice.approximation]
    if choice.method in OPTIMISERS:
        return choice.method
    if choice.family == "fixed":  # No precision is learned, so the two rules agree.
        return usual
    if choice.method == "positive rule":
        return f"{usual}, positive"
    if choice.rho == 1 and choice.approximation == "delta":
        return "Newton's method" if choice.family == "full" else "Diagonal Newton's method"
    exact = conjugate and choice == Choice("plain rule", "full", "quadrature", 1)
    return "Bayes' rule, in one step" if exact else usual


def formula(choice: Choice) -> list[str]:
    """The update of q = N(m, S⁻¹) as lines of TeX, in the order in which they are carried out."""
    if choice.method in OPTIMISERS:
        return _OPTIMISER_LINES[choice.method]
    draw, at = {
        "delta": ("", "{}(m)"),
        "one sample": (r"\theta \sim q,\quad ", r"{}(\theta)"),
        "quadrature": ("", r"\mathbb{{E}}_q[{}(\theta)]"),
    }[choice.approximation]
    g, G = draw + "g = " + at.format(r"\nabla\ell"), at.format(r"\nabla^2\ell")
    mean = r"m \leftarrow m - \rho\,S^{-1}g"
    if choice.family == "fixed":
        return [g, r"S\ \mathrm{stays\ as\ it\ is}", mean]
    both = g + r",\quad G = " + (r"\mathrm{diag}\," if choice.family == "diagonal" else "") + G
    average = r"(1 - \rho)S + \rho\,G"
    if choice.method == "plain rule":
        return [both, rf"S \leftarrow {average}", mean]
    return [both, rf"P = {average},\quad {mean}", r"S \leftarrow (S + PS^{-1}P)/2"]
