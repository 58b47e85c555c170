import { renderAoiPage } from "./aoi-page.js";
import { fetchJson, waitForSaves } from "./api.js";
import { renderCalibrationPage } from "./calibration-page.js";
import { createAlert, createButton, createElement, renderAsync, setChildren } from "./dom.js";
import { isBlind, setBlind } from "./groups.js";
import { buildLink, parseLocation } from "./navigation.js";
import { renderQualityPage } from "./quality-page.js";
import { renderReplayPage } from "./replay-page.js";
import { renderRunPage } from "./run-page.js";
import { renderSetupPage } from "./setup-page.js";
import { renderInitPage, renderStartPage } from "./start-page.js";

const PAGES = {
  setup: ["Set-up", renderSetupPage],
  quality: ["Data quality", renderQualityPage],
  replay: ["Replay", renderReplayPage],
  aois: ["AOIs", renderAoiPage],
  calibration: ["Calibration", renderCalibrationPage],
  run: ["Run", renderRunPage],
};
const navigation = document.querySelector("nav");
let pageController = new AbortController();

function createErrorPage(name, error) {
  return createElement(
    "div.page.centered",
    {},
    createElement("h1", {}, `${PAGES[name][0]} cannot be shown`),
    createAlert(error.message),
    createElement(
      "div.row",
      {},
      createButton("Try again", showPage),
      name !== "setup" && createElement("a", { href: buildLink("setup") }, "Check the set-up"),
    ),
  );
}

function showPage() {
  pageController.abort();
  // A page removes its timers and global listeners when `signal` is aborted.
  const { signal } = (pageController = new AbortController());
  const { page, parameters } = parseLocation();
  const name = Object.hasOwn(PAGES, page) ? page : "setup";
  setChildren(
    navigation,
    Object.entries(PAGES).map(([key, [title]]) =>
      createElement("a", { href: buildLink(key), ariaCurrent: key === name ? "page" : null }, title),
    ),
  );
  document.title = `${PAGES[name][0]} – gazefold workbench`;
  renderAsync(
    document.querySelector("main"),
    "Loading. Reading a large study for the first time can take a minute.",
    async () => {
      const [workspace] = await Promise.all([fetchJson("workspace"), waitForSaves()]);
      navigation.hidden = document.getElementById("blind-option").hidden = !workspace?.has_study;
      if (!workspace) return renderStartPage(showPage);
      Object.assign(document.getElementById("study-name"), {
        textContent: workspace.name,
        title: workspace.directory,
      });
      if (!workspace.has_study) return renderInitPage(workspace, showPage);
      return PAGES[name][1]({ workspace, parameters, signal, reloadPage: showPage }).catch((error) => {
        if (!error.isExpected) throw error;
        return createErrorPage(name, error);
      });
    },
  );
}

const blindCheckbox = document.getElementById("blind");
blindCheckbox.checked = isBlind();
blindCheckbox.onchange = () => {
  setBlind(blindCheckbox.checked);
  showPage();
};
addEventListener("hashchange", showPage);
showPage();
