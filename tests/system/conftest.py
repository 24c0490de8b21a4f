"""Fixtures. Every test also checks that pmlaunch left no process, folder or sanitizer report."""

import contextlib
import functools
import os
import signal
import uuid
from pathlib import Path

import pytest

pytest.register_assert_rewrite("harness")

from harness import (  # noqa: E402
    BUILD,
    MARK,
    PEERS,
    SOURCE,
    Allocation,
    Launcher,
    output_of,
    slurm_jobs,
    wait_for,
)

IN_CLUSTER = "LAB_NODES" in os.environ


def pytest_collection_modifyitems(config, items):
    if not PEERS:
        config.hook.pytest_deselected(items=[i for i in items if i.get_closest_marker("peers")])
        items[:] = [item for item in items if not item.get_closest_marker("peers")]
    why = os.environ.get("PMLAUNCH_TEST_NO_CLUSTER", "use tests/system/run")
    for item in items:
        if item.get_closest_marker("cluster") and not IN_CLUSTER:
            item.add_marker(pytest.mark.skip(reason=f"no test cluster: {why}"))


@pytest.hookimpl(hookwrapper=True)
def pytest_runtest_makereport():
    report = (yield).get_result()
    if report.skipped and os.environ.get("CI"):
        report.outcome = "failed"
        report.longrepr = f"in CI a skip is a failure: {report.longrepr}"


def memory_folders():
    """Ours under /dev/shm, on every host. Only in the cluster are they surely this test's."""
    inits = [path.read_text().strip() for path in Path("/run/lab/up").glob("*")]
    roots = ["/", *(f"/proc/{pid}/root" for pid in inits)] if IN_CLUSTER else []
    return {path for root in roots for path in Path(root).glob("dev/shm/pmlaunch-*")}


def clean_environment(folder):
    reports = f"log_path={folder}/reports/sanitizer:print_suppressions=0"
    return {
        MARK: uuid.uuid4().hex,
        "PATH": os.environ["PATH"],
        "HOME": str(folder / "home"),
        "TMPDIR": str(folder / "tmp"),
        "ASAN_OPTIONS": f"{reports}:quarantine_size_mb=4",
        "LSAN_OPTIONS": f"suppressions={folder}/lsan.supp",
        "UBSAN_OPTIONS": f"{reports}:halt_on_error=1:print_stacktrace=1",
    }


@pytest.fixture
def pm(tmp_path):
    """pmlaunch with no options, outside any allocation."""
    for name in ("work", "home", "tmp", "reports"):
        (tmp_path / name).mkdir()
    (tmp_path / "lsan.supp").write_text((SOURCE / "tests/system/lsan.supp").read_text())
    launcher = Launcher(tmp_path / "work", clean_environment(tmp_path))
    earlier = memory_folders()
    yield launcher
    try:
        wait_for(lambda: not launcher.processes(), "all processes to end", patience=20)
    finally:
        for process in launcher.processes():
            with contextlib.suppress(OSError):
                print("left behind:", process.read("cmdline"))
                process.kill(signal.SIGKILL)
        if IN_CLUSTER and (jobs := slurm_jobs()):
            output_of("scancel", "--quiet", *(job.split()[0] for job in jobs))
            wait_for(lambda: not slurm_jobs(), "Slurm to be idle")
    assert not [path.read_text() for path in (tmp_path / "reports").iterdir()]
    assert not list((tmp_path / "tmp").glob("pmlaunch-*"))
    assert memory_folders() <= earlier


@pytest.fixture
def allocate(pm):
    """Put `pm` inside an allocation with these options of salloc."""
    held = []

    def enter(*request):
        held.append(Allocation(*request))
        pm.env.update(held[-1].env)
        return held[-1]

    yield enter
    for allocation in held:
        allocation.release()


@pytest.fixture(params=["local", pytest.param("slurm", marks=pytest.mark.cluster)])
def backend(request):
    return request.param


@pytest.fixture
def cluster(backend, pm, allocate):
    """pmlaunch with hosts n1 to n4 of 16 slots each, on every backend in turn."""
    if backend == "slurm":
        allocate("-N4", "-n64")
    else:
        pm.options = ["--backend", "local", "-H", "n[1-4]:16"]
    return pm


@functools.cache
def compile_mpi_probe(name):
    program = BUILD / "tests" / f"mpi_probe-{name}"
    if name in ("openmpi", "mpich"):
        compiler = [f"mpicc.{name}"]
    else:
        compiler = [f"{PEERS}/{name}/bin/mpicc", f"-Wl,-rpath,{PEERS}/{name}/lib"]
    env = {**os.environ, "OMPI_CC": "gcc", "MPICH_CC": "gcc"}
    try:
        output_of(*compiler, SOURCE / "tests/apps/mpi_probe.c", "-o", program, env=env)
    except FileNotFoundError:
        pytest.skip(f"{compiler[0]} is not installed")
    return program


@pytest.fixture
def mpi_probe():
    """Builds tests/apps/mpi_probe.c with the named MPI."""
    return compile_mpi_probe
