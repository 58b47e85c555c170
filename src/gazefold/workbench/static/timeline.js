// Gaze over time: the x and y traces of one trial, and a scarf plot of the AOIs with a row for each trial.

import { clamp, createElement, formatNumber } from "./dom.js";
import { resetCanvas } from "./gaze-layer.js";
import { traceSamples } from "./tracks.js";

export const NO_AOI_COLOR = "#c9ced4";
const [LEFT_PX, RIGHT_PX, AXIS_PX, SCARF_PX, GROUP_GAP_PX] = [64, 16, 18, 18, 6];
const FIXATION_COLOR = "#eceff2";

export class Timeline {
  #content = null;
  #range = [0, 1];
  // The length of the plotted interval. It advances by whole pages.
  spanMs = Infinity;

  constructor(player, bounds) {
    Object.assign(this, { player, bounds });
    this.canvas = createElement("canvas", { role: "img", ariaLabel: "Gaze position and AOIs over time" });
    this.playhead = createElement("div.playhead");
    this.element = createElement("div.timeline", {}, this.canvas, this.playhead);
    this.element.onpointerdown = this.element.onpointermove = (event) => {
      if (event.buttons !== 1) return;
      const share = clamp(
        (event.clientX - this.element.getBoundingClientRect().left - LEFT_PX) / this.plotWidth,
        0,
        0.9999,
      );
      player.seek(Math.round(this.#range[0] + share * (this.#range[1] - this.#range[0])));
    };
  }

  /** `trackGroups` maps a label to tracks. `aoiColors` is indexed by the fixations' AOI codes. */
  setContent(trackGroups, aoiColors) {
    this.#content = { trackGroups, aoiColors };
    this.update(true);
  }

  update(isStale = false) {
    if (!this.#content) return;
    const { timeMs, durationMs } = this.player;
    const spanMs = Math.min(this.spanMs, durationMs);
    const startMs = Math.floor(Math.min(timeMs, durationMs - 1e-3) / spanMs) * spanMs;
    if (isStale || startMs !== this.#range[0]) {
      this.#range = [startMs, startMs + spanMs];
      this.#draw();
    }
    this.playhead.style.translate = `${this.#getX(timeMs)}px`;
  }

  #getX(timeMs) {
    return LEFT_PX + ((timeMs - this.#range[0]) / (this.#range[1] - this.#range[0])) * this.plotWidth;
  }

  #draw() {
    const { clientWidth: width, clientHeight: height } = this.element;
    this.plotWidth = width - LEFT_PX - RIGHT_PX;
    const context = Object.assign(resetCanvas(this.canvas, width, height), {
      font: "11px system-ui",
      textBaseline: "middle",
    });
    const [groups, plotHeight] = [[...this.#content.trackGroups], height - AXIS_PX];
    const trackCount = groups.reduce((count, [, tracks]) => count + tracks.length, 0);
    if (trackCount === 1) {
      const [track] = groups[0][1];
      this.#drawTraces(context, track, plotHeight - SCARF_PX - 4);
      this.#drawScarf(context, "AOI", [track], plotHeight - SCARF_PX, SCARF_PX);
    } else {
      const rowHeight = (plotHeight - GROUP_GAP_PX * (groups.length - 1)) / trackCount;
      let top = 0;
      for (const [label, tracks] of groups) {
        this.#drawScarf(context, label, tracks, top, rowHeight);
        top += tracks.length * rowHeight + GROUP_GAP_PX;
      }
    }
    this.#drawAxis(context, plotHeight);
  }

  /** Call `draw` with the index, left edge and width of each fixation in the plotted interval. */
  #forEachFixation({ fixations }, draw) {
    fixations.start_ms.forEach((startMs, index) => {
      const [from, to] = [
        Math.max(startMs, this.#range[0]),
        Math.min(startMs + fixations.duration_ms[index], this.#range[1]),
      ];
      if (from < to) draw(index, this.#getX(from), this.#getX(to) - this.#getX(from));
    });
  }

  #drawLabel(context, text, y, color = "#1b1f24") {
    Object.assign(context, { fillStyle: color, textAlign: "right" }).fillText(
      text,
      LEFT_PX - 8,
      y,
      LEFT_PX - 10,
    );
  }

  #drawScarf(context, label, tracks, top, rowHeight) {
    this.#drawLabel(context, label, top + (tracks.length * rowHeight) / 2);
    tracks.forEach((track, row) =>
      this.#forEachFixation(track, (index, x, width) => {
        context.fillStyle = this.#content.aoiColors[track.fixations.aoi[index]] ?? NO_AOI_COLOR;
        context.fillRect(x, top + row * rowHeight, width, rowHeight);
      }),
    );
  }

  #drawTraces(context, track, height) {
    context.fillStyle = FIXATION_COLOR;
    this.#forEachFixation(track, (_, x, width) => context.fillRect(x, 0, width, height));
    ["x_px", "y_px"].forEach((column, axis) => {
      const [low, high] = [this.bounds[axis], this.bounds[axis + 2]];
      const getY = (value) => ((axis + 0.04 + 0.92 * clamp((value - low) / (high - low), 0, 1)) * height) / 2;
      this.#drawLabel(context, ["left", "top"][axis], getY(low) + 5, "#56606b");
      this.#drawLabel(context, ["x", "y"][axis], getY((low + high) / 2));
      this.#drawLabel(context, ["right", "bottom"][axis], getY(high) - 5, "#56606b");
      context.fillStyle = context.strokeStyle = "#1b1f24";
      context.beginPath();
      traceSamples(context, track, ...this.#range, (index) => [
        this.#getX(track.samples.time_ms[index]),
        getY(track.samples[column][index]),
      ]);
      context.stroke();
      if (!track.samples.time_ms.length)
        this.#forEachFixation(track, (index, x, width) =>
          context.fillRect(x, getY(track.fixations[column][index]) - 1, width, 2),
        );
    });
    context.fillStyle = NO_AOI_COLOR;
    context.fillRect(LEFT_PX, height / 2, this.plotWidth, 1);
  }

  #drawAxis(context, top) {
    const [startMs, endMs] = this.#range;
    const magnitude = 10 ** Math.floor(Math.log10((endMs - startMs) / 10));
    const stepMs = magnitude * [1, 2, 5, 10].find((factor) => (endMs - startMs) / (factor * magnitude) <= 14);
    Object.assign(context, { fillStyle: "#56606b", textAlign: "center" }).fillRect(
      LEFT_PX,
      top,
      this.plotWidth,
      1,
    );
    for (let timeMs = Math.ceil(startMs / stepMs) * stepMs; timeMs <= endMs; timeMs += stepMs) {
      context.fillRect(this.#getX(timeMs), top, 1, 4);
      context.fillText(
        `${formatNumber(timeMs / 1000, clamp(3 - Math.floor(Math.log10(stepMs)), 0, 3))} s`,
        this.#getX(timeMs),
        top + 11,
      );
    }
  }
}
