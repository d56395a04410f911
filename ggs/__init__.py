"""Gradient-free MCMC for densities, graphs and spaces of varying dimension."""

import importlib as _importlib
import typing as _typing

try:
    from ggs._core import Target as _Target  # noqa: F401
except ModuleNotFoundError as error:
    raise ImportError(
        f"the ggs in {__path__[0]} is a source tree that has not been built: run `make build` "
        "there, or leave that folder to use an installed ggs"
    ) from error

from ggs import datasets as datasets
from ggs._load import load as load
from ggs._options import RunOptions as RunOptions
from ggs.checks.invariance import Invariance as Invariance
from ggs.checks.invariance import check_invariance as check_invariance
from ggs.checks.transitions import TransitionMatrix as TransitionMatrix
from ggs.checks.transitions import transition_matrix as transition_matrix
from ggs.components.api import ComponentTrace as ComponentTrace
from ggs.components.api import sample_components as sample_components
from ggs.continuous.api import sample as sample
from ggs.continuous.kernel import AdaptiveSliceSampler as AdaptiveSliceSampler
from ggs.continuous.posterior import PosteriorTrace as PosteriorTrace
from ggs.continuous.posterior import sample_posterior as sample_posterior
from ggs.continuous.slice import ProductSliceSampler as ProductSliceSampler
from ggs.continuous.slice import SliceSampler as SliceSampler
from ggs.continuous.trace import DensityTrace as DensityTrace
from ggs.errors import CheckpointError as CheckpointError
from ggs.errors import ConvergenceError as ConvergenceError
from ggs.errors import DensityError as DensityError
from ggs.errors import SamplerError as SamplerError
from ggs.generalized.gibbs import Block as Block
from ggs.generalized.gibbs import GibbsSampler as GibbsSampler
from ggs.generalized.metropolis import MetropolisHastings as MetropolisHastings
from ggs.generalized.metropolis import ReversibleJump as ReversibleJump
from ggs.generalized.sampler import GeneralizedGibbsSampler as GeneralizedGibbsSampler
from ggs.model.priors import Angle as Angle
from ggs.model.priors import Ordered as Ordered
from ggs.neighborhood.graph import Graph as Graph
from ggs.neighborhood.sampler import NeighborhoodSampler as NeighborhoodSampler
from ggs.neighborhood.spaces import Hypercube as Hypercube
from ggs.neighborhood.spaces import Neighborhood as Neighborhood
from ggs.results.summary import Summary as Summary
from ggs.results.trace import Estimate as Estimate
from ggs.results.trace import Trace as Trace

if _typing.TYPE_CHECKING:
    from ggs._tools import *  # noqa: F403
else:

    def __dir__():
        names = vars(_importlib.import_module("ggs._tools")) | globals()
        return [name for name in names if not name.startswith("_")]

    def __getattr__(name):
        if name == "__all__":
            return __dir__()
        if not name.startswith("_") and name in __dir__():
            return globals().get(name) or getattr(_importlib.import_module("ggs._tools"), name)
        raise AttributeError(f"module 'ggs' has no attribute {name!r}")
