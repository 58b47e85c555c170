// The quality grid, the exclusion criteria and the manual exclusions.

import { fetchJson, sendJson, updateValue } from "./api.js";
import { createNumberControl, createTextControl } from "./controls.js";
import {
  createButton,
  createElement,
  createHint,
  createLegend,
  createSelect,
  createSplitPage,
  createTable,
  formatNumber,
  formatPercent,
  setChildren,
} from "./dom.js";
import { Field, Form } from "./form.js";
import { compareNames, describeGroups } from "./groups.js";
import { navigateTo } from "./navigation.js";
import { EXCLUDED_CSS_COLOR, QualityGrid, RAMP_GRADIENT } from "./quality-grid.js";

function createLimitForm(quality, values) {
  const unit = quality.has_degrees ? "deg" : "px";
  const limits = [
    ["max_lost_share", "Tracking lost over (%)", 100],
    ["max_off_screen_share", "Gaze off the screen over (%)", 100],
    [`max_precision_rms_${unit}`, `Noise over (${quality.has_degrees ? "°" : "px"} RMS)`],
    ["min_tracked_s", "Tracked gaze under (s)"],
    ["min_trials", "Fewer usable trials than"],
    ["trial_max_lost_share", "Exclude one trial with tracking lost over (%)", 100],
  ].filter(([key]) => quality.has_samples || key === "min_trials");
  return new Form(
    limits.map(
      ([key, label, scale]) =>
        new Field(label, ["exclude", key], createNumberControl({ scale, placeholder: "none" })),
    ),
    values,
  );
}

function createCountTable(participants, groups, exclusions) {
  const rows = groups.names.map((name) => {
    const members = participants.filter((participant) => groups.getName(participant) === name);
    const excludedCount = members.filter(({ id }) => Object.hasOwn(exclusions.participants, id)).length;
    return [
      name,
      formatNumber(members.length - excludedCount),
      `${formatNumber(excludedCount)} (${formatPercent(excludedCount / members.length)})`,
    ];
  });
  return createTable(["Group", "Included", "Excluded"], rows);
}

/** `entry` is the participant's key and reason in `[exclude] participants`, if there is one. */
function showExclusionDialog(participantId, entry, onSaved) {
  const reason = new Field(
    "Reason",
    [],
    createTextControl({ placeholder: "such as fell asleep", value: entry?.[1] ?? "" }),
    { hint: "The report lists the reason." },
  );
  const saveReason = (text) =>
    updateValue(["exclude", "participants"], (reasons) => {
      const entries = Object.entries({ ...reasons, [entry?.[0] ?? participantId]: text }).filter(
        ([, value]) => value != null,
      );
      return entries.length ? Object.fromEntries(entries) : null;
    }).then(
      () => {
        dialog.close();
        onSaved();
      },
      (error) => reason.showError(error.message),
    );
  const onsubmit = (event) => {
    event.preventDefault();
    if (reason.getValue()) saveReason(reason.getValue());
    else reason.showError("An exclusion needs a reason.");
  };
  const dialog = createElement(
    "dialog",
    { onclose: () => dialog.remove() },
    createElement(
      "form",
      { onsubmit },
      createElement("h2", {}, `Exclude ${participantId}`),
      reason.element,
      createElement(
        "div.row",
        {},
        createElement("button", {}, "Exclude"),
        entry && createButton("Include again", () => saveReason(null)),
        createButton("Cancel", () => dialog.close()),
      ),
    ),
  );
  document.body.append(dialog);
  dialog.showModal();
}

export async function renderQualityPage() {
  const [quality, stimuli, values] = await Promise.all(
    ["quality", "stimuli", "study"].map((name) => fetchJson(name)),
  );
  const participants = quality.participants.map((participant) => ({ ...participant, cells: new Map() }));
  for (const [row, column, share] of quality.cells) participants[row].cells.set(column, share);
  const groups = describeGroups(participants);
  const measureName = quality.has_samples ? "tracked" : "of the longest fixation time";
  let exclusions = null;
  const grid = new QualityGrid({
    participants,
    stimuli,
    groups,
    measureName,
    onOpen: (participant, stimulus) =>
      navigateTo("replay", { stimulus: stimulus.name, participant: participant.id }),
    onSelectParticipant: ({ id }) => showExclusionDialog(id, exclusions?.manual_entries[id], showExclusions),
  });

  const [form, counts, unsavedNotice] = [
    createLimitForm(quality, values),
    createElement("div"),
    createElement("p.quiet"),
  ];
  let latestRequest;
  async function showExclusions() {
    unsavedNotice.textContent = form.getEdits().length
      ? "This is a preview. The limits are not saved yet."
      : "";
    const request = (latestRequest = sendJson("POST", "exclusions", form.getEdits()));
    const result = await request.catch((error) => error);
    if (request !== latestRequest) return;
    form.showErrors(result.errors ?? []);
    if (result.errors) return;
    grid.setExclusions((exclusions = result));
    setChildren(counts, createCountTable(participants, groups, exclusions));
  }
  form.element.classList.add("limits");
  form.element.append(createElement("button", {}, "Save the limits"));
  form.element.addEventListener("input", showExclusions);
  form.element.addEventListener("submit", () => form.save());
  form.element.addEventListener("saved", showExclusions);

  const comparators = {
    ID: () => 0,
    "Worst first": (a, b) => a.share - b.share,
    ...(!groups.isHidden && { Group: (a, b) => compareNames(groups.getName(a), groups.getName(b)) }),
  };
  const initialOrder =
    Object.keys(comparators).find((order) => order === sessionStorage.getItem("row-order")) ?? "ID";
  const sortRows = (order) => {
    sessionStorage.setItem("row-order", order);
    grid.setRows(participants.toSorted(comparators[order]));
  };
  sortRows(initialOrder);
  await showExclusions();
  return createSplitPage(
    [
      createElement(
        "div.toolbar",
        {},
        createElement("h1", {}, "Data quality"),
        createSelect("Order", Object.keys(comparators), initialOrder, sortRows),
        createElement(
          "span.legend",
          {},
          "0%",
          createElement("span.ramp", { style: `background: ${RAMP_GRADIENT}` }),
          `100% ${measureName}`,
        ),
        createLegend([
          ["Excluded", EXCLUDED_CSS_COLOR],
          ["No trial", "#fff"],
        ]),
      ),
      grid.element,
      grid.status,
    ],
    [
      createElement("h2", {}, "Exclusions"),
      counts,
      createElement("h3", {}, "Exclude a participant with"),
      form.element,
      unsavedNotice,
      !groups.isHidden && createHint("To decide without seeing the groups, select Hide groups at the top."),
    ],
  );
}
