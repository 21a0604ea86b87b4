"""Talking to a sketch. templates/library/fnc-link.h has the board's end."""

import struct
from collections import deque
from enum import IntEnum
from typing import NamedTuple, Protocol

from fnc.base.errors import VerificationError
from fnc.compiler.ports import INPUT_CLAMPED, INPUT_FAULT, NO_RESPONSE, NO_RULE_FIRED
from fnc.compiler.ports import OUTPUT_SATURATED as SATURATED
from fnc.verification.deployment.frames import ANSWER, END, OVERHEAD, Frame, decode, encode

SILENT, HALTED, LATE = 0x20, 0x40, 0x80  # a sketch's flags, beside the controller's
FLAG_WORDS = {
    INPUT_CLAMPED: "clamped",
    NO_RULE_FIRED: "no rule",
    SATURATED: "saturated",
    INPUT_FAULT: "sensor fault",
    NO_RESPONSE: "no response",
    HALTED: "halted",
    LATE: "late",
}
LOST_SECONDS = 3.0  # with no sound frame
_BEAT_SECONDS = 0.25  # the board takes a second of silence for a lost link
_BOOT_SECONDS, _GREETING_SECONDS = 8.0, 4.0
_LONGEST_FRAME = 4096
_MOST_LOAD = 0.75  # of the line's bytes: the rest is for answers and escapes


class Kind(IntEnum):
    HELLO = 16
    SET_INPUT = 17
    LEND_INPUT = 18  # only until the link falls silent
    SET_KNOB = 19
    GET_KNOB = 20
    SAVE = 21
    RUN = 22
    HALT = 23
    PLAN = 24
    SAMPLE = 25  # only from the board


class Line(Protocol):
    """A board's serial port, and the time by which that board runs."""

    def write(self, content: bytes) -> None: ...
    def read(self) -> bytes: ...  # it waits a moment, if nothing has come
    def clock(self) -> float: ...


class LinkLostError(VerificationError):
    """The board no longer answers."""


class Sample(NamedTuple):
    number: int  # since the board started
    flags: int
    values: tuple[float, ...]  # the inputs and then the outputs, in physical units


def carries(baud: int, signals: int, period_s: float) -> bool:
    """Whether every sample fits on the line, at ten bits to a byte."""
    return 10 * (OVERHEAD + 4 + 4 * signals) <= _MOST_LOAD * baud * period_s


def floats(*values: float) -> bytes:
    return struct.pack(f"<{len(values)}f", *values)


class Session:
    """Samples gather in `samples` during every call."""

    def __init__(self, line: Line, model: int, signals: int) -> None:
        self.line, self._model, self._layout = line, model, struct.Struct(f"<I{signals}f")
        self.samples: deque[Sample] = deque()
        self._unread, self._number = b"", 0
        self._answers: deque[Frame] = deque(maxlen=16)
        self._spoke_at = self._heard_at = line.clock()
        self._has_spoken = self._is_other = False
        self._last_count = self._laps = 0

    @property
    def is_lost(self) -> bool:
        return self.line.clock() - self._heard_at > LOST_SECONDS

    def greet(self, what: str, advice: str) -> None:
        """Wait for the sketch, and make sure that it is the one meant."""
        deadline = self.line.clock() + _BOOT_SECONDS  # a bootloader stays while it is spoken to
        while not self.line.read() and self.line.clock() < deadline:
            pass
        try:
            self.ask(Kind.HELLO, seconds=_GREETING_SECONDS)
        except LinkLostError:
            cause = "holds another sketch than" if self._is_other else "does not answer as"
            raise VerificationError(f"the board {cause} {what}; {advice}") from None

    def send(self, kind: Kind, index: int = 0, words: bytes = b"") -> int:
        self._number, self._spoke_at = self._number % 0xFFFF + 1, self.line.clock()
        self.line.write(encode(Frame(kind, index, self._number, self._model, words)))
        return self._number

    def ask(
        self, kind: Kind, index: int = 0, words: bytes = b"", seconds: float = LOST_SECONDS
    ) -> float | None:
        """The value that the board answers, or None if it refuses. A request may come twice."""
        deadline, numbers = self.line.clock() + seconds, set()
        self._answers.clear()
        while self.line.clock() < deadline:
            numbers.add(self.send(kind, index, words))
            while self.line.clock() < self._spoke_at + _BEAT_SECONDS:
                self._listen()
                for frame in self._answers:
                    if frame.kind == kind | ANSWER and frame.number in numbers:
                        return struct.unpack("<f", frame.words)[0] if frame.count else None
        raise LinkLostError("the board does not answer")

    def pump(self) -> None:
        """Listen for a moment, and let the board know that we are here."""
        if self.line.clock() >= self._spoke_at + _BEAT_SECONDS:
            self.send(Kind.HELLO)
        self._listen()

    def _listen(self) -> None:
        *parts, rest = (self._unread + self.line.read()).split(END)
        self._unread = rest[-_LONGEST_FRAME:]
        for frame in filter(None, map(decode, parts)):
            if not frame.kind & ANSWER:
                continue
            if frame.model != self._model:
                self._is_other = True
                continue
            self._heard_at = self.line.clock()
            if frame.kind == Kind.SAMPLE | ANSWER and len(frame.words) == self._layout.size:
                count, *values = self._layout.unpack(frame.words)
                self._laps += self._last_count - count > 2**32 - 2**20  # the count has rolled over
                self._last_count = count
                self.samples.append(Sample(count + (self._laps << 32), frame.count, tuple(values)))
            elif len(frame.words) == 4:
                self._answers.append(frame)
