"""What an experiment may do, from fnc.toml, and the sketch that holds a board to it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from math import ceil, floor
from pathlib import Path

from fnc.base.checksums import digest, has_checksum, is_edited, with_checksum
from fnc.base.errors import InputError, prefixed, suggest
from fnc.base.files import MEGABYTE, read_bytes, write_files
from fnc.base.names import identifiers
from fnc.base.schema import checked
from fnc.base.templating import render
from fnc.base.version import __version__
from fnc.commissioning.boards import Sketch
from fnc.commissioning.session import carries
from fnc.compiler.library.ecosystems import BAUD, beside_a_sketch
from fnc.compiler.library.pins import FULL_DUTY, Pin, Pinout, users_wiring
from fnc.compiler.ports import as_inputs, as_output, input_port
from fnc.models.signals import Extent, Signal, hull
from fnc.plants.signals import REFERENCE
from fnc.project import Project
from fnc.project.overrides import Override

MOVES = 4  # in one plan
MAX_SIGNALS = 8  # of each side, so that a plan fits an Uno's RAM
_NAME = "Record"
_FAST_BAUD = 500_000  # which a 16 MHz chip makes exactly
_WHOLE = 1e-6  # of a count
_OF_THE_END = 1e-5  # of a full scale: less than a count, and more than a float loses

Ranges = Extent | Mapping[str, Extent] | None


@dataclass(frozen=True)
class Recorder:
    sketch: Sketch
    model: int  # a hash of the sketch, limits and all
    windows: dict[str, Extent]
    limits: dict[str, Extent]


def by_name(given: Ranges, names: Sequence[str], key: str) -> dict[str, Extent]:
    if isinstance(given, Mapping):
        for name in (name for name in given if name not in names):
            raise InputError(
                f"record.{key}: there is no such signal as '{name}'; {suggest(name, names)}"
            )
        return dict(given)
    if given and len(names) != 1:
        raise InputError(f"record.{key}: give each range by its name, as {key}.{names[0]} = [...]")
    return {names[0]: given} if given else {}


def recorder_of(project: Project, period_s: float) -> Recorder:
    with prefixed(project.file):
        inputs, windows, outputs, limits = _signals(project)
        fields = iter(identifiers(signal.name for signal in (*inputs, *outputs)))
        reading = as_inputs(inputs, [input_port(signal, next(fields)) for signal in inputs])
        driving = [as_output(signal, input_port(signal, next(fields))) for signal in outputs]
        pinout = Pinout([*zip(inputs, reading, strict=True)], [*zip(outputs, driving, strict=True)])
        limits = {p.port.name: _on_duties(p, limits[p.port.name], pinout) for p in pinout.outputs}
        bauds = (b for b in (BAUD, _FAST_BAUD) if carries(b, len(inputs) + len(outputs), period_s))
        if not (baud := next(bauds, None)):
            raise InputError("record.period_s: the link cannot carry so many signals that often")
    beside = beside_a_sketch(users_wiring((*inputs, *outputs), project.folder))
    context = {
        "wiring": pinout,
        "version": __version__,
        "period_us": round(period_s * 1e6),
        "moves": MOVES,
        "windows": list(windows.values()),
        "limits": list(limits.values()),
        "baud": baud,
    }
    unnamed = render("library/Record.ino.j2", model_hash=0, **context)
    model = int(digest("".join([unnamed, *beside.values()]))[:8], 16)
    files = {f"{_NAME}.ino": render("library/Record.ino.j2", model_hash=model, **context), **beside}
    return Recorder(Sketch(_NAME, files, pinout, period_s, baud), model, windows, limits)


def save_sketch(sketch: Sketch, folder: Path) -> Path:
    """For the Arduino IDE. Returns the .ino file."""
    contents = {}
    for name, text in sketch.files.items():
        if (file := folder / sketch.name / name).exists():
            old = read_bytes(file, 2 * MEGABYTE)
            if not has_checksum(old) or is_edited(old):
                raise InputError(f"{file}: this is not as fnc wrote it, so it will not be replaced")
        contents[file] = with_checksum(f"// Written by fnc record, from fnc.toml.\n{text!s}")
    write_files(contents)
    return folder / sketch.name / f"{sketch.name}.ino"


def _signals(
    project: Project,
) -> tuple[list[Signal], dict[str, Extent], list[Signal], dict[str, Extent]]:
    keys, table = project.content.record, project.content.signals
    read = [n for n, s in table.items() if (s.adc is not None or s.read) and n != REFERENCE]
    driven = [name for name, each in table.items() if each.pwm is not None or each.write]
    if not (read and driven):
        raise InputError(
            "signals: an experiment needs a sensor and an actuator, such as measurement = "
            '{ adc = "A0", full_scale = [0, 500] } and command = { pwm = 9, full_scale = [0, 100] }'
        )
    if max(len(read), len(driven)) > MAX_SIGNALS:
        raise InputError(f"signals: an experiment takes up to {MAX_SIGNALS} sensors and actuators")
    limits, windows = by_name(keys.limits, driven, "limits"), by_name(keys.window, read, "window")
    for name in (name for name in driven if name not in limits):
        raise InputError(
            f"record.limits: an experiment drives '{name}' for real, so state the least and the "
            "most that it may be given, as limits = [low, high]"
        )
    windows = {name: _window(name, table[name], windows.get(name)) for name in read}
    inputs = [_signal(name, table[name], windows[name]) for name in read]
    inputs = [signal.replace(valid=windows[signal.name]) for signal in inputs]
    outputs = [_output(name, table[name], limits[name]) for name in driven]
    return inputs, windows, outputs, limits


def _window(name: str, keys: Override, stated: Extent | None) -> Extent:
    if not (given := [ends for ends in (stated, keys.valid) if ends]):
        raise InputError(
            f"signals.{name}: state the readings within which the plant is safe, as "
            "valid = [low, high]; or as window = [low, high] under [record]"
        )
    low, high = max(ends[0] for ends in given), min(ends[1] for ends in given)
    if not low < high:
        raise InputError(f"record.window: none of it is a valid reading of '{name}'")
    least, most = keys.full_scale or (-float("inf"), float("inf"))
    if high >= most and low <= least:
        raise InputError(
            f"signals.{name}: no reading can leave its window, which takes in the whole full scale"
        )
    # A sensor at the end of its scale cannot tell how far past that the plant has gone.
    return low, most - _OF_THE_END * (most - least) if high >= most else high


def _signal(name: str, keys: Override, otherwise: Extent) -> Signal:
    if (keys.adc is not None or keys.pwm is not None) and not keys.full_scale:
        raise InputError(f"signals.{name}: give its full_scale, the values at the pin's two ends")
    with checked(f"signals.{name}"):
        return Signal(
            name=name,
            range=keys.full_scale or otherwise,
            full_scale=keys.full_scale,
            counts=keys.counts if keys.full_scale else None,
            unit=keys.unit or "",
            safe=keys.safe,
            wire=keys.wire,
        )


def _output(name: str, keys: Override, limits: Extent) -> Signal:
    low, high = keys.full_scale or limits
    if limits[0] < low or limits[1] > high:
        raise InputError(f"record.limits: '{name}' has a full scale of only {low:g} to {high:g}")
    if keys.safe is None and not low <= 0 <= high:
        raise InputError(f"signals.{name}: it cannot be 0, so state its safe value")
    return _signal(name, keys, hull(limits, (keys.safe or 0,) * 2))


def _on_duties(pin: Pin, limits: Extent, pinout: Pinout) -> Extent:
    """Moved inward onto duties, so that rounding never passes them. An AVR has only 8 bits."""
    low, high = limits
    for full in (FULL_DUTY, pinout.full_duty) if pin.wire.pwm is not None else ():
        zero, step = pin.values[0], abs(pin.values[1] - pin.values[0]) / full
        low = max(zero + ceil((low - zero) / step - _WHOLE) * step, low)
        high = min(zero + floor((high - zero) / step + _WHOLE) * step, high)
    if not low < high:
        raise InputError(f"record.limits: they hold fewer than two duties of '{pin.port.name}'")
    return low, high
