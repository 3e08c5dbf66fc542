"""The public interface: its names in groups, their members, and their pages of the manual."""

import inspect
import re
from collections.abc import Iterator
from importlib import import_module
from operator import attrgetter
from typing import Any, NamedTuple

# For each public module, its groups and the source files, or folders, that fill them.
# A name with a dot is shown in this group, and not with its own module.
GROUPS = {
    "blr_ref": {
        "Fitting in one call": "fitting",
        "Families": "families",
        "Models and losses": "linear mlp network loss risk",
        "Open parts": "likelihoods model optimisers algorithms.run",
        "Expectations": "expectations",
        "The rule": "gradients fisher_route steps positive objective learning entries checks",
        "Scoring and comparing": "comparing",
        "Checking your own maths": "verify check",
        "Evidence, noise and norms": "evidence sgd_noise barron",
    },
    "blr_ref.algorithms": {
        "Optimisers": "descent newton sag adam adagrad rmsprop online_newton ivon vadam "
        "result noise",
        "Matrix optimisers": "matrix",
        "Variance reduction": "svrg",
        "Dropout, binary weights and search": "dropout binary evolution",
        "Inference": "conjugate kalman extended_kalman hidden_markov laplace gaussian_mixture cvi "
        "gaussian_process",
        "Beyond exponential families": "multimodal lie_group slang sam",
    },
    "blr_ref.layers": {"Layers": "layers"},
    "blr_ref.equations": {"Binding symbols": "symbols"},
    "blr_ref.datasets": {"Data": "datasets"},
    "blr_ref.rl": {"Reinforcement learning": "rl"},
    "blr_ref.plot": {"Plots": "plot"},
    "blr_ref.figures": {"Figures": "figures"},
    "blr_ref.sklearn": {"Estimators": "sklearn"},
}

# What the reference lists is promised for ever, so a member appears only if it is named here.
MEMBERS = {
    "Approximation": (
        "q names converged elbo log_evidence pareto_k n_evaluations n_gradients doubts "
        "reliable modes mixture entries sample intervals summary to_arviz"
    ),
    "BLRClassifier": "fit predict_proba predict coef_ intercept_ posterior_ classes_",
    "BLRRegressor": "fit predict predict_interval coef_ intercept_ posterior_",
    "Bernoulli": "logits probs signed",
    "Beta": "a b",
    "CartPole": "state step",
    "Categorical": "logits probs",
    "Comparison": (
        "best scores diverged tuning curves predictions kept warnings failures "
        "difference plot to_latex to_markdown"
    ),
    "DiagonalGaussian": "precision covariance std",
    "Dirichlet": "concentration",
    "DomainError": "step last",
    "Draws": "batches noise",
    "ExponentialFamily": (
        "mean natural_params expectation_params with_natural_params with_expectation_params "
        "sufficient_statistics log_partition fisher sample quadrature log_pdf entropy "
        "entropy_gradient kl"
    ),
    "FixedGaussian": "precision covariance std",
    "FigureResult": "settings statistics data draw save",
    "Gamma": "shape rate",
    "Gaussian": "precision covariance std",
    "History": "steps means precisions losses",
    "Layer": "shapes build init forward backward",
    "Likelihood": "value slope bend mean cdf dispersion is_count",
    "Loss": (
        "prior_precision value gradient hessian gauss_newton empirical_fisher per_example_gradients"
    ),
    "MLP": "sizes activation n_params is_weight init __call__",
    "Mixture": "components weights mean covariance log_pdf responsibilities sample",
    "Model": "n_params forward backward init __call__ jacobian is_linear has_kinks",
    "Network": "init __call__",
    "NormalWishart": "location kappa scale dof",
    "Optimiser": "init update curvature per_example per_sample aims_at_posterior averages_by_rho",
    "Posterior": (
        "q elbo converged history model likelihood classes feature_names prior_precision "
        "noise_precision dispersion method predictor "
        "coefficients coefficient_covariance names intervals sample to_arviz "
        "predict predict_label leave_one_out check "
        "summary save load update forget"
    ),
    "Product": "factors",
    "Result": "q history predict is_posterior",
    "Risk": "model likelihood classes n_examples",
    "Uniform": "upper mean entropy log_pdf kl sample quadrature",
}

