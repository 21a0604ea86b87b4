"""Showing a monitor: as a window with plots and sliders, or as lines in the terminal."""

import sys
import threading
import time
from functools import partial
from itertools import islice
from typing import Any

import numpy as np

from fnc.commissioning.monitoring import Monitor
from fnc.commissioning.session import FLAG_WORDS
from fnc.plots.canvas import MUTED, RED, WIDTH, colour, plain, titled

_FRAME_SECONDS, _LINE_SECONDS = 0.1, 2.0
_SHOWN = 2000  # samples
_ROW = 0.3  # inches, of a slider


def has_display() -> bool:
    """Without one, matplotlib falls back to a backend that only writes files."""
    from matplotlib import pyplot

    figure = pyplot.figure()
    pyplot.close(figure)
    return figure.canvas.required_interactive_framework is not None


def listen_to_terminal(monitor: Monitor) -> None:
    def listen() -> None:
        # Unbuffered, since a thread that holds the buffer's lock would keep Python from ending.
        for line in open(sys.stdin.fileno(), "rb", 0, closefd=False):  # noqa: SIM115
            if text := line.decode(sys.stdin.encoding, "replace").strip():
                monitor.typed.put(text)

    choices = [*(f"{name}=VALUE" for name in monitor.orders.dials), *monitor.orders.words]
    print(f"Type an order, then Enter: {', '.join(choices)}", file=sys.stderr)
    threading.Thread(target=listen, daemon=True).start()


class StatusLines:
    def __init__(self) -> None:
        self._due = time.monotonic() + _LINE_SECONDS

    def __call__(self, monitor: Monitor) -> None:
        if time.monotonic() >= self._due:
            print(monitor.status(), file=sys.stderr, flush=True)
            self._due = time.monotonic() + _LINE_SECONDS


class Window:
    """Plots of the inputs, the outputs and the flags, above sliders and buttons for the orders."""

    def __init__(self, monitor: Monitor) -> None:
        from matplotlib import pyplot
        from matplotlib.widgets import Button, Slider

        self._monitor, self._due, pinout = monitor, 0.0, monitor.built.sketch.pinout
        dials, words = monitor.orders.dials, monitor.orders.words
        heights = [2.4, 1.6, 1.1, *[_ROW] * len(dials), 1.3 * _ROW]
        name = f"fnc monitor: {monitor.built.manifest.name}"
        self.figure = pyplot.figure(name, (WIDTH, sum(heights) + 1.4), clear=True)
        whole = self.figure.add_gridspec(
            2, 1, height_ratios=[sum(heights[:3]), sum(heights[3:])], hspace=0.2
        )
        whole.update(left=0.14, right=0.88, top=0.94, bottom=0.02)
        plots = whole[0].subgridspec(3, 1, height_ratios=heights[:3], hspace=0.08)
        controls = whole[1].subgridspec(len(dials) + 1, len(words), height_ratios=heights[3:])
        self._axes = list(np.ravel(plots.subplots(sharex=True)))  # type: ignore[arg-type]
        self._curves: list[Any] = []
        for axes, pins in zip(self._axes, (pinout.inputs, pinout.outputs), strict=False):
            for pin in pins:
                keys: Any = {"color": colour(len(self._curves)), "label": titled(pin.port)}
                self._curves += axes.plot([], [], drawstyle="steps-post", **keys)
            axes.legend(loc="upper left", fontsize=8)
            axes.grid(alpha=0.3)
        (self._marks,) = self._axes[2].plot([], [], "|", color=RED)
        self._axes[2].set_yticks(range(len(FLAG_WORDS)), FLAG_WORDS.values(), fontsize=7)
        self._axes[2].set(ylim=(-0.6, len(FLAG_WORDS) - 0.4), xlabel="seconds")
        self.sliders, self.buttons = {}, {}
        for row, (name, dial) in enumerate(dials.items()):
            axes = self.figure.add_subplot(controls[row, :])
            slider = Slider(axes, plain(name, 16), *dial.ends, initcolor="none", valfmt="%.5g")
            self.sliders[name] = slider
        for column, word in enumerate(words):
            self.buttons[word] = Button(self.figure.add_subplot(controls[-1, column]), word)
            self.buttons[word].on_clicked(partial(self._say, word))
        # Only where it is let go, so that the plant is spared every value on the way.
        self.figure.canvas.mpl_connect("button_press_event", self._grab)
        self.figure.canvas.mpl_connect("button_release_event", self._let_go)
        self.figure.canvas.mpl_connect("close_event", partial(self._say, "quit"))
        self._held: str | None = None
        if self.figure.canvas.required_interactive_framework:
            pyplot.show(block=False)

    def close(self) -> None:
        from matplotlib import pyplot

        pyplot.close(self.figure)

    def _say(self, text: str, event: object) -> None:
        self._monitor.typed.put(text)

    def _grab(self, event: Any) -> None:
        held = (name for name, each in self.sliders.items() if each.ax is event.inaxes)
        self._held = next(held, None) if event.button == 1 else None

    def _let_go(self, event: object) -> None:
        if self._held:
            low, high = self._monitor.orders.dials[self._held].ends
            value = min(max(float(f"{self.sliders[self._held].val:.4g}"), low), high)
            self._say(f"{self._held}={value!r}", event)
        self._held = None

    def __call__(self, monitor: Monitor) -> None:
        if (now := time.monotonic()) >= self._due and monitor.log.rows:
            self._draw()
            self.figure.canvas.draw()
            # Drawing gets at most a third of the time, so that the link is kept up.
            self._due = time.monotonic() + max(_FRAME_SECONDS, 2 * (time.monotonic() - now))
        self.figure.canvas.flush_events()

    def _draw(self) -> None:
        monitor = self._monitor
        times, *columns = np.array([*islice(reversed(monitor.log.rows), _SHOWN)])[::-1].T
        for curve, values in zip(self._curves, columns, strict=False):
            curve.set_data(times, values)
        is_raised = columns[len(self._curves)].astype(int) & np.array([*FLAG_WORDS])[:, None]
        flags, samples = np.nonzero(is_raised)
        self._marks.set_data(times[samples], flags)
        for axes in self._axes[:2]:
            axes.relim()
            axes.autoscale_view()
        names = [pin.port.name for pin in monitor.built.pins]
        latest = {n: x[-1] for n, x in zip(names, columns, strict=False)} | monitor.calibration
        for name, slider in self.sliders.items():
            if name != self._held and np.isfinite(latest[name]) and latest[name] != slider.val:
                slider.set_val(latest[name])
        self._axes[0].set_title(plain(monitor.status(), 110), fontsize=10, color=MUTED)
