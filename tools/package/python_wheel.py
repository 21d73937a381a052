"""The wheel. pip puts the Python package in site-packages, the program in bin/, and the rest beside that folder."""

import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from devkit.paths import ROOT
from package import notices
from package.tree import SUMMARY, VERSION

TAG = "py3-none-manylinux_2_28_x86_64"
# For a program's own functions, and for frames. The command and plain SQL need none of them.
EXTRAS = ["cloudpickle", "pandas", "pyarrow"]


def write_wheel(tree: Path, output: Path) -> Path:
    with tempfile.TemporaryDirectory() as folder:
        data, metadata = (Path(folder) / f"millrace-{VERSION}.{part}" for part in ("data", "dist-info"))
        shutil.copytree(tree, data / "data")
        (data / "data/bin").rename(data / "scripts")
        shutil.copytree(tree / "lib/millrace/python/millrace", Path(folder, "millrace"))
        shutil.copytree(tree / notices.FOLDER, metadata / "licenses")
        shutil.copy(ROOT / "LICENSE", metadata / "licenses")
        (metadata / "METADATA").write_text(
            f"Metadata-Version: 2.1\nName: millrace\nVersion: {VERSION}\nSummary: A {SUMMARY}\nLicense: Apache-2.0\n"
            "Requires-Python: >=3.10\nProvides-Extra: python\n"
            + "".join(f'Requires-Dist: {name}; extra == "python"\n' for name in EXTRAS)
        )
        (metadata / "WHEEL").write_text(
            f"Wheel-Version: 1.0\nGenerator: millrace\nRoot-Is-Purelib: false\nTag: {TAG}\n"
        )
        pack = [sys.executable, "-m", "wheel", "pack", "--dest-dir", str(output), folder]
        subprocess.run(pack, check=True, stdout=subprocess.DEVNULL)
    return output / f"millrace-{VERSION}-{TAG}.whl"
