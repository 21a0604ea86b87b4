"""Results and figures as people read them."""

from abc import ABC, abstractmethod

Lines = list[tuple[str, str]]  # each a label and its text


class Result(ABC):
    """Python, the command line and the report all show a result by its `lines`."""

    @abstractmethod
    def lines(self) -> Lines: ...

    def __str__(self) -> str:
        return aligned(self.lines())


def aligned(lines: Lines) -> str:
    return "\n".join(f"{label:<17}{text}" for label, text in lines)


def as_cell(name: str) -> str:
    """A spreadsheet would run a cell that starts like a formula."""
    return f"'{name}" if name.startswith(("=", "+", "-", "@", "\t", "\r")) else name


def duration(seconds: float) -> str:
    scale, unit = (1, "s") if seconds >= 1 else (1e3, "ms") if seconds >= 1e-3 else (1e6, "us")
    return f"{seconds * scale:.4g} {unit}"
