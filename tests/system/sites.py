"""A cluster of a test's own, whose hosts, network and ssh files it may change at will."""

import json
import shlex
import subprocess
from pathlib import Path

from harness import BUILD, PATIENCE, PEERS, SOURCE, Running, output_of

HOME = "/run/lab/home/root"


def watched_exports(launcher):
    """Shell code that gives a login the variables by which tests watch its processes."""
    watched = [f"{name}={value}" for name, value in launcher.env.items() if name != "PATH"]
    return f"export {shlex.join(watched)}\n"


class Site:
    """Nodes n1 to n4, unless the options of tests/lab/lab say otherwise. `launcher` moves in."""

    def __init__(self, launcher, *options):
        shares = [launcher.folder.parent, BUILD, *([PEERS] if PEERS else [])]
        self.lab = Running(
            [SOURCE / "tests/lab/lab", *options, *(f for d in shares for f in ("--share", d))]
            + ["--", "cat"],
            env=launcher.env,
            cwd=launcher.folder,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            bufsize=0,
        )
        self.lab.stdin.write(b"up\n")
        assert self.lab.read_line() == "up"
        (resident,) = launcher.processes("cat")
        self.root = Path(f"/proc/{resident.pid}/root")
        self.home = self.path(HOME)
        self.launcher = launcher
        self.enter = ["nsenter", f"--target={resident.pid}", f"--wdns={launcher.folder}"]
        self.enter += ["--mount", "--uts", "--ipc", "--net", "--pid"]
        launcher.before = self.enter
        launcher.env["HOME"] = HOME
        launcher.env["PATH"] = f"/run/lab/bin:{launcher.env['PATH']}:/usr/sbin"
        self.write(".bashrc", watched_exports(launcher))

    def path(self, path):
        """The head's file, as seen from here."""
        return self.root / path.lstrip("/")

    def write(self, name, text):
        (self.home / name).write_text(text)

    def append(self, name, text):
        with open(self.home / name, "a") as file:
            file.write(text)

    def sh(self, code, on=None):
        """Runs bash code on the head, or on each of these nodes with $i as its number."""
        if on:
            numbers = " ".join(node.removeprefix("n") for node in on.split())
            code = f"for i in {numbers}; do i=$i lab-on n$i bash -ec {shlex.quote(code)}; done"
        env = self.launcher.env
        return output_of(*self.enter, "bash", "-ec", code, env=env, stdin=subprocess.DEVNULL)

    def start(self, *command, **options):
        """A server on the head, which ends with the site."""
        quiet = f"exec setsid {shlex.join(map(str, command))} </dev/null &>/dev/null"
        self.sh(f"({quiet}) &", **options)

    def sshd(self, node, port, *options):
        """A second sshd, whose log is /run/lab/log/sshd-PORT."""
        command = ["/usr/sbin/sshd", "-p", str(port), "-E", f"/run/lab/log/sshd-{port}", *options]
        self.sh(shlex.join(command), on=node)
        self.await_port(node, port)

    def await_port(self, node, port):
        listening = f'until [[ $(ss -Hltn "sport = :{port}") ]]; do sleep 0.02; done'
        self.sh(f"timeout {PATIENCE} bash -c {shlex.quote(listening)}", on=node)

    def logins(self, log):
        return self.path(f"/run/lab/log/{log}").read_text().count("Accepted publickey")

    def network(self, name, address, nodes="n1 n2 n3 n4"):
        """Plugs nodes into a further switch. `name` and `address` may use $i."""
        self.switches = getattr(self, "switches", 0) + 1
        switch = f"s{self.switches}"
        self.sh(f"ip -n switch link add {switch} up type bridge")
        for node in nodes.split():
            self.sh(
                f"i={node[1:]}; ip -n switch link add {switch}-$i up master {switch} "
                f"type veth peer name {name} netns {node}"
            )
        flags = "nodad" if ":" in address else ""
        self.sh(f"ip addr add {address} dev {name} {flags}; ip link set {name} up", on=nodes)

    def make_devices(self, code, on):
        """Runs bash code in a writable /sys/class that has only the network's devices."""
        copy = (
            "mkdir /tmp/class; cp -a /sys/class/net /tmp/class; mount --bind /tmp/class /sys/class"
        )
        self.sh(f"{copy}; cd /sys/class\n{code}", on=on)

    def check(self, *args):
        result = self.launcher.run("--check", "--json", *args)
        return result, json.loads(result.stdout)

    def close(self):
        self.lab.kill()
        self.lab.finish()
