"""Regenerate docs/api.md from the code: python -m tests.api_reference"""

import inspect
import re
from importlib import import_module
from operator import attrgetter
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
PAGE = ROOT / "docs" / "api.md"

# For each public module, its groups and the source files, or folders, that fill them.
# A name with a dot is shown in this group, and not with its own module.
GROUPS = {
    "blr_ref": {
        "Fitting in one call": "fitting",
        "Families": "families",
        "Models and losses": "linear mlp loss risk",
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
        "Variance reduction": "svrg",
        "Dropout, binary weights and search": "dropout binary evolution",
        "Inference": "conjugate kalman extended_kalman hidden_markov laplace gaussian_mixture cvi "
        "gaussian_process",
        "Beyond exponential families": "multimodal lie_group slang sam",
    },
    "blr_ref.equations": {"Binding symbols": "symbols"},
    "blr_ref.datasets": {"Data": "datasets"},
    "blr_ref.rl": {"Reinforcement learning": "rl"},
    "blr_ref.plot": {"Plots": "plot"},
    "blr_ref.figures": {"Figures": "figures"},
    "blr_ref.sklearn": {"Estimators": "sklearn"},
}

# What the page lists is promised for ever, so a member appears only if it is named here.
MEMBERS = {
    "Approximation": (
        "q names converged elbo log_evidence pareto_k n_evaluations n_gradients doubts "
        "reliable modes mixture entries sample intervals summary to_arviz"
    ),
    "BLRClassifier": "fit predict_proba predict coef_ intercept_",
    "BLRRegressor": "fit predict predict_interval coef_ intercept_",
    "Bernoulli": "logits probs signed",
    "Beta": "a b",
    "CartPole": "state step",
    "Categorical": "logits probs",
    "Comparison": "difference plot to_latex to_markdown",
    "DiagonalGaussian": "precision covariance std",
    "Dirichlet": "concentration",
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
    "Likelihood": "value slope bend",
    "Loss": (
        "prior_precision value gradient hessian gauss_newton empirical_fisher per_example_gradients"
    ),
    "MLP": "sizes activation n_params is_weight init __call__",
    "Mixture": "components weights mean covariance log_pdf responsibilities sample",
    "Model": "n_params forward backward init __call__ jacobian is_linear",
    "NormalWishart": "location kappa scale dof",
    "Optimiser": "init update curvature per_example",
    "Posterior": (
        "q elbo converged history model likelihood classes feature_names prior_precision "
        "noise_precision dispersion method predictor "
        "coefficients coefficient_covariance names intervals sample to_arviz "
        "predict predict_label leave_one_out "
        "summary save load update forget"
    ),
    "Product": "factors",
    "Result": "q history predict is_posterior",
    "Risk": "model likelihood classes n_examples",
    "Uniform": "upper mean entropy log_pdf kl sample quadrature",
}

HEAD = """\
# API reference

Every public name, with a link to its source. `help(name)` gives its full description.
A class's methods and properties follow it; inherited ones are listed under the public base class.
A class shown without a signature is not for you to construct, though you may
[subclass the open parts](own-parts.md).

What this page lists keeps working in later releases, under the names given here. Any other name or
member is private, with or without an underscore. Module paths, pickles and random streams are not
promised: a seed repeats its results on one version, and [`save`](saving.md) writes files that last.

`python -m tests.api_reference` writes this page, and a test fails when it is stale.
"""


# Their constructors are not public.
RETURNED = {"Approximation", "Comparison", "Posterior", "History", "Result", "FigureResult"}


def public(module):
    """What a module exports, apart from submodules."""
    module = import_module(module)
    names = getattr(module, "__all__", None) or [
        name
        for name, value in vars(module).items()
        if name[0] != "_" and getattr(value, "__module__", None) == module.__name__
    ]
    values = {name: getattr(module, name) for name in names}
    return {name: value for name, value in values.items() if not inspect.ismodule(value)}


def signature(value, *, method=False):
    """The arguments without annotations, and with functions as defaults shown by name."""
    if inspect.isclass(value) and (issubclass(value, Exception) or inspect.isabstract(value)):
        return ""
    bare = [p.replace(annotation=p.empty) for p in inspect.signature(value).parameters.values()]
    text = str(inspect.Signature(bare[method:]))
    return re.sub(r"<function (\w+) at \w+>", r"\1", text).replace("'", '"')


def purpose(value):
    """The docstring's first paragraph, safe in a Markdown table."""
    text = " ".join((inspect.getdoc(value) or "").split("\n\n")[0].split()).replace("``", "`")
    parts = text.split("`")
    parts[::2] = [re.sub(r"([*<\[$])", r"\\\1", part) for part in parts[::2]]
    return "`".join(parts).replace("|", r"\|")


def member(cls, name):
    """A method with its arguments, or the bare name of a property or an attribute."""
    declared = {key for base in cls.__mro__ for key in inspect.get_annotations(base)}
    if name not in declared and not hasattr(cls, name):
        raise ValueError(f"{cls.__name__}.{name} is promised, but does not exist.")
    value = getattr(cls, name, None)
    if not inspect.isroutine(value) or inspect.ismethoddescriptor(value):
        return f"`.{name}`"
    unbound = inspect.isfunction(inspect.getattr_static(cls, name))
    return f"`.{name}{signature(value, method=unbound)}`"


def row(name, value, exported):
    if not purpose(value):
        raise ValueError(f"{name} is public, but has no docstring.")
    file = Path(inspect.getfile(import_module(value.__module__)))
    path = "/".join(file.parts[-(value.__module__.count(".") + 1 + (file.stem == "__init__")) :])
    arguments, text = "" if name in RETURNED else signature(value), purpose(value)
    if inspect.isclass(value):
        bases = [base.__name__ for base in value.__mro__[1:] if base in exported]
        text += f" Extends `{bases[0]}`." if bases else ""
        own = [member(value, each) for each in MEMBERS.get(name, "").split()]
        text += f"<br>{', '.join(own)}" if own else ""
    return f"| [`{name}`](../{path}) | {arguments and f'`{arguments}`'} | {text} |"


def render():
    lines, moved = [HEAD], set()
    for module, groups in GROUPS.items():
        left = {k: v for k, v in public(module).items() if f"{module}.{k}" not in moved}
        exported = list(left.values())
        lines.append(f"## `{module}`\n")
        for title, sources in groups.items():
            lines += [f"### {title}\n"] * (len(groups) > 1)
            lines += ["| Name | Signature | Purpose |", "| --- | --- | --- |"]
            for source in sources.split():
                if "." in source:
                    moved.add(f"{module}.{source}")
                    lines.append(row(source, attrgetter(source)(import_module(module)), exported))
                for name in sorted(left):
                    if len(groups) == 1 or source in left[name].__module__.split("."):
                        lines.append(row(name, left.pop(name), exported))
            lines.append("")
        if left:
            raise ValueError(f"no group of {module} holds {sorted(left)}. Add them to GROUPS.")
    return "\n".join(lines)


if __name__ == "__main__":
    PAGE.write_text(render(), encoding="utf-8")
