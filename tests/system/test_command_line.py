"""Options, settings, plugins and the dry run."""

import os
import shutil
import socket

import pytest
from harness import BUILD, sh


def write(path, text, encoding="utf-8"):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(text.encode(encoding))
    return path


@pytest.fixture
def settings(pm, tmp_path):
    return lambda text, **how: write(tmp_path / "home/.config/pmlaunch/pmlaunch.conf", text, **how)


def test_with_no_options_there_is_one_rank_here(pm):
    assert pm.run(*sh("echo $PMLAUNCH_SIZE $PMLAUNCH_HOST")).ok().lines == [
        f"1 {socket.gethostname()}"
    ]


def test_unstated_slots_are_no_limit(pm):
    assert len(pm.run("-np", "64", "echo").ok().lines) == 64


def test_options_end_at_the_program(pm):
    assert pm.run("-n", "1", "echo", "--help", "-np", "--").ok().lines == ["--help -np --"]


@pytest.mark.parametrize(
    "arguments, words",
    [
        ("--tag-ouput", "unknown option --tag-ouput; did you mean --tag-output?"),
        ("--oversub", "did you mean --oversubscribe?"),
        ("-np4", "did you mean -np 4?"),
        ("-Z", "see pmlaunch --help"),
        ("-N 2", "say --ppn or --nodes"),
        ("-c4", "say -np or --cpus-per-rank"),
        ("-np 0", "-np: '0' is not a whole number from 1"),
        ("-np", "-np: 'touch' is not a whole number"),
        ("--timeout 5min", "--timeout: '5min' is not a time"),
        ("--grace -1", "--grace: '-1' is not a time"),
        ("--shell=yes", "--shell takes no value"),
        ("-H a:x", "bad slots for a"),
        ("-H n[1-", "bad host list 'n[1-'"),
        ("--backend local -H me@a", "cannot log in as me"),
        ("--backend-arg -pdebug", "takes no --backend-arg"),
        ("--backend pbs", "choose one of exec, local, slurm, ssh"),
        ("--bind-to core", "'core' is not offered"),
        ("--cpus-per-rank 100000", "needs 100000 CPUs"),
        ("--env-file absent", "cannot read absent: No such file"),
        ("--activate a --activate b", "only once"),
        ("--stdin 1st", "is not a rank, all or none"),
        ("--json", "--json needs --dry-run"),
        ("--set grace", "is not KEY=VALUE"),
        ("--set start_timout=1", "unknown setting 'start_timout'; did you mean start_timeout?"),
        ("--set wireup.pmix=never", "choose one of auto, lazy, eager"),
        ("--backend slurm --set slurm.srun_arg=x", "did you mean slurm.srun_args?"),
        ("true :", "put -- before the program"),
    ],
)
def test_a_bad_option_gives_one_message_and_starts_nothing(pm, arguments, words):
    result = pm.run(*arguments.split(), "touch", "started").failed(125, words)
    assert result.stderr.count("\n") == 1 and result.stdout == b""
    assert not (pm.folder / "started").exists()


@pytest.mark.parametrize("arguments, words", [([], "no program"), (["-np"], "-np needs a value")])
def test_something_missing_at_the_end(pm, arguments, words):
    pm.run(*arguments).failed(125, words)


def test_passing_on_an_unset_variable_warns_unless_quiet(pm):
    pm.run("-x", "ABSENT", "true").failed(0, "-x ABSENT passes nothing")
    pm.run("-q", "-x", "ABSENT", "true").ok()


def test_closed_standard_descriptors_do_no_harm(pm):
    pm.run(*sh("cat; echo; echo >&2; touch ran"), before=sh('exec "$0" "$@" <&- >&- 2>&-')).ok()
    assert (pm.folder / "ran").exists()


def test_too_few_descriptors_are_found_before_any_rank_starts(pm):
    result = pm.run("-np", "64", "touch", "started", before=sh('ulimit -n 100; exec "$0" "$@"'))
    result.failed(125, "64 ranks need", "ulimit -Hn")
    assert not (pm.folder / "started").exists()


def test_the_dry_run_is_a_table_and_runs_nothing(pm):
    result = pm.run("--backend", "local", "--dry-run", "-H", "a:4,longer", "touch", "started")
    assert result.ok().stdout.decode() == (
        f"backend:   local\ncommand:   touch started\ndirectory: {pm.folder}\nranks:     5\n\n"
        "HOST    RANKS  SLOTS  CPUS  GPUS  BINDING\n"
        "a       0-3    4      -     -     none\n"
        "longer  4      -      -     -     none\n"
    )
    assert not (pm.folder / "started").exists()


