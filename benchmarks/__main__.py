"""`python -m benchmarks` runs every speed benchmark; `python -m benchmarks NAME [args]` runs one module."""

import argparse
import importlib
import subprocess
import sys
from pathlib import Path

from .harness import machine

FOLDER = Path(__file__).parent
NAMES = sorted(path.stem for path in FOLDER.glob("[!_]*.py") if "def main(" in path.read_text("utf-8"))


def run_one(name: str, arguments: list[str]) -> None:
    sys.argv = [f"python -m benchmarks {name}", *arguments]
    importlib.import_module(f"benchmarks.{name}").main()


def run_speed_benchmarks() -> None:
    """Each gets a process of its own, so that none inherits another's virtual machine, threads or memory."""
    print(machine(), flush=True)
    failed = []
    for name in (name for name in NAMES if name.endswith("_speed")):
        print(f"\n## {name}\n", flush=True)
        if subprocess.run([sys.executable, "-m", "benchmarks", name], cwd=FOLDER.parent).returncode:
            failed.append(name)
    if failed:
        sys.exit(f"Failed: {', '.join(failed)}")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
    parser.add_argument("name", nargs="?", choices=NAMES)
    parser.add_argument("arguments", nargs=argparse.REMAINDER)
    options = parser.parse_args()
    if options.name:
        run_one(options.name, options.arguments)
    else:
        run_speed_benchmarks()
