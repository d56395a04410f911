from typing import final

from ggs.components.mixture import Clusters

@final
class Mixture:
    def __init__(self, clusters: Clusters) -> None: ...
