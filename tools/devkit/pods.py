"""Stands in for a kubelet: runs the containers that an API server holds, as processes."""

import base64
import json
import random
import re
import ssl
import urllib.request
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

from devkit.kubernetes import ApiServer
from devkit.network import Link
from devkit.paths import MILLRACE
from devkit.processes import Server, free_port, is_listening


def loopback_address() -> str:
    """One that nothing else uses, so that a container can keep its own ports."""
    return "127." + ".".join(str(random.SystemRandom().randint(1, 254)) for _ in range(3))


@dataclass
class Pod:
    server: Server
    address: str
    labels: dict[str, str]
    container: Any

    def port(self, name: str) -> int:
        return next(int(port["containerPort"]) for port in self.container["ports"] if port["name"] == name)

    def passes(self, probe_name: str) -> bool:
        probe = self.container[probe_name]
        if "tcpSocket" in probe:
            return is_listening(self.port(probe["tcpSocket"]["port"]), self.address)
        get = probe["httpGet"]
        unchecked = ssl.create_default_context()
        unchecked.check_hostname, unchecked.verify_mode = False, ssl.CERT_NONE  # As a kubelet's is.
        opener = urllib.request.build_opener(
            urllib.request.ProxyHandler({}), urllib.request.HTTPSHandler(context=unchecked)
        )
        try:
            opener.open(f"{get['scheme']}://{self.address}:{self.port(get['port'])}{get['path']}", timeout=10).close()
        except OSError:
            return False
        return True


class Namespace:
    """A volume is a folder, a pod has a loopback address of its own, and a Service is a Link to its pods."""

    def __init__(self, api: ApiServer, name: str, folder: Path) -> None:
        self.api, self.name, self.folder = api, name, folder
        self.pods: list[Pod] = []
        self.services: dict[str, Link] = {}  # By NAME:PORT.

    def kubectl(self, *arguments: str | Path) -> str:
        done = self.api.kubectl(f"--namespace={self.name}", *arguments)
        if done.returncode != 0:
            raise RuntimeError(done.stderr)
        return done.stdout

    def get(self, name: str) -> Any:
        return json.loads(self.kubectl("get", name, "-ojson"))

    def start(self, workload: str) -> list[Pod]:
        """Starts the pods of a Deployment or a Job, and waits for their probes."""
        spec = self.get(workload)["spec"]
        pods = [self._start_pod(spec["template"]) for _ in range(spec.get("replicas", 1))]
        for pod in pods:
            for probe in {"readinessProbe", "livenessProbe"} & pod.container.keys():
                pod.server.wait_until(probe, partial(pod.passes, probe))
        return pods

    def serve(self, name: str) -> None:
        """Points a Service at the live pods that it selects."""
        spec = self.get(f"service/{name}")["spec"]
        pods = [
            p for p in self.pods if spec["selector"].items() <= p.labels.items() and p.server.process.poll() is None
        ]
        for port in spec["ports"]:
            key = f"{name}:{port['port']}"
            if key not in self.services:
                self.services[key] = Link(pods[0].port(port["targetPort"]), free_port())
            self.services[key].target_hosts = [pod.address for pod in pods]

    def close(self) -> None:
        for pod in self.pods:
            pod.server.kill()
        for link in self.services.values():
            link.close()

    def _data(self, kind: str, name: str, is_optional: bool = False) -> dict[str, str]:
        found = self.api.get(f"/api/v1/namespaces/{self.name}/{kind}s/{name}")
        if found is None and not is_optional:
            raise RuntimeError(f"there is no {kind} {name}")
        data = json.loads(found or "{}").get("data", {})
        return {key: base64.b64decode(value).decode() if kind == "secret" else value for key, value in data.items()}

    def _environment(self, container: Any, address: str) -> dict[str, str]:
        env = {"KUBERNETES_SERVICE_HOST": "127.0.0.1", "KUBERNETES_SERVICE_PORT": str(self.api.port)}
        for source in container.get("envFrom", []):
            ((kind, reference),) = source.items()
            env |= self._data(kind.removesuffix("Ref").lower(), reference["name"], reference.get("optional", False))
        for variable in container.get("env", []):
            source = variable["valueFrom"]
            if secret := source.get("secretKeyRef"):
                env[variable["name"]] = self._data("secret", secret["name"])[secret["key"]]
            else:
                fields = {"status.podIP": address, "metadata.namespace": self.name}
                env[variable["name"]] = fields[source["fieldRef"]["fieldPath"]]
        return env

    def _volume(self, volume: Any, home: Path) -> Path:
        claim = volume.get("persistentVolumeClaim")
        folder: Path = (
            self.folder / self.get(f"pvc/{claim['claimName']}")["metadata"]["name"] if claim else home / volume["name"]
        )
        folder.mkdir(parents=True, exist_ok=True)
        if source := volume.get("secret") or volume.get("configMap"):
            data = (
                self._data("secret", source["secretName"])
                if "secret" in volume
                else self._data("configmap", source["name"])
            )
            for item in source.get("items") or [{"key": key, "path": key} for key in data]:
                (folder / item["path"]).write_text(data[item["key"]])
        return folder

    def _start_pod(self, template: Any) -> Pod:
        spec, address = template["spec"], loopback_address()
        (container,) = spec["containers"]
        home = self.folder / f"{container['name']}-{len(self.pods)}"
        volumes = {volume["name"]: self._volume(volume, home) for volume in spec["volumes"]}
        mounts = {mount["mountPath"]: str(volumes[mount["name"]]) for mount in container["volumeMounts"]}
        places = mounts | {name: f"127.0.0.1:{link.port}" for name, link in self.services.items()}
        env = self._environment(container, address)
        arguments = []
        for argument in container["args"]:
            if (path := re.search(r"(?:^|=)(/.*)", argument)) and not path[1].startswith(tuple(mounts)):
                raise RuntimeError(f"{argument} names a path outside the pod's volumes")
            argument = argument.replace("0.0.0.0", address)  # The pods share this machine's network.
            expanded = re.sub(r"\$\$|\$\((\w+)\)", lambda name: env[name[1]] if name[1] else "$", argument)
            arguments.append(re.sub("|".join(map(re.escape, places)), lambda place: places[place[0]], expanded))
        if spec.get("automountServiceAccountToken", True):
            token = self.kubectl("create", "token", spec["serviceAccountName"])
            account = self.api.write_account(home / "account", self.name, token)
            arguments.append(f"-Dmillrace.kubernetes.service-account-dir={account}")
        server = Server([MILLRACE, *arguments], home.with_suffix(".log"), env)
        self.pods.append(Pod(server, address, template["metadata"]["labels"], container))
        return self.pods[-1]
