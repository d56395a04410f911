"""Motif discovery."""

from ggs.bio.motifs.find import find_motifs as find_motifs
from ggs.bio.motifs.results import Motif as Motif
from ggs.bio.motifs.results import Motifs as Motifs
from ggs.bio.motifs.results import Site as Site
from ggs.bio.motifs.sampler import SiteSampler as SiteSampler
from ggs.bio.motifs.sampler import SiteTrace as SiteTrace
