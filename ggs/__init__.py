"""Gradient-free MCMC for densities, graphs and spaces of varying dimension."""

try:
    from ggs._core import Target as _Target  # noqa: F401
except ModuleNotFoundError as error:
    raise ImportError(
        f"the ggs in {__path__[0]} is a source tree that has not been built: run `make build` "
        "there, or leave that folder to use an installed ggs"
    ) from error

from ggs import datasets as datasets
from ggs.bio.kmer_files import read_spectrum as read_spectrum
from ggs.bio.kmers import Spectrum as Spectrum
from ggs.bio.kmers import spectrum as spectrum
from ggs.bio.motifs import Motif as Motif
from ggs.bio.motifs import Motifs as Motifs
from ggs.bio.motifs import SiteSampler as SiteSampler
from ggs.bio.motifs import find_motifs as find_motifs
from ggs.bio.resequencing.api import resequence as resequence
from ggs.bio.resequencing.result import Resequenced as Resequenced
from ggs.bio.segmentation.api import segment as segment
from ggs.bio.segmentation.result import Segmentation as Segmentation
from ggs.chains.checkpoint import load as load
from ggs.chains.options import RunOptions as RunOptions
from ggs.chains.summary import Summary as Summary
from ggs.chains.trace import Estimate as Estimate
from ggs.chains.trace import Trace as Trace
from ggs.errors import CheckpointError as CheckpointError
from ggs.errors import ConvergenceError as ConvergenceError
from ggs.errors import DensityError as DensityError
from ggs.errors import SamplerError as SamplerError
from ggs.samplers.adaptive import AdaptiveSliceSampler as AdaptiveSliceSampler
from ggs.samplers.adaptive import sample as sample
from ggs.samplers.classic import Block as Block
from ggs.samplers.classic import GibbsSampler as GibbsSampler
from ggs.samplers.classic import MetropolisHastings as MetropolisHastings
from ggs.samplers.classic import ReversibleJump as ReversibleJump
from ggs.samplers.components import ComponentTrace as ComponentTrace
from ggs.samplers.components import sample_components as sample_components
from ggs.samplers.generalized import GeneralizedGibbsSampler as GeneralizedGibbsSampler
from ggs.samplers.graph import Graph as Graph
from ggs.samplers.invariance import Invariance as Invariance
from ggs.samplers.invariance import check_invariance as check_invariance
from ggs.samplers.neighborhood import NeighborhoodSampler as NeighborhoodSampler
from ggs.samplers.slice import ProductSliceSampler as ProductSliceSampler
from ggs.samplers.slice import SliceSampler as SliceSampler
from ggs.samplers.spaces import Hypercube as Hypercube
from ggs.samplers.spaces import Neighborhood as Neighborhood
from ggs.samplers.transitions import TransitionMatrix as TransitionMatrix
from ggs.samplers.transitions import transition_matrix as transition_matrix
