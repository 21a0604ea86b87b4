"""What each pin of a sketch stands for: as fnc.toml states it, or by default."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import chain, count
from math import floor, log10
from pathlib import Path

from fnc.base.errors import InputError
from fnc.base.files import MEGABYTE, read_text
from fnc.compiler.ports import Port, full_counts
from fnc.models.signals import Extent, Signal, hull, without_noise
from fnc.models.wires import WireKeys

FULL_DUTY = 255
WIRING_FILE = "wiring.h"  # the user's own functions, beside fnc.toml
_UNO_PINS = 6  # analog inputs, and as many PWM outputs
_READINGS = (1023, 4095)  # the most that analogRead gives, on 10-bit and 12-bit boards
_PWM_PINS = (9, 10, 3, 5, 6, 11, 2, 4, 7, 8, 12, 13, 44, 45, 46)  # the Uno's, then the Mega's
_FIRST_SPARE = 22  # no common board has more PWM pins, so the user must replace these
_DIGITS, _MOST_DECIMALS = 4, 8  # of a range, in the text for a plotter


@dataclass(frozen=True)
class Pin:
    """`values` and `counts` are those at a reading or a duty of 0, and at a full one."""

    port: Port
    wire: WireKeys  # with no pin and no function, an input is set over the link
    is_stated: bool
    values: Extent
    counts: tuple[int, int] | None = None  # if the port's are stated

    def duty(self, value: float, full: int) -> int:
        value = value if self.wire.direction is None else abs(value)
        share = (value - self.values[0]) / (self.values[1] - self.values[0])
        return int(min(max(share, 0), 1) * full + 0.5)

    @property
    def ends(self) -> Extent:
        """Of the values that an input takes with no flag."""
        low, high = self.port.sound_values
        return max(low, self.port.min), min(high, self.port.max)

    @property
    def decimals(self) -> int:
        return min(max(_DIGITS - floor(log10(self.port.max - self.port.min)), 0), _MOST_DECIMALS)


class Pinout:
    """Once any input is wired, those that are not are set over the link."""

    def __init__(
        self,
        inputs: Sequence[tuple[Signal, Port]],
        outputs: Sequence[tuple[Signal, Port]],
    ) -> None:
        signals = [signal for signal, _ in (*inputs, *outputs)]
        wires = [signal.wire for signal in signals if signal.wire]
        _require_own_pins(signals)
        self.is_stated = bool(wires)
        self.adc_bits = _shared_bits([wire for wire in wires if wire.is_input], "adc")
        self.pwm_bits = _shared_bits([wire for wire in wires if not wire.is_input], "pwm")
        self.full_duty = 2**self.pwm_bits - 1 if self.pwm_bits else FULL_DUTY
        taken = {pin for wire in wires for pin in wire.pins}
        are_wired = any(wire.adc is not None or wire.read for wire in wires)
        analog = (f"A{number}" for number in count() if f"A{number}" not in taken)
        modulated = (n for n in chain(_PWM_PINS, count(_FIRST_SPARE)) if n not in taken)
        self.inputs = [self._input(*pair, None if are_wired else analog) for pair in inputs]
        self.outputs = [self._output(*pair, modulated) for pair in outputs]

    def _input(self, signal: Signal, port: Port, spare: Iterator[str] | None) -> Pin:
        wire: WireKeys | None = signal.wire
        if wire and port.is_counter and not wire.read:
            raise InputError(f"'{signal.name}' is a counter, so wire it with 'read'")
        wire = wire or WireKeys(adc=next(spare) if spare and not port.is_counter else None)
        if wire.adc is not None:
            return _pin(signal, port, wire, (2**self.adc_bits - 1,) if self.adc_bits else _READINGS)
        pin = Pin(port, wire, bool(signal.wire), signal.range)
        if wire.setpoint is not None and not pin.ends[0] <= wire.setpoint <= pin.ends[1]:
            raise InputError(
                f"the setpoint of '{signal.name}' is {wire.setpoint:g}, "
                f"outside {pin.ends[0]:g} to {pin.ends[1]:g}"
            )
        return pin

    def _output(self, signal: Signal, port: Port, spare: Iterator[int]) -> Pin:
        wire = signal.wire or WireKeys(pwm=next(spare))
        if wire.write:
            return Pin(port, wire, True, signal.range)
        if wire.direction is not None:
            if port.stated and (port.scale < 0 or abs(port.offset) > port.scale / 4):
                raise InputError(
                    f"'{signal.name}' has a direction pin, so its counts are signed duties: they "
                    "must rise, with 0 for 0, as [-255, 255] does. For a driver that is on when "
                    "low, use 'write'"
                )
            ends = *(signal.full_scale or signal.range), signal.safe_value
            return Pin(port, wire, True, (0.0, max(map(abs, ends))))
        # Counts from 0 to a stated full scale are some timer's whole period, however few.
        is_whole = signal.counts and signal.full_scale and min(full_counts(signal)) == 0
        return _pin(signal, port, wire, () if is_whole else (self.full_duty,))

    @property
    def analog(self) -> list[Pin]:
        return [pin for pin in self.inputs if pin.wire.adc is not None]

    @property
    def modulated(self) -> list[Pin]:
        return [pin for pin in self.outputs if pin.wire.pwm is not None]

    @property
    def settable(self) -> list[Pin]:
        """The inputs that the link may set. A reference on a pin is among them."""
        sourced = [pin for pin in self.inputs if pin.wire.read or pin in self.analog]
        wanted = (p for p in self.inputs if p not in sourced or p.port.field == "reference")
        return [pin for pin in wanted if not pin.port.is_counter]

    @property
    def functions(self) -> list[str]:
        wires = (pin.wire for pin in (*self.inputs, *self.outputs))
        return [name for wire in wires if (name := wire.read or wire.write)]

    @property
    def extra_inputs(self) -> bool:
        """Whether more analog pins were chosen than an Uno has."""
        return sum(not pin.is_stated for pin in self.analog) > _UNO_PINS

    @property
    def doubtful(self) -> list[Pin]:
        """Those that may lack PWM, where analogWrite would turn half a duty into a whole one."""
        sure = _PWM_PINS[:_UNO_PINS]
        return [pin for pin in self.modulated if pin.is_stated or pin.wire.pwm not in sure]


def users_wiring(signals: Sequence[Signal], folder: Path) -> str | None:
    """The text of the project's wiring.h, if a signal names a function."""
    wires = (signal.wire for signal in signals if signal.wire)
    if not (names := [name for wire in wires if (name := wire.read or wire.write)]):
        return None
    file, needed = folder / WIRING_FILE, f"{'(), '.join(names)}() and beginWiring()"
    if not file.is_file():
        raise InputError(f"{file}: there is no such file; it must define {needed}")
    return read_text(file, MEGABYTE)


