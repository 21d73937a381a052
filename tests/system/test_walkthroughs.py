"""The pages that a reader follows step by step are followed here.

An `sh` block is typed into one bash, and a `text` block lists lines that the block before it prints, with ... for any
text. A `sql`, `java` or `python` block begins with a file's name, and is saved as that file. A `console` block is a visit
to the shell.
"""

import os
import re
import shlex
import signal
import subprocess
from contextlib import closing

import pytest

from devkit import kafka, programs
from devkit.paths import BUILD, MILLRACE, ROOT
from devkit.processes import free_port
from devkit.terminal import PROMPT, Terminal

DONE = "the block is done"


@pytest.fixture
def environment(tmp_path):
    """Its `millrace` gives the servers free ports."""
    rest, rpc = free_port(), free_port()
    (program := tmp_path / "millrace").write_text(f"""#!/bin/sh
        case $1 in
          jobmanager) set -- "$@" --rest-port {rest} --rpc-port {rpc} ;;
          taskmanager) set -- "$@" --jobmanager 127.0.0.1:{rpc} --data-dir worker ;;
          submit | jobs) export MILLRACE_JOBMANAGER=127.0.0.1:{rest} ;;
        esac
        exec {MILLRACE} "$@"
    """)
    program.chmod(0o755)
    (tmp_path / "kcat").symlink_to(programs.program("readers", "kcat"))
    return os.environ | {"PATH": f"{tmp_path}:{os.environ['PATH']}", "XDG_STATE_HOME": str(tmp_path)}


def visit_shell(block, environment, folder):
    command, typed, *shown = block.splitlines()
    with closing(Terminal(shlex.split(command.removeprefix("$ ")), environment, folder)) as shell:
        shell.wait_for(PROMPT)
        shell.type(typed.removeprefix(PROMPT) + "\r")
        shell.wait_for(*shown)


def follow(page, environment, folder):
    """Returns how many blocks of output it has compared."""
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    bash = subprocess.Popen(
        ["timeout", "180", "bash", "-eo", "pipefail"], cwd=folder, env=environment, start_new_session=True, **pipes
    )
    printed, compared = "", 0
    try:
        for kind, block in re.findall(r"^```(\w+)\n(.*?)^```", page, re.M | re.S):
            if kind in ("sql", "java", "python"):
                (folder / block.split()[1]).write_text(block)
            elif kind == "console":
                visit_shell(block, environment, folder)
            elif kind == "text":
                lines = [re.escape(line).replace(re.escape("..."), ".*") for line in block.splitlines()]
                assert re.search("^" + r"\n(.*\n)*?".join(lines) + "$", printed, re.M), printed
                compared += 1
            else:
                print(f"{block}echo {DONE}", file=bash.stdin, flush=True)
                printed = ""
                while (line := bash.stdout.readline()) != DONE + "\n":
                    assert line, f"it stopped in:\n{block}{printed}"
                    printed += line
    finally:
        os.killpg(bash.pid, signal.SIGKILL)
        bash.communicate()
    return compared


def test_the_tutorial(brokers, environment, tmp_path):
    page = (ROOT / "docs/tutorial.md").read_text().replace("localhost:9092", brokers)
    for topic in "mill-orders", "mill-revenue":
        page = page.replace(topic, kafka.create_topic(brokers, 1))
    assert follow(page, environment, tmp_path) == 4


def test_the_guide_to_moving_from_flink(environment, tmp_path):
    assert follow((ROOT / "docs/moving-from-flink.md").read_text().split("## 3.")[0], environment, tmp_path) == 1


def test_the_page_on_java(environment, tmp_path):
    environment |= {"MILLRACE_HOME": str(BUILD), "PATH": f"{environment['JAVA_HOME']}/bin:{environment['PATH']}"}
    assert follow((ROOT / "docs/java.md").read_text(), environment, tmp_path) == 2


def test_the_page_on_python(environment, tmp_path):
    environment |= {"PYTHONPATH": str(BUILD / "lib/millrace/python")}
    assert follow((ROOT / "docs/python.md").read_text(), environment, tmp_path) == 2
