"""The licence notices of the conda-forge packages whose files Millrace's packages contain."""

import json
import shutil
from collections.abc import Iterable
from pathlib import Path
from typing import Any

FOLDER = "share/doc/millrace/licenses"


def records(environment: Path) -> dict[str, Any]:
    installed = (json.loads(path.read_text()) for path in (environment / "conda-meta").glob("*.json"))
    return {record["name"]: record for record in installed}


def owners(environment: Path, files: Iterable[Path]) -> set[str]:
    """The names of the packages that installed the files."""
    owner_of = {file: name for name, record in records(environment).items() for file in record["files"]}
    return {owner_of[str(file.relative_to(environment.resolve()))] for file in files}


def texts_of(record: dict[str, Any]) -> list[Path]:
    """GCC's libraries install their licence texts, and the others keep them among their metadata."""
    unpacked = Path(record["extracted_package_dir"])
    return [path for path in (unpacked / "info/licenses", unpacked / "share/licenses") if path.is_dir()]


def write(environment: Path, packages: Iterable[str], folder: Path) -> None:
    """Gives each package a folder with its licence texts, and a file that says what it is and where its source is."""
    installed = records(environment)
    for name in packages:
        unpacked = Path(installed[name]["extracted_package_dir"])
        texts = texts_of(installed[name])
        if not texts:
            raise RuntimeError(f"the package {name} has no licence text, and so cannot be bundled")
        shutil.copytree(texts[0], folder / name, dirs_exist_ok=True, copy_function=shutil.copyfile)
        index, about = (json.loads((unpacked / "info" / file).read_text()) for file in ("index.json", "about.json"))
        home = about.get("home") or about.get("homepage")
        (folder / name / "ABOUT").write_text(
            f"{name} {index['version']}, conda-forge's build {index['build']}\n"
            f"Licence: {index['license']}\n"
            f"Source: {home}\n"
        )