def _require_own_pins(signals: Sequence[Signal]) -> None:
    owners: dict[object, str] = {}
    for signal in signals:
        for pin in signal.wire.pins if signal.wire else ():
            # To analogRead, a number may be that of a channel.
            key = pin, isinstance(pin, int) and signal.wire and signal.wire.is_input
            if key in owners:
                raise InputError(
                    f"pin {pin} is given twice: to '{owners[key]}' and '{signal.name}'"
                )
            owners[key] = signal.name


def _shared_bits(wires: Sequence[WireKeys], kind: str) -> int | None:
    stated = sorted({wire.bits for wire in wires if wire.bits})
    if len(stated) > 1:
        raise InputError(
            f"all '{kind}' pins share their 'bits', but have {stated[0]} and {stated[1]}"
        )
    return stated[0] if stated else None


def _pin(signal: Signal, port: Port, wire: WireKeys, converters: tuple[int, ...]) -> Pin:
    low, high = signal.full_scale or signal.range
    if not port.stated:
        if signal.safe is not None:
            low, high = hull((low, high), (signal.safe, signal.safe))
        return Pin(port, wire, bool(signal.wire), (low, high))
    at_low, at_high = full_counts(signal)
    carried = [at_low, at_high] if signal.safe is None else [at_low, at_high, port.safe_code]
    counts = _converter(min(carried), max(carried), converters)
    if wire.bits and min(carried) >= 0 and max(carried) < 2**wire.bits and converters:
        counts = 0, 2**wire.bits - 1
    shares = ((count - at_low) / (at_high - at_low) for count in counts)
    first, last = (without_noise(low * (1 - share) + high * share, high - low) for share in shares)
    return Pin(port, wire, bool(signal.wire), (first, last), counts)


def _converter(low: int, high: int, converters: tuple[int, ...]) -> tuple[int, int]:
    """All the counts of the converter that these belong to, which the pin's own then stand for.

    A sensor often uses only a part of its converter, as 4 to 20 mA gives 205 to 1023. Counts that
    are no part of a known one span the pin.
    """
    if low >= 0 and high >= FULL_DUTY and (high + 1).bit_count() == 1:
        return 0, high
    if low >= 0:
        # From 0 to more than 10 bits hold is more likely a unit, such as millivolts.
        for top in converters if low else converters[:1]:
            if high <= top:
                return 0, top
    return low, high
