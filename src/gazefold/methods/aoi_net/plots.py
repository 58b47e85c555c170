"""Plots of AOI-Net's transition graphs, AOI importance and gate weights."""

import textwrap
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.cm import ScalarMappable
from matplotlib.colors import Normalize
from matplotlib.figure import Figure
from matplotlib.patches import Circle, FancyArrowPatch

from gazefold.methods.aoi_net.summary import AoiEdge, AOINetSummary
from gazefold.viz.importance import plot_importance_bars
from gazefold.viz.style import CLASS_COLORS, CLASS_MARKERS, PAGE_WIDTH, apply_style, create_figure

_LOOP_RADIUS = 0.085


def _wrap_label(name: str, width: int = 12, max_lines: int = 2) -> str:
    return textwrap.fill(name, width, max_lines=max_lines, placeholder="…")


@apply_style
def plot_transition_graphs(summary: AOINetSummary, class_names: Sequence[str]) -> Figure:
    """Plot each class's AOI transition graph, like the paper's Fig. 4.

    Parameters
    ----------
    summary : AOINetSummary
        The `details` of the method `aoi-net`.
    class_names : sequence of str
        Display names, by class index.

    Returns
    -------
    Figure
        One panel per class, with the same circular layout.
    """
    figure = Figure((PAGE_WIDTH, 4.5))
    figure.subplots_adjust(0.01, 0.14, 0.99, 0.93, wspace=0.03)
    graphs = summary.graphs
    aois = sorted({node.aoi for graph in graphs for node in graph.nodes})
    angles = np.linspace(0, 2 * np.pi, len(aois), endpoint=False)
    positions = dict(zip(aois, np.column_stack([np.sin(angles), np.cos(angles)]), strict=True))
    max_share = max(node.dwell_share for graph in graphs for node in graph.nodes)
    max_probability = max((edge.probability for graph in graphs for edge in graph.edges), default=1)
    color_scale = ScalarMappable(Normalize(0, max_probability), colormaps["coolwarm"])
    for axes, graph, class_name in zip(figure.subplots(1, len(graphs)), graphs, class_names, strict=True):
        dwell_shares = dict.fromkeys(aois, 0.0) | {node.aoi: node.dwell_share for node in graph.nodes}
        radii = {aoi: max(0.2 * (share / max_share) ** 0.5, 0.03) for aoi, share in dwell_shares.items()}
        for edge in sorted(graph.edges, key=lambda edge: edge.probability):
            color = color_scale.to_rgba(np.array(edge.probability))
            _draw_edge(
                axes, edge, positions, radii, color=color, lw=0.5 + 2 * edge.probability / max_probability
            )
        for aoi, position in positions.items():
            axes.add_patch(Circle(position, radii[aoi], facecolor="#F1F6FA", edgecolor="black", zorder=3))
            text = f"{_wrap_label(aoi)}\n{dwell_shares[aoi]:.0%}"
            axes.text(*position * (1.42 + radii[aoi]), text, ha="center", va="center", fontsize=7)
        axes.set(title=class_name, xlim=(-1.9, 1.9), ylim=(-1.9, 1.9), aspect="equal")
        axes.set_axis_off()
    colorbar_axes = figure.add_axes((0.3, 0.1, 0.4, 0.025))
    figure.colorbar(color_scale, colorbar_axes, orientation="horizontal", label="Transition probability")
    return figure


def _draw_edge(
    axes: Axes, edge: AoiEdge, positions: Mapping[str, np.ndarray], radii: Mapping[str, float], **style: Any
) -> None:
    start, end = positions[edge.source], positions[edge.target]
    if edge.source == edge.target:
        center = start * (1 + radii[edge.source] + _LOOP_RADIUS / 2)
        axes.add_patch(Circle(tuple(center), _LOOP_RADIUS, fill=False, **style))
        return
    direction = (end - start) / np.linalg.norm(end - start)
    offset = 0.02 * np.array([direction[1], -direction[0]])  # separates the two directions of an edge
    tail, head = (
        start + direction * radii[edge.source] + offset,
        end - direction * radii[edge.target] + offset,
    )
    style |= {"arrowstyle": "-|>", "connectionstyle": "arc3,rad=0.1", "mutation_scale": 7}
    axes.add_artist(FancyArrowPatch(tuple(tail), tuple(head), shrinkA=0, shrinkB=0, **style))


@apply_style
def plot_aoi_importance(summary: AOINetSummary, max_count: int = 12) -> Figure:
    """Plot the AOIs whose occlusion changes held-out probabilities most.

    Parameters
    ----------
    summary : AOINetSummary
        The `details` of the method `aoi-net`.
    max_count : int, default 12
        Maximum number of AOIs.

    Returns
    -------
    Figure
        Horizontal bars, in units of probability.
    """
    rows = summary.importance[:max_count]
    return plot_importance_bars(
        [_wrap_label(row.aoi, 40, 1) for row in rows],
        [row.mean_absolute for row in rows],
        [row.mean_signed for row in rows],
        "Mean change in a held-out participant's probability",
    )


@apply_style
def plot_gate_weights(summary: AOINetSummary, class_names: Sequence[str]) -> Figure:
    """Plot each held-out participant's mean gate weight on the structural expert.

    Parameters
    ----------
    summary : AOINetSummary
        The `details` of a variant of `aoi-net` that has a gate.
    class_names : sequence of str
        Display names, by class index.

    Returns
    -------
    Figure
        One jittered strip per class, with a line at its mean.
    """
    figure, axes = create_figure(height=1.8)
    rng = np.random.default_rng(0)
    for label, weights in enumerate(summary.gate):
        y = label + rng.uniform(-0.25, 0.25, len(weights.structural))
        axes.scatter(weights.structural, y, 16, CLASS_COLORS[label], marker=CLASS_MARKERS[label], alpha=0.7)
        axes.vlines(weights.mean, label - 0.35, label + 0.35, color="black")
    axes.set_yticks(range(len(class_names)), class_names)
    axes.set(xlim=(0, 1), xlabel="Weight on the structural expert (the rest is on the temporal expert)")
    return figure
