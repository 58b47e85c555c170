// Planned analyses, commands with their progress, and reports.

import { createAnalysisList } from "./analysis-list.js";
import { fetchJson, sendJson, waitForSaves } from "./api.js";
import { createChoicesControl, createSelectControl, createTextControl } from "./controls.js";
import { createButton, createElement, createHint, renderAsync, setChildren } from "./dom.js";
import { Field, Form } from "./form.js";

const POLL_INTERVAL_MS = 500;
const COMMANDS = {
  analyze: ["Test the planned analyses", "results-analyze"],
  run: ["Classify the participants, with an audit", "results"],
  zones: ["Find behavioural zones", "results-zones"],
  check: ["Report the data quality", "results-check"],
};
const STATE_LABELS = {
  running: "Running",
  finished: "Finished",
  cancelled: "Cancelled. Earlier results are unchanged.",
  failed: "The command stopped with an error.",
};

const buildFileUrl = (directory, name) =>
  `reports/${encodeURIComponent(directory)}/${encodeURIComponent(name)}`;

async function createReportList() {
  const items = (await fetchJson("reports")).map(
    ({ directory, name, command, modified_s: modifiedS, files }) =>
      createElement(
        "li",
        {},
        createElement(
          "div",
          {},
          createElement(
            "a",
            { href: buildFileUrl(directory, name), target: "_blank" },
            createElement("strong", {}, `Open the report of ${command}`),
          ),
          createElement(
            "div.quiet",
            {},
            `In ${directory}, ${new Date(1000 * modifiedS).toLocaleString([], { dateStyle: "medium", timeStyle: "short" })}`,
          ),
          createElement(
            "div.quiet.downloads",
            {},
            files
              .filter((file) => file !== name)
              .map((file) =>
                createElement("a", { href: buildFileUrl(directory, file), download: file }, file),
              ),
          ),
        ),
      ),
  );
  return items.length ? createElement("ul.records", {}, items) : createHint("There is no report yet.");
}

/** Return an element that shows the latest command, and a function that polls until the command ends. */
function createMonitor(signal, onState) {
  const [state, progress, output] = [
    createElement("strong", { role: "status" }),
    createElement("progress"),
    createElement("pre.output", { tabIndex: 0 }),
  ];
  const cancelButton = createButton("Cancel", () => {
    cancelButton.disabled = true;
    sendJson("DELETE", "run").finally(() => (cancelButton.disabled = false));
  });
  const element = createElement(
    "div",
    { hidden: true },
    createElement("div.row", {}, state, progress, cancelButton),
    output,
  );
  async function pollStatus() {
    const run = await fetchJson("run").catch((error) => ({ state: "failed", output: error.message }));
    if (signal.aborted) return;
    const isRunning = run?.state === "running";
    onState(isRunning);
    if (!run) return;
    const { description, completed, total } = run.progress ?? {};
    const hasProgress = isRunning && completed < total;
    state.textContent = hasProgress ? `${description}: ${completed} of ${total}` : STATE_LABELS[run.state];
    if (hasProgress) Object.assign(progress, { max: total, value: completed });
    else progress.removeAttribute("value");
    Object.assign(output, { textContent: run.output, hidden: !run.output }).classList.toggle(
      "caution",
      run.state === "failed",
    );
    element.hidden = false;
    progress.hidden = cancelButton.hidden = !isRunning;
    if (isRunning) setTimeout(pollStatus, POLL_INTERVAL_MS);
  }
  return { element, pollStatus };
}

export async function renderRunPage({ signal }) {
  const [values, choices, sheet] = await Promise.all(
    ["study", "choices", "sheet"].map((name) => fetchJson(name)),
  );
  const command = createSelectControl(
    Object.entries(COMMANDS).map(([name, [label]]) => [name, `${label} (${name})`]),
    null,
  );
  const directory = new Field("Output directory", ["output_directory"], createTextControl());
  const initialCommand = sessionStorage.getItem("command") ?? "analyze";
  const form = new Form(
    [
      new Field("Command", ["command"], command),
      directory,
      new Field("Methods", ["methods"], createChoicesControl(choices.methods), {
        isVisible: () => command.getValue() === "run",
      }),
    ],
    { command: initialCommand, output_directory: COMMANDS[initialCommand][1], methods: ["auto"] },
  );
  const buildRequest = () => ({
    command: command.getValue(),
    output_directory: directory.getValue() ?? "",
    methods: form.fields.at(-1).getValue() ?? [],
  });

  const [commandLine, reports] = [createElement("pre.command"), createElement("div")];
  const startButton = createElement("button", {}, "Start");
  const monitor = createMonitor(signal, (isRunning) => {
    startButton.disabled = isRunning;
    if (!isRunning) renderAsync(reports, null, createReportList);
  });
  const showCommandLine = () =>
    sendJson("POST", "command", buildRequest()).then(
      (text) => {
        setChildren(commandLine, text);
        directory.showError();
      },
      (error) => directory.showError(error.message),
    );
  command.element.addEventListener("input", () => {
    sessionStorage.setItem("command", command.getValue());
    directory.control.setValue(COMMANDS[command.getValue()][1]);
  });
  form.element.addEventListener("input", showCommandLine);
  form.element.addEventListener("submit", () =>
    waitForSaves()
      .then(() => sendJson("POST", "run", buildRequest()))
      .then(
        () => {
          form.showErrors([]);
          monitor.pollStatus();
        },
        (error) => setChildren(form.error, error.message),
      ),
  );
  form.element.append(
    createHint("In a terminal, this command gives the same results:"),
    commandLine,
    startButton,
  );
  await Promise.all([showCommandLine(), monitor.pollStatus()]);
  return createElement(
    "div.page",
    {},
    createElement("h1", {}, "Run"),
    createElement(
      "div.cards",
      {},
      createElement(
        "div",
        {},
        createElement(
          "section.card",
          {},
          createElement("h2", {}, "Planned analyses"),
          createAnalysisList(values, choices, sheet),
        ),
      ),
      createElement(
        "div",
        {},
        createElement(
          "section.card",
          {},
          createElement("h2", {}, "Start a command"),
          form.element,
          monitor.element,
        ),
        createElement("section.card", {}, createElement("h2", {}, "Reports"), reports),
      ),
    ),
  );
}
