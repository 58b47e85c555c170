// The participant-by-stimulus grid. Its cells are the pixels of one canvas, so that large studies stay fast.

import { clamp, createButton, createElement, formatPercent, setChildren } from "./dom.js";

const ROW_HEIGHT_PX = 22;
const COLUMN_WIDTH_RANGE_PX = [16, 72];
const LABEL_WIDTH_PX = 330;
const RAMP_COLORS = [
  [166, 54, 3],
  [253, 174, 107],
  [247, 243, 220],
  [146, 197, 222],
  [5, 113, 176],
];
const EXCLUDED_COLOR = [150, 155, 160];
const ARROW_STEPS = {
  ArrowUp: [-1, 0],
  ArrowDown: [1, 0],
  ArrowLeft: [0, -1],
  ArrowRight: [0, 1],
  PageUp: [-20, 0],
  PageDown: [20, 0],
};

export const RAMP_GRADIENT = `linear-gradient(to right, ${RAMP_COLORS.map((color) => `rgb(${color})`)})`;
export const EXCLUDED_CSS_COLOR = `rgb(${EXCLUDED_COLOR})`;

function computeColor(share) {
  const position = clamp(share ?? 0, 0, 1) * (RAMP_COLORS.length - 1);
  const index = Math.min(Math.floor(position), RAMP_COLORS.length - 2);
  return RAMP_COLORS[index].map(
    (low, channel) => low + (position - index) * (RAMP_COLORS[index + 1][channel] - low),
  );
}

/** Each participant has `cells`, a map from the index of a stimulus to its share. */
export class QualityGrid {
  #rows = [];
  #rowElements = new Map();
  #droppedCells = new Set();
  #reasons = new Map();
  #cursor = [0, 0];

  constructor({ participants, stimuli, groups, measureName, onOpen, onSelectParticipant }) {
    Object.assign(this, { stimuli, measureName, onOpen });
    const [minWidth, maxWidth] = COLUMN_WIDTH_RANGE_PX;
    this.columnWidthPx = clamp(
      Math.floor((innerWidth - 2.3 * LABEL_WIDTH_PX) / stimuli.length),
      minWidth,
      maxWidth,
    );
    for (const participant of participants) {
      this.#rowElements.set(
        participant,
        createElement(
          "div.grid-row",
          {},
          createButton(participant.id, () => onSelectParticipant(participant), {
            className: "plain",
            title: `Exclude or include ${participant.id}`,
          }),
          createElement("span", {}, !groups.isHidden && groups.getName(participant)),
          createElement("span", {}, formatPercent(participant.share)),
          createElement("span.reason"),
        ),
      );
    }
    this.labels = createElement("div.grid-labels");
    this.canvas = createElement("canvas", { width: stimuli.length, height: participants.length });
    this.marker = createElement("div.grid-marker", { hidden: true });
    this.status = createElement(
      "p.quiet.grid-status",
      { ariaLive: "polite" },
      "Click a cell to replay it, or an ID to exclude that participant.",
    );
    this.cells = createElement(
      "div.grid-cells",
      { tabIndex: 0, role: "application", ariaLabel: "Trials. Use the arrow keys, and Enter to replay." },
      this.canvas,
      this.marker,
    );
    this.element = createElement(
      "div.grid",
      {},
      createElement(
        "div.grid-row.grid-corner",
        {},
        ["Participant", groups.isHidden ? "" : "Group", "Mean", "Excluded"].map((text) =>
          createElement("span", {}, text),
        ),
      ),
      createElement(
        "div.grid-header",
        {},
        stimuli.map(({ name, is_excluded: isExcluded }) =>
          createElement(isExcluded ? "s" : "span", { title: name }, name),
        ),
      ),
      this.labels,
      this.cells,
    );
    this.element.style = `--row: ${ROW_HEIGHT_PX}px; --column: ${this.columnWidthPx}px; --label: ${LABEL_WIDTH_PX}px; --rows: ${participants.length}; --columns: ${stimuli.length}`;
    this.#addListeners();
  }

  setRows(participants) {
    this.#rows = participants;
    setChildren(
      this.labels,
      participants.map((participant) => this.#rowElements.get(participant)),
    );
    this.#drawCells();
  }

  setExclusions({ participants, trials }) {
    this.#reasons = new Map(Object.entries(participants));
    this.#droppedCells = new Set(trials.map(([id, column]) => `${column} ${id}`));
    for (const [participant, element] of this.#rowElements) {
      const reason = this.#reasons.get(participant.id) ?? "";
      if (element.lastChild.title !== reason)
        Object.assign(element.lastChild, { textContent: reason, title: reason });
    }
    this.#drawCells();
  }

  #isExcluded(participant, column) {
    return (
      this.#reasons.has(participant.id) ||
      this.stimuli[column].is_excluded ||
      this.#droppedCells.has(`${column} ${participant.id}`)
    );
  }

  #drawCells() {
    const image = new ImageData(this.canvas.width, this.canvas.height);
    this.#rows.forEach((participant, row) =>
      participant.cells.forEach((share, column) => {
        image.data.set(
          [...(this.#isExcluded(participant, column) ? EXCLUDED_COLOR : computeColor(share)), 255],
          4 * (row * image.width + column),
        );
      }),
    );
    this.canvas.getContext("2d").putImageData(image, 0, 0);
  }

  #moveCursor(row, column) {
    [row, column] = this.#cursor = [
      clamp(row, 0, this.#rows.length - 1),
      clamp(column, 0, this.stimuli.length - 1),
    ];
    Object.assign(this.marker, {
      hidden: false,
      style: `top: ${row * ROW_HEIGHT_PX}px; left: ${column * this.columnWidthPx}px`,
    });
    const participant = this.#rows[row];
    const result = participant.cells.has(column)
      ? `${formatPercent(participant.cells.get(column))} ${this.measureName}${this.#isExcluded(participant, column) ? ", excluded" : ""}`
      : "no trial";
    this.status.textContent = `${participant.id} on ${this.stimuli[column].name}: ${result}.`;
  }

  #openCell() {
    const [row, column] = this.#cursor;
    if (this.#rows[row].cells.has(column)) this.onOpen(this.#rows[row], this.stimuli[column]);
  }

  #addListeners() {
    const moveToPointer = (event) => {
      const { left, top } = this.cells.getBoundingClientRect();
      this.#moveCursor(
        Math.floor((event.clientY - top) / ROW_HEIGHT_PX),
        Math.floor((event.clientX - left) / this.columnWidthPx),
      );
    };
    this.cells.onpointermove = moveToPointer;
    this.cells.onclick = (event) => {
      moveToPointer(event);
      this.#openCell();
    };
    this.cells.onkeydown = (event) => {
      const step = ARROW_STEPS[event.key];
      if (event.key === "Enter") this.#openCell();
      if (!step) return;
      event.preventDefault();
      this.#moveCursor(this.#cursor[0] + step[0], this.#cursor[1] + step[1]);
      this.marker.scrollIntoView({ block: "nearest", inline: "nearest" });
    };
  }
}
