// The gaze at one moment, drawn on a canvas over the stimulus.

import { findGaze, findLastIndexAt, traceSamples } from "./tracks.js";

const SINGLE_STYLE = { trailMs: 400, fixationHistoryMs: 2500, radiusPx: 8 };
const GROUP_STYLE = { trailMs: 150, fixationHistoryMs: 0, radiusPx: 5 };

/** Resize a canvas to its CSS size in device pixels, clear it, and return a context in CSS pixels. */
export function resetCanvas(canvas, width, height) {
  const size = { width: Math.round(width * devicePixelRatio), height: Math.round(height * devicePixelRatio) };
  if (canvas.width !== size.width || canvas.height !== size.height) Object.assign(canvas, size);
  const context = canvas.getContext("2d");
  context.reset();
  context.scale(devicePixelRatio, devicePixelRatio);
  return context;
}

function drawCircle(context, [x, y], radius, fillAlpha) {
  context.beginPath();
  context.arc(x, y, radius, 0, 2 * Math.PI);
  context.globalAlpha = fillAlpha;
  context.fill();
  context.globalAlpha = 1;
  context.stroke();
}

/** A fixation's circle grows while it lasts, with an area that is proportional to its duration. */
function drawFixations(context, { fixations }, timeMs, historyMs, project) {
  for (let index = findLastIndexAt(fixations.start_ms, timeMs); index >= 0; index--) {
    const [startMs, durationMs] = [fixations.start_ms[index], fixations.duration_ms[index]];
    if (startMs + durationMs < timeMs - historyMs) break;
    const radius = Math.sqrt(Math.min(durationMs, timeMs - startMs, 1500)) * (historyMs ? 0.9 : 0.5);
    drawCircle(context, project(fixations.x_px[index], fixations.y_px[index]), radius, 0.18);
  }
}

/** Draw `tracks`, and return how many of them have tracked gaze at `timeMs`. */
export function drawGaze(canvas, stage, tracks, timeMs, layers) {
  const context = resetCanvas(canvas, stage.width * stage.scale, stage.height * stage.scale);
  const style = tracks.length > 1 ? GROUP_STYLE : SINGLE_STYLE;
  const project = (x, y) => [(x - stage.left) * stage.scale, (y - stage.top) * stage.scale];
  let trackedCount = 0;
  for (const track of tracks) {
    Object.assign(context, { fillStyle: track.color, strokeStyle: track.color, lineWidth: 1 });
    if (layers.fixations) drawFixations(context, track, timeMs, style.fixationHistoryMs, project);
    if (layers.trail) {
      context.beginPath();
      traceSamples(context, track, timeMs - style.trailMs, timeMs, (index) =>
        project(track.samples.x_px[index], track.samples.y_px[index]),
      );
      context.stroke();
    }
    const gaze = findGaze(track, timeMs);
    if (!gaze) continue;
    trackedCount++;
    Object.assign(context, { strokeStyle: "#fff", lineWidth: 1.5 });
    drawCircle(context, project(...gaze), style.radiusPx, 0.9);
  }
  return trackedCount;
}
