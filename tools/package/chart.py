"""The Helm chart, and the plain manifests that are rendered from it. `python -m package.chart` writes those again."""

import shutil
import subprocess
import tempfile
from pathlib import Path

from devkit.paths import ROOT
from devkit.programs import program
from package.tree import VERSION

CHART = ROOT / "deploy/helm"
PLAIN_FOLDERS = [ROOT / "deploy/kubernetes/base", ROOT / "deploy/kubernetes/production"]


def helm(*arguments: str | Path) -> str:
    return subprocess.check_output([program("kubernetes", "helm"), *arguments], text=True)


def write_chart(output: Path) -> Path:
    with tempfile.TemporaryDirectory() as folder:
        shutil.copytree(CHART, folder, dirs_exist_ok=True)
        shutil.copy(ROOT / "LICENSE", folder)
        helm("package", folder, f"--destination={output}")
    return output / f"millrace-{VERSION}.tgz"


def plain_manifests(folder: Path) -> str:
    rendered = helm("template", "millrace", CHART, f"--values={folder}/values.yaml")
    return f"# `./dev manifests` writes this file, from deploy/helm and the values.yaml beside it.\n{rendered}"


if __name__ == "__main__":
    for plain in PLAIN_FOLDERS:
        (plain / "manifests.yaml").write_text(plain_manifests(plain))
