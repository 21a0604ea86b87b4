"""Watching a running controller, and the orders that trim it."""

import re
import time
from collections import Counter, deque
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from math import inf, isfinite
from pathlib import Path
from queue import SimpleQueue
from typing import NamedTuple

from fnc.base.arrays import Floats
from fnc.base.errors import FncError, InputError, VerificationError, quoted, suggest
from fnc.base.notes import tell
from fnc.base.text import Lines, Result, duration
from fnc.commissioning.boards import PortLostError
from fnc.commissioning.logs import Log
from fnc.commissioning.running import Built
from fnc.commissioning.session import FLAG_WORDS, Kind, Line, LinkLostError, Sample, floats
from fnc.commissioning.simulated import SimulatedUno
from fnc.commissioning.writing_back import write_back
from fnc.compiler.ports import INPUT_FAULT, NO_RESPONSE
from fnc.models.signals import Extent

WORDS = ("halt", "run", "save", "keep", "quit")
FAULTS = {"pull": "is_pulled", "stick": "is_stuck", "cut": "is_cut"}  # of a simulated board
MEND, RESET = "mend", "reset"
_SAVE_SECONDS = 3.0
_TIMED = re.compile(r"\s*(?:(\d[\d.]*(?:e\d+)?)\s*:)?(.*)", re.DOTALL)
_ALARMS = {
    INPUT_FAULT: "a sensor has failed or a setpoint is not set, so the outputs are safe",
    NO_RESPONSE: "a saturated command had no effect, so the outputs are safe until 'run'",
}


class Order(NamedTuple):
    """A word, or a name with its new value."""

    name: str
    value: float | None = None
    at_s: float = 0.0


class Dial(NamedTuple):
    kind: Kind
    number: int
    ends: Extent


class Orders:
    """What may be said to one controller."""

    def __init__(self, built: Built, is_simulated: bool) -> None:
        pins, knobs = enumerate(built.sketch.pinout.settable), enumerate(built.knobs)
        self.dials = {knob.name: Dial(Kind.SET_KNOB, k, knob.range) for k, knob in knobs}
        self.dials = {p.port.name: Dial(Kind.SET_INPUT, k, p.ends) for k, p in pins} | self.dials
        self._lacks = {
            word: "this controller has no [calibration]"
            for word in ("save", "keep")
            if not built.knobs
        }
        if not built.project:
            self._lacks.setdefault("keep", "give the project's folder, to write into its fnc.toml")
        if not is_simulated:
            self._lacks |= dict.fromkeys((*FAULTS, MEND, RESET), "it is only for a simulated board")
        self.words = [word for word in (*WORDS, *FAULTS, MEND, RESET) if word not in self._lacks]

    def parsed(self, text: str) -> Order:
        """From "WORD" or "NAME=VALUE", after an optional "SECONDS:"."""
        when, rest = _TIMED.fullmatch(text).groups()  # type: ignore[union-attr]
        name, equals, number = (part.strip() for part in rest.rpartition("="))
        at_s = _number(when or "0", text)
        if not equals:
            if number in self._lacks:
                raise InputError(f"'{number}': {self._lacks[number]}")
            if number not in self.words:
                choices = [*self.words, *(f"{name}=VALUE" for name in self.dials)]
                raise InputError(
                    f"there is no order {quoted(number)}; {suggest(number[:60], choices)}"
                )
            return Order(number, None, at_s)
        longer = [each for each in self.dials if each.endswith(f".{name}")]
        name = longer[0] if len(longer) == 1 and name not in self.dials else name
        if name not in self.dials:
            raise InputError(f"{quoted(name)} cannot be set; {suggest(name[:60], self.dials)}")
        (low, high), value = self.dials[name].ends, _number(number, text)
        if not low <= value <= high:
            raise InputError(f"'{name}' may be {low:.7g} to {high:.7g}, not {value:g}")
        return Order(name, value, at_s)


def _number(text: str, whole: str) -> float:
    try:
        if isfinite(value := float(text)):
            return value
    except ValueError:
        pass
    raise InputError(f"{quoted(whole)}: {quoted(text)} is not a number")


