"""Which hosts are trusted, and by which client. The real ssh command is the judge."""

import subprocess

import pytest
from harness import script
from sites import HOME

pytestmark = pytest.mark.cluster

CLIENTS = ["auto", "libssh", "openssh"]

# $K is n1's key, and $O another. Each case is known_hosts, and then why it must be refused.
KNOWN_HOSTS = {
    "plain": ("n1 $K", None),
    "among others": ("# c\n\nn0,N1,n2\t$K a comment\nn1 $O", None),
    "wildcard": ("n? $K", None),
    "negated for another": ("n*,!n2 $K", None),
    "hashed": ("$(echo n1 $K >h; ssh-keygen -qHf h &>/dev/null; cat h)", None),
    "another is revoked": ("@revoked * $O\nn1 $K", None),
    "empty": ("", "is unknown"),
    "negated": ("n*,!n1 $K", "is unknown"),
    "hashed for another": ("$(echo n2 $K >h; ssh-keygen -qHf h &>/dev/null; cat h)", "is unknown"),
    "with the usual port": ("[n1]:22 $K", "is unknown"),
    "commented out": ("#,n1 $K", "is unknown"),
    "only as an authority": ("@cert-authority n1 $K", "is unknown"),
    "changed": ("n1 $O", "has changed"),
    "changed in kind": ("n1 $(ssh-keygen -qN '' -t ecdsa -f e; cat e.pub)", "has changed"),
    "revoked": ("n1 $K\n@revoked * $K", "is revoked"),
    "revoked alone": ("@revoked n1 $K", "is revoked"),
}


@pytest.fixture
def keys(site):
    """Runs bash code in ~/.ssh, with $K and $O."""
    site.sh("ssh-keygen -qN '' -C '' -t ed25519 -f ~/.ssh/other")
    start = "cd ~/.ssh; K=$(</etc/ssh/ssh_host_ed25519_key.pub) O=$(<other.pub)\n"
    return lambda code: site.sh(start + code)


def openssh_accepts(site, *words):
    try:
        site.sh(f"ssh -oBatchMode=yes {' '.join(words)} true 2>/dev/null")
    except subprocess.CalledProcessError:
        return False
    return True


def launch(pm, client, *args):
    return pm.run("--set", f"ssh.client={client}", *args, "-H", "n1", "true")


def clients_used(pm, *args):
    result = pm.run("-v", *args, "-H", "n1", "true")
    assert result.status == 0, result.stderr
    programs = [line.split()[2] for line in result.messages if line.split()[1] == "running"]
    return [program.rpartition("/")[2].removeprefix("pmlaunch-") for program in programs]


@pytest.mark.parametrize("case", KNOWN_HOSTS)
def test_each_client_judges_known_hosts_as_openssh_does(pm, site, keys, case):
    text, refusal = KNOWN_HOSTS[case]
    keys(f"cat >known_hosts <<END\n{text}\nEND")
    assert openssh_accepts(site, "n1") == (refusal is None)
    for client in CLIENTS:
        result = launch(pm, client)
        result.failed(125, f"n1: its host key {refusal}") if refusal else result.ok()
    assert site.logins("n1.sshd") == (0 if refusal else 4)


@pytest.mark.parametrize("client", CLIENTS)
def test_accept_new_learns_a_key_but_never_takes_a_changed_or_revoked_one(pm, site, keys, client):
    lenient = ("--ssh-host-keys", "accept-new")
    keys('echo "n0 $O" >known_hosts')
    launch(pm, client, *lenient).ok()
    assert openssh_accepts(site, "n1")
    for text, refusal in (("n1 $O", "has changed"), ("@revoked * $K", "is revoked")):
        keys(f'echo "{text}" >known_hosts')
        launch(pm, client, *lenient).failed(125, refusal)


@pytest.mark.parametrize("client", CLIENTS)
def test_a_configured_no_accepts_new_keys_only(pm, site, keys, client):
    site.write(".ssh/config", "StrictHostKeyChecking no\n")
    keys("rm known_hosts")
    launch(pm, client, "--ssh-host-keys", "strict").failed(125, "is unknown")
    launch(pm, client).ok()
    keys('echo "n1 $O" >known_hosts')
    launch(pm, client).failed(125, "has changed")


