"""tune."""

from typing import TYPE_CHECKING, Any

import click

import fnc

if TYPE_CHECKING:
    from fnc.report.lines import Lines
    from fnc.training.tuning.result import Score, Tuning


def _range(flag: str, help: str) -> Any:
    return click.option(flag, type=float, nargs=2, metavar="LOW HIGH", help=help)


@click.command()
@click.argument("plant")
@click.option("-o", "to", metavar="MODEL.json", required=True, help="The controller to write.")
@_range("--limits", "The actuator's. [default: the plant's, or its log's]")
@_range("--references", "The range to serve. [default: all that the actuator can hold]")
@click.option("--method", type=click.Choice(["backprop", "inverse", "search"]))
@click.option("--rules", type=int, help="That schedule the gains. [default: 5, or 2 if linear]")
@click.option("--noise", type=float, help="The sensor's standard deviation. [default: the log's]")
@click.option("--model-error", type=float, help="In gain and dead time, as a share. [default: 0.2]")
@click.option("--sensitivity", type=float, help="Its peak; lower is more robust. [default: 1.9]")
@click.option("--effort", type=float, help="Higher gives a calmer actuator. [default: 1]")
@click.option("--iterations", type=int, help="The most for each run.")
@click.option("--restarts", type=int, help="More runs, from shifted parameters.")
@click.option("--seed", type=int, help="Of scenarios and restarts. [default: 0]")
def tune(plant: str, **choices: Any) -> None:
    """Learn a controller for a plant, and compare it with the best PID.

    PLANT is an identified model, or a TOML file or project folder with [plant] or [identify].
    """
    from fnc.report.lines import aligned

    click.echo(aligned([*_lines(fnc.tune(plant, **choices)), ("Written", choices["to"])]))


def _lines(tuning: "Tuning") -> "Lines":
    pid, unit = tuning.pid, "s" if tuning.model.period_s else "samples"
    (low, high), limits = tuning.references, tuning.model.outputs[0].range
    ours, theirs = _figures(tuning.score, unit), _figures(tuning.pid_score, unit)
    lines = [
        ("Controller", tuning.structure),
        ("References", f"{low:.7g} to {high:.7g}, by commands of {limits[0]:g} to {limits[1]:g}"),
        (
            "Best PID",
            f"kp {pid.kp:.4g}, ki {pid.ki:.4g}, kd {pid.kd:.4g}, "
            f"reference weight {pid.reference_weight:.3g}, "
            f"derivative filter {pid.derivative_filter:.3g} {unit}",
        ),
        ("Unseen scenarios", f"{'this':<18}the PID"),
        *((f"  {label}", f"{text:<18}{theirs[label]}") for label, text in ours.items()),
    ]
    margins = tuning.score.margins
    lines.append(("At a reference", f"{'gain margin':<18}delay margin"))
    for margin in margins[:: max((len(margins) - 1) // 4, 1)]:
        lines.append((f"  {margin.level:.7g}", f"{margin.gain:<18.3g}{margin.delay_s:.3g} {unit}"))
    return lines


def _figures(score: "Score", unit: str) -> dict[str, str]:
    def time(value: float | None) -> str:
        return "never" if value in (None, float("inf")) else f"{value:.4g} {unit}"

    stairs = score.staircase
    return {
        "IAE / step": time(score.step_error_s),
        "IAE / load": time(score.load_error_s),
        "rise time": time(stairs.rise_time_s),
        "overshoot": f"{stairs.overshoot_percent or 0:.1f}%",
        "settling time": time(stairs.settling_time_s),
        "effort": f"{stairs.effort:.4g}",
        "gain margin": f"{min(margin.gain for margin in score.margins):.3g}",
        "delay margin": f"{min(margin.delay_s for margin in score.margins):.3g} {unit}",
    }


COMMANDS = (tune,)