# Where a name is taught. The first line that holds the name, its source file or its folder counts.
MANUAL = {
    "docs/networks.md": "layers matrix alice",
    "docs/updating.md": "merge fit_shards",
    "docs/saving.md": "load",
    "docs/approximate.md": "density",
    "docs/fit.md": "fitting",
    "docs/own-parts.md": "Likelihood Model Optimiser algorithms.run check_loss",
    "docs/new-family.md": "ExponentialFamily check_family natural_gradient_via_fisher",
    "docs/equations.md": "equations",
    "docs/compare.md": "comparing",
    "docs/optimisers.md": "optimisers result Draws DomainError",
    "docs/algorithms.md": "algorithms families",
    "docs/tutorial.md": "rule problems",
    "derivations/37-evidence.md": "evidence",
    "derivations/38-sgd-noise.md": "sgd_noise",
    "derivations/39-minimum-norm.md": "barron",
    "docs/noisynet.md": "rl",
    "docs/plots.md": "plot two_moons",
    "docs/explore.md": "playground",
    "docs/figures.md": "figures datasets",
    "docs/sklearn.md": "sklearn",
}

# Their constructors are not public.
RETURNED = {"Approximation", "Comparison", "Posterior", "History", "Result", "FigureResult"}


def public(name: str) -> dict[str, Any]:
    """What a module exports, apart from submodules."""
    module = import_module(name)
    names = getattr(module, "__all__", None) or [
        name
        for name, value in vars(module).items()
        if name[0] != "_" and getattr(value, "__module__", None) == module.__name__
    ]
    values = {name: getattr(module, name) for name in names}
    return {name: value for name, value in values.items() if not inspect.ismodule(value)}


def signature(value: Any, *, method: bool = False) -> str:
    """The arguments without annotations, and with functions as defaults shown by name."""
    if inspect.isclass(value) and (issubclass(value, Exception) or inspect.isabstract(value)):
        return ""
    bare = [p.replace(annotation=p.empty) for p in inspect.signature(value).parameters.values()]
    text = str(inspect.Signature(bare[method:]))
    return re.sub(r"<(?:function |class '[\w.]*\.)(\w+)[^>]*>", r"\1", text).replace("'", '"')


class Entry(NamedTuple):
    """A public name, and where the reference shows it."""

    module: str
    group: str
    name: str
    value: Any

    @property
    def path(self) -> str:
        return f"{self.module}.{self.name}"

    @property
    def members(self) -> list[str]:
        return MEMBERS.get(self.name, "").split()

    @property
    def signature(self) -> str:
        return "" if self.name in RETURNED else signature(self.value)

    @property
    def manual(self) -> str:
        for page, keys in MANUAL.items():
            if {self.name, *self.value.__module__.split(".")} & set(keys.split()):
                return page
        raise ValueError(f"no page of the manual holds {self.path}. Add it to MANUAL.")


def entries() -> Iterator[Entry]:
    """Every public name, in the order of the index."""
    moved = set()
    for module, groups in GROUPS.items():
        left = {k: v for k, v in public(module).items() if f"{module}.{k}" not in moved}
        for group, sources in groups.items():
            for source in sources.split():
                if "." in source:
                    moved.add(f"{module}.{source}")
                    yield Entry(module, group, source, attrgetter(source)(import_module(module)))
                for name in sorted(left):
                    if len(groups) == 1 or source in left[name].__module__.split("."):
                        yield Entry(module, group, name, left.pop(name))
        if left:
            raise ValueError(f"no group of {module} holds {sorted(left)}. Add them to GROUPS.")
