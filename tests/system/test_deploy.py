"""The Helm chart, the plain manifests and the Compose file, with each container run as a process."""

import base64
import json
import re
import secrets
import subprocess
from contextlib import closing
from http.client import HTTPConnection
from pathlib import Path

import pytest

from devkit import s3
from devkit.certificates import make_certificate
from devkit.cluster import millrace
from devkit.paths import MILLRACE, ROOT
from devkit.pods import Namespace, loopback_address
from devkit.processes import Server, is_listening, wait_for
from devkit.programs import program
from package import chart
from package.tree import VERSION

MANIFESTS = ROOT / "deploy/kubernetes"
STRICTLY = ["--validate=strict", "--warnings-as-errors"]


@pytest.fixture
def namespace(api, tmp_path):
    """It warns of any pod which the restricted security standard would refuse."""
    name = f"streams-{secrets.token_hex(4)}"
    with closing(Namespace(api, name, tmp_path)) as made:
        made.kubectl("create", "namespace", name)
        made.kubectl("label", "namespace", name, "pod-security.kubernetes.io/warn=restricted")
        yield made
        print(*(pod.server.output()[-3000:] for pod in made.pods), sep="\n---\n")


def start_servers(namespace, release="millrace"):
    """Returns the job managers, and the address of their Service's REST port."""
    managers = namespace.start(f"deployment/{release}-jobmanager")
    namespace.serve(f"{release}-jobmanager")
    namespace.start(f"deployment/{release}-taskmanager")
    return managers, f"127.0.0.1:{namespace.services[f'{release}-jobmanager:8081'].port}"


def test_the_base_passes_strict_validation_and_its_commands_form_a_cluster(namespace):
    namespace.kubectl("apply", *STRICTLY, "-k", MANIFESTS / "base")
    manifests = namespace.kubectl("kustomize", MANIFESTS / "base")
    for right, wrong in [("livenessProbe", "livelinessProbe"), ("runAsNonRoot: true", "runAsNonRoot: false")]:
        trial = ["apply", "-n", namespace.name, *STRICTLY, "--dry-run=server", "-f-"]
        assert namespace.api.kubectl(*trial, stdin=manifests.replace(right, wrong)).returncode

    _, address = start_servers(namespace)
    done = millrace("submit", "--jobmanager", address, "-o", "csv", "-e", "SELECT 1 AS one")
    assert done.stdout == "op,one\n+I,1\n"
    for host, status in {
        f"millrace-jobmanager.{namespace.name}.svc": 200,
        "localhost": 200,
        "other.example": 403,
    }.items():
        with closing(HTTPConnection(address)) as connection:
            connection.request("GET", "/jobs/overview", headers={"Host": f"{host}:8081"})
            assert connection.getresponse().status == status
    assert {pod.server.terminate() for pod in reversed(namespace.pods)} == {0}


