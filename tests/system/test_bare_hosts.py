"""Hosts that have no pmlaunch get the agent, keep it safely, or say why they cannot."""

import shutil

import pytest
from harness import BUILD, PMIX_PROBE, fields, output_of, script, sh
from sites import HOME

pytestmark = pytest.mark.cluster

NODES = "n1 n2 n3 n4"

# Takes a file away from one node only.
REMOVE = """
remove() {
    local layer=$(mktemp -d) folder=$(dirname "$1")
    mkdir "$layer"/{up,work}
    mount -t overlay overlay -o "lowerdir=$folder,upperdir=$layer/up,workdir=$layer/work" "$folder"
    rm -f "$@"
}
"""


@pytest.fixture
def bare(pm, site):
    """Its nodes cannot see pmlaunch. Their home is $HOME, which they share."""
    shutil.copy(PMIX_PROBE, pm.folder / "probe")
    site.sh(f"mount -t tmpfs tmpfs '{BUILD}'", on=NODES)
    site.append(".bashrc", "unset TMPDIR\n")
    site.sh("mount -t tmpfs tmpfs /var/tmp", on=NODES)
    return site


def origins(site, *args):
    result, report = site.check(*args)
    assert result.status == 0, report
    return [host["facts"]["agent"] for host in report["hosts"]]


def agent_path(site, *args):
    return site.check(*args)[1]["hosts"][0]["facts"]["agent_path"]


def library_of(module, name):
    listing = output_of("ldd", BUILD / module).splitlines()
    return output_of("realpath", next(line.split()[2] for line in listing if name in line)).strip()


def test_the_agent_is_sent_once_and_kept_in_private(pm, bare):
    assert origins(bare, "-H", "n1") == ["sent"]
    assert origins(bare, "-H", "n1,n2") == ["cached"] * 2
    assert bare.sh("find ~/.cache/pmlaunch.0 ! -type l -perm /077") == ""
    assert [fields(line)["sum"] for line in pm.run("-H", "n1,n2", "./probe").ok().lines] == [3, 3]
    assert pm.run("-H", "n1", *sh("echo ${LD_LIBRARY_PATH-unset}")).ok().lines == ["unset"]


@pytest.mark.peers
@pytest.mark.parametrize("mpi", ["openmpi5", "mpich5"])
def test_an_mpi_job_on_hosts_of_which_some_lack_libpmix_and_hwloc_too(pm, bare, mpi_probe, mpi):
    pmix, hwloc = (library_of("pmlaunch-pmix.so", name) for name in ("libpmix", "libhwloc"))
    bare.sh(f"{REMOVE}remove {hwloc}; mount -t tmpfs tmpfs $(dirname {pmix})", on="n2 n3")
    shutil.copy(mpi_probe(mpi), pm.folder / "app")
    reports = map(fields, pm.run("-H", "n[1-4]:2", "./app").ok().lines)
    assert [(report["local"], report["sum"]) for report in reports] == [(2, 36)] * 8
    sent = bare.sh("find ~/.cache -type f -name 'lib*' -printf '%f\\n'")
    assert "libpmix" in sent and "libhwloc" in sent and "libc.so" not in sent


def test_large_data_pass_between_servers_with_and_without_compression(pm, bare):
    pmix = library_of("pmlaunch-pmix.so", "libpmix")
    bare.sh(f"mount -t tmpfs tmpfs $(dirname {pmix})", on="n2")
    (pm.folder / "lib").mkdir()
    shutil.copy(pmix, pm.folder / "lib/libpmix.so.2")
    path = f"LD_LIBRARY_PATH={pm.folder}/lib"
    for mode in ("collect", "direct"):
        result = pm.run("-H", "n[1-3]:2", "-x", path, "-x", "PADDING=200000", "./probe", mode)
        assert [fields(line)["sum"] for line in result.ok().lines] == [21] * 6


def test_many_hosts_fill_one_shared_home_at_once(pm, bare):
    bare.write(".ssh/config", "".join(f"Host *-{i}\n HostName n{i}\n" for i in range(1, 5)))
    jobs = [pm.start("-H", f"{name}-[1-4]", "./probe") for name in "abcd"]
    for job in jobs:
        assert [fields(line)["sum"] for line in job.finish().ok().lines] == [10] * 4
    (folder,) = (bare.home / ".cache/pmlaunch.0").iterdir()
    assert not list(folder.glob(".*"))
    assert (folder / "pmlaunch-agent").read_bytes() == (BUILD / "pmlaunch-agent").read_bytes()


def test_a_loader_that_warns_of_every_command_does_no_harm(bare):
    bare.append(".bashrc", "export LD_PRELOAD=/opt/gone/libx.so\n")
    assert agent_path(bare, "-H", "n1").startswith(f"{HOME}/.cache/")


