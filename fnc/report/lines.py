"""Results as labelled lines of text."""

from typing import TYPE_CHECKING

from fnc.training.result import Training

if TYPE_CHECKING:
    from fnc.training.tuning.result import Tuning

Lines = list[tuple[str, str]]


def aligned(lines: Lines) -> str:
    return "\n".join(f"{label:<17}{text}" for label, text in lines)


def training_lines(training: Training) -> Lines:
    lines = [("Model", training.structure)]
    for label, own, linear in (
        ("Training", training.training_rmse, training.linear_training_rmse),
        ("Validation", training.validation_rmse, training.linear_validation_rmse),
        ("Checking", training.check_rmse, training.linear_check_rmse),
    ):
        for output, error, plain in zip(
            training.model.outputs, own or (), linear or (), strict=False
        ):
            lines.append((label, f"{output.name}: RMSE {error:.4g} (a linear fit: {plain:.4g})"))
    return lines + [("Held back", text) for text in training.held_back]


def tuning_lines(tuning: "Tuning") -> Lines:
    ours, pid, unit = tuning.score, tuning.pid_score, "s" if tuning.model.period_s else "samples"
    gain, delay = min(m.gain for m in ours.margins), min(m.delay_s for m in ours.margins)
    return [
        ("Controller", tuning.structure),
        (
            "Unseen steps",
            f"IAE / step {ours.step_error_s:.4g} {unit} (the best PID: {pid.step_error_s:.4g})",
        ),
        ("Margins", f"gain {gain:.3g}, delay {delay:.3g} {unit}: the least across the references"),
    ]
