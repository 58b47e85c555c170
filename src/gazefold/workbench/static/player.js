// The replay clock and its controls. While a video plays, the video is the clock, so the two cannot drift.

import { clamp, createButton, createCheckbox, createElement, createSelect, formatNumber } from "./dom.js";

const SPEEDS = [0.1, 0.25, 0.5, 1, 2, 4];
const DEFAULT_STEP_MS = 20;
// Added to a seek, so that rounding cannot select the frame before a frame boundary.
const SEEK_OFFSET_S = 0.0005;

export class Player {
  timeMs = 0;
  onTime = () => {};
  #speed = 1;
  #frameRequest = null;

  constructor({ durationMs, video, frameMs, signal }) {
    Object.assign(this, { video, stepMs: frameMs ?? DEFAULT_STEP_MS });
    this.playButton = createButton("Play", () => this.togglePlaying(), { className: "play", title: "Space" });
    this.slider = createElement("input", {
      type: "range",
      step: 1,
      ariaLabel: "Time in ms",
      oninput: () => this.seek(this.slider.valueAsNumber),
    });
    this.slider.onkeydown = (event) => {
      const direction = { ArrowLeft: -1, ArrowRight: 1 }[event.key];
      if (direction) {
        event.preventDefault();
        this.#stepFrames(direction);
      }
    };
    this.track = createElement("div.track", {}, this.slider);
    this.clock = createElement("span.clock");
    this.element = createElement(
      "div.player",
      {},
      this.playButton,
      createButton("‹", () => this.#stepFrames(-1), { ariaLabel: "Previous frame", title: "Previous frame" }),
      createButton("›", () => this.#stepFrames(1), { ariaLabel: "Next frame", title: "Next frame" }),
      this.track,
      this.clock,
      createSelect(
        "Speed",
        SPEEDS.map((speed) => [speed, `${speed}×`]),
        1,
        (speed) => {
          this.#speed = Number(speed);
          this.seek(this.timeMs);
        },
      ),
      video && createCheckbox("Sound", false, (isOn) => (video.muted = !isOn)),
    );
    this.setDuration(durationMs);
    video?.addEventListener("loadedmetadata", () => this.seek(this.timeMs));
    addEventListener(
      "keydown",
      (event) => {
        if (
          event.key !== " " ||
          event.target.closest("button, select, textarea, summary, input:not([type=range])")
        )
          return;
        event.preventDefault();
        this.togglePlaying();
      },
      { signal },
    );
    signal.addEventListener("abort", () => this.pause());
  }

  get isPlaying() {
    return this.#frameRequest !== null;
  }

  setDuration(durationMs) {
    this.slider.max = this.durationMs = Math.max(Math.round(durationMs ?? 0), 1);
    this.#setTime(this.timeMs);
  }

  seek(timeMs) {
    this.#setTime(timeMs);
    if (!this.video?.readyState) return;
    Object.assign(this.video, { currentTime: this.timeMs / 1000 + SEEK_OFFSET_S, playbackRate: this.#speed });
    // A pause during the start of playback rejects the promise.
    if (this.isPlaying && this.timeMs < 1000 * this.video.duration) this.video.play().catch(() => {});
  }

  pause() {
    if (!this.isPlaying) return;
    cancelAnimationFrame(this.#frameRequest);
    this.#frameRequest = null;
    this.playButton.textContent = "Play";
    this.video?.pause();
    this.seek(Math.round(this.timeMs));
  }

  togglePlaying() {
    if (this.isPlaying) return this.pause();
    let previousMs = performance.now();
    const advance = () => {
      const nowMs = performance.now();
      const isVideoPlaying = this.video && !this.video.paused && !this.video.ended;
      this.#setTime(
        isVideoPlaying ? 1000 * this.video.currentTime : this.timeMs + (nowMs - previousMs) * this.#speed,
      );
      previousMs = nowMs;
      if (this.timeMs >= this.durationMs) this.pause();
      else this.#frameRequest = requestAnimationFrame(advance);
    };
    this.#frameRequest = requestAnimationFrame(advance);
    this.playButton.textContent = "Pause";
    this.seek(this.timeMs >= this.durationMs ? 0 : this.timeMs);
  }

  #stepFrames(count) {
    this.pause();
    this.seek(Math.ceil((Math.floor(this.timeMs / this.stepMs + 1e-6) + count) * this.stepMs - 1e-6));
  }

  #setTime(timeMs) {
    this.slider.value = this.timeMs = clamp(timeMs, 0, this.durationMs);
    this.clock.textContent = `${formatNumber(this.timeMs / 1000, 2)} / ${formatNumber(this.durationMs / 1000, 2)} s`;
    this.onTime();
  }
}