def test_a_truncated_file_is_replaced(bare):
    bare.sh(f"truncate -s 1000 {agent_path(bare, '-H', 'n1')}")
    assert origins(bare, "-H", "n1") == ["sent"]


@pytest.mark.parametrize(
    "spoil", ["chmod g+w $A", "chown lab $A", "chmod o+w ${A%/*}", "chown lab ~/.cache"]
)
def test_a_cache_that_another_could_have_written_is_not_used(pm, bare, spoil):
    bare.sh(f"A={agent_path(bare, '-H', 'n1')}; {spoil}")
    assert agent_path(bare, "-H", "n1").startswith("/tmp/pmlaunch.0/")
    result = pm.run("--set", f"agent.cache={HOME}/.cache", "-H", "n1", "true")
    result.failed(125, "n1", "another user can write")


def test_an_agent_that_another_user_put_in_a_public_place_is_not_run(pm, bare):
    plant = "mkdir /tmp/a; printf '#!/bin/sh\\ntouch /tmp/ran' >/tmp/a/agent; chmod +x /tmp/a/agent"
    bare.sh(f"{plant}; chown -R lab /tmp/a", on="n1")
    assert origins(bare, "--set", "agent.path=/tmp/a/agent", "-H", "n1") == ["sent"]
    bare.sh("test ! -e /tmp/ran", on="n1")


def test_an_agent_of_another_version_is_passed_over(pm, site):
    assert origins(site, "-H", "n1") == ["installed"]
    old = script(pm.folder / "old", f'#!/bin/sh\nexec {BUILD}/pmlaunch-agent "$1" 0\n')
    assert origins(site, "--set", f"agent.path={old}", "-H", "n1") == ["sent"]


def test_sending_can_be_forbidden(pm, bare):
    result = pm.run("--set", "agent.send=never", "-H", "n1,n2", "true")
    result.failed(125, "n[1-2]", "pmlaunch-agent: No such file", "agent.send")


@pytest.mark.parametrize(
    ("options", "cause"), [("noexec", "mounted noexec"), ("size=16k", "No space left")]
)
def test_a_disk_that_will_not_do_is_passed_over_or_named(pm, bare, options, cause):
    bare.sh(f"mkdir -p ~/.cache; mount -t tmpfs -o mode=700,{options} tmpfs ~/.cache", on="n1")
    assert agent_path(bare, "-H", "n1").startswith("/tmp/")
    bare.sh(f"for d in /tmp /var/tmp; do mount -t tmpfs -o {options} tmpfs $d; done", on="n1")
    result = pm.run("--wdir", "/", "-H", "n1,n2", "true")
    result.failed(125, "on n1: it has none, and no place", cause, "/var/tmp", "agent.cache")
    assert bare.sh("find ~/.cache /tmp /var/tmp -name '.part*'", on="n1") == ""


def test_another_architecture_is_named(pm, bare):
    """The host only says that it is one."""
    result = pm.run("--rsh", "ssh {host} linux32", "-H", "n1", "true")
    machine = output_of("linux32", "uname", "-m").strip()
    result.failed(125, f"n1: it is Linux {machine}, and our agent is for", "agent.path")


def test_an_older_glibc_is_named(pm, bare):
    """The agent is altered to ask for a newer one."""
    tree = pm.folder / "tree"
    shutil.copytree(BUILD / "plugins", tree / "plugins", ignore=shutil.ignore_patterns("*.p"))
    for path in BUILD.glob("pmlaunch*"):
        if path.is_file():
            shutil.copy(path, tree)
    agent = tree / "pmlaunch-agent"
    agent.write_bytes(agent.read_bytes().replace(b"GLIBC_2.34\0", b"GLIBC_9.99\0"))
    pm.program = tree / "pmlaunch"
    pm.run("-H", "n1", "true").failed(125, "n1: its glibc is older than the 9.99", "oldest host")


def test_an_odd_prefix_and_a_bare_path_on_the_hosts(pm, site, install):
    prefix = install().rename(pm.folder / "odd 'prefix' $x")
    pm.program = prefix / "bin/pmlaunch"
    site.append(".bashrc", "PATH=/usr/bin:/bin MARKER=theirs\nexport MARKER\n")
    pm.env |= {"MARKER": "ours", "SSH_CONNECTION": "ours", "USER": "ours"}
    report = sh("echo $MARKER $USER $(echo $SSH_CONNECTION | cut -d' ' -f3)")
    result = pm.run("--set", "agent.send=never", "-H", "n1,n2", *report)
    assert result.ok().lines == ["ours root 10.77.0.1", "ours root 10.77.0.2"]
