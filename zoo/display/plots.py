"""Charts, drawn by matplotlib.

It is given numbers only. Every word goes into the HTML around a chart, where the browser has the
fonts for any script and a `$` is not mathtext.
"""

import base64
import dataclasses
import io
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from zoo.base import standby
from zoo.display.markup import Markup, render

if TYPE_CHECKING:
    from matplotlib.axes import Axes

BLUE, PALE_BLUE, ORANGE = "#2563c9", "#b3c9ee", "#dd6b20"
PALETTE = (BLUE, ORANGE, "#1f9d6b", "#8b5cf6", "#d6408b", "#0e9bb5", "#a08400", "#667085")
_STYLE: dict[Any, Any] = {
    "svg.fonttype": "none",
    "svg.hashsalt": "zoo",
    "font.size": 9,
    "font.sans-serif": ["DejaVu Sans"],
    "axes.edgecolor": "#c5cbd6",
    "axes.grid": True,
    "axes.grid.axis": "y",
    "axes.axisbelow": True,
    "axes.spines.left": False,
    "axes.spines.right": False,
    "axes.spines.top": False,
    "grid.color": "#e9ecf1",
    "xtick.color": "#c5cbd6",
    "xtick.labelcolor": "#667085",
    "ytick.labelcolor": "#667085",
    "ytick.left": False,
}


@dataclasses.dataclass(frozen=True)
class Line:
    name: str
    steps: Sequence[float]
    values: Sequence[float]
    colour: str = BLUE
    dots: bool = False


@dataclasses.dataclass(frozen=True)
class Chart:
    title: str
    url: str
    legend: Sequence[tuple[str, str]] = ()  # names and their colours


def warm_up() -> None:
    """Loads matplotlib and its font."""
    curve_chart("", [], [])


def section(title: str, note: str, charts: Sequence[Chart | None]) -> Markup:
    return render("charts.html", title=title, note=note, charts=charts)


@standby.delegated
def line_chart(
    title: str, lines: Sequence[Line], *, log: bool = False, percent: bool = False
) -> Chart | None:
    """None if there is nothing to draw. With `log`, values over a wide range get a log axis."""
    lines = [line for line in lines if np.isfinite(line.values).any()]
    if not lines:
        return None
    values = np.concatenate([_drawable(line.values) for line in lines])
    positive = values[values > 0]
    log = log and not (values < 0).any() and positive.size > 0
    log = log and positive.max() > 20 * positive.min()

    def draw(axes: "Axes") -> None:
        for line in lines:
            shown = _drawable(line.values)
            marker = "o" if line.dots or np.isfinite(shown).sum() < 3 else ""
            shown = np.where(shown > 0, shown, np.nan) if log else shown
            axes.plot(line.steps, shown, color=line.colour, lw=1.5, marker=marker, ms=3)
        if percent:
            axes.set_ylim(-0.03, 1.03)
        elif not log and not lines[0].dots and not (values < 0).any() and positive.size:
            axes.set_ylim(0, 1.08 * positive.max())

    legend = [(line.name, line.colour) for line in lines if line.name]
    return Chart(title, _svg(draw, log=bool(log), percent=percent), legend)


@standby.delegated
def fan_chart(
    title: str, steps: Sequence[int], quantiles: np.ndarray, limits: tuple[float, float]
) -> Chart:
    """`quantiles` is [steps, 6]: at 5%, 25%, 50%, 75%, 95% and 100%."""

    def draw(axes: "Axes") -> None:
        for low, high, alpha in ((0, 4, 0.16), (1, 3, 0.3)):
            axes.fill_between(steps, *quantiles.T[[low, high]], color=BLUE, alpha=alpha, lw=0)
        axes.plot(steps, quantiles[:, 2], color=BLUE, lw=1.5, marker="o", ms=2)
        axes.plot(steps, quantiles[:, 5], color=BLUE, lw=0.8, ls=":")
        axes.set_ylim(*limits)

    return Chart(title, _svg(draw, log=True))


@standby.delegated
def scatter_chart(
    title: str, x: np.ndarray, y: np.ndarray, outside: np.ndarray, *, diagonal: bool = False
) -> Chart:
    """Examples, marked if `outside` their intervals. Perfect ones would lie on the dashed line."""
    size = 2.5 if len(x) > 200 else 4
    log = diagonal and min(x.min(), y.min()) > 0 and x.max() > 100 * np.median(x)

    def draw(axes: "Axes") -> None:
        axes.set_xscale("log" if log else "linear")
        for part, shade in ((~outside, BLUE), (outside, ORANGE)):
            axes.plot(x[part], y[part], "o", color=shade, ms=size, mew=0, alpha=0.6)
        ends = [x.min(), x.max()]
        axes.plot(ends, ends if diagonal else [0, 0], color=PALETTE[-1], lw=0.8, ls="--")

    legend = [("inside its interval", BLUE), ("outside", ORANGE)]
    return Chart(title, _svg(draw, log=bool(log), by_step=False), legend)