def test_the_dry_run_as_json_contacts_no_host_and_escapes_the_users_text(pm):
    options = ["--backend", "local", "--set", "agent.path=/absent", "-H", "a:2,b"]
    unstated = {"cpus": None, "gpus": None, "bindings": None}
    assert pm.plan(*options, 'say "\\\n\t', "caf\u00e9\udcff!") == {
        "format": 1,
        "backend": "local",
        "command": ['say "\\\n\t', "caf\u00e9\ufffd!", "app"],
        "shell": False,
        "directory": str(pm.folder),
        "size": 3,
        "hosts": [
            {"name": "a", "slots": 2, "ranks": [0, 1], **unstated},
            {"name": "b", "slots": None, "ranks": [2], **unstated},
        ],
    }


def test_binding_stays_inside_the_callers_mask(pm):
    cpu = max(os.sched_getaffinity(0))
    plan = pm.plan("--cpus-per-rank", "1", before=["taskset", "-c", str(cpu)])
    assert plan["hosts"][0]["bindings"] == [str(cpu)]


def test_set_beats_the_variable_which_beats_the_file(pm, settings):
    settings("backend = from-file\n")
    variable = {"PMLAUNCH_SET_BACKEND": "from-variable"}
    pm.run("true").failed(125, "'from-file'")
    pm.run("true", env=variable).failed(125, "'from-variable'")
    pm.run("--set", "backend=from-flag", "true", env=variable).failed(125, "'from-flag'")
    write(pm.folder / "pmlaunch/pmlaunch.conf", "backend = from-xdg\n")
    pm.run("true", env={"XDG_CONFIG_HOME": str(pm.folder)}).failed(125, "'from-xdg'")


@pytest.mark.parametrize(
    "text, encoding",
    [
        ("agent.path=/a b", "utf-8"),
        ("agent.path\u00a0=\u00a0/a b\n", "utf-8"),
        ("# note\n; note\n\n[agent]\n  path = /a b  # why\n[slurm]\n\tsrun_args = -v\n", "utf-8"),
        ('[ Agent ]\r\nPATH\t=\t"/a b"\r\n', "utf-8-sig"),
        ("grace = 1\r  agent.path: /a b\r", "utf-16"),
    ],
)
def test_settings_files_as_people_write_them(pm, settings, text, encoding):
    settings(text, encoding=encoding)
    pm.run("true").failed(125, ": /a b: No such file")


@pytest.mark.parametrize(
    "text, words",
    [
        ("\n\ngrase = 1\n", "pmlaunch.conf:3: unknown setting 'grase'; did you mean grace?"),
        ("\ngrace = soon\n", "pmlaunch.conf:2: 'soon' is not a time"),
        ("grace = 1\nnonsense\n", "pmlaunch.conf:2: expected 'key = value'"),
        ("shell = " + "x" * 9000, "pmlaunch.conf:1: the line is longer than"),
        ("grace\0", "holds a NUL byte"),
    ],
)
def test_a_bad_settings_file_is_named_with_its_line(pm, settings, text, words):
    settings(text)
    pm.run("true").failed(125, words)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_an_env_file_saved_on_windows(pm, encoding):
    write(pm.folder / "vars", "A=caf\u00e9\r\nexport B='x y'", encoding)
    assert pm.run("--env-file", "vars", *sh('echo "$A|$B|"')).ok().lines == ["caf\u00e9|x y|"]


@pytest.fixture
def with_plugin(pm):
    def install(name):
        if name == "garbage":
            write(pm.folder / "pmlaunch-backend-garbage.so", "not a shared object" * 10)
        else:
            shutil.copy(BUILD / f"tests/pmlaunch-backend-{name}.so", pm.folder)
        pm.env["PMLAUNCH_PLUGIN_PATH"] = str(pm.folder)

    return install


@pytest.mark.parametrize(
    "name, words",
    [
        ("garbage", "invalid ELF header"),
        ("abi", "plugin ABI 999"),
        ("short", "too short"),
        ("symbol", "does not export 'pmlaunch_backend'"),
        ("call", "lacks one of"),
    ],
)
def test_a_broken_plugin_is_a_message_and_can_be_bypassed(pm, with_plugin, name, words):
    with_plugin(name)
    pm.run("--backend", name, "touch", "started").failed(125, f"pmlaunch-backend-{name}.so", words)
    pm.run("touch", "started").failed(125, words, "--backend")
    assert not (pm.folder / "started").exists()
    pm.run("--backend", "local", "true").ok()


def test_a_plugin_with_the_smallest_table_is_called(pm, with_plugin):
    with_plugin("oldest")
    pm.run("--backend", "oldest", "-H", "far", "true").failed(125, "asked to spawn on far")


def test_a_plugin_that_fails_without_a_word_is_named(pm, with_plugin):
    with_plugin("mute")
    pm.run("--backend", "mute", "true").failed(125, "the backend mute failed in spawn")


def test_plugins_never_come_from_the_current_directory(pm, with_plugin):
    with_plugin("oldest")
    result = pm.run("--backend", "oldest", "true", env={"PMLAUNCH_PLUGIN_PATH": ":"})
    result.failed(125, "there is no backend 'oldest'")
    pm.run("true", env={"PMLAUNCH_PLUGIN_PATH": "."}).failed(125, "must be an absolute path")
