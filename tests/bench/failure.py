#!/usr/bin/env python3
"""Time how soon a launcher returns after a rank fails, and how soon pmlaunch restarts.

Run it inside tests/lab/lab, while the machine is idle. The launchers take turns.
"""

import argparse
import os
import statistics
import subprocess
import time

TIME_LIMIT = 60.0
RANK = "${PMLAUNCH_RANK:-$OMPI_COMM_WORLD_RANK}"

# The last rank fails once all have started, and says when. The others die of TERM.
FAIL = f'[ "{RANK}" = 3 ] || exec sleep 60; sleep 0.3; echo $EPOCHREALTIME; exit 3'
RESTART = f'[ "$PMLAUNCH_ATTEMPT" = 0 ] || {{ echo $EPOCHREALTIME; exit; }}; {FAIL}'


def stamps(command: list[str], code: str) -> list[float]:
    """The times that the ranks printed, and then that of the command's end."""
    result = subprocess.run(
        [*command, "bash", "-c", code],
        stdin=subprocess.DEVNULL,
        capture_output=True,
        timeout=TIME_LIMIT,
        env={**os.environ, "LC_ALL": "C"},
        check=False,
    )
    return sorted([*map(float, result.stdout.split()), time.time()])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("pmlaunch", help="the program to time, such as build/pmlaunch")
    parser.add_argument("--mpirun", default="mpirun.openmpi")
    parser.add_argument("--runs", type=int, default=11)
    options = parser.parse_args()

    ours = [options.pmlaunch, "-H", "n1,n2,n3,n4"]
    theirs = [options.mpirun, "--allow-run-as-root", "-H", "n1,n2,n3,n4"]
    rounds = []
    for _ in range(options.runs):
        failed, returned = stamps(ours, FAIL)
        peer_failed, peer_returned = stamps(theirs, FAIL)
        first_failed, *started, _end = stamps([*ours, "--restarts", "1"], RESTART)
        rounds.append((returned - failed, peer_returned - peer_failed, started[-1] - first_failed))
    end, peer_end, restart = (1000 * statistics.median(each) for each in zip(*rounds, strict=True))
    print(f"failure to return: {end:.1f} ms; mpirun {peer_end:.1f} ms; ratio {end / peer_end:.3f}")
    print(f"failure to the last rank's restart: {restart:.1f} ms; ratio {restart / peer_end:.3f}")


if __name__ == "__main__":
    main()
