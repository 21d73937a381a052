"""The Debian package: the tree under /usr, and two services."""

import shutil
import subprocess
import tempfile
from pathlib import Path

from devkit.paths import ROOT
from devkit.programs import program
from package.tree import SUMMARY, VERSION

SOURCES = ROOT / "deploy/debian"


def write_deb(tree: Path, output: Path) -> Path:
    with tempfile.TemporaryDirectory() as folder:
        root = Path(folder) / "root"
        shutil.copytree(tree, root / "usr")
        for subfolder in ("usr/lib/systemd/system", "etc/default"):
            (root / subfolder).mkdir(parents=True)
        for unit in SOURCES.glob("*.service"):
            shutil.copyfile(unit, root / "usr/lib/systemd/system" / unit.name)
        shutil.copyfile(SOURCES / "default", root / "etc/default/millrace")
        (root / "etc/default/millrace").chmod(0o600)  # It holds the token.
        settings = {
            "INSTALLED_DIRECTORIES": f"{root};/",
            "PACKAGING_INSTALL_PREFIX": "/",
            "PACKAGE_NAME": "millrace",
            "PACKAGE_FILE_NAME": "millrace",
            "PACKAGE_VERSION": VERSION,
            "PACKAGE_CONTACT": "The Millrace project",
            "PACKAGE_DESCRIPTION_SUMMARY": SUMMARY,
            "PACKAGE_DESCRIPTION": "One program is the shell, the job manager and the task manager.\n"
            "The package also has the C++ headers and library.",
            "DEBIAN_FILE_NAME": "millrace.deb",
            "DEBIAN_COMPRESSION_TYPE": "gzip",  # Debian 10 and 11 cannot read zstd.
            "DEBIAN_PACKAGE_ARCHITECTURE": "amd64",
            "DEBIAN_PACKAGE_SECTION": "database",
            "DEBIAN_PACKAGE_DEPENDS": "libc6 (>= 2.28), ca-certificates, tzdata",
            "DEBIAN_PACKAGE_CONTROL_EXTRA": ";".join(
                str(SOURCES / name) for name in ("conffiles", "postinst", "prerm")
            ),
            "DEBIAN_PACKAGE_CONTROL_STRICT_PERMISSION": "ON",
        }
        definitions = [f"-DCPACK_{name}={value}" for name, value in settings.items()]
        pack = [program("tools", "cpack"), "-G", "DEB", *definitions]
        subprocess.run(pack, check=True, cwd=folder, stdout=subprocess.DEVNULL)
        return Path(shutil.move(Path(folder) / "millrace.deb", output / f"millrace_{VERSION}_amd64.deb"))
