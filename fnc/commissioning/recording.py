"""Running an experiment: on the recorder, or through a running controller's references."""

import struct
from abc import ABC, abstractmethod
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import islice
from math import ceil, floor
from pathlib import Path

from fnc.base.arrays import Floats
from fnc.base.errors import FncError, InputError, VerificationError
from fnc.base.progress import Task
from fnc.base.text import Lines, Result, duration
from fnc.commissioning.excitation import Excitation, Move
from fnc.commissioning.logs import Log
from fnc.commissioning.recorder import MOVES, Recorder, by_name
from fnc.commissioning.running import Built
from fnc.commissioning.session import (
    FLAG_WORDS,
    HALTED,
    LATE,
    SILENT,
    Kind,
    Line,
    LinkLostError,
    Sample,
    Session,
    carries,
    floats,
)
from fnc.compiler.library.pins import Pin
from fnc.compiler.ports import INPUT_FAULT, NO_RESPONSE, Port
from fnc.models.signals import Extent, hull
from fnc.project.record import RecordKeys

MAX_SAMPLES = 200_000
_LATENCY_SECONDS = 0.06  # from a sample, through USB and back, to the move that answers it
_REPEAT_SECONDS = 0.5  # a plan is sent again, in case it was garbled
_PATIENCE, _PATIENCE_SECONDS = 100, 2.0  # for a first response: samples, and at least this
_FINEST, _COARSEST = 300, 4  # samples in a time constant
_MOST_LOST = 0.01  # of the samples


@dataclass(frozen=True)
class Recording(Result):
    """What an experiment logged. `columns` has the time in seconds, and each signal by its name."""

    log: Path | None = None
    columns: dict[str, Floats] = field(default_factory=dict)
    good_enough: bool = False
    problems: tuple[str, ...] = ()
    interrupted: bool = False
    notes: tuple[str, ...] = ()
    summary: tuple[tuple[str, str], ...] = ()

    @property
    def ok(self) -> bool:
        return not self.problems

    def lines(self) -> Lines:
        return list(self.summary)


