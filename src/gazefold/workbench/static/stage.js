// The participant's screen: the stimulus, with an SVG layer whose user units are screen pixels.

import { buildUrl } from "./api.js";
import { createElement, createSvgElement } from "./dom.js";

const MARGIN_PX = 10;

export class Stage {
  #zoom = 1;
  // CSS pixels per screen pixel.
  scale = 1;
  onResize = () => {};

  constructor(display, signal) {
    const [left, top, right, bottom] = display.bounds;
    Object.assign(this, { left, top, width: right - left, height: bottom - top });
    this.svg = createSvgElement("svg", {
      viewBox: `${left} ${top} ${this.width} ${this.height}`,
      preserveAspectRatio: "none",
    });
    this.notice = createElement("p.stage-notice", { role: "status" }, describeMedia(display));
    this.screen = createElement("div.screen", {}, display.media && this.#createMedia(display), this.svg);
    this.viewport = createElement("div.viewport", {}, this.screen);
    this.element = createElement("div.stage", {}, this.viewport, this.notice);
    const observer = new ResizeObserver(() => this.#updateSize());
    observer.observe(this.element);
    signal.addEventListener("abort", () => observer.disconnect());
  }

  /** Add an element that covers the screen, between the stimulus and the SVG layer. */
  addLayer(element) {
    element.classList.add("layer");
    this.svg.before(element);
  }

  /** A zoom of 1 fits the screen into the stage. The center of the view stays in place. */
  setZoom(zoom) {
    const view = this.viewport;
    const centerX = (view.scrollLeft + view.clientWidth / 2) / view.scrollWidth;
    const centerY = (view.scrollTop + view.clientHeight / 2) / view.scrollHeight;
    this.#zoom = zoom;
    this.#updateSize();
    view.scrollTo(
      centerX * view.scrollWidth - view.clientWidth / 2,
      centerY * view.scrollHeight - view.clientHeight / 2,
    );
  }

  /** Convert the position of a pointer event to screen pixels. */
  locatePointer(event) {
    const box = this.svg.getBoundingClientRect();
    return [
      this.left + ((event.clientX - box.left) / box.width) * this.width,
      this.top + ((event.clientY - box.top) / box.height) * this.height,
    ];
  }

  #updateSize() {
    const { clientWidth, clientHeight } = this.element;
    this.scale =
      this.#zoom *
      Math.min((clientWidth - 2 * MARGIN_PX) / this.width, (clientHeight - 2 * MARGIN_PX) / this.height);
    if (this.scale <= 0) return;
    this.screen.style = `width: ${this.width * this.scale}px; height: ${this.height * this.scale}px`;
    this.onResize();
  }

  #createMedia(display) {
    const [left, top, width, height] = display.media.box;
    const isVideo = display.media.frame_ms != null;
    const element = createElement(isVideo ? "video" : "img", {
      src: buildUrl("media", { stimulus: display.name }),
      style:
        `left: ${(100 * (left - this.left)) / this.width}%; top: ${(100 * (top - this.top)) / this.height}%;` +
        `width: ${(100 * width) / this.width}%; height: ${(100 * height) / this.height}%`,
      ...(isVideo ? { muted: true, preload: "auto", playsInline: true } : { alt: display.name }),
      onerror: () =>
        (this.notice.textContent = `${display.media.name} cannot be shown, so the screen is blank.`),
    });
    if (isVideo) {
      this.video = element;
      this.notice.textContent =
        "Preparing the video. Some formats are converted once, which can take a minute.";
      element.addEventListener("loadeddata", () => (this.notice.textContent = describeMedia(display)), {
        once: true,
      });
    }
    return element;
  }
}

function describeMedia({ media, media_error: error, has_positions: hasPositions }) {
  if (!hasPositions) return "These exports list AOIs but no gaze positions, so only the scarf plot is drawn.";
  if (!media)
    return error ?? "This stimulus has no picture or video, so the screen is blank. Add the files in Set-up.";
  return media.is_placement_inferred
    ? "The stimulus's position on the screen is a guess. State how it was shown in Set-up."
    : "";
}
