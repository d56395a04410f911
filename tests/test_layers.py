import re
from pathlib import Path

import ggs

LAYERS = ["_core", "chains", "samplers", "bio", "cli"]


def test_imports_run_one_way():
    root, upward = Path(ggs.__file__).parent, []
    for rank, layer in enumerate(LAYERS):
        sources = [*root.glob(f"{layer}/**/*.py"), *root.glob(f"{layer}/**/*.pyx")]
        for source in sources or [root / f"{layer}.pyx"]:
            pattern = r"^\s*(?:from|c?import) ggs(?:\.| import )(\w+)"
            for name in re.findall(pattern, source.read_text(), re.MULTILINE):
                if name in LAYERS[rank + 1 :]:
                    upward.append(f"{source.name} imports {name}")
    assert upward == []
