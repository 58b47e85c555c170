// Calibration targets, each participant's offset, and its correction.

import { fetchJson, updateValue } from "./api.js";
import { createTextControl, createTupleControl } from "./controls.js";
import {
  createCheckbox,
  createElement,
  createHint,
  createLegend,
  createSvgElement,
  createTable,
  formatNumber,
  renderAsync,
} from "./dom.js";
import { Field } from "./form.js";
import { describeGroups } from "./groups.js";
import { buildLink } from "./navigation.js";
import { createRecordList } from "./record-list.js";

const PLOT_RADIUS = 180;
const formatLabel = ({ participant, visit }) =>
  visit == null ? participant : `${participant}, visit ${visit}`;

function drawOffsets(offsets, groups) {
  const maxLengthPx = Math.max(10, ...offsets.map((row) => row.target_offset_px));
  const stepPx = [5, 10, 20, 50, 100, 200, 500].find((step) => maxLengthPx / step <= 4) ?? 1000;
  const ringCount = Math.ceil(maxLengthPx / stepPx);
  const [scale, extent] = [PLOT_RADIUS / (ringCount * stepPx), PLOT_RADIUS + 16];
  const rings = Array.from({ length: ringCount }, (_, index) => (index + 1) * stepPx).map((radiusPx) => [
    createSvgElement("circle", { r: radiusPx * scale, class: "ring" }),
    createSvgElement("text", { x: 4, y: -radiusPx * scale - 3 }, `${radiusPx} px`),
  ]);
  const points = offsets.map((row) =>
    createSvgElement(
      "circle",
      {
        cx: row.target_offset_x_px * scale,
        cy: row.target_offset_y_px * scale,
        r: 5,
        fill: groups.getColor(groups.getName(row)),
        class: "point",
      },
      createSvgElement("title", {}, `${formatLabel(row)}: ${formatNumber(row.target_offset_px)} px`),
    ),
  );
  return createSvgElement(
    "svg",
    {
      viewBox: `${-extent} ${-extent} ${2 * extent} ${2 * extent}`,
      class: "offsets",
      role: "img",
      "aria-label": "Offsets around the target",
    },
    rings,
    createSvgElement("path", {
      d: `M${-PLOT_RADIUS} 0H${PLOT_RADIUS}M0 ${-PLOT_RADIUS}V${PLOT_RADIUS}`,
      class: "ring",
    }),
    points,
  );
}

function createOffsetViews({ offsets, target_stimulus: stimulus }, isCorrected) {
  if (!offsets.length) {
    return createElement(
      "div.empty",
      {},
      createElement("h2", {}, "No calibration target yet"),
      createHint(
        "If your study shows something at a known position, such as a fixation cross or an attention getter, add it as a target. You will then see how far each participant's gaze was from it.",
      ),
    );
  }
  const groups = describeGroups(offsets);
  const rows = offsets
    .toSorted((a, b) => (b.target_offset_px ?? Infinity) - (a.target_offset_px ?? Infinity))
    .map((row) => [
      createElement(
        "a",
        { href: buildLink("replay", { stimulus, participant: row.participant }) },
        formatLabel(row),
      ),
      ...(groups.isHidden ? [] : [groups.getName(row)]),
      formatNumber(row.target_offset_x_px),
      formatNumber(row.target_offset_y_px),
      row.target_offset_px == null
        ? "No look at a target"
        : `${formatNumber(row.target_offset_px)} px${row.target_offset_deg == null ? "" : `, ${formatNumber(row.target_offset_deg, 2)}°`}`,
    ]);
  return createElement(
    "div.offset-views",
    {},
    createElement(
      "div",
      {},
      drawOffsets(
        offsets.filter((row) => row.target_offset_px != null),
        groups,
      ),
      createLegend(groups.names.map((name) => [name, groups.getColor(name)])),
      createHint(
        `Each point is one participant's gaze, relative to the target at the centre. ${isCorrected ? "These offsets are subtracted in the replay and in every analysis." : "The gaze is not corrected."}`,
      ),
    ),
    createTable(["Participant", ...(groups.isHidden ? [] : ["Group"]), "x (px)", "y (px)", "Offset"], rows),
  );
}

export async function renderCalibrationPage() {
  // A target that matches no stimulus prevents loading, and must remain editable.
  const [values, stimuli] = await Promise.all([fetchJson("study"), fetchJson("stimuli").catch(() => [])]);
  const [views, problem] = [createElement("section.work"), createElement("div")];
  const correction = createCheckbox(
    "Correct the gaze for these offsets",
    Boolean(values.calibration?.correct),
    (isOn) =>
      renderAsync(problem, null, async () => {
        await updateValue(["calibration", "correct"], () => isOn).finally(showOffsets);
      }),
  );
  const showOffsets = () =>
    renderAsync(views, "Measuring the offsets…", async () => {
      const { calibration } = await fetchJson("study");
      Object.assign(correction.control, {
        checked: Boolean(calibration?.correct),
        disabled: !calibration?.targets?.length,
      });
      return createOffsetViews(await fetchJson("offsets"), calibration?.correct);
    });
  const targets = createRecordList({
    path: ["calibration", "targets"],
    records: values.calibration?.targets ?? [],
    noun: "target",
    emptyText: "A target is a stimulus at a known position.",
    createFields: () => [
      new Field(
        "Stimulus",
        ["stimulus"],
        createTextControl({
          suggestions: [...new Set(stimuli.map(({ stimulus }) => stimulus).filter(Boolean))],
        }),
        { hint: "* matches any text." },
      ),
      new Field("Position on the screen (px)", ["position_px"], createTupleControl("x", "y"), {
        hint: "Leave it empty for the centre.",
      }),
      new Field("Shown there (ms)", ["window_ms"], createTupleControl("From", "To"), {
        hint: "Leave it empty for the whole trial.",
      }),
    ],
    describe: ({ stimulus, position_px: position, window_ms: window }) => [
      stimulus,
      `At ${position ? `(${position.join(", ")}) px` : "the centre"}${window ? `, from ${window.join(" to ")} ms` : ""}`,
    ],
    onSaved: showOffsets,
  });
  showOffsets();
  return createElement(
    "div.split",
    {},
    views,
    createElement(
      "aside",
      {},
      createElement("h1", {}, "Calibration"),
      targets,
      createElement("h3", {}, "Correction"),
      correction,
      problem,
      createHint(
        "The correction shifts all gaze of a visit by its offset. Reports describe it, and saved models apply it to new recordings.",
      ),
    ),
  );
}