@dataclass(frozen=True)
class Monitoring(Result):
    """`columns` has the time in seconds, each signal, the flags and each knob, by their names."""

    log: Path | None
    columns: dict[str, Floats]
    calibration: dict[str, float]  # as the board had it at the end
    problems: tuple[str, ...]
    interrupted: bool
    summary: tuple[tuple[str, str], ...]

    @property
    def ok(self) -> bool:
        return not self.problems

    def lines(self) -> Lines:
        return list(self.summary)


class Monitor:
    """Any thread may put the text of an order in `typed`."""

    def __init__(self, built: Built, orders: Orders, line: Line, to: Path | None) -> None:
        self.built, self.orders, self.line, self.session = built, orders, line, built.session(line)
        self.typed: SimpleQueue[str] = SimpleQueue()
        self.calibration: dict[str, float] = {}
        self._read_knobs()
        self.log = Log(to, [pin.port.name for pin in built.pins], ["flags", *self.calibration])
        self.flags, self.is_done = 0, False
        self._began, self._zero = line.clock(), 0
        self._latest: int | None = None
        self._raised: Counter[int] = Counter()
        self._lost, self._was_lost = 0, False
        self._trimmed: set[str] = set()  # the knobs that were set since the board started

    @property
    def seconds(self) -> float:
        return self.line.clock() - self._began

    def status(self) -> str:
        if self.session.is_lost or not self.log.rows:
            return "no link" if self.session.is_lost else "waiting for a sample"
        time, *values = self.log.rows[-1]
        parts = [
            f"{pin.port.name} {x:.5g}" for pin, x in zip(self.built.pins, values, strict=False)
        ]
        words = [word for flag, word in FLAG_WORDS.items() if self.flags & flag]
        return f"{time:.1f} s: {', '.join([*parts, *words])}"

    def run(
        self,
        script: Sequence[Order],
        seconds: float | None,
        speed: float | None,
        show: Callable[["Monitor"], None],
    ) -> Monitoring:
        """A simulated board runs at most `speed` times as fast as a real one."""
        left, began = deque(sorted(script, key=lambda order: order.at_s)), time.monotonic()
        problems, interrupted = [], False
        try:
            while not self.is_done:
                while left and left[0].at_s <= self.seconds and not self.is_done:
                    self._obey(left.popleft())
                if self.seconds >= (seconds or inf):
                    break
                self._obey_typed()
                self.session.pump()
                self._take_samples()
                show(self)
                time.sleep(max(began + self.seconds / speed - time.monotonic(), 0) if speed else 0)
            if self.session.is_lost:
                raise LinkLostError(
                    "the board does not answer. If it has power, it is still running"
                )
        except KeyboardInterrupt:
            interrupted = True
        except VerificationError as error:
            problems.append(str(error))
        finally:
            self.log.close()
        columns, lines = self.log.columns(), tuple(self._lines())
        written = self.log.path if self.log.count else None
        return Monitoring(written, columns, self.calibration, tuple(problems), interrupted, lines)

    def _obey_typed(self) -> None:
        """A slip of the hand ends nothing."""
        while not self.typed.empty():
            try:
                if (order := self.orders.parsed(self.typed.get())).at_s:
                    raise InputError("an order with a time is for --do")
                self._obey(order)
            except PortLostError:
                raise
            except FncError as error:
                tell([str(error)])

    def _obey(self, order: Order) -> None:
        name = order.name
        if order.value is not None:
            kind, number, _ = self.orders.dials[name]
            value = self._ask(name, kind, number, floats(order.value))
            if kind == Kind.SET_KNOB:
                self._take_samples()  # which ran under the old value
                self.calibration[name] = self._on_step(number, value)
                self._trimmed.add(name)
        elif name in ("halt", "run"):
            self._ask(name, Kind[name.upper()])
        elif name == "save":
            self._save()
        elif name == "keep":
            self._keep()
        elif name == "quit":
            self.is_done = True
        else:
            assert isinstance(self.line, SimulatedUno)
            if name == RESET:
                self.line.reset()
            for word, switch in FAULTS.items():
                if name in (word, MEND):
                    setattr(self.line, switch, name == word)

    def _ask(self, name: str, kind: Kind, number: int = 0, words: bytes = b"") -> float:
        try:
            value = self.session.ask(kind, number, words)
        except PortLostError:
            raise
        except LinkLostError:
            raise LinkLostError(
                f"'{name}' may not have reached the board, which does not answer"
            ) from None
        if value is None:
            why = ": its sketch saves only on an ATmega; use 'keep'" * (kind == Kind.SAVE)
            raise VerificationError(f"the board refuses '{name}'{why}")
        return value

    def _save(self) -> None:
        left, deadline = self._ask("save", Kind.SAVE, 1), self.seconds + _SAVE_SECONDS
        while left:
            if self.seconds > deadline:
                raise VerificationError("the board did not finish writing its EEPROM")
            left = self._ask("save", Kind.SAVE)
        tell(["the calibration is saved in the board's EEPROM"])

    def _keep(self) -> None:
        self._read_knobs()
        assert self.built.project
        first = {k.name: self._on_step(n, k.value) for n, k in enumerate(self.built.knobs)}
        # The file may hold values that were kept since the build. One stays unless its knob is set.
        changed = {n: x for n, x in self.calibration.items() if x != first[n] or n in self._trimmed}
        if changed:
            write_back(self.built.project, changed)
        done = f"wrote {', '.join(changed)} into" if changed else "no knob to write into"
        tell([f"{done} {self.built.project}"])

    def _read_knobs(self) -> None:
        for number, knob in enumerate(self.built.knobs):
            value = self._ask(knob.name, Kind.GET_KNOB, number)
            self.calibration[knob.name] = self._on_step(number, value)

    def _on_step(self, number: int, value: float) -> float:
        """The knob's own value, less the rounding of a C float."""
        knob = self.built.knobs[number]
        exact = float(f"{knob.steps.value(knob.steps.code(value)):.12g}")
        return min(max(exact, knob.range[0]), knob.range[1])

    def _take_samples(self) -> None:
        if self._was_lost != self.session.is_lost:
            self._was_lost = self.session.is_lost
            tell(["the link is lost; a controller carries on without it"] * self._was_lost)
        while self.session.samples:
            self._take(self.session.samples.popleft())

    def _take(self, sample: Sample) -> None:
        period = self.built.sketch.period_s
        if self._latest is None:
            self._zero = sample.number
        elif sample.number <= self._latest:
            tell(["the board has restarted, so it has its first setpoints and its saved knobs"])
            now = max(round(self.seconds / period), self._latest - self._zero + 1)
            self._zero = sample.number - now
            self._trimmed.clear()
            self._read_knobs()
        else:
            self._lost += sample.number - self._latest - 1
        self._latest, time = sample.number, (sample.number - self._zero) * period
        new = sample.flags & ~self.flags
        tell(f"at {time:.6g} s, {text}" for flag, text in _ALARMS.items() if new & flag)
        self.flags = sample.flags
        self._raised.update(flag for flag in FLAG_WORDS if sample.flags & flag)
        self.log.add(time, [*sample.values, sample.flags, *self.calibration.values()])

    def _lines(self) -> Lines:
        count, period = self.log.count, duration(self.built.sketch.period_s)
        unseen = f"; {self._lost:,} more were not seen" if self._lost else ""
        raised = [
            f"{word} in {self._raised[f]:,}" for f, word in FLAG_WORDS.items() if self._raised[f]
        ]
        knobs = ", ".join(f"{name} = {value:.7g}" for name, value in self.calibration.items())
        return [
            ("Watched", f"{count:,} samples, {period} apart{unseen}"),
            ("Last", self.status()),
            ("Flags", ", ".join(raised) or "none"),
            *([("Calibration", knobs)] if knobs else []),
            *([("Written", str(self.log.path))] if self.log.path and count else []),
        ]
