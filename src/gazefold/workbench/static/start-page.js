// The pages before a study file is open.

import { fetchJson, sendJson } from "./api.js";
import { createButton, createElement, createHint, renderAsync } from "./dom.js";

function createAction(label, loadingText, action, properties) {
  const status = createElement("div");
  const button = createButton(
    label,
    async () => {
      button.disabled = true;
      await renderAsync(status, loadingText, action);
      button.disabled = false;
    },
    { className: "", ...properties },
  );
  return [button, status];
}

export async function renderStartPage(reloadPage) {
  const input = createElement("input", { id: "directory" });
  const list = createElement("div.directories");
  const showDirectory = (path) =>
    renderAsync(list, null, async () => {
      const directory = await fetchJson("directories", { path });
      input.value = directory.path;
      return [{ name: "↑ Parent directory", path: directory.parent }, ...directory.children].map((child) =>
        createButton(child.name, () => showDirectory(child.path), { className: "plain" }),
      );
    });
  input.onchange = () => showDirectory(input.value);
  await showDirectory(".");
  return createElement(
    "div.page.centered",
    {},
    createElement("h1", {}, "Open a study"),
    createElement(
      "div.cards",
      {},
      createElement(
        "section.card",
        {},
        createElement("h2", {}, "Your own data"),
        createHint(
          "Choose the directory that contains your tracker's exports and the participant sheet. The data stay on this computer.",
        ),
        createElement("div.field", {}, createElement("label", { htmlFor: "directory" }, "Directory"), input),
        list,
        createAction("Open this directory", "Opening…", () =>
          sendJson("POST", "workspace", { path: input.value }).then(reloadPage),
        ),
      ),
      createElement(
        "section.card",
        {},
        createElement("h2", {}, "The demo study"),
        createHint(
          "Try the workbench on simulated children who look at four faces, a video and a calibration target.",
        ),
        createAction("Open the demo study", "Simulating the recordings…", () =>
          sendJson("POST", "demo").then(reloadPage),
        ),
      ),
    ),
  );
}

export function renderInitPage(workspace, reloadPage) {
  return createElement(
    "div.page.centered",
    {},
    createElement("h1", {}, "This directory has no study file yet"),
    createElement(
      "p",
      {},
      "gazefold will look for exports and a participant sheet in ",
      createElement("code", {}, workspace.directory),
      ", and save what it finds as study.toml. You can then check and complete it. No other file is changed.",
    ),
    createAction("Scan the directory", "Scanning the files…", () =>
      sendJson("POST", "init").then(reloadPage),
    ),
  );
}
