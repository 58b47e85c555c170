// Forms for the settings that `init` proposes, each beside a preview of its effect.

import { fetchJson, sendJson, updateValue } from "./api.js";
import {
  convertToList,
  createLinesControl,
  createNumberControl,
  createPlacementControl,
  createSelectControl,
  createTextControl,
  createTupleControl,
} from "./controls.js";
import {
  createAlert,
  createButton,
  createCheckbox,
  createElement,
  createHint,
  createTable,
  formatCount,
  formatNumber,
  renderAsync,
} from "./dom.js";
import { Field, Form } from "./form.js";
import { buildLink } from "./navigation.js";
import { createParticipantsSection } from "./setup-participants.js";

const OPEN_QUESTION_MARKER = "FILL IN: ";
const COLUMN_ROLES = {
  gaze: {
    participant: "Participant",
    stimulus: "Stimulus",
    trial: "Trial",
    time: "Time",
    x: "Gaze x",
    y: "Gaze y",
  },
  fixations: {
    participant: "Participant",
    stimulus: "Stimulus",
    trial: "Trial",
    start: "Start",
    duration: "Duration",
    x: "Fixation x",
    y: "Fixation y",
  },
};

function createSection(title, description, form, preview) {
  return createElement(
    "section.setup",
    {},
    createElement("div", {}, createElement("h2", {}, title), createHint(description), form),
    preview,
  );
}

function createFindings(findings) {
  const createItem = (text) =>
    createElement(
      "li",
      {},
      text.includes(OPEN_QUESTION_MARKER) && [createElement("span.flag", {}, "Open question"), " "],
      text.replace(OPEN_QUESTION_MARKER, ""),
    );
  return (
    findings.length > 0 &&
    createElement(
      "details.summary",
      { open: true },
      createElement("summary", {}, "What the scan found"),
      createElement("ul", {}, findings.map(createItem)),
    )
  );
}

function createSourceForms(values, headers) {
  return Object.entries(COLUMN_ROLES).flatMap(([table, roles]) =>
    (values[table] ?? []).map((source, index) => {
      const [path, hasColumns] = [[table, index], Boolean(source.columns)];
      const allRoles = {
        ...Object.fromEntries(Object.keys(source.columns ?? {}).map((role) => [role, role])),
        ...roles,
      };
      const createUnitField = (label, key, units) =>
        new Field(label, [...path, "units", key], createSelectControl(units, "Detected"));
      const files = new Form(
        [
          new Field("Files", [...path, "files"], createTextControl(), {
            hint: "* matches any text, and {participant} matches the ID in a file's name.",
          }),
        ],
        values,
      );
      const columns = new Form(
        [
          ...Object.entries(allRoles).map(
            ([role, label]) =>
              new Field(
                label,
                [...path, "columns", role],
                createSelectControl(headers[source.files] ?? [], "Detected"),
              ),
          ),
          createUnitField("Unit of time", "time", ["s", "ms", "us"]),
          createUnitField("Unit of position", "position", ["px", "deg", "normalized"]),
        ],
        values,
      );
      return [
        files.enableAutosave().element,
        createElement(
          "details",
          { open: hasColumns },
          createElement("summary", {}, "Columns and units"),
          columns.enableAutosave().element,
        ),
      ];
    }),
  );
}

function createRowPreview(recordings) {
  const formatCell = (cell, index) =>
    /_(px|ms)$/.test(recordings.columns[index]) ? (cell == null ? "lost" : formatNumber(cell, 1)) : cell;
  return [
    createElement(
      "p.summary",
      {},
      `Read ${formatCount(recordings.trial_count, "trial")} of ${formatCount(recordings.participant_count, "participant")}. `,
      createElement("a", { href: buildLink("quality") }, "See their data quality."),
    ),
    createTable(
      recordings.columns,
      recordings.rows.map((row) => row.map(formatCell)),
      "The first rows, as gazefold read them.",
    ),
  ];
}

function createScreenPreview({ screens, px_per_deg: pxPerDeg }) {
  return [
    screens.length
      ? createElement("p", {}, `The screen is ${screens.map((size) => size.join(" × ")).join(" or ")} px.`)
      : createHint("The exports do not state the screen's resolution."),
    pxPerDeg
      ? createElement("p", {}, `One degree of visual angle is ${formatNumber(pxPerDeg, 1)} px.`)
      : createHint("With the size and the viewing distance, measures and AOI sizes are in degrees."),
  ];
}

