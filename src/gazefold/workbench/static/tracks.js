// A track is one trial's samples and fixations, as typed arrays with times from the trial's onset.

import { fetchJson } from "./api.js";

// Samples that are farther apart than this many sampling intervals have missing rows between them.
const MAX_GAP_INTERVALS = 2.5;

/** Return a function that takes the next `count` rows of base64-encoded columns. */
function createColumnReader(columns) {
  const arrays = Object.entries(columns).map(([name, text]) => [
    name,
    new Float32Array(Uint8Array.fromBase64(text).buffer),
  ]);
  let offset = 0;
  return (count) => {
    offset += count;
    return Object.fromEntries(arrays.map(([name, array]) => [name, array.subarray(offset - count, offset)]));
  };
}

/** Fetch one trial of a display, or all its trials if `trialIndex` is null. */
export async function fetchTracks(display, trialIndex) {
  const content = await fetchJson("tracks", { stimulus: display.name, trial_index: trialIndex });
  const [readSamples, readFixations] = [content.samples, content.fixations].map(createColumnReader);
  const tracks = content.trials.map((trial, index) => {
    const [samples, fixations] = [readSamples(trial.sample_count), readFixations(trial.fixation_count)];
    const endMs = Math.max(
      samples.time_ms.at(-1) ?? 0,
      (fixations.start_ms.at(-1) ?? 0) + (fixations.duration_ms.at(-1) ?? 0),
    );
    return {
      ...display.trials[trialIndex ?? index],
      samples,
      fixations,
      endMs,
      maxGapMs: MAX_GAP_INTERVALS * trial.interval_ms,
    };
  });
  return { tracks, aoiNames: content.aois };
}

/** Return the index of the last of the ascending `times` that is at most `timeMs`, or -1. */
export function findLastIndexAt(times, timeMs) {
  let [low, high] = [0, times.length];
  while (low < high) {
    const middle = (low + high) >> 1;
    if (times[middle] <= timeMs) low = middle + 1;
    else high = middle;
  }
  return low - 1;
}

/** Return the gaze position at a time, or null while tracking is lost. Without samples, use the fixation's. */
export function findGaze({ samples, fixations, maxGapMs }, timeMs) {
  const [table, times] = samples.time_ms.length
    ? [samples, samples.time_ms]
    : [fixations, fixations.start_ms];
  const index = findLastIndexAt(times, timeMs);
  const isCurrent =
    index >= 0 && timeMs - times[index] <= (table === samples ? maxGapMs : fixations.duration_ms[index]);
  return isCurrent && !Number.isNaN(table.x_px[index]) ? [table.x_px[index], table.y_px[index]] : null;
}

/** Add the samples between two times to the current path, with a break wherever tracking was lost. */
export function traceSamples(context, { samples, maxGapMs }, startMs, endMs, getPoint) {
  const times = samples.time_ms;
  let previousMs = -Infinity;
  for (let index = findLastIndexAt(times, startMs - 1e-3) + 1; times[index] <= endMs; index++) {
    const isTracked = !Number.isNaN(samples.x_px[index]);
    if (isTracked && times[index] - previousMs <= maxGapMs) context.lineTo(...getPoint(index));
    else if (isTracked) context.moveTo(...getPoint(index));
    previousMs = isTracked ? times[index] : -Infinity;
  }
}
