// The AOI editor's toolbar and keyboard shortcuts.

import { shiftOutline } from "./aoi-canvas.js";
import { detachRegion } from "./aoi-model.js";
import { createButton, createElement } from "./dom.js";
import { computeBox, interpolateOutline } from "./regions.js";

const TOOLS = {
  select: ["Select", "v"],
  rectangle: ["Rectangle", "r"],
  ellipse: ["Ellipse", "e"],
  polygon: ["Polygon", "p"],
};
const ARROW_DIRECTIONS = { ArrowLeft: [-1, 0], ArrowRight: [1, 0], ArrowUp: [0, -1], ArrowDown: [0, 1] };
const [LARGE_STEP, PASTE_SHIFT] = [10, 20];
// It outlives the page, so that an AOI can be pasted onto another stimulus.
let clipboard = null;

/** Scale and move an outline so that its left, top, width and height are `box`. */
export function fitOutline(outline, box) {
  const oldBox = computeBox(outline);
  return outline.map((point) =>
    point.map(
      (value, axis) => box[axis] + ((value - oldBox[axis]) * box[axis + 2]) / (oldBox[axis + 2] || 1),
    ),
  );
}

function pasteRegion(model) {
  if (!clipboard) return;
  const region = { ...detachRegion(clipboard), stimulus: model.display.stimulus ?? "*" };
  if (model.regions.some(({ aoi }) => aoi === region.aoi)) {
    region.aoi = model.findFreeName((number) => `${clipboard.aoi} ${number + 1}`);
    region.outlines = region.outlines.map((outline) =>
      shiftOutline(outline, [PASTE_SHIFT * model.resolution, PASTE_SHIFT * model.resolution]),
    );
  }
  model.addRegions([region]);
}

function nudgeRegion(model, timeMs, event) {
  const shift = ARROW_DIRECTIONS[event.key].map(
    (value) => value * model.resolution * (event.shiftKey ? LARGE_STEP : 1),
  );
  const outline = interpolateOutline(model.editable, timeMs);
  const resizedBox = computeBox(outline).map((value, index) =>
    index < 2 ? value : Math.max(value + shift[index - 2], model.resolution),
  );
  model.setOutline(event.altKey ? fitOutline(outline, resizedBox) : shiftOutline(outline, shift), timeMs);
  model.commitChanges();
}

export function createAoiToolbar(model, canvas, player, signal) {
  const copyRegion = () => {
    clipboard = detachRegion(model.selected);
    model.notifyChange();
  };
  const commands = [
    {
      label: "Undo",
      shortcuts: ["Ctrl+Z"],
      isEnabled: () => model.canUndo,
      run: () => model.moveInHistory(-1),
    },
    {
      label: "Redo",
      shortcuts: ["Ctrl+Y", "Ctrl+Shift+Z"],
      isEnabled: () => model.canRedo,
      run: () => model.moveInHistory(1),
    },
    { label: "Copy", shortcuts: ["Ctrl+C"], isEnabled: () => model.selected, run: copyRegion },
    { label: "Paste", shortcuts: ["Ctrl+V"], isEnabled: () => clipboard, run: () => pasteRegion(model) },
    {
      label: "Delete",
      shortcuts: ["Delete", "Backspace"],
      isEnabled: () => model.editable,
      run: () => model.deleteSelected(),
    },
    { shortcuts: ["K"], isEnabled: () => model.editable, run: () => model.toggleKeyframe(player.timeMs) },
    { shortcuts: ["Enter"], isEnabled: () => canvas.tool !== "select", run: () => canvas.completeShape() },
    {
      shortcuts: ["Escape"],
      isEnabled: () => true,
      run: () => (canvas.tool === "select" ? model.selectRegion(null) : canvas.setTool("select")),
    },
    ...Object.entries(TOOLS).map(([tool, [label, key]]) => ({
      label,
      tool,
      shortcuts: [key.toUpperCase()],
      isEnabled: () => true,
      run: () => canvas.setTool(tool),
    })),
  ];
  const buttons = new Map(
    commands
      .filter(({ label }) => label)
      .map((command) => [command, createButton(command.label, command.run, { title: command.shortcuts[0] })]),
  );
  function updateButtons() {
    for (const [{ tool, isEnabled }, button] of buttons)
      Object.assign(button, { disabled: !isEnabled(), ariaPressed: tool && String(tool === canvas.tool) });
  }
  model.addEventListener("change", updateButtons);
  canvas.addEventListener("toolchange", updateButtons);
  updateButtons();

  addEventListener(
    "keydown",
    (event) => {
      if (event.target.closest("select, textarea, input:not([type=range], [type=checkbox])")) return;
      const key = event.key.length === 1 ? event.key.toUpperCase() : event.key;
      const shortcut = event.ctrlKey || event.metaKey ? `Ctrl+${event.shiftKey ? "Shift+" : ""}${key}` : key;
      const command = commands.find(
        ({ shortcuts, isEnabled }) => shortcuts.includes(shortcut) && isEnabled(),
      );
      const isNudge = key in ARROW_DIRECTIONS && model.editable && !event.target.matches("[type=range]");
      if (command || isNudge) event.preventDefault();
      if (command) command.run();
      else if (isNudge) nudgeRegion(model, player.timeMs, event);
    },
    { signal },
  );

  const { true: tools, false: actions } = Object.groupBy(buttons, ([command]) => "tool" in command);
  return [tools, actions].map((entries) =>
    createElement(
      "div.segmented",
      {},
      entries.map(([, button]) => button),
    ),
  );
}