def test_production_runs_the_example_once_and_outlives_its_leader(namespace, store, tmp_path):
    certificate, _ = make_certificate(tmp_path, "millrace-jobmanager")
    (token := tmp_path / "token").write_text(secrets.token_hex(16))
    store.client.make_bucket("my-bucket")
    for name, content in {
        "millrace-tokens": {"token": token.read_text(), "rpc-token": secrets.token_hex(16)},
        "millrace-tls": {
            "tls.crt": certificate.read_text(),
            "ca.crt": certificate.read_text(),
            "tls.key": certificate.with_suffix(".key").read_text(),
        },
        "millrace-s3": {
            "AWS_ENDPOINT_URL": store.url,
            "AWS_ACCESS_KEY_ID": s3.ACCESS_KEY,
            "AWS_SECRET_ACCESS_KEY": s3.SECRET_KEY,
        },
    }.items():
        namespace.kubectl(
            "create", "secret", "generic", name, *(f"--from-literal={key}={value}" for key, value in content.items())
        )
    for folder in ("production", "example-job"):
        namespace.kubectl("apply", *STRICTLY, "-k", MANIFESTS / folder)
    account = f"--as=system:serviceaccount:{namespace.name}:millrace-jobmanager"
    for verb, what in [("update", "leases/other"), ("create", "leases"), ("get", "secrets")]:
        assert namespace.api.kubectl("auth", "can-i", "-n", namespace.name, account, verb, what).stdout == "no\n"
    managers, address = start_servers(namespace)

    def jobs(*arguments):
        return millrace("jobs", "--jobmanager", f"https://{address}", "--ca-file", certificate, *arguments)

    def submit():
        (pod,) = namespace.start("job/millrace-example")
        assert pod.server.process.wait(120) == 0, pod.server.output()
        return pod.server.output().split()[-1]

    def is_running_alone(job):
        listed = jobs("--token-file", token, "list", "-o", "jsonl").stdout.splitlines()
        return len(listed) == 1 and job in listed[0] and "RUNNING" in listed[0]

    job = submit()
    wait_for("the job", lambda: is_running_alone(job))
    assert "asks for a token" in jobs("list").stderr
    holder = namespace.get("lease/millrace")["spec"]["holderIdentity"]
    (leader,) = [pod for pod in managers if holder.startswith(pod.address + ":")]
    assert leader.server.terminate() == 0
    namespace.serve("millrace-jobmanager")
    assert submit() == job
    wait_for("the job again", lambda: is_running_alone(job))
    saved = jobs("--token-file", token, "stop", job).stdout.strip()
    assert saved.startswith("s3://my-bucket/millrace/savepoints/") and store.list(saved)


@pytest.mark.parametrize("folder", chart.PLAIN_FOLDERS, ids=lambda folder: folder.name)
def test_the_plain_manifests_are_what_the_chart_gives(folder):
    assert (folder / "manifests.yaml").read_text() == chart.plain_manifests(folder), "run ./dev manifests"


def test_all_of_deploy_names_this_version():
    files = [chart.CHART / "Chart.yaml", ROOT / "deploy/compose.yaml", *MANIFESTS.glob("*/kustomization.yaml")]
    named = re.findall(
        r"(?:newTag: |image: millrace:|^version: |appVersion: )(\S+)", "".join(map(Path.read_text, files)), re.M
    )
    assert named == [VERSION] * (len(files) + 1)


def test_the_packaged_chart_installs_a_cluster_that_asks_for_a_token_and_keeps_it(namespace, tmp_path):
    api = namespace.api
    access = [f"--kube-apiserver={api.url}", f"--kube-token={api.token}", f"--kube-ca-file={api.certificate}"]
    install = ["upgrade", "--install", "orders", chart.write_chart(tmp_path), f"--namespace={namespace.name}", *access]
    (values := tmp_path / "values.yaml").write_text(
        "settings: {millrace.memory.budget: 268435456, pipeline.name: 'a: b'}"
    )
    chart.helm("lint", "--strict", chart.CHART)
    assert "kubectl port-forward" in chart.helm(*install)
    secret = namespace.get("secret/orders-tokens")["data"]
    assert secret["token"] != secret["rpc-token"]
    chart.helm(*install, f"--values={values}", "--set=taskManager.replicas=1")
    assert namespace.get("secret/orders-tokens")["data"] == secret
    rendered = chart.helm("get", "manifest", "orders", f"--namespace={namespace.name}", *access)
    strict = api.kubectl(
        "create", "-n", namespace.name, *STRICTLY, "--dry-run=server", "-f-", stdin=rendered.replace("orders", "other")
    )
    assert strict.returncode == 0, strict.stderr

    _, address = start_servers(namespace, "orders")
    (token := tmp_path / "token").write_bytes(base64.b64decode(secret["token"]))
    submit = ["submit", "--jobmanager", address, "-o", "csv", "-e", "SELECT 1 AS one"]
    assert "asks for a token" in millrace(*submit).stderr
    assert millrace(*submit, "--token-file", token).stdout == "op,one\n+I,1\n"
    assert {"-Dmillrace.memory.budget=268435456", "-Dpipeline.name=a: b"} <= set(namespace.pods[-1].container["args"])
    chart.helm("uninstall", "orders", f"--namespace={namespace.name}", *access)
    assert "deletionTimestamp" not in namespace.get("pvc/orders-checkpoints")["metadata"]


