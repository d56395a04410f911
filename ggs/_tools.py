"""The public names of the sequence tools, which `ggs` imports when one is first used."""

from ggs.bio.counting import spectrum as spectrum
from ggs.bio.io.kmer_files import read_spectrum as read_spectrum
from ggs.bio.kmers import Spectrum as Spectrum
from ggs.bio.motifs import Motif as Motif
from ggs.bio.motifs import Motifs as Motifs
from ggs.bio.motifs import SiteSampler as SiteSampler
from ggs.bio.motifs import find_motifs as find_motifs
from ggs.bio.motifs import read_motifs as read_motifs
from ggs.bio.resequencing.api import resequence as resequence
from ggs.bio.resequencing.result import Resequenced as Resequenced
from ggs.bio.segmentation.api import segment as segment
from ggs.bio.segmentation.result import Segmentation as Segmentation
