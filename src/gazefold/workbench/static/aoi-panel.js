// The list of AOIs with their sizes, and the properties of the selected one.

import { fitOutline } from "./aoi-commands.js";
import { createNumberControl, createTextControl } from "./controls.js";
import { createButton, createElement, createHint, createSwatch, formatNumber, setChildren } from "./dom.js";
import { Field } from "./form.js";
import { assignColors, computeBox, interpolateOutline, isActive } from "./regions.js";

const MAX_LISTED_SHAPE_COUNT = 3;
const BOX_LABELS = ["Left", "Top", "Width", "Height"];

function formatLength(lengthPx, pxPerDeg, digits) {
  return pxPerDeg ? formatNumber(lengthPx / pxPerDeg, digits) : formatNumber(lengthPx, digits - 1);
}

export class AoiPanel {
  // The mean dwell time in ms, by AOI.
  dwellTimes = new Map();
  #fields;

  constructor(model, player) {
    Object.assign(this, { model, player });
    const { px_per_deg: pxPerDeg, precision_px: precisionPx } = model.display;
    this.unit = pxPerDeg ? "°" : " px";
    this.#fields = this.#createFields();
    this.rows = createElement("div");
    const headers = ["AOI", "Size", "Mean dwell"].map((text) => createElement("span", {}, text));
    this.list = createElement("div.aoi-list", {}, createElement("header.quiet", {}, headers), this.rows);
    this.emptyHint = createHint(
      "This stimulus has no AOIs yet. Choose a shape at the top, and draw it on the stimulus.",
    );
    this.keyframeButton = createButton("", () => model.toggleKeyframe(player.timeMs), { title: "K" });
    this.keyframeHint = createHint();
    const getElements = (...names) => names.map((name) => this.#fields[name].element);
    this.properties = createElement(
      "fieldset.properties",
      {},
      createElement("div.fields.two", {}, getElements("aoi", "group")),
      createElement("div.fields.four", {}, getElements(...BOX_LABELS)),
      getElements("stimulus"),
      createElement("div.fields.two", {}, getElements("start_ms", "end_ms")),
      this.keyframeButton,
      this.keyframeHint,
    );
    this.element = createElement(
      "div",
      {},
      this.list,
      this.emptyHint,
      createHint(
        precisionPx != null &&
          `The tracker's precision on this stimulus is ${formatLength(precisionPx, pxPerDeg, 2)}${this.unit} RMS. `,
        !pxPerDeg && "For sizes in degrees, enter the screen's size in Set-up.",
      ),
      this.properties,
    );
  }

  focusName() {
    this.#fields.aoi.control.input.focus();
    this.#fields.aoi.control.input.select();
  }

  /** Show a refused save beside the field that it names, and return whether there is such a field. */
  showSaveError(error) {
    const field = this.model.editable && this.#fields[error?.message.match(/\b(end_ms|start_ms)\b/)?.[1]];
    for (const name of ["start_ms", "end_ms"]) this.#fields[name].showError();
    field?.showError(error.message.replace(/^[\w.]+: /, ""));
    return Boolean(field);
  }

  render() {
    this.#renderList();
    const { selected: region, editable } = this.model;
    Object.assign(this.properties, { hidden: !region, disabled: !editable });
    if (!region) return;
    const isNewSelection = this.renderedRegion !== region;
    this.renderedRegion = region;
    for (const field of Object.values(this.#fields)) {
      if (isNewSelection) field.showError();
      const isBeingEdited = field.control.input === document.activeElement || field.error.hasChildNodes();
      if (isNewSelection || !isBeingEdited) field.control.setValue(field.readValue(region));
    }
    this.#fields.group.control.input.disabled = this.model.hasPatternGroup(region.aoi);
    const hasKeyframe = region.times_ms.includes(Math.round(this.player.timeMs));
    this.keyframeButton.textContent = hasKeyframe ? "Remove this keyframe" : "Add a keyframe here";
    this.keyframeHint.textContent = region.times_ms.length
      ? "Go to another time and move the AOI to set its next keyframe."
      : "With keyframes, an AOI follows a moving object.";
  }

  #renderList() {
    const { model, player } = this;
    const colors = assignColors(model.regions.map((region) => region.aoi));
    // An AOI with many timed shapes is listed by the current ones.
    const shapesByAoi = Map.groupBy(model.regions, (region) => region.aoi);
    const listed = [...model.regions.entries()].filter(
      ([, region]) =>
        shapesByAoi.get(region.aoi).length <= MAX_LISTED_SHAPE_COUNT ||
        region === model.selected ||
        isActive(region, player.timeMs),
    );
    // The buttons are reused, because replacing one would cancel a click on it and drop its focus.
    while (this.rows.children.length > listed.length) this.rows.lastChild.remove();
    listed.forEach(([index, region], rowIndex) => {
      const button =
        this.rows.children[rowIndex] ??
        this.rows.appendChild(createElement("button.plain", { type: "button" }));
      const sides = computeBox(interpolateOutline(region, player.timeMs)).slice(2);
      const size =
        sides.map((side) => formatLength(side, model.display.px_per_deg, 1)).join(" × ") + this.unit;
      const dwell = model.isUnsaved ? "…" : `${formatNumber(this.dwellTimes.get(region.aoi) ?? 0)} ms`;
      Object.assign(button, {
        onclick: () => model.selectRegion(index),
        ariaPressed: String(region === model.selected),
      });
      setChildren(
        button,
        [[createSwatch(colors.get(region.aoi)), region.aoi], size, dwell].map((cell) =>
          createElement("span", {}, cell),
        ),
      );
    });
    this.list.hidden = !model.regions.length;
    this.emptyHint.hidden = !this.list.hidden;
  }

  #createFields() {
    const { model, player } = this;
    // `writeValue` returns a message if it refuses the value.
    const createField = (label, control, readValue, writeValue) => {
      const field = Object.assign(new Field(label, null, control), { readValue });
      control.input.onchange = () => {
        if (!model.editable) return;
        const message = writeValue(model.editable, control.getValue());
        field.showError(...(message ? [message] : []));
        model.commitChanges();
      };
      return field;
    };
    const getOutline = (region) => interpolateOutline(region, player.timeMs);
    const createBoxField = (label, index) =>
      createField(
        label,
        createNumberControl(),
        (region) => Number(computeBox(getOutline(region))[index].toFixed(model.resolution < 1 ? 3 : 0)),
        (region, value) => {
          if (typeof value !== "number" || (index >= 2 && value < model.resolution))
            return `Enter a${index >= 2 ? " positive" : ""} number.`;
          model.setOutline(
            fitOutline(getOutline(region), computeBox(getOutline(region)).with(index, value)),
            player.timeMs,
          );
        },
      );
    const createTimeField = (label, key) =>
      createField(
        label,
        createNumberControl({ placeholder: "always" }),
        (region) => region[key],
        (region, value) => {
          if (typeof value === "string") return "Enter a number.";
          Object.assign(region, {
            [key]: value,
            implied_end_ms: key === "end_ms" ? null : region.implied_end_ms,
          });
        },
      );
    const groupNames = Object.keys(model.display.values.aoi_rules?.groups ?? {});
    return {
      aoi: createField(
        "Name",
        createTextControl(),
        (region) => region.aoi,
        (region, name) => {
          if (!name) return "An AOI needs a name.";
          const group = model.getGroup(region.aoi);
          if (group && !model.getGroup(name)) model.state.groupChanges.set(name, group);
          region.aoi = name;
        },
      ),
      group: createField(
        "Group",
        createTextControl({ suggestions: groupNames, placeholder: "none" }),
        (region) => model.getGroup(region.aoi),
        (region, group) => {
          model.state.groupChanges.set(region.aoi, group);
        },
      ),
      stimulus: createField(
        "Applies to (* matches any text)",
        createTextControl({ suggestions: ["*"] }),
        (region) => region.stimulus,
        (region, pattern) => {
          if (!pattern) return "Enter a stimulus name, or * for all stimuli.";
          region.stimulus = pattern;
        },
      ),
      start_ms: createTimeField("From (ms)", "start_ms"),
      end_ms: createTimeField("Until (ms)", "end_ms"),
      ...Object.fromEntries(BOX_LABELS.map((label, index) => [label, createBoxField(label, index)])),
    };
  }
}
