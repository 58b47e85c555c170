// The AOI editor's state: the regions of one display, the selection, the undo history and autosave.

import { findListingGroup, serializeGroups, serializeSources } from "./aoi-serialization.js";
import { getValue, saveEdits } from "./api.js";
import { isEqual } from "./dom.js";
import { interpolateOutline } from "./regions.js";

const PATHS = [["aois"], ["aoi_rules", "groups"]];

/** Return a copy of a region that has no location in the study file. */
export function detachRegion({ aoi, stimulus, shape, outlines, times_ms, start_ms, end_ms }) {
  return structuredClone({ aoi, stimulus, shape, outlines, times_ms, start_ms, end_ms });
}

/** Emits "change" after every change of the state, and "save" after every attempt to save it. */
export class AoiModel extends EventTarget {
  #history;
  #position = 0;
  #savedValues;
  #isSaveQueued = false;
  #pendingSaveCount = 0;
  saveError = null;

  constructor(display) {
    super();
    this.display = display;
    this.state = { regions: structuredClone(display.regions), groupChanges: new Map(), selectedIndex: null };
    this.#history = [structuredClone(this.state)];
    this.#savedValues = PATHS.map((path) => getValue(display.values, path));
    // Positions in degrees or in normalized units need fractions.
    this.resolution = display.bounds[2] - display.bounds[0] > 200 ? 1 : 0.001;
  }

  get regions() {
    return this.state.regions;
  }
  get selected() {
    return this.regions[this.state.selectedIndex] ?? null;
  }
  get editable() {
    return this.selected?.file ? null : this.selected;
  }
  get canUndo() {
    return this.#position > 0;
  }
  get canRedo() {
    return this.#position < this.#history.length - 1;
  }
  get isUnsaved() {
    return this.#pendingSaveCount > 0 || this.saveError !== null;
  }

  notifyChange() {
    this.dispatchEvent(new Event("change"));
  }

  selectRegion(index) {
    this.state.selectedIndex = this.#history[this.#position].selectedIndex = index;
    this.notifyChange();
  }

  /** Make the changes since the last commit one undo step, and save them. */
  commitChanges() {
    const serializeState = ({ regions, groupChanges }) => [regions, [...groupChanges]];
    if (!isEqual(serializeState(this.state), serializeState(this.#history[this.#position]))) {
      this.#history.splice(++this.#position, Infinity, structuredClone(this.state));
      this.#saveChanges();
    }
    this.notifyChange();
  }

  /** Undo with a `step` of -1, and redo with 1. */
  moveInHistory(step) {
    if (!this.#history[this.#position + step]) return;
    this.state = structuredClone(this.#history[(this.#position += step)]);
    this.#saveChanges();
    this.notifyChange();
  }

  addRegions(regions) {
    this.state.selectedIndex = this.regions.push(...regions) - 1;
    this.commitChanges();
  }

  addShape(shape, outline) {
    const aoi = this.findFreeName((number) => `AOI ${number}`);
    this.addRegions([
      {
        aoi,
        stimulus: this.display.stimulus ?? "*",
        shape,
        outlines: [this.#normalizeOutline(shape, outline)],
        times_ms: [],
      },
    ]);
  }

  findFreeName(formatName) {
    let number = 1;
    while (this.regions.some((region) => region.aoi === formatName(number))) number++;
    return formatName(number);
  }

  deleteSelected() {
    if (!this.editable) return;
    this.regions.splice(this.state.selectedIndex, 1);
    this.state.selectedIndex = null;
    this.commitChanges();
  }

  /** Set the selected region's outline. If it has keyframes, this sets the one at `timeMs`. */
  setOutline(outline, timeMs) {
    const region = this.editable;
    const index = region.times_ms.length ? this.#insertKeyframe(timeMs) : 0;
    region.outlines[index] = this.#normalizeOutline(region.shape, outline);
    this.notifyChange();
  }

  /** Remove the selected region's keyframe at `timeMs`, or add one if there is none. */
  toggleKeyframe(timeMs) {
    const region = this.editable;
    if (!region) return;
    const index = region.times_ms.indexOf(Math.round(timeMs));
    if (index >= 0) region.times_ms.splice(index, 1);
    if (index >= 0 && region.outlines.length > 1) region.outlines.splice(index, 1);
    if (index < 0) this.#insertKeyframe(timeMs);
    this.commitChanges();
  }

  getGroup(aoi) {
    if (this.state.groupChanges.has(aoi)) return this.state.groupChanges.get(aoi);
    return (
      this.display.regions.find((region) => region.aoi === aoi)?.group ??
      findListingGroup(this.display.values.aoi_rules?.groups, aoi) ??
      null
    );
  }

  /** Whether a pattern with * assigns the AOI's group, which the editor cannot change. */
  hasPatternGroup(aoi) {
    const group = this.display.regions.find((region) => region.aoi === aoi)?.group;
    return group != null && group !== findListingGroup(this.display.values.aoi_rules?.groups, aoi);
  }

  /** List the regions that differ from those that were loaded. */
  listChangedRegions() {
    return this.regions
      .filter((region) => !this.display.regions.some((loaded) => isEqual(loaded, region)))
      .map(detachRegion);
  }

  /** Changes that are made while a save is in progress are combined into the next one. */
  async #saveChanges() {
    if (this.#isSaveQueued) return;
    this.#isSaveQueued = true;
    let values;
    const getEdits = () => {
      this.#isSaveQueued = false;
      const { regions, groupChanges } = this.#history[this.#position];
      values = [
        serializeSources(this.display, regions),
        serializeGroups(this.display.values.aoi_rules?.groups, groupChanges),
      ];
      return PATHS.map((path, index) => ({
        path,
        value: values[index],
        expected: this.#savedValues[index],
      })).filter((edit) => !isEqual(edit.value, edit.expected));
    };
    this.#pendingSaveCount++;
    this.saveError = await saveEdits(getEdits, () => (this.#savedValues = values)).then(
      () => null,
      (error) => error,
    );
    if (--this.#pendingSaveCount === 0) this.dispatchEvent(new Event("save"));
  }

  /** Return the index of the selected region's keyframe at `timeMs`, which is created if necessary. */
  #insertKeyframe(timeMs) {
    const [region, time] = [this.editable, Math.round(timeMs)];
    const index = region.times_ms.filter((other) => other < time).length;
    if (region.times_ms[index] === time) return index;
    if (region.times_ms.length)
      region.outlines.splice(
        index,
        0,
        this.#normalizeOutline(region.shape, interpolateOutline(region, time)),
      );
    region.times_ms.splice(index, 0, time);
    return index;
  }

  /** Round the points, and sort the corners of a rectangle or an ellipse, which keeps a minimum size. */
  #normalizeOutline(shape, outline) {
    const points = outline.map((point) =>
      point.map((value) => Number((Math.round(value / this.resolution) * this.resolution).toFixed(3))),
    );
    if (shape === "polygon") return points;
    const low = points[0].map((value, axis) => Math.min(value, points[1][axis]));
    return [
      low,
      low.map((value, axis) => Math.max(points[0][axis], points[1][axis], value + this.resolution)),
    ];
  }
}
