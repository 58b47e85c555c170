// Drawing, moving and resizing of AOIs with the pointer.

import { createSvgElement, setChildren } from "./dom.js";
import { assignColors, computeBox, drawRegion, interpolateOutline, isActive } from "./regions.js";

const HANDLE_RADIUS_PX = 5;
const MIN_DRAG_PX = 3;
const DRAFT_COLOR = "#1b1f24";
// For each axis, a handle moves the first corner (0), the second corner (1) or neither (0.5).
const BOX_HANDLES = [
  [0, 0],
  [0.5, 0],
  [1, 0],
  [1, 0.5],
  [1, 1],
  [0.5, 1],
  [0, 1],
  [0, 0.5],
];
const HANDLE_CURSORS = ["nwse-resize", "ns-resize", "nesw-resize", "ew-resize"];

export const shiftOutline = (outline, shift) =>
  outline.map((point) => point.map((value, axis) => value + shift[axis]));

/** Emits "toolchange" and "shapeadded". */
export class AoiCanvas extends EventTarget {
  #tool = "select";
  // The shape that is being drawn: its fixed points, and the pointer's position.
  #draft = null;
  #drag = null;

  constructor(stage, model, player) {
    super();
    Object.assign(this, { stage, model, player });
    Object.assign(stage.svg, {
      onpointerdown: (event) => event.button === 0 && this.#startDrag(event),
      onpointermove: (event) => this.#movePointer(event),
      onpointerup: (event) => this.#endDrag(event),
      onpointercancel: () => {
        this.#drag = null;
        model.commitChanges();
      },
    });
    stage.svg.classList.add("editor");
  }

  get tool() {
    return this.#tool;
  }

  setTool(tool) {
    [this.#tool, this.#draft, this.#drag] = [tool, null, null];
    this.stage.svg.classList.toggle("drawing", tool !== "select");
    this.dispatchEvent(new Event("toolchange"));
    this.render();
  }

  /** Close the polygon that is being drawn. Without one, add a shape at the center, for keyboard users. */
  completeShape() {
    const { left, top, width, height } = this.stage;
    const unitPoints =
      this.#tool === "polygon"
        ? [
            [0.5, 0.4],
            [0.6, 0.6],
            [0.4, 0.6],
          ]
        : [
            [0.4, 0.4],
            [0.6, 0.6],
          ];
    const points = this.#draft?.points ?? unitPoints.map(([x, y]) => [left + x * width, top + y * height]);
    if (points.length >= unitPoints.length) this.#addShape(points);
  }

  render() {
    const { model, stage, player } = this;
    const colors = assignColors(model.regions.map((region) => region.aoi));
    const visible = model.regions
      .map((region, index) => ({ region, index }))
      .filter(({ region }) => region === model.selected || isActive(region, player.timeMs))
      .map((item) => ({ ...item, outline: interpolateOutline(item.region, player.timeMs) }));
    const computeArea = ({ outline }) =>
      computeBox(outline)
        .slice(2)
        .reduce((width, height) => width * height);
    // Small regions are on top, so that they can be selected inside large ones.
    const shapes = visible
      .sort((a, b) => computeArea(b) - computeArea(a))
      .map(({ region, index, outline }) => {
        const element = drawRegion(region, outline, colors.get(region.aoi), stage.scale);
        element.dataset.index = index;
        element.classList.toggle("selected", region === model.selected);
        element.classList.toggle("inactive", !isActive(region, player.timeMs));
        return element;
      });
    const draft = this.#draft && [
      drawRegion(
        { shape: this.#tool, aoi: "" },
        [...this.#draft.points, this.#draft.pointer],
        DRAFT_COLOR,
        stage.scale,
      ),
      this.#tool === "polygon" && this.#draft.points.map((point) => this.#drawHandle(point)),
    ];
    setChildren(
      stage.svg,
      shapes,
      draft,
      this.#tool === "select" && model.editable && this.#drawHandles(model.editable),
    );
  }

  #drawHandle([cx, cy], attributes) {
    return createSvgElement("circle", {
      class: "handle",
      cx,
      cy,
      r: HANDLE_RADIUS_PX / this.stage.scale,
      ...attributes,
    });
  }

  #drawHandles(region) {
    const outline = interpolateOutline(region, this.player.timeMs);
    if (region.shape === "polygon")
      return outline.map((point, index) => this.#drawHandle(point, { "data-handle": index, cursor: "move" }));
    return BOX_HANDLES.map((shares, index) =>
      this.#drawHandle(
        shares.map((share, axis) => outline[0][axis] + share * (outline[1][axis] - outline[0][axis])),
        { "data-handle": index, cursor: HANDLE_CURSORS[index % HANDLE_CURSORS.length] },
      ),
    );
  }

  #computeDistancePx(first, second) {
    return Math.hypot(first[0] - second[0], first[1] - second[1]) * this.stage.scale;
  }

  #addShape(points) {
    const shape = this.#tool;
    this.setTool("select");
    this.model.addShape(shape, points);
    this.dispatchEvent(new Event("shapeadded"));
  }

  #startDrag(event) {
    // The default action would take the focus back from the name field of a new shape.
    event.preventDefault();
    this.stage.viewport.focus({ preventScroll: true });
    this.player.pause();
    const point = this.stage.locatePointer(event);
    if (this.#tool === "polygon") return this.#addVertex(point);
    const [handle, index] = [event.target.dataset.handle, event.target.closest(".region")?.dataset.index];
    this.stage.svg.setPointerCapture(event.pointerId);
    if (this.#tool !== "select") {
      this.#draft = { points: [point], pointer: point };
      return;
    }
    if (handle == null) this.model.selectRegion(index == null ? null : Number(index));
    if (this.model.editable)
      this.#drag = {
        start: point,
        handle,
        outline: interpolateOutline(this.model.editable, this.player.timeMs),
      };
  }

  /** A click on the first or the last vertex closes the polygon, so a double click does too. */
  #addVertex(point) {
    const { points } = (this.#draft ??= { points: [], pointer: point });
    const isClosing = [points[0], points.at(-1)].some(
      (vertex) => vertex && this.#computeDistancePx(vertex, point) <= HANDLE_RADIUS_PX,
    );
    if (isClosing) return this.completeShape();
    points.push(point);
    this.render();
  }

  #movePointer(event) {
    const point = this.stage.locatePointer(event);
    if (this.#draft) {
      this.#draft.pointer = point;
      this.render();
    }
    if (
      !this.#drag ||
      !(this.#drag.hasMoved ||= this.#computeDistancePx(point, this.#drag.start) >= MIN_DRAG_PX)
    )
      return;
    const { start, handle, outline } = this.#drag;
    const isPolygon = this.model.editable.shape === "polygon";
    const isMoved = (index, axis) =>
      handle == null || (isPolygon ? Number(handle) : BOX_HANDLES[handle][axis]) === index;
    const shifted = shiftOutline(outline, [point[0] - start[0], point[1] - start[1]]);
    this.model.setOutline(
      outline.map((corner, index) =>
        corner.map((value, axis) => (isMoved(index, axis) ? shifted[index][axis] : value)),
      ),
      this.player.timeMs,
    );
  }

  #endDrag(event) {
    if (this.#drag) this.model.commitChanges();
    this.#drag = null;
    if (!this.#draft || this.#tool === "polygon") return;
    const points = [this.#draft.points[0], this.stage.locatePointer(event)];
    if (this.#computeDistancePx(...points) >= MIN_DRAG_PX) this.#addShape(points);
    else this.setTool(this.#tool);
  }
}