class Experiment(ABC):
    """`commands` are what it moves, and `readings` what it keeps within their windows."""

    def __init__(
        self,
        pins: list[Pin],
        commands: dict[str, Extent],
        readings: dict[str, Extent],
        period: float,
        keys: RecordKeys,
    ) -> None:
        self.pins, self.period, self.keys = pins, period, keys
        self.names, self.commands, self.readings = [p.port.name for p in pins], commands, readings
        self._columns = [self.names.index(name) for name in readings]
        self._first: int | None = None  # the number of the first sample that is logged
        self._count = self._lost = 0
        self._samples = min(ceil((keys.duration_s or 0) / period - 1e-9), MAX_SAMPLES + 1)
        if self._samples > MAX_SAMPLES:
            raise InputError(f"record.duration_s: a log has at most {MAX_SAMPLES:,} samples")

    @abstractmethod
    def session(self, line: Line) -> Session: ...

    @abstractmethod
    def begin(self, session: Session) -> list[float]:
        """Put the commands at rest, and return those levels."""

    @abstractmethod
    def apply(self, session: Session, moves: list[Move]) -> None: ...

    @abstractmethod
    def due(self, moves: list[Move], latest: int) -> list[Move]:
        """Those that the board needs now. Their samples are the board's own."""

    @abstractmethod
    def end(self, session: Session) -> None: ...

    @abstractmethod
    def trouble(self, sample: Sample) -> str | None: ...

    def run(self, line: Line, to: Path | None) -> Recording:
        session, log = self.session(line), Log(to, self.names)
        plan, problems, interrupted = None, [], False
        try:
            plan = self._excitation(self.begin(session))
            session.samples.clear()
            self._follow(session, plan, log)
        except KeyboardInterrupt:
            interrupted = True
        except VerificationError as error:
            problems.append(str(error))
        finally:
            log.close()
            # If this fails too, the board finds the link silent.
            with suppress(FncError, OSError):
                self.end(session)
        return self._result(plan, log, problems, interrupted)

    def _excitation(self, rest: list[float]) -> Excitation:
        usual = max(_PATIENCE * self.period, _PATIENCE_SECONDS)
        patience = ceil((self.keys.response_s or usual) / self.period)
        lead = 1 + floor(_LATENCY_SECONDS / self.period)
        return Excitation(self.commands, self.readings, rest, lead, patience, self.keys.seed)

    def _follow(self, session: Session, plan: Excitation, log: Log) -> None:
        sent, sent_at, shown, latest = list[Move](), 0.0, 0, 0
        with Task("recording", 100) as task:
            while True:
                session.pump()
                if session.is_lost:
                    raise LinkLostError("the board has stopped answering")
                while session.samples:
                    latest = self._take(session.samples.popleft(), plan, log)
                    if self._count >= (self._samples or MAX_SAMPLES):
                        return
                    if plan.is_over and not self._samples:
                        return
                if self._first is None:
                    continue
                planned = [Move(self._first + m.sample, m.levels) for m in plan.moves]
                moves, now = self.due(planned, latest), session.line.clock()
                if moves != sent or now > sent_at + _REPEAT_SECONDS:
                    self.apply(session, moves)
                    sent, sent_at = moves, now
                done = floor(100 * (self._count / self._samples if self._samples else plan.share))
                task.advance(done - shown, self._status(plan, log))
                shown = done

    def _take(self, sample: Sample, plan: Excitation, log: Log) -> int:
        self._first = sample.number if self._first is None else self._first
        if (number := sample.number - self._first) < self._count:
            raise VerificationError("the board has restarted, as it does when its supply dips")
        if trouble := self.trouble(sample):
            raise VerificationError(f"after {_time(number * self.period)}, {trouble}")
        log.add(number * self.period, sample.values)
        self._lost += number - self._count
        while self._count <= number:  # a lost sample is taken to be like the next
            self._count += 1
            plan.observe([sample.values[column] for column in self._columns])
        return sample.number

    def outside(self, sample: Sample) -> str | None:
        for (name, (low, high)), column in zip(self.readings.items(), self._columns, strict=True):
            if not low <= (value := sample.values[column]) <= high:
                return f"{name} read {value:.5g}, outside its window of {low:.5g} to {high:.5g}"
        return None

    def _status(self, plan: Excitation, log: Log) -> str:
        time, *values = log.rows[-1]
        now = ", ".join(f"{name} {x:.4g}" for name, x in zip(self.names, values, strict=True))
        stage = "the log is good enough" if plan.is_good else plan.stage
        return f"{_time(time)}, {stage}; {now}"

    def _result(
        self, plan: Excitation | None, log: Log, problems: list[str], interrupted: bool
    ) -> Recording:
        is_good = bool(plan and plan.is_good and self._lost <= _MOST_LOST * self._count)
        length = f"{log.count:,} samples, {duration(self.period)} apart"
        lines = [("Log", f"{length}; {self._lost:,} more were lost" if self._lost else length)]
        notes = []
        if plan and plan.responses:
            lines.append(("Moves", f"{plan.move_count:,}"))
            for name, response in zip(plan.commands, plan.responses, strict=False):
                dead, rise = (_time(n * self.period) for n in response[1:])
                lines.append(("First step", f"of {name}: felt after {dead}, and 63% after {rise}"))
            if not _COARSEST <= plan.time_constant <= _FINEST:
                better = float(f"{plan.time_constant * self.period / 20:.1g}")
                notes.append(f"for a plant of this speed, period_s = {better:g} would suit better")
        for name, values in islice(log.columns().items(), 1, None if log.count else 1):
            lines.append((f"  {name[:14]}", f"{values.min():.5g} to {values.max():.5g}"))
        lines.append(("Good enough", "yes" if is_good else f"no: {self._lack(plan)}"))
        lines.append(("Written", str(log.path) if log.path and log.count else "nothing"))
        written = log.path if log.count else None
        return Recording(
            written,
            log.columns(),
            is_good,
            tuple(problems),
            interrupted,
            tuple(notes),
            tuple(lines),
        )

    def _lack(self, plan: Excitation | None) -> str:
        if plan and plan.is_good:
            return "too many samples were lost on the link"
        if plan and plan.is_over:
            return f"the response is only {plan.ratio:.2g} times the noise; wider limits would help"
        return f"it has about {plan.share if plan else 0:.0%} of what identify needs"


