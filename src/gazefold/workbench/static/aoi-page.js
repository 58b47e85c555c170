// The AOI editor.

import { AoiCanvas } from "./aoi-canvas.js";
import { createAoiToolbar } from "./aoi-commands.js";
import { AoiModel } from "./aoi-model.js";
import { AoiPanel } from "./aoi-panel.js";
import { buildUrl, fetchJson, sendJson, waitForSaves } from "./api.js";
import {
  createAlert,
  createButton,
  createCheckbox,
  createElement,
  createHint,
  createSelect,
  createSplitPage,
  formatNumber,
  renderAsync,
  setChildren,
} from "./dom.js";
import { navigateTo, selectStimulus } from "./navigation.js";
import { Player } from "./player.js";
import { Stage } from "./stage.js";

const ZOOM_OPTIONS = [
  [1, "Fit"],
  [1.5, "150%"],
  [2, "200%"],
  [4, "400%"],
];
// On a video, the heat map shows the gaze within this time of the current frame.
const HEATMAP_RADIUS_MS = 500;
const HEATMAP_STEP_MS = 250;
const TOOL_HINTS = {
  select:
    "Drag an AOI or its handles. Arrow keys move it, Alt with arrow keys resizes it, and Shift makes larger steps.",
  polygon: "Click each corner, then click the first corner or press Enter.",
  rectangle: "Drag on the stimulus, or press Enter for a shape at the centre.",
  ellipse: "Drag on the stimulus, or press Enter for a shape at the centre.",
};
// Models whose changes were refused, by display name. They are offered again when the display is reopened.
const unsavedModels = new Map();
let isHeatmapVisible = true;

addEventListener(
  "beforeunload",
  (event) => unsavedModels.values().some((model) => model.saveError) && event.preventDefault(),
);

function createHeatmap(stage, display, player) {
  const image = createElement("img", { alt: "", hidden: !isHeatmapVisible });
  stage.addLayer(image);
  function updateImage() {
    const centerMs = Math.round(player.timeMs / HEATMAP_STEP_MS) * HEATMAP_STEP_MS;
    const interval = stage.video
      ? { start_ms: centerMs - HEATMAP_RADIUS_MS, end_ms: centerMs + HEATMAP_RADIUS_MS }
      : {};
    const url = buildUrl("heatmap", { stimulus: display.name, ...interval });
    if (!image.hidden && image.complete && image.getAttribute("src") !== url) image.src = url;
  }
  image.onload = updateImage;
  return {
    updateImage,
    checkbox: createCheckbox("Heat map", isHeatmapVisible, (isOn) => {
      image.hidden = !(isHeatmapVisible = isOn);
      updateImage();
    }),
  };
}

function createKeyframeMarkers(model, player) {
  const element = createElement("div.keyframes");
  player.track.append(element);
  model.addEventListener("change", () =>
    setChildren(
      element,
      (model.selected?.times_ms ?? []).map((timeMs) =>
        createButton("◆", () => player.seek(timeMs), {
          className: "plain",
          ariaLabel: `Go to the keyframe at ${formatNumber(timeMs)} ms`,
          style: `left: ${Math.min((100 * timeMs) / player.durationMs, 100)}%`,
        }),
      ),
    ),
  );
}

function createFileNotice(display, reloadPage) {
  const files = [...new Set(display.regions.map((region) => region.file).filter(Boolean))];
  const notice = createElement("div");
  const inlineFiles = () =>
    renderAsync(notice, "Copying…", () =>
      waitForSaves()
        .then(() => sendJson("POST", "aois/inline"))
        .then(reloadPage),
    );
  return (
    files.length > 0 &&
    setChildren(
      notice,
      createElement(
        "p.summary",
        {},
        `The AOIs from ${files.join(" and ")} are locked. To edit them, copy them into the study file, which then no longer reads the table. `,
        createButton("Copy them", inlineFiles),
      ),
    )
  );
}

export async function renderAoiPage({ parameters, signal, reloadPage }) {
  const stimuli = await fetchJson("stimuli");
  const display = await fetchJson("display", { stimulus: selectStimulus(stimuli, parameters.stimulus) });
  if (!display.has_positions) {
    return createElement(
      "div.page.centered",
      {},
      createElement("h1", {}, "Areas of interest"),
      createHint("These exports list AOIs but no gaze positions, so no other AOIs can be drawn."),
    );
  }
  const [stage, model] = [new Stage(display, signal), new AoiModel(display)];
  const player = new Player({
    durationMs: display.duration_ms,
    video: stage.video,
    frameMs: display.media?.frame_ms,
    signal,
  });
  const [canvas, panel, heatmap] = [
    new AoiCanvas(stage, model, player),
    new AoiPanel(model, player),
    createHeatmap(stage, display, player),
  ];
  const [problem, toolHint] = [createElement("div"), createHint()];
  const toolbar = createAoiToolbar(model, canvas, player, signal);
  Object.assign(stage.viewport, { tabIndex: 0, role: "application", ariaLabel: "AOI drawing area" });
  createKeyframeMarkers(model, player);

  function render() {
    canvas.render();
    panel.render();
    heatmap.updateImage();
  }
  async function showSaveResult() {
    const error = model.saveError;
    const action = error?.isConflict && createButton("Load the file's AOIs", reloadPage);
    setChildren(problem, !panel.showSaveError(error) && error && createAlert(error.message, " ", action));
    if (error) return;
    const dwellTimes = await fetchJson("dwell", { stimulus: display.name }).catch(
      (failure) => void setChildren(problem, createAlert(failure.message)),
    );
    panel.dwellTimes = new Map(Object.entries(dwellTimes ?? {}));
    panel.render();
  }
  const showToolHint = () => (toolHint.textContent = TOOL_HINTS[canvas.tool]);
  canvas.addEventListener("toolchange", showToolHint);
  canvas.addEventListener("shapeadded", () => panel.focusName());
  player.onTime = stage.onResize = render;
  model.addEventListener("change", render);
  model.addEventListener("save", showSaveResult);
  showToolHint();
  await showSaveResult();

  const previousModel = unsavedModels.get(display.name);
  const unsavedRegions = previousModel?.saveError ? previousModel.listChangedRegions() : [];
  unsavedModels.set(display.name, model);
  if (unsavedRegions.length) {
    setChildren(
      problem,
      createAlert(
        `Your changes to ${unsavedRegions.map(({ aoi }) => aoi).join(", ")} were not saved. `,
        createButton("Add them as new shapes", () => model.addRegions(unsavedRegions)),
      ),
    );
  }
  return createSplitPage(
    [
      createElement(
        "div.toolbar",
        {},
        toolbar,
        heatmap.checkbox,
        createSelect("Zoom", ZOOM_OPTIONS, 1, (zoom) => stage.setZoom(Number(zoom))),
      ),
      stage.element,
      player.element,
      toolHint,
    ],
    [
      createElement("h1", {}, "Areas of interest"),
      createSelect(
        "Stimulus",
        stimuli.map(({ name }) => name),
        display.name,
        (stimulus) => navigateTo("aois", { stimulus }),
      ),
      problem,
      createFileNotice(display, reloadPage),
      panel.element,
    ],
  );
}
