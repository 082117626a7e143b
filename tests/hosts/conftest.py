"""Hosts made of network namespaces, on a switch that is cut off from everything else."""

import json
import os
import subprocess
import sys
from pathlib import Path

import pytest
import yaml

from tests.support.waiting import wait_until

RACKS = {"n1": "left", "n2": "left", "n3": "right", "n4": "right"}
ADDRESSES = {name: f"10.77.0.{n}" for n, name in enumerate(["head", *RACKS, "desk"], start=1)}
TIMING = {
    "heartbeat_s": 0.2,
    "dead_silent_s": 6,
    "idle_read_s": 5,
    "repair_delay_s": 0.2,
    "mass_failure_delay_s": 1,
}
BIN = Path(sys.executable).parent


def ip(*arguments):
    subprocess.run(["ip", *arguments], check=True)


class Hosts:
    """Each host has its own network, and sees its own folder at `disk` and no other host's."""

    def __init__(self, root):
        self.folders, self.disk = root / "hosts", root / "disk"
        self.disk.mkdir()
        self.daemons = {}
        self._namespaces = []

    def namespace(self, host):
        return f"minidoop-{os.getpid()}-{host}"

    def wire_up(self):
        for host in ["switch", *ADDRESSES]:
            ip("netns", "add", self.namespace(host))
            self._namespaces.append(self.namespace(host))
        switch = self.namespace("switch")
        ip("-n", switch, "link", "add", "bridge0", "up", "type", "bridge")
        for host, address in ADDRESSES.items():
            own = self.namespace(host)
            ip("-n", switch, "link", "add", host, "type", "veth", "peer", "eth0", "netns", own)
            ip("-n", own, "address", "add", f"{address}/24", "dev", "eth0")
            ip("-n", own, "link", "set", "eth0", "up")
            ip("-n", own, "link", "set", "lo", "up")
            self.plug(host)

    def plug(self, host):
        ip("-n", self.namespace("switch"), "link", "set", host, "master", "bridge0", "up")

    def unplug(self, host):
        """Its packets vanish, as in a partition: nothing is refused."""
        ip("-n", self.namespace("switch"), "link", "set", host, "nomaster")

    def configure(self):
        made = self.folders / "made"
        subprocess.run(
            [BIN / "dfs", "cluster", "credentials", made, *ADDRESSES.values()], check=True
        )
        for host, address in ADDRESSES.items():
            (self.folders / host).mkdir()
            (made / address).rename(self.folders / host / "credentials")
            file = {"directory": "data", "credentials": "credentials", "advertise": address}
            file["settings"] = {"timing": TIMING, "slots": 1}
            if host in RACKS:
                file |= {"namenode": self.url, "id": host, "rack": RACKS[host]}
            (self.folders / host / "daemon.yaml").write_text(yaml.safe_dump(file))

    @property
    def url(self):
        return f"https://{ADDRESSES['head']}:9870"

    def on(self, host, *command):
        hide = (
            'mount --bind "$1" "$2" && mount -t tmpfs none "$3" && cd "$2" && shift 3 && exec "$@"'
        )
        folders = [self.folders / host, self.disk, self.folders]
        return [
            "ip",
            "netns",
            "exec",
            self.namespace(host),
            "sh",
            "-c",
            hide,
            "-",
            *folders,
            *command,
        ]

    def start(self, host):
        role = "datanode" if host in RACKS else "namenode"
        with open(self.folders / host / "stderr", "ab") as stderr:
            command = self.on(host, BIN / "dfs", role, "daemon.yaml")
            self.daemons[host] = subprocess.Popen(command, stderr=stderr)

    def kill(self, host):
        self.daemons[host].kill()
        self.daemons.pop(host).wait()

    def launch(self, program, *arguments):
        """Start a command on the host of the cluster's user."""
        environment = os.environ | {
            "DFS_URL": self.url,
            "DFS_TOKEN": (self.folders / "desk/credentials/token").read_text(),
            "DFS_CA": "credentials/ca.pem",
        }
        command = self.on("desk", BIN / program, *arguments)
        return subprocess.Popen(command, env=environment, stdout=subprocess.PIPE, text=True)

    def run(self, program, *arguments):
        process = self.launch(program, *arguments)
        output, _ = process.communicate()
        assert process.returncode == 0, output
        return output

    def json(self, program, *arguments):
        return json.loads(self.run(program, *arguments, "--json"))

    def wait_for_live(self, hosts):
        def live():
            nodes = self.json("dfs", "cluster", "status")["datanodes"]
            return {node["id"] for node in nodes if node["state"] != "dead"} == set(hosts)

        wait_until(live)

    def close(self):
        for host in list(self.daemons):
            self.kill(host)
        for namespace in self._namespaces:
            ip("netns", "delete", namespace)


@pytest.fixture(scope="module")
def hosts(tmp_path_factory):
    hosts = Hosts(tmp_path_factory.mktemp("hosts"))
    try:
        hosts.wire_up()
        hosts.configure()
        for host in ["head", *RACKS]:
            hosts.start(host)
        wait_until(lambda: "listens at" in (hosts.folders / "head/stderr").read_text())
        hosts.wait_for_live(RACKS)
        yield hosts
    finally:
        hosts.close()