@pytest.mark.parametrize("client", CLIENTS)
def test_a_key_is_sought_under_its_port_in_every_file_and_by_its_kind(pm, site, keys, client):
    keys("ssh-keygen -qN '' -t rsa -b 2048 -f /run/rsa; echo [n1]:2222 $(</run/rsa.pub) >second")
    site.sshd("n1", 2222, "-h", "/run/rsa")
    site.write(".ssh/config", "UserKnownHostsFile ~/.ssh/known_hosts ~/.ssh/second\n")
    launch(pm, client, "--ssh-port", "2222").ok()
    keys('echo "[n1]:2222 $O" >second')
    launch(pm, client, "--ssh-port", "2222").failed(125, "has changed", "/.ssh/second:1")


# Each makes OpenSSH refuse n1, whose key is in known_hosts.
FORBIDDING = {
    "revocation list": "RevokedHostKeys /etc/ssh/ssh_host_ed25519_key.pub",
    "alias": "HostKeyAlias elsewhere",
    "host key kinds": "HostKeyAlgorithms ecdsa-sha2-nistp256",
    "match": "Match host n1\n UserKnownHostsFile /dev/null",
    "match final": "Host n1\n HostName 10.77.0.1\nMatch final\nHost 10.77.0.1\n HostKeyAlias x",
    "included": "Host n1\n Include alias",
    "after an included block": "Host n1\n Include block\n HostKeyAlias elsewhere",
    "odd spelling": '\thostkeyalias="elsewhere" # it\'s so',
    "a keyword of the future": "RefuseEveryHost yes",
}


@pytest.mark.parametrize("case", FORBIDDING)
def test_no_client_accepts_a_host_that_the_configuration_forbids(pm, site, case):
    site.write(".ssh/alias", "HostKeyAlias elsewhere\n")
    site.write(".ssh/block", "Host n2\n Port 22\n")
    site.write(".ssh/config", FORBIDDING[case] + "\n")
    assert not openssh_accepts(site, "n1")
    launch(pm, "auto").failed(125, "n1")
    launch(pm, "libssh").failed(125, "n1: libssh cannot honour", "/.ssh/", " line ")
    assert site.logins("n1.sshd") == 0


def test_an_include_follows_the_home_variable_as_in_openssh(pm, site):
    (pm.folder / ".ssh").mkdir()
    (pm.folder / ".ssh/alias").write_text("HostKeyAlias elsewhere\n")
    site.write(".ssh/config", "Include alias\n")
    pm.env["HOME"] = str(pm.folder)
    assert not openssh_accepts(site, "n1")
    launch(pm, "auto").failed(125, "is unknown")


def test_a_configured_no_does_not_count_where_ssh_may_have_read_a_yes_first(pm, site, keys):
    keys("rm known_hosts; echo StrictHostKeyChecking yes >strict")
    site.write(".ssh/config", "StrictHostKeyChecking no\n")
    for argument in ("-oStrictHostKeyChecking=yes", f"-F{HOME}/.ssh/strict"):
        launch(pm, "auto", "--backend-arg", argument).failed(125, "is unknown")
    site.write(".ssh/config", "Include ~root/.ssh/strict\nStrictHostKeyChecking no\n")
    assert not openssh_accepts(site, "n1")
    launch(pm, "auto").failed(125, "is unknown")


def test_a_port_by_another_name_does_not_hide_a_changed_key(pm, site, keys):
    keys('echo "n1 $O" >known_hosts')
    for port in ("ssh", "022"):
        site.write(".ssh/config", f"Port {port}\nStrictHostKeyChecking accept-new\n")
        launch(pm, "auto").failed(125, "has changed")
        launch(pm, "libssh").failed(125, "cannot honour Port")


@pytest.mark.parametrize("client", CLIENTS)
def test_a_jump_host_never_prompts_and_its_changed_key_is_named(pm, site, keys, client):
    asker = script(pm.folder / "ask", "#!/bin/sh\ntouch asked; echo yes\n")
    pm.env |= {"DISPLAY": ":9", "SSH_ASKPASS": str(asker)}
    site.write(".ssh/config", "Host n1\n ProxyJump n2\nHost n2\n StrictHostKeyChecking ask\n")
    keys('echo "n1 $K" >known_hosts')
    launch(pm, client).failed(125, "n1")
    assert not (pm.folder / "asked").exists()
    keys('echo "n2 $O" >>known_hosts; sed -i s/ask/no/ config')
    launch(pm, client).failed(125, "has changed", "known_hosts:2", "proxy")


