"""The image, built by buildah and run by runc."""

import os
import re
import shutil
from contextlib import closing

import pytest

from devkit import maven
from devkit.containers import Containers
from devkit.paths import ROOT
from devkit.processes import free_port, is_listening


@pytest.fixture
def containers(request, make_package, tmp_path):
    if os.geteuid() != 0:
        (pytest.fail if os.environ.get("CI") == "true" else pytest.skip)("runc needs root to run the image as its user")
    with closing(Containers(make_package(getattr(request, "param", "image")), tmp_path)) as started:
        yield started
        print(*(server.output() for server in started.servers.values()), sep="\n---\n")


def test_a_cluster_of_containers_runs_a_group_by_on_kafka(containers, group_by):
    rest, rpc = free_port(), free_port()
    manager = containers.start(
        "jobmanager", f"--rest-port={rest}", f"--rpc-port={rpc}", "--data-dir=/var/lib/millrace/shared"
    )
    for _ in range(2):
        containers.start("taskmanager", f"--jobmanager=127.0.0.1:{rpc}", "--slots=1")
    manager.wait_until("the job manager", lambda: is_listening(rest))
    submit = ["submit", f"--jobmanager=127.0.0.1:{rest}", "-o", "csv", "-e"]
    assert containers.run(*submit, "SET 'parallelism.default' = '2';" + group_by.script) == group_by.result
    berlin = "SELECT CONVERT_TZ('2024-07-01 12:00:00', 'UTC', 'Europe/Berlin') AS t, DECODE(x'E9', 'windows-1252') AS e"
    assert containers.run(*submit, berlin) == "op,t,e\n+I,2024-07-01 14:00:00,é\n"

    home = (containers.root / "var/lib/millrace").stat()
    assert (containers.config["User"], home.st_uid) == ("10001:10001", 10001)
    assert (containers.root / "tmp").stat().st_mode & 0o1777 == 0o1777
    assert "BEGIN CERTIFICATE" in (containers.root / "etc/ssl/certs/ca-certificates.crt").read_text()
    assert (containers.root / "usr/local/share/doc/millrace/licenses/sysroot_linux-64/ABOUT").exists()


def test_the_job_managers_pod_answers_on_its_loopback_as_port_forward_needs(containers):
    manifests = (ROOT / "deploy/kubernetes/base/manifests.yaml").read_text()
    (listed,) = re.findall(r"args:\n +- jobmanager\n((?: +[-#] .*\n)+)", manifests)
    arguments = [each.strip('"').replace("$(POD_IP)", "127.0.0.2") for each in re.findall(r"^ +- (.*)", listed, re.M)]
    manager = containers.start("jobmanager", *arguments, has_own_network=True)
    manager.wait_until(
        "an answer at localhost:8081", lambda: containers.succeeds_in(manager, "millrace", "jobs", "list")
    )


@pytest.mark.parametrize("containers", ["full-image"], indirect=True)
def test_the_full_image_runs_functions_in_java_and_python(containers):
    twice = """public class Twice extends org.apache.flink.table.functions.ScalarFunction {
        public int eval(int n) { return 2 * n; } }"""
    shutil.copy(maven.compile_jar({"Twice.java": twice}), containers.folder / "volume/twice.jar")
    (containers.folder / "volume/next.py").write_text(
        "from pyflink.table.udf import udf\nplus = udf(lambda n: n + 1, result_type='INT', func_type='pandas')\n"
    )
    script = """SET 'python.files' = 'next.py'; CREATE FUNCTION plus AS 'next.plus' LANGUAGE PYTHON;
        CREATE FUNCTION twice AS 'Twice' USING JAR 'twice.jar'; SELECT plus(twice(20)) AS n"""
    assert containers.run("run", "-o", "csv", "-e", script) == "op,n\n+I,41\n"
