"""The computer's end of the serial link: one request at a time, sent again until it is answered."""

import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

import numpy as np
from serial import Serial

from fnc.base.arrays import Ints
from fnc.base.errors import VerificationError
from fnc.verification.deployment.frames import ANSWER, END, OVERHEAD, Frame, Kind, decode, encode

PATIENCE_SECONDS = 10.0  # for one request, with all its repeats
_FIRST_WAIT_SECONDS = 0.25  # well above a USB bridge's latency; it doubles at each repeat
_LONGEST_WAIT_SECONDS = 1.0  # so that a request is sent many times before it is given up
_BITS_PER_BYTE = 10  # with the start and the stop bit
_BATCH_BYTES = 192  # of the board's RAM, for a batch's cases and results
_LONGEST_FRAME = 1_000_000  # bytes, so that endless noise cannot fill the memory


@dataclass(frozen=True)
class WireLayout:
    """What both ends must agree on."""

    model: int  # its hash
    words_in: int
    words_out: int

    @property
    def bytes_per_case(self) -> int:
        return 4 * (self.words_in + self.words_out + 1)

    @property
    def batch(self) -> int:
        return max(1, _BATCH_BYTES // self.bytes_per_case)


class Link:
    """`seconds_per_case` is a guess at the board's speed, which only sets when to ask again."""

    def __init__(self, serial: Serial, layout: WireLayout, seconds_per_case: float = 0.0) -> None:
        self._serial, self._layout = serial, layout
        self._byte_seconds = _BITS_PER_BYTE / serial.baudrate
        self._case_seconds = seconds_per_case + layout.bytes_per_case * self._byte_seconds
        self._unread = b""
        self._number = self._bytes_heard = 0
        self._has_answered = False
        self.cases_run = 0
        self.repeats = 0  # requests sent again, once the board had first answered

    def await_boot(self, seconds: float) -> None:
        """Keep quiet until the firmware speaks, as a bootloader stays while it is spoken to."""
        with self._guarded():
            frames = self._frames(time.monotonic() + seconds)
            any(frame and frame.kind == Kind.BOOTED | ANSWER for frame in frames)

    def start(self) -> None:
        """Check that the board holds this model, and reset its state."""
        self._ask(Kind.START, 0, b"", 0)

    def run(self, cases: Ints) -> tuple[Ints, Ints]:
        """Each case's result and its cycles, going on from the board's present state."""
        layout, answers = self._layout, bytearray()
        for first in range(0, len(cases), layout.batch):
            batch = cases[first : first + layout.batch].astype("<i4")
            size = 4 * len(batch) * (layout.words_out + 1)
            answers += self._ask(Kind.RUN, len(batch), batch.tobytes(), size)
            self.cases_run += len(batch)
        rows = np.frombuffer(answers, "<i4").reshape(-1, layout.words_out + 1).astype(np.int64)
        return rows[:, :-1], rows[:, -1] % 2**32

    def stack(self) -> tuple[int, int]:
        """The deepest that the stack has been since the board started, and the RAM to spare."""
        used, spare = np.frombuffer(self._ask(Kind.STACK, 0, b"", 8), "<u4").tolist()
        return used, spare

    def _ask(self, kind: Kind, count: int, words: bytes, answer_size: int) -> bytes:
        self._number = (self._number + 1) % 2**16
        request = Frame(kind, count, self._number, self._layout.model, words)
        work = count * self._case_seconds + 2 * OVERHEAD * self._byte_seconds
        deadline, wait = time.monotonic() + PATIENCE_SECONDS + 2 * work, _FIRST_WAIT_SECONDS
        self._bytes_heard = 0
        with self._guarded():
            while time.monotonic() < deadline:
                self._serial.write(encode(request))
                for frame in self._frames(time.monotonic() + work + wait):
                    if frame and self._answers(frame, request) and len(frame.words) == answer_size:
                        self._has_answered = True
                        return frame.words
                self.repeats += self._has_answered
                wait = min(2 * wait, _LONGEST_WAIT_SECONDS)
        raise self._failure(self._silence())

    def _answers(self, frame: Frame, request: Frame) -> bool:
        if not frame.kind & ANSWER:
            return False
        if (frame.kind - ANSWER, frame.number) == (Kind.OTHER_MODEL, request.number):
            raise self._failure(
                "the board holds firmware of another model, or for another target: its hash is "
                f"{frame.model:08x}, and not {request.model:08x}. Deploy this folder to it"
            )
        if self._has_answered and frame.kind - ANSWER in (Kind.BOOTED, Kind.NOT_STARTED):
            raise self._failure(
                f"the board restarted {self._progress()}. Check its power and its reset line; "
                "a crash of the code also restarts it"
            )
        # A USB bridge may still hold frames of the firmware before this one.
        asked = request.kind, request.number, request.model
        return (frame.kind - ANSWER, frame.number, frame.model) == asked

    def _frames(self, until: float) -> Iterator[Frame | None]:
        """What arrives in the time given, with None for each damaged frame."""
        while time.monotonic() < until:
            heard = self._serial.read(max(1, self._serial.in_waiting))
            self._bytes_heard += len(heard)
            *whole, self._unread = (self._unread + heard)[-_LONGEST_FRAME:].split(END)
            yield from map(decode, filter(None, whole))

    def _silence(self) -> str:
        if self._bytes_heard:
            return (
                f"{self._bytes_heard:,} bytes came {self._progress()}, but no whole answer. The "
                "line may be too noisy, the board may run other firmware or at another baud "
                "rate, or another program may be reading the port"
            )
        if self._has_answered:
            return f"the board stopped answering {self._progress()}: it hung, or the link was cut"
        return (
            f"no board answered in {PATIENCE_SECONDS:g} s. Check that this is the board's port, "
            "and that it holds the test firmware"
        )

    def _progress(self) -> str:
        return f"after {self.cases_run:,} vectors" if self._has_answered else "at the start"

    def _failure(self, cause: str) -> VerificationError:
        return VerificationError(f"{self._serial.port}: {cause}")

    @contextmanager
    def _guarded(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            raise self._failure(f"the link was cut {self._progress()} ({error})") from None