@standby.delegated
def curve_chart(
    title: str,
    x: Sequence[float],
    y: Sequence[float],
    level: float | None = None,
    *,
    sizes: Sequence[float] = (),
) -> Chart:
    """Of fractions, beside a dashed diagonal or `level`. `sizes` gives the points dots."""

    def draw(axes: "Axes") -> None:
        axes.plot([0, 1], [0, 1] if level is None else [level] * 2, PALETTE[-1], lw=0.8, ls="--")
        axes.plot(x, y, color=BLUE, lw=1 if sizes else 1.5)
        if sizes:
            axes.scatter(x, y, 6 + 120 * np.array(sizes), BLUE, zorder=3, lw=0)
        axes.set(xlim=(-0.03, 1.03), ylim=(-0.05, 1.05))

    return Chart(title, _svg(draw, log=False, percent=True, by_step=False))


@standby.delegated
def effect_chart(
    title: str, lines: Sequence[Line], limits: tuple[float, float], *, percent: bool
) -> Chart:
    def draw(axes: "Axes") -> None:
        for line in lines:
            axes.plot(line.steps, line.values, color=line.colour, lw=1.5, marker="o", ms=2.5)
        axes.update_datalim([(lines[0].steps[0], limit) for limit in limits])

    legend = [(line.name, line.colour) for line in lines if line.name]
    return Chart(title, _svg(draw, log=False, percent=percent, by_step=False), legend)


@standby.delegated
def trial_chart(title: str, lines: Sequence[Line], *, choices: int = 0) -> Chart:
    """Scores as dots, and a line without dots as steps. With `choices`, x counts those from 1."""
    scores = np.concatenate([_drawable(line.values) for line in lines])
    places = np.concatenate([line.steps for line in lines])

    def draw(axes: "Axes") -> None:
        if not choices and 0 < 10 * places.min() < places.max() > 3 * np.median(places):
            axes.set_xscale("log")
        for line in lines:
            style: Any = {"marker": "o", "ms": 5, "mew": 0, "ls": ""} if line.dots else {}
            shown = _drawable(line.values)
            axes.plot(line.steps, shown, color=line.colour, drawstyle="steps-post", **style)
        if choices:
            axes.set(xlim=(0.5, choices + 0.5))

    log, whole = 0 < 5 * scores.min() < scores.max(), (places == np.round(places)).all()
    legend = [(line.name, line.colour) for line in lines]
    return Chart(title, _svg(draw, log=bool(log), by_step=False, whole=bool(whole)), legend)


def colour(index: int) -> str:
    return PALETTE[index % len(PALETTE)]


@standby.delegated
def histogram(title: str, values: np.ndarray) -> Chart:
    def draw(axes: "Axes") -> None:
        axes.hist(values, int(np.clip(np.sqrt(len(values)) * 1.5, 5, 40)), color=BLUE, rwidth=0.9)

    return Chart(title, _svg(draw, log=False, by_step=False))


@standby.delegated
def heat_map(fractions: np.ndarray) -> str:
    """A data URL, with one pixel for each cell."""
    from matplotlib.image import imsave

    buffer = io.BytesIO()
    shades = np.sqrt(fractions)
    imsave(buffer, shades, 0, 1, "Blues", "png", "upper", metadata={"Software": ""})
    return _data_url("image/png", buffer.getvalue())


def _drawable(values: Sequence[float]) -> np.ndarray:
    array = np.asarray(values, np.float64)
    return np.where(np.isfinite(array), np.clip(array, -1e40, 1e40), np.nan)


def _data_url(media_type: str, content: bytes) -> str:
    return f"data:{media_type};base64,{base64.b64encode(content).decode()}"


def _svg(
    draw: Callable[["Axes"], None],
    *,
    log: bool,
    percent: bool = False,
    by_step: bool = True,
    whole: bool = False,
) -> str:
    """A data URL. `whole` says that x takes only whole numbers."""
    from matplotlib import style, ticker
    from matplotlib.figure import Figure

    # Starting from the defaults keeps a user's matplotlibrc out of it.
    with style.context(["default", _STYLE]):
        figure = Figure(figsize=(3.7, 2.1))
        axes = figure.add_axes((0.15, 0.12, 0.81, 0.84))
        if log:
            axes.set_yscale("log")
        draw(axes)
        axes.minorticks_off()
        if by_step:
            axes.set_xlim(left=0)
        if axes.get_xscale() == "linear":
            axes.xaxis.set_major_locator(
                ticker.MaxNLocator(5, integer=by_step or whole, steps=[1, 2, 5, 10])
            )
        low, high = axes.get_ylim()
        axes.yaxis.set_major_locator(
            ticker.LogLocator(numticks=6, subs=(1, 3) if high < 300 * low else (1,))
            if log
            else ticker.MaxNLocator(5, steps=[1, 2, 5, 10])
        )
        axes.xaxis.set_major_formatter(lambda x, _: _short(x))
        axes.yaxis.set_major_formatter(lambda y, _: f"{100 * y:.3g}%" if percent else _short(y))
        buffer = io.BytesIO()
        figure.savefig(buffer, format="svg", metadata={"Date": None, "Creator": None})
    svg = buffer.getvalue().replace(b"'DejaVu Sans'", b"system-ui, 'DejaVu Sans'")
    return _data_url("image/svg+xml", svg)


def _short(value: float) -> str:
    if 1e4 <= abs(value) < 1e6:
        return f"{value / 1000:g}k"
    if value and not 1e-3 <= abs(value) < 1e4:
        mantissa, exponent = f"{value:.2e}".split("e")
        return f"{float(mantissa):g}e{int(exponent)}"
    return f"{value:.4g}"
