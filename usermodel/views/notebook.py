"""How results show themselves in a notebook. Without matplotlib, pictures are left out."""

import io
from base64 import b64encode
from collections.abc import Callable, Mapping
from functools import partial
from html import escape
from importlib.util import find_spec
from typing import Any

from usermodel import views
from usermodel.views.palette import BLUE

_MOST_BARS, _MOST_VARIABLES = 8, 80


def _picture(plot: Callable[..., Any], description: str) -> str:
    if find_spec("matplotlib") is None:
        return ""
    from matplotlib import pyplot

    figure, image = plot().figure, io.BytesIO()
    figure.savefig(image, format="png", dpi=110)
    pyplot.close(figure)
    source = f"data:image/png;base64,{b64encode(image.getvalue()).decode()}"
    return f'<img src="{source}" alt="{description}" style="max-width:100%;vertical-align:top">'


def _page(summary: object, *pictures: str) -> str:
    words = f'<pre style="white-space:pre-wrap">{escape(str(summary))}</pre>'
    return f"<div>{words}{''.join(pictures)}</div>"


def network_html(network: Any) -> str:
    small = len(network.variables) <= _MOST_VARIABLES
    return _page(
        repr(network),
        _picture(partial(views.plot_network, network), "the network") if small else "",
    )


def training_html(training: Any) -> str:
    return _page(
        repr(training), _picture(partial(views.plot_curve, training), "the learning curve")
    )


def scores_html(scores: Any) -> str:
    confusion = _picture(partial(views.plot_confusion, scores), "the confusion matrix")
    return _page(
        repr(scores), confusion, _picture(partial(views.plot_calibration, scores), "calibration")
    )


def affect_html(model: Any) -> str:
    pictures = (
        [_picture(partial(views.plot_contexts, model), "the contexts")] if model.contexts else []
    )
    if model.contexts and model.adaptation and model.adaptation.progress:
        pictures.append(_picture(partial(views.plot_evolution, model), "the evolution"))
    return _page(repr(model), *pictures)


def evaluation_html(evaluation: Any) -> str:
    plots: dict[str, Callable[..., Any]] = {"the scores by person": views.plot_people}
    if evaluation.pooled:
        plots["the confusion matrix"] = views.plot_confusion
    if evaluation.log_loss:
        plots["calibration"] = views.plot_calibration
    pictures = (_picture(partial(plot, evaluation), title) for title, plot in plots.items())
    return _page(repr(evaluation), *pictures)


def ratings_html(model: Any) -> str:
    from usermodel.views.ratings import plot_scales

    picture = partial(plot_scales, model)
    return _page(repr(model), _picture(picture, "the contexts' scales") if model.contexts else "")


def belief_html(belief: Mapping[str, Mapping[str, float]], before: Any = None) -> str:
    """A bar for each of the likeliest states, and its change from `before`."""
    cards = []
    for name, chances in belief.items():
        likeliest = set(sorted(chances, key=lambda state: -chances[state])[:_MOST_BARS])
        rows, earlier = [], before[name] if before else chances
        for state in (state for state in chances if state in likeliest):
            bar = f'<div style="background:{BLUE};height:0.8em;width:{chances[state]:.1%}"></div>'
            change = chances[state] - earlier[state]
            cells = (
                escape(state),
                f'<div style="width:6em;background:#8883">{bar}</div>',
                f"{chances[state]:.1%}",
            )
            row = [*cells, f"{100 * change:+.0f}" if abs(change) >= 0.005 else ""]
            rows.append(
                "<tr>"
                + "".join(f'<td style="padding:0 0.3em">{cell}</td>' for cell in row)
                + "</tr>"
            )
        more = f" (top {_MOST_BARS} of {len(chances):,})" * (len(chances) > _MOST_BARS)
        cards.append(f"<div><b>{escape(name)}</b>{more}<table>{''.join(rows)}</table></div>")
    style = "display:flex;flex-wrap:wrap;gap:0.5em 1.5em"
    return f'<div class="tex2jax_ignore" style="{style}">{"".join(cards)}</div>'
