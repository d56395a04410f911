"""Models with an unknown number of components, sampled with the max-based s-function."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any, Unpack

from numpy.typing import ArrayLike

from ggs.components.kernel import ComponentKernel
from ggs.components.model import ComponentModel
from ggs.components.trace import ComponentTrace as ComponentTrace
from ggs.run.options import RunOptions
from ggs.run.runner import run


def sample_components(
    log_likelihood: Any,
    component: Mapping[str, Any],
    count: Any,
    shared: Mapping[str, Any] | None = None,
    *,
    x0: tuple[ArrayLike, ArrayLike] | None = None,
    **options: Unpack[RunOptions],
) -> ComponentTrace:
    """Sample the number of a model's components together with their parameters.

    The warm-up searches for narrow signals and rival modes, and tunes every move.

    Parameters
    ----------
    log_likelihood
        A function of ``(components, shared)``, float arrays of shapes (k, d) and (m,), where k
        may be 0 and the rows are not sorted. Python or numba ``njit``; or a ``LowLevelCallable``
        ``double (int n, double *x)``, where x is the shared parameters and then the rows.
    component
        The prior of each of a component's d parameters, by name, in the order of the columns:
        SciPy distributions, continuous or discrete. Components are independent under the prior.
    count
        The prior of k: a discrete SciPy distribution, or a number to hold k fixed.
    shared
        The priors of the m parameters that belong to no component.
    x0
        ``(components, shared)`` at which to start. By default, draws from the priors.
    **options
        See `RunOptions`.

    Returns
    -------
    ComponentTrace
        With ``count``, ``components``, ``count_posterior()``, ``bayes_factor()`` and
        ``log_evidence()``.

    Raises
    ------
    DensityError
        If the likelihood is +inf, random, or NaN beside the mass; if no start is found; or if the
        posterior is improper.
    ConvergenceError
        If the chains do not agree within the budget.

    Examples
    --------
    >>> from scipy import stats
    >>> def log_likelihood(components, shared):
    ...     return -0.5 * ((components.sum() - 10) / 0.1) ** 2
    >>> trace = sample_components(log_likelihood, {"mass": stats.gamma(8)}, stats.poisson(2), rng=0)
    >>> trace.count_posterior()[1].value > 0.5
    True
    """
    model = ComponentModel(log_likelihood, component, count, {} if shared is None else shared)
    precise = options.get("ess") is None and options.get("max_draws") is None
    trace = run(ComponentKernel(model, precise_counts=precise), x0, options)
    assert isinstance(trace, ComponentTrace)
    return trace
