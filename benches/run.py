"""Set up the peers in an environment of their own, build hornbeam into it, and compare them.

python benches/run.py [compare | accuracy | extras | memory | cluster | report] [--help]
"""

import os
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
ENVIRONMENT = ROOT / ".venv-bench"


def main() -> None:
    python = ENVIRONMENT / ("Scripts/python.exe" if os.name == "nt" else "bin/python")
    if not python.exists():
        subprocess.run([sys.executable, "-m", "venv", ENVIRONMENT], check=True)
    install = [python, "-m", "pip", "install", "--quiet"]
    subprocess.run([*install, "--upgrade", "-r", ROOT / "benches/requirements.txt"], check=True)
    subprocess.run([*install, "--force-reinstall", "--no-deps", ROOT], check=True)
    arguments = sys.argv[1:]
    script = arguments.pop(0) if arguments and not arguments[0].startswith("-") else "compare"
    sys.exit(subprocess.run([python, ROOT / f"benches/{script}.py", *arguments]).returncode)


if __name__ == "__main__":
    main()