def test_the_chart_applies_the_scripts_of_its_values(namespace, tmp_path):
    def upgrade(parallelism):
        jobs = {
            "init": "CREATE TABLE numbers (n INT) WITH ('connector' = 'datagen', 'rows-per-second' = '10');",
            "scripts": {
                "copy": """SET 'pipeline.name' = ${var:name}; SET 'parallelism.default' = ${var:width};
                           CREATE TABLE hole WITH ('connector' = 'blackhole') LIKE numbers (EXCLUDING ALL);
                           INSERT INTO hole SELECT * FROM numbers;""",
                "removed": None,
            },
            "variables": {"name": "it's-$(POD_IP)", "width": parallelism},
            "extraArgs": ["--prune"],
        }
        (values := tmp_path / "values.json").write_text(json.dumps({"jobs": jobs}))
        rendered = chart.helm("template", "shop", chart.CHART, f"--values={values}")
        # Helm makes a hook anew, and keeps the tokens.
        namespace.kubectl("delete", "job", "shop-apply", "--ignore-not-found", "--wait=false")
        parts = [part for part in rendered.split("\n---\n") if not namespace.pods or "kind: Secret" not in part]
        applied = namespace.api.kubectl("apply", "-n", namespace.name, *STRICTLY, "-f-", stdin="\n---\n".join(parts))
        assert applied.returncode == 0, applied.stderr
        if not namespace.pods:
            start_servers(namespace, "shop")
        (pod,) = namespace.start("job/shop-apply")
        assert pod.server.process.wait(120) == 0, pod.server.output()
        assert pod.labels["millrace/client"] == "true"
        return pod.server.output().splitlines()[-1].split()[:2]

    assert [upgrade(width) for width in (1, 1, 2)] == [
        ["it's-$(POD_IP)", each] for each in ("start", "unchanged", "upgrade")
    ]


def test_the_chart_takes_values_as_people_write_them(tmp_path):
    (values := tmp_path / "values.yaml").write_text("image: {tag: 20260101}\nsettings: {a.b: null, c: [/d, /e]}")
    rendered = chart.helm("template", chart.CHART, f"--values={values}", "--set=settings.parallelism.default=2")
    assert "image: millrace:20260101\n" in rendered
    assert set(re.findall(r'"-D(.*)"', rendered)) == {"c=/d;/e", "parallelism.default=2"}


def test_the_chart_refuses_two_job_managers_without_an_election():
    command = [program("kubernetes", "helm"), "template", chart.CHART, "--set=jobManager.replicas=2"]
    assert "set jobManager.highAvailability=true" in subprocess.run(command, capture_output=True, text=True).stderr


def test_the_compose_file_is_valid_and_its_commands_form_a_cluster(tmp_path):
    compose = program("containers", "docker-compose")
    config = subprocess.check_output([compose, "-f", ROOT / "deploy/compose.yaml", "config", "--format=json"])
    services = json.loads(config)["services"]
    assert {port["host_ip"] for service in services.values() for port in service.get("ports", [])} == {"127.0.0.1"}
    addresses = {name: loopback_address() for name in ("jobmanager", "taskmanager")}

    def local(argument, name):
        argument = argument.replace("0.0.0.0", addresses[name]).replace("jobmanager:", addresses["jobmanager"] + ":")
        return argument.replace("=/var/", f"={tmp_path}/")

    servers = [
        Server([MILLRACE, *(local(each, name) for each in services[name]["command"])], tmp_path / f"{name}.log")
        for name in addresses
    ]
    servers[0].wait_until("the job manager", lambda: is_listening(8081, addresses["jobmanager"]))
    done = millrace("submit", "--jobmanager", addresses["jobmanager"] + ":8081", "-o", "csv", "-e", "SELECT 1 AS one")
    assert [server.terminate() for server in reversed(servers)] == [0, 0]
    assert done.stdout == "op,one\n+I,1\n"
