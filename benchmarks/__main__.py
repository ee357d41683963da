"""Run the named benchmarks, or all of them, each in a separate process."""

import subprocess
import sys
from pathlib import Path


def main(names: list[str]) -> None:
    modules = sorted(Path(__file__).parent.glob("[a-z]*.py"))
    known = [path.stem for path in modules if '"__main__"' in path.read_text()]
    if unknown := set(names) - set(known):
        sys.exit(f"no benchmark {', '.join(unknown)}. Choose from: {', '.join(known)}")
    failed = []
    for name in names or known:
        print(f"\n== {name}", flush=True)
        if subprocess.run([sys.executable, "-m", f"benchmarks.{name}"]).returncode:
            failed.append(name)
    if failed:
        sys.exit(f"failed: {', '.join(failed)}")


if __name__ == "__main__":
    main(sys.argv[1:])
