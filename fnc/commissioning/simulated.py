"""An Uno under simavr, whose analog and PWM pins are wired to a simulated plant.

The two move in step, a period at a time, so a run is the same on any computer. The plant takes each
pin's mean duty, and never sees the pulses.
"""

import math
import socket
import struct
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import BinaryIO, cast

from intelhex import IntelHex

from fnc.base.errors import InputError, VerificationError, suggest
from fnc.base.files import uninterrupted
from fnc.compiler.library.pins import Pin, Pinout
from fnc.plants import Plant, Scenario
from fnc.plants.signals import MEASUREMENT
from fnc.verification.deployment.sketches import built_sketch, sketch_board
from fnc.verification.toolchain import find_target
from fnc.verification.toolchain.avr import build_runner
from fnc.verification.toolchain.loading import require_simulator
from fnc.verification.toolchain.native import worker_command
from fnc.verification.toolchain.processes import running, scratch_folder

MAX_SAMPLES = 500_000
_CLOCK_HZ, _MILLIVOLTS, _FULL_READING, _FLASH_BYTES = 16_000_000, 5000, 1023, 2**15
_REQUEST, _ANSWER = struct.Struct("<Q8H"), struct.Struct("<I256s")
_MOST_BYTES = 16384
_SHORTEST_READ, _LONGEST_READ = 0.02, 0.1  # seconds that the board runs for one read
# Of the ATmega328P, by Arduino's pin: the timer's control register, the bit there that connects
# the pin, and the register of the duty.
_TIMERS = {
    3: (0xB0, 5, 0xB4),
    5: (0x44, 5, 0x48),
    6: (0x44, 7, 0x47),
    9: (0x80, 7, 0x88),
    10: (0x80, 5, 0x8A),
    11: (0xB0, 7, 0xB3),
}
_PORTS = ((14, 0x28), (8, 0x25), (0, 0x2B))  # the first pin of each, and its register
_ANALOG: dict[object, int] = {name: k for k in range(6) for name in (f"A{k}", k, 14 + k)}
_DIGITAL: dict[object, int] = {k: k for k in range(2, 20)} | {f"A{k}": 14 + k for k in range(6)}


