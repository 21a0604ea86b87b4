"""Getting a sketch onto a real board or a simulated one, and a line to it."""

import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from serial import Serial

from fnc.base.errors import InputError
from fnc.base.notes import tell
from fnc.commissioning.session import Line, LinkLostError
from fnc.commissioning.simulated import simulated_uno
from fnc.compiler.library.pins import Pinout
from fnc.plants import Plant
from fnc.verification.deployment.ports import device_of, known_ports, open_port, reopen_port
from fnc.verification.deployment.sketches import built_sketch, sketch_board
from fnc.verification.toolchain.processes import scratch_folder


@dataclass(frozen=True)
class Sketch:
    name: str
    files: Mapping[str, str | bytes]
    pinout: Pinout
    period_s: float
    baud: int
    libraries: tuple[Path, ...] = ()

    @contextmanager
    def on_disk(self, first_line: str = "") -> Iterator[Path]:
        with scratch_folder() as scratch:
            (folder := scratch / self.name).mkdir()
            for name, text in self.files.items():
                content = text.encode() if isinstance(text, str) else text
                start = first_line.encode() if name == f"{self.name}.ino" else b""
                (folder / name).write_bytes(start + content)
            yield folder


def check_place(port: str | None, simulate: bool) -> None:
    if simulate and port:
        raise InputError("--simulate starts its own board: leave out --port")
    if not (simulate or port):
        raise InputError(
            f"give the board's --port, which fnc never guesses; or use --simulate. {known_ports()}"
        )


@contextmanager
def connected(sketch: Sketch, place: str | Plant, target: str | None) -> Iterator[Line]:
    """`place` is a port, or the plant of a simulated Uno. A `target` gets an upload."""
    if isinstance(place, Plant):
        with (
            sketch.on_disk("#define FNC_SIMULATED\n") as folder,
            simulated_uno(folder, sketch.libraries, sketch.pinout, place) as board,
        ):
            yield board
        return
    port = device_of(place)
    if target:
        chosen = sketch_board(target)
        open_port(port, sketch.baud).close()  # no board is flashed that cannot be spoken to
        with sketch.on_disk() as folder, built_sketch(folder, sketch.libraries, chosen) as built:
            tell([f"replacing the program of the {chosen.name} at {port} with {sketch.name}.ino"])
            built.upload(port)
    with (reopen_port if target else open_port)(port, sketch.baud) as serial:
        yield _SerialLine(serial)


class _SerialLine:
    def __init__(self, serial: Serial) -> None:
        self._serial = serial

    def write(self, content: bytes) -> None:
        with self._guarded():
            self._serial.write(content)

    def read(self) -> bytes:
        with self._guarded():
            return bytes(self._serial.read(max(self._serial.in_waiting, 1)))

    def clock(self) -> float:
        return time.monotonic()

    @contextmanager
    def _guarded(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            raise PortLostError(f"{self._serial.port}: the port has gone ({error})") from None


class PortLostError(LinkLostError):
    """The port itself has failed, as when its cable is pulled."""
