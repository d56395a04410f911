"""Motif discovery."""

from ggs.bio.motifs.api import find_motifs as find_motifs
from ggs.bio.motifs.database import read_motifs as read_motifs
from ggs.bio.motifs.kernel import SiteSampler as SiteSampler
from ggs.bio.motifs.kernel import SiteTrace as SiteTrace
from ggs.bio.motifs.motif import Motif as Motif
from ggs.bio.motifs.motif import Site as Site
from ggs.bio.motifs.result import Motifs as Motifs
