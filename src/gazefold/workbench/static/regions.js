// The geometry and the drawing of AOI regions. A region has `outlines` in screen pixels, and `times_ms` if
// it has keyframes. The outline of a rectangle or an ellipse is its top left and bottom right corners.

import { createSvgElement } from "./dom.js";
import { compareNames, PALETTE } from "./groups.js";

const LABEL_SIZE_PX = 12;

export function interpolateOutline({ outlines, times_ms: times }, timeMs) {
  const next = times.findIndex((time) => time > timeMs);
  if (next <= 0) return outlines.at(next);
  const share = (timeMs - times[next - 1]) / (times[next] - times[next - 1]);
  return outlines[next - 1].map((point, index) =>
    point.map((value, axis) => value + share * (outlines[next][index][axis] - value)),
  );
}

/** Return the left, top, width and height of an outline. */
export function computeBox(outline) {
  const [xs, ys] = [0, 1].map((axis) => outline.map((point) => point[axis]));
  const [left, top] = [Math.min(...xs), Math.min(...ys)];
  return [left, top, Math.max(...xs) - left, Math.max(...ys) - top];
}

export function isActive(region, timeMs) {
  return (
    timeMs >= (region.start_ms ?? -Infinity) && timeMs < (region.end_ms ?? region.implied_end_ms ?? Infinity)
  );
}

export const isDynamic = (region) =>
  region.times_ms.length > 0 || region.start_ms != null || region.end_ms != null;

/** Return a map from each of `names` to a color. */
export function assignColors(names) {
  return new Map(
    [...new Set(names)].sort(compareNames).map((name, index) => [name, PALETTE[index % PALETTE.length]]),
  );
}

/** `scale` is the number of CSS pixels per screen pixel, which keeps the label's size constant. */
export function drawRegion({ shape, aoi }, outline, color, scale) {
  const [x, y, width, height] = computeBox(outline);
  const [tag, attributes] = {
    rectangle: ["rect", { x, y, width, height }],
    ellipse: ["ellipse", { cx: x + width / 2, cy: y + height / 2, rx: width / 2, ry: height / 2 }],
    polygon: ["polygon", { points: outline.join(" ") }],
  }[shape];
  const size = LABEL_SIZE_PX / scale;
  return createSvgElement(
    "g",
    { class: "region", color },
    createSvgElement(tag, { ...attributes, class: "halo" }),
    createSvgElement(tag, { ...attributes, class: "outline" }),
    createSvgElement("text", { x: x + width / 2, y: y + 1.2 * size, "font-size": size }, aoi),
  );
}
