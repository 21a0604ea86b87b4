import os
import select
import threading
from contextlib import contextmanager

from fnc.verification.deployment.simulators import pty
from fnc.verification.toolchain import find_target, missing_tool
from fnc.verification.toolchain.tools import QEMU, find_bootloaders, find_rp2040js
from tests.support import tool, unavailable


def board(name):
    """A board with all that it takes to simulate it."""
    target = find_target(name)
    if error := missing_tool(target):
        unavailable(str(error))
    if target.simulator.program == "qemu":
        tool(QEMU[target.processor.architecture].name)
    elif target.simulator.program == "rp2040js":
        if not find_rp2040js():
            unavailable("rp2040js is not installed: see .ci/run")
    elif tool("avrdude") and not find_bootloaders():
        unavailable("arduino-core-avr is not installed")
    return target


class Unplugged(Exception):
    """Raised by a cable's filter, to make its port vanish."""


@contextmanager
def cable(device, to_board=bytes, to_host=bytes):
    """A port of its own in front of an open one, with a filter on the bytes in each direction."""
    ready, done, names = threading.Event(), threading.Event(), []

    def carry():
        with pty() as (master, name):
            names.append(name)
            ready.set()
            routes = {
                master.fileno(): (to_board, device.fd),
                device.fd: (to_host, master.fileno()),
            }
            while not done.is_set():
                for source in select.select(routes, [], [], 0.02)[0]:
                    change, sink = routes[source]
                    try:
                        os.write(sink, change(os.read(source, 4096)))
                    except Unplugged:
                        return

    thread = threading.Thread(target=carry)
    thread.start()
    ready.wait()
    try:
        yield names[0]
    finally:
        done.set()
        thread.join()
