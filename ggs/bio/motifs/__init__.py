"""Motif discovery."""

from ggs.bio.motifs.api import find_motifs as find_motifs
from ggs.bio.motifs.motif import Motif as Motif
from ggs.bio.motifs.motif import Site as Site
from ggs.bio.motifs.result import Motifs as Motifs
from ggs.bio.motifs.sampler import SiteSampler as SiteSampler
from ggs.bio.motifs.sampler import SiteTrace as SiteTrace