function createStimulusPreview(stimuli, recordings, picturesForm, showPreviews) {
  const problem = createElement("div");
  const setIncluded = (stimulus, isIncluded) =>
    renderAsync(problem, null, async () => {
      await updateValue(["stimuli", "exclude"], (value) => {
        const patterns = isIncluded
          ? convertToList(value).filter((pattern) => !stimulus.excluding_patterns.includes(pattern))
          : [...convertToList(value), stimulus.stimulus];
        return patterns.length ? patterns : null;
      });
      showPreviews();
    });
  const rows = stimuli.map((stimulus) => {
    const option = createCheckbox(stimulus.name, !stimulus.is_excluded, (isIncluded) =>
      setIncluded(stimulus, isIncluded),
    );
    // A stimulus that `include` omits, or that has no name, cannot be changed through `exclude`.
    option.control.disabled =
      stimulus.stimulus == null || (stimulus.is_excluded && !stimulus.excluding_patterns.length);
    return [
      option,
      formatNumber(stimulus.participant_count),
      recordings.files[stimulus.name] ?? createElement("span.quiet", {}, "None"),
    ];
  });
  const usePattern = () => {
    picturesForm.fields[0].control.setValue(recordings.picture_pattern);
    picturesForm.save();
  };
  return [
    problem,
    recordings.picture_error && createAlert(recordings.picture_error),
    recordings.picture_pattern &&
      createElement(
        "p.summary",
        {},
        `Files that are named after your stimuli match ${recordings.picture_pattern} `,
        createButton("Use these files", usePattern),
      ),
    createTable(["Analysed stimulus", "Participants", "File"], rows),
  ];
}

function createMessagePreview({ messages }) {
  return messages.length
    ? createTable(
        ["The most frequent messages in the exports"],
        messages.map((text) => [text]),
      )
    : createHint("The exports contain no messages.");
}

export async function renderSetupPage({ workspace }) {
  const [values, headers] = await Promise.all([fetchJson("study"), fetchJson("headers").catch(() => ({}))]);
  const createForm = (...fields) => new Form(fields, values).enableAutosave();
  const screenForm = createForm(
    new Field("Resolution (px)", ["screen", "size_px"], createTupleControl("Width", "Height")),
    new Field("Size of the display area (cm)", ["screen", "size_cm"], createTupleControl("Width", "Height")),
    new Field("Viewing distance (cm)", ["screen", "distance_cm"], createNumberControl()),
  );
  const picturesForm = createForm(
    new Field(
      "Pictures and videos",
      ["stimuli", "pictures"],
      createTextControl({ placeholder: "such as stimuli/*" }),
      { hint: "Each file is named after its stimulus." },
    ),
    new Field("How they were shown", ["stimuli", "placement"], createPlacementControl()),
  );
  const trialsForm = createForm(
    new Field(
      "Start message",
      ["trials", "start"],
      createLinesControl({ placeholder: "such as show {stimulus}" }),
    ),
    new Field("End message", ["trials", "end"], createLinesControl()),
    new Field(
      "Window from the trial's start (ms)",
      ["trials", "window_ms"],
      createTupleControl("From", "To"),
    ),
  );

  const [rowPreview, screenPreview, stimulusPreview, messagePreview] = Array.from({ length: 4 }, () =>
    createElement("div.preview"),
  );
  function showPreviews() {
    const request = Promise.all([fetchJson("recordings"), fetchJson("stimuli")]);
    const showDependent = (container, build) =>
      renderAsync(container, container.hasChildNodes() ? null : "Reading the exports…", () =>
        request.then(build, () =>
          createHint("This preview needs exports that can be read. The cause is shown under Exports."),
        ),
      );
    renderAsync(rowPreview, "Reading the exports…", async () => createRowPreview((await request)[0]));
    showDependent(screenPreview, ([recordings]) => createScreenPreview(recordings));
    showDependent(stimulusPreview, ([recordings, stimuli]) =>
      createStimulusPreview(stimuli, recordings, picturesForm, showPreviews),
    );
    showDependent(messagePreview, ([recordings]) => createMessagePreview(recordings));
  }
  const reloadButton = createButton("Read the files again", () =>
    sendJson("DELETE", "recordings").then(showPreviews, showPreviews),
  );
  const page = createElement(
    "div.page",
    {},
    createElement("h1", {}, "Set-up"),
    createHint("Each change is saved in the study file as soon as you leave its field."),
    createFindings(workspace.findings),
    createSection(
      "Participants",
      "The sheet with a row for each participant.",
      ...(await createParticipantsSection(values)),
    ),
    createSection(
      "Exports",
      "The tracker's files. The columns of a known format are detected.",
      [createSourceForms(values, headers), reloadButton],
      rowPreview,
    ),
    createSection(
      "Screen",
      "Leave a value empty if the exports state it.",
      screenForm.element,
      screenPreview,
    ),
    createSection(
      "Stimuli",
      "With their files, gaze is drawn on the stimuli.",
      picturesForm.element,
      stimulusPreview,
    ),
    createSection(
      "Trials",
      "Leave these empty to use the exports' own trials in full.",
      trialsForm.element,
      messagePreview,
    ),
  );
  page.addEventListener("saved", showPreviews);
  showPreviews();
  return page;
}
