"""usage: stranger.py PORT...

Pester each loopback port, print how many bytes came back, and keep some connections open and
silent until standard input ends.
"""

import contextlib
import random
import socket
import struct
import sys

NOISE = random.Random(1)
GREETINGS = [
    b"GET / HTTP/1.0\r\n\r\n",
    b"\x01pmlaunch link 1\n" + bytes(200),
    b"\xff" * 100,
    NOISE.randbytes(20_000),
    struct.pack("=iIQ", -1, 0xFFFFFFFF, 16) + b"native\0" + bytes(9),  # as PMIx begins
]
SILENT_CALLERS = 300


def connect(port):
    return socket.create_connection(("127.0.0.1", port), timeout=30)


def main():
    learned, held = 0, []
    for port in map(int, sys.argv[1:]):
        held += [connect(port) for _ in range(SILENT_CALLERS)]
        for greeting in GREETINGS:
            with connect(port) as caller, contextlib.suppress(ConnectionError):
                caller.sendall(greeting)
                with contextlib.suppress(OSError):
                    caller.shutdown(socket.SHUT_WR)
                learned += len(caller.recv(1000))
    for caller in held:
        caller.setblocking(False)
        with contextlib.suppress(BlockingIOError, ConnectionError):
            learned += len(caller.recv(1000))
    print(learned, flush=True)
    sys.stdin.read()


main()
