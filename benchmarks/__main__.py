import argparse
import importlib
import os
import sys
from pathlib import Path

# Before numpy loads, so that "one thread" holds for every library.
os.environ["OMP_NUM_THREADS"] = os.environ["OPENBLAS_NUM_THREADS"] = "1"
sys.path.append(str(Path(__file__).parents[1] / "tests"))  # for their PostgreSQL

from benchmarks.report import print_table

BENCHMARKS = [
    "engine",
    "sizes",
    "calls",
    "starting",
    "serving",
    "pgvector",
    "queries",
    "scaling",
    "replicas",
    "measures",
    "text",
    "embeddings",
    "questions",
    "files",
    "reuse",
    "audit",
    "isolation",
]
ON_REQUEST = ["interfaces", "huge", "largest", "cluster"]


def main() -> None:
    parser = argparse.ArgumentParser(description="Measure Likewise beside its peers.")
    parser.add_argument("names", nargs="*", metavar="NAME", help=", ".join(BENCHMARKS + ON_REQUEST))
    for name in parser.parse_args().names or BENCHMARKS:
        if name not in BENCHMARKS + ON_REQUEST:
            parser.error(f"there is no benchmark {name}")
        print_table(name, importlib.import_module(f"benchmarks.{name}").run())


if __name__ == "__main__":
    main()
