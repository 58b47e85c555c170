// Replay of one trial, or of whole groups, over the stimulus.

import { fetchJson } from "./api.js";
import {
  createCheckbox,
  createElement,
  createHint,
  createLegend,
  createSelect,
  createSplitPage,
  formatCount,
  renderAsync,
  setChildren,
} from "./dom.js";
import { drawGaze } from "./gaze-layer.js";
import { compareNames, describeGroups } from "./groups.js";
import { buildLink, navigateTo, selectStimulus } from "./navigation.js";
import { Player } from "./player.js";
import { assignColors, drawRegion, interpolateOutline, isActive, isDynamic } from "./regions.js";
import { Stage } from "./stage.js";
import { NO_AOI_COLOR, Timeline } from "./timeline.js";
import { fetchTracks } from "./tracks.js";

const LAYER_LABELS = { fixations: "Fixations", trail: "Gaze trail", aois: "AOIs" };
const SPAN_OPTIONS = [
  [Infinity, "Whole trial"],
  [30_000, "30 s"],
  [10_000, "10 s"],
  [2000, "2 s"],
];
const layers = { fixations: true, trail: true, aois: true };

/** The values are "all", "group:NAME" and "trial:INDEX". */
function listSubjectOptions(trials, groups) {
  const trialsByParticipant = Map.groupBy(trials, (trial) => trial.participant);
  const describeTrial = (trial) =>
    [
      trial.participant,
      trial.visit != null && `visit ${trial.visit}`,
      trialsByParticipant.get(trial.participant).length > 1 && `trial ${trial.trial}`,
      !groups.isHidden && groups.getName(trial),
    ]
      .filter(Boolean)
      .join(", ");
  return [
    ["all", "All included"],
    ...(groups.isHidden ? [] : groups.names.map((name) => [`group:${name}`, `Group ${name}`])),
    ...trials
      .map((trial, index) => [`trial:${index}`, describeTrial(trial)])
      .sort((a, b) => compareNames(a[1], b[1])),
  ];
}

async function fetchSubjectTracks(display, groups, subject) {
  if (subject.startsWith("trial:")) return fetchTracks(display, Number(subject.slice("trial:".length)));
  const [{ tracks, aoiNames }, exclusions] = await Promise.all([
    fetchTracks(display, null),
    fetchJson("exclusions"),
  ]);
  const isIncluded = (track) =>
    !Object.hasOwn(exclusions.participants, track.participant) &&
    !exclusions.trials.some(
      ([id, , visit, trial]) => id === track.participant && visit === track.visit && trial === track.trial,
    );
  return {
    tracks: tracks.filter(
      (track) => isIncluded(track) && ["all", `group:${groups.getName(track)}`].includes(subject),
    ),
    aoiNames,
  };
}

export async function renderReplayPage({ parameters, signal }) {
  const stimuli = await fetchJson("stimuli");
  const display = await fetchJson("display", { stimulus: selectStimulus(stimuli, parameters.stimulus) });
  const groups = describeGroups(display.trials);
  const stage = new Stage(display, signal);
  const player = new Player({
    durationMs: display.duration_ms,
    video: stage.video,
    frameMs: display.media?.frame_ms,
    signal,
  });
  const timeline = new Timeline(player, display.bounds);
  const [canvas, legends, status] = [createElement("canvas"), createElement("div"), createElement("p.quiet")];
  stage.addLayer(canvas);
  status.hidden = !display.has_positions;
  const hasDynamicRegions = display.regions.some(isDynamic);
  let [tracks, aoiColors, participantId, currentSubject] = [[], new Map(), null, null];

  function drawRegions() {
    const visibleRegions = layers.aois
      ? display.regions.filter((region) => isActive(region, player.timeMs))
      : [];
    setChildren(
      stage.svg,
      visibleRegions.map((region) =>
        drawRegion(region, interpolateOutline(region, player.timeMs), aoiColors.get(region.aoi), stage.scale),
      ),
    );
  }
  function drawFrame(isStale) {
    const trackedCount = drawGaze(canvas, stage, tracks, player.timeMs, layers);
    const text =
      tracks.length > 1
        ? `Gaze in ${trackedCount} of ${formatCount(tracks.length, "trial")}.`
        : trackedCount || !tracks.length
          ? ""
          : "No gaze at this moment.";
    if (status.textContent !== text) status.textContent = text;
    if (isStale || hasDynamicRegions) drawRegions();
    timeline.update(isStale);
  }
  player.onTime = () => drawFrame(false);
  stage.onResize = () => drawFrame(true);

  const showSubject = (subject) =>
    renderAsync(legends, "Loading the gaze…", async () => {
      currentSubject = subject;
      const content = await fetchSubjectTracks(display, groups, subject);
      if (subject !== currentSubject || signal.aborted) return null;
      tracks = content.tracks.map((track) => ({ ...track, color: groups.getColor(groups.getName(track)) }));
      participantId = subject.startsWith("trial:") ? tracks[0].participant : null;
      history.replaceState(
        null,
        "",
        buildLink("replay", { stimulus: display.name, participant: participantId }),
      );
      aoiColors = assignColors([...display.regions.map((region) => region.aoi), ...content.aoiNames]);
      const trackGroups = Map.groupBy(
        tracks.toSorted((a, b) => compareNames(groups.getName(a), groups.getName(b))),
        (track) => (groups.isHidden ? "All" : groups.getName(track)),
      );
      player.setDuration(Math.max(0, ...tracks.map((track) => track.endMs)));
      timeline.setContent(
        trackGroups,
        content.aoiNames.map((name) => aoiColors.get(name)),
      );
      drawFrame(true);
      if (!tracks.length)
        return createHint(
          "All trials of this selection are excluded. You can still replay each participant.",
        );
      return [
        !groups.isHidden && [
          createElement("h3", {}, "Gaze"),
          createLegend([...trackGroups.keys()].map((name) => [name, groups.getColor(name)])),
        ],
        createElement("h3", {}, "Fixations over time"),
        createLegend([
          ...aoiColors,
          [aoiColors.size ? "Outside the AOIs" : "Fixation", NO_AOI_COLOR],
          ["No fixation", "#fff"],
        ]),
      ];
    });

  const trialIndex = display.trials.findIndex((trial) => trial.participant === parameters.participant);
  const initialSubject = trialIndex < 0 ? "all" : `trial:${trialIndex}`;
  await showSubject(initialSubject);
  return createSplitPage(
    [stage.element, player.element, timeline.element],
    [
      createElement("h1", {}, "Replay"),
      createSelect(
        "Stimulus",
        stimuli.map(({ name }) => name),
        display.name,
        (stimulus) => navigateTo("replay", { stimulus, participant: participantId }),
      ),
      createSelect("Participants", listSubjectOptions(display.trials, groups), initialSubject, showSubject),
      createSelect("Time axis", SPAN_OPTIONS, Infinity, (spanMs) => {
        timeline.spanMs = Number(spanMs);
        drawFrame(true);
      }),
      createElement("h3", {}, "Show"),
      Object.entries(LAYER_LABELS).map(([key, label]) =>
        createCheckbox(label, layers[key], (isOn) => {
          layers[key] = isOn;
          drawFrame(true);
        }),
      ),
      legends,
      status,
    ],
  );
}
