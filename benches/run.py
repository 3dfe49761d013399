"""Set up the peers in an environment of their own, build hornbeam into it, and compare them.

python benches/run.py [compare | accuracy | extras | cluster | report] [--help]
"""

import os
import shutil
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
ENVIRONMENT = ROOT / ".venv-bench"
# On older versions pip installs older and slower peers.
IS_RECENT = "import sys; sys.exit(sys.version_info < (3, 12))"


def recent_python() -> str:
    on_path = (shutil.which(f"python3.{minor}") for minor in (13, 12, 14))
    from_pyenv = sorted(Path.home().glob(".pyenv/versions/3.1*/bin/python"), reverse=True)
    for python in filter(None, [sys.executable, *on_path, *from_pyenv]):
        if subprocess.run([python, "-c", IS_RECENT], capture_output=True).returncode == 0:
            return str(python)
    sys.exit("The current peers need Python 3.12 or later; run this script with one.")


def main() -> None:
    python = ENVIRONMENT / ("Scripts/python.exe" if os.name == "nt" else "bin/python")
    if not python.exists():
        subprocess.run([recent_python(), "-m", "venv", ENVIRONMENT], check=True)
    install = [python, "-m", "pip", "install", "--quiet"]
    subprocess.run([*install, "--upgrade", "-r", ROOT / "benches/requirements.txt"], check=True)
    subprocess.run([*install, "--force-reinstall", "--no-deps", ROOT], check=True)
    arguments = sys.argv[1:]
    script = arguments.pop(0) if arguments and not arguments[0].startswith("-") else "compare"
    sys.exit(subprocess.run([python, ROOT / f"benches/{script}.py", *arguments]).returncode)


if __name__ == "__main__":
    main()
