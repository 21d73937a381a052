"""The container image: the tree, glibc, certificate authorities and time zones, and no shell. The full one adds Java
and Python."""

import os
import shutil
import subprocess
import tempfile
from pathlib import Path

from devkit.paths import ROOT
from devkit.programs import environment, program
from package import notices
from package.bundle import GLIBC
from package.tree import VERSION
from toolchain.install import install_into

RUNTIMES = "opt/runtimes"
ONLY_FOR_COMPILING = ["include", "lib/jvm/include", "lib/jvm/jmods", "lib/jvm/demo"]


def add_runtimes(root: Path) -> None:
    install_into("runtimes", root / RUNTIMES, used_at=f"/{RUNTIMES}")
    packages = notices.records(root / RUNTIMES)
    with_texts = [name for name, record in packages.items() if notices.texts_of(record)]
    notices.write(root / RUNTIMES, with_texts, root / "usr/local" / notices.FOLDER)
    for folder in ["conda-meta", *ONLY_FOR_COMPILING]:
        shutil.rmtree(root / RUNTIMES / folder, ignore_errors=True)
    for name in ("java", "python3"):
        (root / "usr/local/bin" / name).symlink_to(f"/{RUNTIMES}/bin/{name}")


def write_image_files(tree: Path, output: Path, is_full: bool = False) -> Path:
    """All that the image holds, for deploy/Dockerfile to copy."""
    root, base = output / "image-files", environment("image")
    shutil.rmtree(root, ignore_errors=True)
    shutil.copytree(tree, root / "usr/local")
    (output / "image-home/millrace").mkdir(parents=True, exist_ok=True)  # Apart, so that it can have its own owner.
    for folder in ("lib64", "etc/ssl/certs", "tmp", "var/tmp"):
        (root / folder).mkdir(parents=True)
    for folder in ("tmp", "var/tmp"):
        (root / folder).chmod(0o1777)
    glibc = base / "x86_64-conda-linux-gnu/sysroot/lib64"
    for library in glibc.iterdir():
        if GLIBC.fullmatch(library.name):
            shutil.copy(library, root / "lib64")
    shutil.copytree(glibc / "gconv", root / "usr/lib64/gconv")
    shutil.copytree(glibc / "locale/C.utf8", root / "usr/lib/locale/C.utf8")
    shutil.copytree(base / "share/zoneinfo", root / "usr/share/zoneinfo")
    shutil.copy(base / "ssl/cacert.pem", root / "etc/ssl/certs/ca-certificates.crt")
    (root / "etc/passwd").write_text("root:x:0:0::/:\nmillrace:x:10001:10001::/var/lib/millrace:\n")
    (root / "etc/group").write_text("root:x:0:\nmillrace:x:10001:\n")
    notices.write(base, ["ca-certificates", "sysroot_linux-64", "tzdata"], root / "usr/local" / notices.FOLDER)
    if is_full:
        add_runtimes(root)
    return root


def buildah(storage: Path, *arguments: str | Path) -> str:
    """Runs with no daemon, keeps its layers in `storage`, and reads none of the machine's settings for containers."""
    containers = environment("containers")
    storage.mkdir(exist_ok=True)
    # buildah looks for its network helper at once, but only a RUN would call it, and the last stage has none.
    (storage / "netavark").write_text("#!/bin/sh\necho 'this build has no network' >&2\nexit 1\n")
    (storage / "netavark").chmod(0o755)
    settings = f'[engine]\nhelper_binaries_dir = ["{storage}"]\n[network]\nnetwork_config_dir = "{storage}/networks"\n'
    (storage / "containers.conf").write_text(settings)
    command = [program("containers", "buildah"), "--storage-driver=vfs", f"--root={storage}/root"]
    command += [f"--runroot={storage}/run", str(arguments[0])]
    command += (
        [f"--signature-policy={containers}/etc/containers/policy.json"] if arguments[0] in ("build", "from") else []
    )
    variables = os.environ | {"CONTAINERS_CONF": f"{storage}/containers.conf", "BUILDAH_ISOLATION": "chroot"}
    return subprocess.check_output([*command, *arguments[1:]], env=variables, text=True).strip()


def write_image(tree: Path, output: Path, is_full: bool = False) -> Path:
    """An archive for `docker load` or `podman load`. The files at hand stand in for the Dockerfile's first stage."""
    tag = f"{VERSION}-full" if is_full else VERSION
    path = output.resolve() / f"millrace-{tag}-image.tar"
    path.unlink(missing_ok=True)
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        (stage := folder / "stage/source/build").mkdir(parents=True)
        write_image_files(tree, stage, is_full)
        buildah(
            folder / "storage",
            "build",
            "--quiet",
            f"--file={ROOT}/deploy/Dockerfile",
            f"--build-context=build={folder}/stage",
            f"--tag=docker-archive:{path}:millrace:{tag}",
            folder / "stage",
        )
    return path
