"""deploy/, as far as it can be tested without a container engine."""

import json
import os
import re
import subprocess
from contextlib import closing

import pytest

from devkit import conda, kubernetes
from devkit.cluster import millrace
from devkit.paths import MILLRACE, ROOT
from devkit.processes import Server, free_port, is_listening

BASE = ROOT / "deploy/kubernetes/base"
STRICTLY = ["--namespace=streams", "--validate=strict", "--warnings-as-errors"]


@pytest.fixture
def api(tmp_path):
    """With a namespace that warns of any pod which the restricted security standard would refuse."""
    programs = conda.programs("kubernetes", *kubernetes.PACKAGES)
    if programs is None:
        (pytest.fail if os.environ.get("CI") == "true" else pytest.skip)("kube-apiserver comes through micromamba")
    with closing(kubernetes.ApiServer(programs, tmp_path)) as server:
        server.kubectl("create", "namespace", "streams").check_returncode()
        server.kubectl("label", "namespace", "streams", "pod-security.kubernetes.io/warn=restricted").check_returncode()
        yield server


def start_container(container, ports, folder):
    """Runs a container's arguments as a process, with free ports and with its volumes under a folder."""

    def local(argument):
        argument = argument.replace("$(POD_IP)", "127.0.0.1").replace("millrace-jobmanager:", "127.0.0.1:")
        for mount in container["volumeMounts"]:
            argument = argument.replace(mount["mountPath"], str(folder / mount["name"]))
        assert "/var/" not in argument, "the root file system is read-only"
        return re.sub(r"\b\d{4}$", lambda port: str(ports[int(port[0])]), argument)

    server = Server([MILLRACE, *map(local, container["args"])], folder / f"{container['name']}.log")
    probe = container["readinessProbe"].get("httpGet") or container["readinessProbe"]["tcpSocket"]
    (probed,) = [port["containerPort"] for port in container["ports"] if port["name"] == probe["port"]]
    server.wait_until("the probe", lambda: is_listening(ports[probed]))
    return server


def test_the_manifests_pass_strict_validation_and_their_commands_form_a_cluster(api, tmp_path):
    applied = api.kubectl("apply", *STRICTLY, "-k", BASE)
    assert applied.returncode == 0, applied.stderr
    manifests = api.kubectl("kustomize", BASE).stdout
    for right, wrong in [("livenessProbe", "livelinessProbe"), ("runAsNonRoot: true", "runAsNonRoot: false")]:
        assert api.kubectl(
            "apply", *STRICTLY, "--dry-run=server", "-f-", stdin=manifests.replace(right, wrong)
        ).returncode

    deployments = json.loads(api.kubectl("get", "deployments", "--namespace=streams", "-ojson").stdout)["items"]
    containers = [deployment["spec"]["template"]["spec"]["containers"][0] for deployment in deployments]
    ports = {port["containerPort"]: free_port() for container in containers for port in container["ports"]}
    servers = [start_container(container, ports, tmp_path) for container in containers]
    done = millrace("submit", "--jobmanager", f"127.0.0.1:{ports[8081]}", "-o", "csv", "-e", "SELECT 1 AS one")
    assert [server.terminate() for server in servers] == [0, 0]
    assert done.stdout == "op,one\n+I,1\n"


def test_the_image_is_given_the_packages_that_the_binary_needs():
    packages = subprocess.check_output([ROOT / "deploy/runtime-packages", MILLRACE], text=True).split()
    assert "librdkafka1" in packages and not any(name.endswith("-dev") for name in packages)
