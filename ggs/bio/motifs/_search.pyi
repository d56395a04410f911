import numpy as np
from numpy.typing import NDArray

from ggs.bio.motifs._sites import Alignment
from ggs.bio.motifs.encoded import ScoredSequences

def climb(chain: Alignment, prior: NDArray[np.float64], toll: float, fold: bool) -> None: ...
def ascend(
    chain: Alignment,
    generator: np.random.Generator,
    held: int,
    free: int,
    prior: NDArray[np.float64],
    toll: float,
) -> NDArray[np.float64]: ...
def enriched_words(
    encoded: ScoredSequences, both_strands: bool, half: int, lengths: list[int], keep: int
) -> tuple[NDArray[np.float64], NDArray[np.int32]]: ...
