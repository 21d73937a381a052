"""Makes Millrace's packages from the build, and prints the path of each."""

import argparse
import os
import tempfile
from pathlib import Path

from devkit.paths import BUILD
from package.chart import write_chart
from package.debian import write_deb
from package.image import write_image, write_image_files
from package.python_wheel import write_wheel
from package.tree import install, write_symbols, write_tarball

# The images come last, since only they need a right that a user may lack: to be root, or to make a user namespace.
RELEASED = ["tarball", "symbols", "wheel", "deb", "chart", "image", "full-image"]
FOR_DOCKERFILE = ["image-files", "full-image-files"]


def main() -> None:
    parser = argparse.ArgumentParser(prog="./dev package", description=__doc__)
    parser.add_argument("kinds", nargs="*", choices=RELEASED + FOR_DOCKERFILE, help="by default, all but the files")
    parser.add_argument("--output", type=Path, default=BUILD, help="the folder for them")
    arguments = parser.parse_args()
    output = arguments.output.resolve()
    os.umask(0o022)
    output.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix="millrace-package-") as folder:
        tree, symbols = install(Path(folder))
        writers = {
            "tarball": lambda: write_tarball(tree, output),
            "symbols": lambda: write_symbols(symbols, output),
            "wheel": lambda: write_wheel(tree, output),
            "deb": lambda: write_deb(tree, output),
            "chart": lambda: write_chart(output),
            "image": lambda: write_image(tree, output),
            "image-files": lambda: write_image_files(tree, output),
            "full-image": lambda: write_image(tree, output, is_full=True),
            "full-image-files": lambda: write_image_files(tree, output, is_full=True),
        }
        for kind in arguments.kinds or RELEASED:
            print(writers[kind](), flush=True)


if __name__ == "__main__":
    main()
