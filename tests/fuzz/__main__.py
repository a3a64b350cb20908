"""`python -m tests.fuzz TARGET SECONDS [libFuzzer options]`, with the `fuzz` extra installed."""

import os
import sys
import tempfile
from pathlib import Path
from types import FunctionType


def main():
    name, seconds, *options = sys.argv[1:]
    with tempfile.TemporaryDirectory() as folder:
        # A cache of their own, since numba's does not tell checked kernels from unchecked ones.
        os.environ.update(NUMBA_BOUNDSCHECK="1", NUMBA_CACHE_DIR=f"{folder}/kernels")
        import atheris

        from tests.fuzz.targets import TARGETS

        target, seeds = TARGETS[name]
        corpus = Path(folder, "corpus")
        corpus.mkdir()
        for number, seed in enumerate(seeds()):
            (corpus / str(number)).write_bytes(seed)
            target(seed)
        instrument_python_functions(atheris)
        atheris.Setup([name, str(corpus), f"-max_total_time={seconds}", *options], target)
        atheris.Fuzz()


def instrument_python_functions(atheris):
    """All but the kernels and their helpers, whose bytecode numba must still be able to read."""
    for name, module in list(sys.modules.items()):
        if name.startswith("stream_nb"):
            owned = [v for v in vars(module).values() if getattr(v, "__module__", "") == name]
            methods = [m for v in owned if isinstance(v, type) for m in vars(v).values()]
            for function in (*owned, *methods):
                if isinstance(function, FunctionType):
                    atheris.instrument_func(function)


if __name__ == "__main__":
    main()