class SimulatedUno:
    """A `Line`. Set `is_pulled`, `is_stuck` or `is_cut` to fail the sensors or the link."""

    def __init__(self, channel: socket.socket, pinout: Pinout, plant: Plant) -> None:
        self._channel, self._answers, self._period = channel, channel.makefile("rb"), plant.period
        self._sensors, self._actuators = _wired(pinout, plant)
        self.world = Scenario(duration_s=1).world(plant, MAX_SAMPLES)
        self.sample, self._cycle, self._unsent = 0, 0, b""
        self._registers, self._millivolts = bytes(256), [0] * 6
        self.is_pulled = self.is_stuck = self.is_cut = self._resets = False
        self._sense()

    def clock(self) -> float:
        return self._cycle / _CLOCK_HZ

    def write(self, content: bytes) -> None:
        self._unsent += b"" if self.is_cut else content

    def read(self) -> bytes:
        seconds = min(max(self._period, _SHORTEST_READ), _LONGEST_READ)
        end, heard = self._cycle + round(seconds * _CLOCK_HZ), b""
        while self._cycle < end:
            next_sample = round((self.sample + 1) * self._period * 1e6) * _CLOCK_HZ // 10**6
            heard += self._run(min(end, next_sample))
            if self._cycle == next_sample:
                self._advance()
        return b"" if self.is_cut else heard

    def reset(self) -> None:
        """As its button does. The EEPROM keeps its bytes."""
        self._resets = True

    def commands(self) -> list[float]:
        """What the pins drive now, in the plant's order and units."""
        return [self._command(pin) for pin in self._actuators]

    @uninterrupted()  # or the next answer would be taken for this one
    def _run(self, until: int) -> bytes:
        sent, self._unsent = self._unsent[:_MOST_BYTES], self._unsent[_MOST_BYTES:]
        millivolts = [0] * 6 if self.is_pulled else self._millivolts
        self._channel.sendall(_REQUEST.pack(until, *millivolts, len(sent), self._resets) + sent)
        self._resets = False
        if len(head := self._answers.read(_ANSWER.size)) < _ANSWER.size:
            raise VerificationError("the simulated Uno has crashed")
        (count, self._registers), self._cycle = _ANSWER.unpack(head), until
        return self._answers.read(count)

    def _advance(self) -> None:
        from fnc.plants.stepping import advance  # numba is slow to import

        self.world.commands[self.sample] = self.commands()
        is_within = advance(self.world, self.sample)
        self.sample += 1
        if not is_within:
            raise VerificationError(f"the simulated plant left its bounds at {self.clock():g} s")
        if self.sample == MAX_SAMPLES:
            raise VerificationError(f"a simulated board runs for at most {MAX_SAMPLES:,} samples")
        self._sense()

    def _sense(self) -> None:
        from fnc.plants.stepping import sense

        sense(self.world, self.sample)
        for pin, column in () if self.is_stuck else self._sensors:
            (low, high), value = pin.values, self.world.sensed[self.sample, column]
            reading = round(min(max((value - low) / (high - low), 0), 1) * _FULL_READING)
            # simavr rounds down.
            self._millivolts[_ANALOG[pin.wire.adc]] = -(-reading * _MILLIVOLTS // _FULL_READING)

    def _is_high(self, pin: object) -> bool:
        first, register = next(each for each in _PORTS if each[0] <= _DIGITAL[pin])
        return bool(self._registers[register] >> _DIGITAL[pin] - first & 1)

    def _command(self, pin: Pin) -> float:
        control, bit, duty = _TIMERS[cast(int, pin.wire.pwm)]
        # For a duty of 0 or 255, analogWrite takes the pin off its timer.
        is_timed = self._registers[control] >> bit & 1
        share = self._registers[duty] / 255 if is_timed else self._is_high(pin.wire.pwm)
        value = pin.values[0] + share * (pin.values[1] - pin.values[0])
        is_negative = pin.wire.direction is not None and self._is_high(pin.wire.direction)
        return -value if is_negative else value


def _wired(pinout: Pinout, plant: Plant) -> tuple[list[tuple[Pin, int]], list[Pin]]:
    """Each analog pin with its column of the plant's readings, and the pin of each actuator."""
    if pinout.functions or any(pin.port.is_counter for pin in pinout.inputs):
        raise InputError("a simulated board has only pins, so it cannot run your own functions")
    signals, sensors = plant.signals, []
    known = {name: name for name in signals.readable if name not in signals.references}
    followed = [each.of for each in signals.references.values()] or list(signals.outputs)
    measured = [p for p in pinout.analog if p.port.name not in (*signals.references, "reference")]
    if len(followed) == 1:
        known.setdefault(measured[0].port.name if len(measured) == 1 else MEASUREMENT, followed[0])
    for pin in measured:
        _require_pin(pin, pin.wire.adc, _ANALOG)
        if (name := pin.port.name) not in known:
            raise InputError(f"the plant has no reading '{name}'; {suggest(name, known)}")
        sensors.append((pin, signals.sensed.index(known[name])))
    for pin in pinout.outputs:
        _require_pin(pin, pin.wire.pwm, _TIMERS)
        _require_pin(pin, pin.wire.direction, _DIGITAL)
    if len(signals.inputs) == len(pinout.outputs) == 1:
        return sensors, pinout.outputs
    outputs = {pin.port.name: pin for pin in pinout.outputs}
    for name in (name for name in signals.inputs if name not in outputs):
        raise InputError(f"no pin drives the plant's input '{name}'; {suggest(name, outputs)}")
    return sensors, [outputs[name] for name in signals.inputs]


def _require_pin(pin: Pin, number: object, known: dict) -> None:
    if number is not None and number not in known:
        raise InputError(
            f"the simulated board is an Uno, whose pin {number} cannot serve '{pin.port.name}'"
        )


@contextmanager
def simulated_uno(
    sketch: Path, libraries: Sequence[Path], pinout: Pinout, plant: Plant
) -> Iterator[SimulatedUno]:
    _wired(pinout, plant)  # before the work of building
    uno = find_target("uno")
    simavr = require_simulator(uno)
    assert simavr
    with ExitStack() as stack:
        folder = stack.enter_context(scratch_folder())
        with built_sketch(sketch, libraries, sketch_board(uno)) as built:
            image = IntelHex(str(built.file("hex"))).tobinstr(0, _FLASH_BYTES - 1)
        (folder / "flash").write_bytes(image)
        (folder / "progress").write_bytes(bytes(8))
        macros = {"CLOCK_HZ": _CLOCK_HZ, "MILLIVOLTS": _MILLIVOLTS}
        runner = build_runner("simavr_wired", macros, folder, simavr)
        command = worker_command(runner, math.inf, [folder / "progress", folder / "flash"])
        ours, theirs = map(stack.enter_context, socket.socketpair())
        stack.enter_context(running(command, folder, cast(BinaryIO, theirs), folder / "log"))
        theirs.close()  # so that a read ends if the simulator does
        yield SimulatedUno(ours, pinout, plant)