def test_a_configuration_that_others_can_write_is_not_used(pm, site):
    site.sh("echo Port 22 >~/.ssh/config; chmod 666 ~/.ssh/config")
    launch(pm, "auto").failed(125, "Bad owner or permissions")


def test_auto_uses_libssh_unless_an_option_for_that_host_is_beyond_it(pm, site):
    site.write(".ssh/odd", "Host *\n ForwardAgent yes\n")
    cases = {
        "SendEnv LANG LC_*\nHashKnownHosts yes\nGSSAPIAuthentication yes": "libssh",
        "Host github.com\n ProxyCommand false\n Include odd": "libssh",
        "Host * !n1\n ForwardAgent yes": "libssh",
        "ForwardAgent no\nInclude odd": "libssh",
        "Match host n1\n ServerAliveInterval 5": "libssh",
        "Include od*": "ssh",
        "ProxyCommand ssh -F none -W %h:%p n2": "ssh",
        "Match host n1\n Port 22": "ssh",
    }
    for text, client in cases.items():
        site.write(".ssh/config", text + "\n")
        assert clients_used(pm) == [client], text
    site.write(".ssh/config", "")
    assert clients_used(pm, "--backend-arg", "-4") == ["ssh"]


def test_auto_turns_to_openssh_for_certificates(pm, site, keys):
    keys("ssh-keygen -qs other -I me -n root id_ed25519.pub; echo cert-authority $O >trusted")
    site.sshd("n1", 2222, "-oAuthorizedKeysFile=.ssh/trusted")
    assert clients_used(pm, "--ssh-port", "2222") == ["libssh", "ssh"]

    keys("ssh-keygen -qs other -I n1 -hn n1 /etc/ssh/ssh_host_ed25519_key.pub")
    keys('echo "@cert-authority n* $O" >known_hosts')
    site.sshd("n1", 2223, "-oHostCertificate=/etc/ssh/ssh_host_ed25519_key-cert.pub")
    assert clients_used(pm, "--ssh-port", "2223") == ["libssh", "ssh"]

    keys('echo "@revoked * $O" >>known_hosts; echo "n1 $K" >>known_hosts')
    assert not openssh_accepts(site, "-p2223", "n1")
    launch(pm, "auto", "--ssh-port", "2223").failed(125, "is revoked")


def test_the_key_exchange_is_libsshs_own_unless_one_is_configured(pm, site):
    site.sshd("n1", 2222, "-oLogLevel=DEBUG1")

    def exchange(client, configured):
        site.write(".ssh/config", f"KexAlgorithms {configured}\n" if configured else "")
        launch(pm, client, "--ssh-port", "2222").ok()
        log = site.path("/run/lab/log/sshd-2222").read_text()
        return log.rpartition("kex: algorithm: ")[2].split()[0]

    hybrid = "sntrup761x25519-sha512@openssh.com"
    assert "25519" in exchange("auto", None)
    assert exchange("auto", f"{hybrid},curve25519-sha256") == hybrid
    assert exchange("libssh", "ecdh-sha2-nistp384") == "ecdh-sha2-nistp384"
    site.write(".ssh/config", "KexAlgorithms -curve25519-sha256,ecdh-sha2-nistp256\n")
    launch(pm, "libssh").failed(125, "cannot honour KexAlgorithms")


def test_a_server_that_libssh_cannot_talk_to_gets_the_ssh_command(pm, site):
    site.sshd("n1", 2222, "-oMACs=umac-128@openssh.com", "-oCiphers=aes128-ctr")
    assert clients_used(pm, "--ssh-port", "2222") == ["libssh", "ssh"]


def test_the_users_arguments_reach_ssh_but_cannot_turn_checking_off(pm, site, keys):
    keys('echo "n1 $O" >known_hosts')
    launch(pm, "auto", "--backend-arg", "-oStrictHostKeyChecking=no").failed(125, "has changed")
    wrapper = script(pm.folder / "ssh", '#!/bin/sh\nprintf "%s\\n" "$@" >args; echo no >&2; exit 3')
    result = launch(pm, "auto", "--set", f"ssh.command={wrapper}", "--backend-arg", "a b;c")
    result.failed(125, "n1: ssh exited with status 3: no")
    assert "a b;c" in (pm.folder / "args").read_text().splitlines()