class OpenLoop(Experiment):
    def __init__(self, recorder: Recorder, keys: RecordKeys) -> None:
        self.recorder, pinout = recorder, recorder.sketch.pinout
        pins = [*pinout.inputs, *pinout.outputs]
        super().__init__(pins, recorder.limits, recorder.windows, recorder.sketch.period_s, keys)

    def session(self, line: Line) -> Session:
        session = Session(line, self.recorder.model, len(self.pins))
        session.greet("this project's recorder", "leave out --no-flash, or upload it again")
        return session

    def begin(self, session: Session) -> list[float]:
        if session.ask(Kind.RUN) is None:
            raise VerificationError("a pin that is given as 'pwm' has no PWM on this board")
        return [pin.port.safe or 0.0 for pin in self.recorder.sketch.pinout.outputs]

    def due(self, moves: list[Move], latest: int) -> list[Move]:
        return moves[:MOVES]

    def apply(self, session: Session, moves: list[Move]) -> None:
        words = b"".join(struct.pack("<I", m.sample % 2**32) + floats(*m.levels) for m in moves)
        session.send(Kind.PLAN, len(moves), words)

    def end(self, session: Session) -> None:
        session.send(Kind.HALT)
        if not session.is_lost:
            session.ask(Kind.HALT)

    def trouble(self, sample: Sample) -> str | None:
        causes = {
            INPUT_FAULT: self.outside(sample) or "a reading left its window",
            SILENT: "the board heard nothing from fnc for a second",
            LATE: "a sample took longer than the period",
            HALTED: "the board was halted or restarted",
        }
        found = next((cause for flag, cause in causes.items() if sample.flags & flag), None)
        return found and f"{found}, so the outputs went safe"


class ClosedLoop(Experiment):
    """The references are only lent, so the controller goes back to its own if the link fails."""

    def __init__(self, built: Built, keys: RecordKeys) -> None:
        self.built, pinout, period = built, built.sketch.pinout, built.sketch.period_s
        self.settable = {pin.port.name: pin for pin in pinout.settable}
        if not self.settable:
            raise InputError("this controller has no reference that the link can set")
        if not (references := by_name(keys.references, [*self.settable], "references")):
            raise InputError(
                "record.references: state the least and the most that the reference may be "
                "given, as references = [low, high]"
            )
        for name, (low, high) in references.items():
            least, most = self.settable[name].ends
            if low < least or high > most:
                raise InputError(f"record.references: '{name}' takes only {least:g} to {most:g}")
        outputs = {pin.port.name: pin.port for pin in pinout.outputs}
        for name, limits in by_name(keys.limits, [*outputs], "limits").items():
            _require_within(outputs[name], limits)
        if not carries(built.sketch.baud, len(built.pins), period):
            raise InputError(f"the link cannot carry a sample every {duration(period)}")
        sensors = {p.port.name: p.port for p in pinout.inputs if p not in pinout.settable}
        windows = {name: port.valid or (port.min, port.max) for name, port in sensors.items()}
        windows |= by_name(keys.window, [*sensors], "window")
        super().__init__(built.pins, references, windows, period, keys)

    def session(self, line: Line) -> Session:
        return self.built.session(line)

    def begin(self, session: Session) -> list[float]:
        rest = [low for low, _ in self.commands.values()]
        for name, level in zip(self.commands, rest, strict=True):
            if session.ask(Kind.LEND_INPUT, [*self.settable].index(name), floats(level)) is None:
                raise VerificationError(f"the board refuses {name} = {level:g}")
        return rest

    def due(self, moves: list[Move], latest: int) -> list[Move]:
        return [move for move in moves if move.sample <= latest + 1][-1:]

    def apply(self, session: Session, moves: list[Move]) -> None:
        for name, level in zip(self.commands, moves[-1].levels if moves else (), strict=False):
            session.send(Kind.LEND_INPUT, [*self.settable].index(name), floats(level))

    def end(self, session: Session) -> None:
        """Silence does it."""

    def trouble(self, sample: Sample) -> str | None:
        flags = (INPUT_FAULT, NO_RESPONSE, HALTED, LATE)
        words = [FLAG_WORDS[flag] for flag in flags if sample.flags & flag]
        return self.outside(sample) or (f"the controller reported '{words[0]}'" if words else None)


def _require_within(command: Port, limits: Extent) -> None:
    """Only the controller's own limits hold while it runs. Any experiment may rest at `safe`."""
    low, high = hull(limits, (command.safe or 0.0,) * 2)
    slack = abs(command.scale) / 2
    if command.min < low - slack or command.max > high + slack:
        raise InputError(
            f"record.limits: with --closed-loop the controller drives '{command.name}', from "
            f"{command.min:g} to {command.max:g}, and nothing holds it to {limits[0]:g} to "
            f"{limits[1]:g}; build it with those limits, or leave these out"
        )


def _time(seconds: float) -> str:
    return f"{seconds / 60:.1f} min" if seconds >= 120 else duration(seconds) if seconds else "0 s"
