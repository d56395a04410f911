"""Gradient-free MCMC for densities, graphs and spaces of varying dimension."""

try:
    from ggs._core import Target as _Target  # noqa: F401
except ModuleNotFoundError as error:
    raise ImportError(
        f"the ggs in {__path__[0]} is a source tree that has not been built: run `make build` "
        "there, or leave that folder to use an installed ggs"
    ) from error

from ggs import datasets as datasets
from ggs.bio.io.kmer_files import read_spectrum as read_spectrum
from ggs.bio.kmers import Spectrum as Spectrum
from ggs.bio.kmers import spectrum as spectrum
from ggs.bio.motifs import Motif as Motif
from ggs.bio.motifs import Motifs as Motifs
from ggs.bio.motifs import SiteSampler as SiteSampler
from ggs.bio.motifs import find_motifs as find_motifs
from ggs.bio.motifs import read_motifs as read_motifs
from ggs.bio.resequencing.api import resequence as resequence
from ggs.bio.resequencing.result import Resequenced as Resequenced
from ggs.bio.segmentation.api import segment as segment
from ggs.bio.segmentation.result import Segmentation as Segmentation
from ggs.checks.invariance import Invariance as Invariance
from ggs.checks.invariance import check_invariance as check_invariance
from ggs.checks.transitions import TransitionMatrix as TransitionMatrix
from ggs.checks.transitions import transition_matrix as transition_matrix
from ggs.components.api import ComponentTrace as ComponentTrace
from ggs.components.api import sample_components as sample_components
from ggs.continuous.adaptive import AdaptiveSliceSampler as AdaptiveSliceSampler
from ggs.continuous.adaptive import sample as sample
from ggs.continuous.slice import ProductSliceSampler as ProductSliceSampler
from ggs.continuous.slice import SliceSampler as SliceSampler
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
from ggs.run.checkpoint import load as load
from ggs.run.options import RunOptions as RunOptions
