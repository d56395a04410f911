import os
import sysconfig
from pathlib import Path

import numpy
from Cython.Build import cythonize
from setuptools import Extension, setup

# GGS_CHECKS=1 turns bounds checks on and GGS_SANITIZE=1 adds AddressSanitizer: see the Makefile.
CHECKS = os.environ.get("GGS_CHECKS") == "1"
SANITIZE = ["-fsanitize=address"] if os.environ.get("GGS_SANITIZE") == "1" else []
# Free-threaded Python has no limited API, so it gets a build of its own.
LIMITED = not sysconfig.get_config_var("Py_GIL_DISABLED")

extensions = [
    Extension(
        ".".join(path.with_suffix("").parts),
        [str(path)],
        depends=[str(header) for header in path.parent.glob("*.h")],
        include_dirs=[numpy.get_include(), str(path.parent)],
        library_dirs=[str(Path(numpy.__file__).parent / "random" / "lib")],
        libraries=["npyrandom", "m"],
        define_macros=[("Py_LIMITED_API", "0x030B0000")] if LIMITED else [],
        py_limited_api=LIMITED,
        # Without fused multiply-adds, every vector variant rounds alike.
        extra_compile_args=["-O3", "-ffp-contract=off", "-fno-math-errno", *(SANITIZE or ["-g0"])],
        extra_link_args=SANITIZE,
    )
    for path in sorted(Path("ggs").rglob("*.pyx"))
]

setup(
    ext_modules=cythonize(
        extensions,
        build_dir="build/cython",
        compiler_directives={
            "language_level": 3,
            "boundscheck": CHECKS,
            "initializedcheck": CHECKS,
            "wraparound": False,
            "cdivision": True,
            "auto_pickle": False,
        },
    ),
    options={
        "bdist_wheel": {"py_limited_api": "cp311"} if LIMITED else {},
        "build_ext": {"parallel": os.cpu_count()},
    },
)
