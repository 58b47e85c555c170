// Forms whose fields are keys of the study file. A refused edit shows its cause and keeps what was typed.

import { fetchJson, getValue, saveEdits } from "./api.js";
import { createButton, createElement, isEqual, setChildren } from "./dom.js";

let fieldCount = 0;
const startsWith = (path, prefix) => prefix.every((key, index) => path[index] === key);

export class Field {
  /** A field that `isVisible` hides has the value null. One without `path` is not saved. */
  constructor(label, path, control, { hint, isVisible = () => true } = {}) {
    Object.assign(this, { path, control, isVisible });
    const id = `field-${fieldCount++}`;
    this.error = createElement("div.field-error", { id: `${id}-error`, role: "alert" });
    if (control.input) Object.assign(control.input, { id }).setAttribute("aria-describedby", this.error.id);
    this.element = createElement(
      control.input ? "div.field" : "fieldset",
      {},
      control.input ? createElement("label", { htmlFor: id }, label) : createElement("legend", {}, label),
      control.element,
      hint && createElement("div.quiet", {}, hint),
      this.error,
    );
  }

  getValue() {
    return this.isVisible() ? this.control.getValue() : null;
  }

  showError(...content) {
    setChildren(this.error, content);
    this.element.classList.toggle("invalid", content.length > 0);
  }
}

export class Form {
  #savedStates = new Map();

  constructor(fields, values) {
    this.fields = fields.filter((field) => field.path);
    this.error = createElement("div.field-error", { role: "alert" });
    this.element = createElement(
      "form",
      { onsubmit: (event) => event.preventDefault() },
      createElement(
        "div.fields",
        {},
        fields.map((field) => field.element),
      ),
      this.error,
    );
    this.element.addEventListener("input", () => this.updateVisibility());
    this.loadValues(values);
  }

  loadValues(values) {
    for (const field of this.fields) field.control.setValue(getValue(values, field.path));
    for (const field of this.fields)
      this.#savedStates.set(field, { expected: getValue(values, field.path), value: field.getValue() });
    this.updateVisibility();
    this.showErrors([]);
  }

  updateVisibility() {
    for (const field of this.fields) field.element.hidden = !field.isVisible();
  }

  /** List an edit for each field that differs from its saved state. */
  getEdits() {
    return this.fields.flatMap((field) => {
      const { expected, value } = this.#savedStates.get(field);
      return isEqual(field.getValue(), value)
        ? []
        : [{ path: field.path, value: field.getValue(), expected }];
    });
  }

  /** Return `record` with the edits applied, for a form whose paths are single keys. */
  applyEditsTo(record) {
    const edited = {
      ...record,
      ...Object.fromEntries(this.getEdits().map(({ path, value }) => [path[0], value])),
    };
    return Object.fromEntries(Object.entries(edited).filter(([, value]) => value != null));
  }

  /** Show each error beside the field at its path, or else beside the field that its message requires or names. */
  showErrors(errors, action) {
    for (const field of this.fields) field.showError();
    setChildren(this.error);
    const visibleFields = this.fields.filter((field) => field.isVisible());
    for (const { path, message } of errors) {
      const words = [message.match(/needs (\w+)/)?.[1], ...message.match(/\w+/g)];
      const namedField = words
        .map((word) => visibleFields.find((field) => field.path.at(-1) === word))
        .find(Boolean);
      const field = visibleFields.find((candidate) => startsWith(path, candidate.path)) ?? namedField;
      if (field) field.showError(message, action?.());
      else setChildren(this.error, message, action?.());
    }
  }

  /** Save the edits, and return whether that succeeded. */
  async save() {
    let edits;
    try {
      await saveEdits(
        () => (edits = this.getEdits()),
        () => {
          for (const { path, value } of edits)
            this.#savedStates.set(
              this.fields.find((field) => field.path === path),
              { expected: value, value },
            );
        },
      );
    } catch (error) {
      this.showErrors(
        error.errors,
        error.isConflict
          ? () => createButton("Save mine instead", () => this.#overwrite(error.errors))
          : null,
      );
      return false;
    }
    this.showErrors([]);
    this.element.dispatchEvent(new Event("saved", { bubbles: true }));
    return true;
  }

  async #overwrite(conflicts) {
    const values = await fetchJson("study");
    for (const field of this.fields.filter((candidate) =>
      conflicts.some(({ path }) => isEqual(path, candidate.path)),
    )) {
      this.#savedStates.get(field).expected = getValue(values, field.path);
    }
    await this.save();
  }

  /** Save whenever a field is completed. A pair of numbers is complete when the focus leaves it. */
  enableAutosave() {
    const saveIfEdited = () => (this.getEdits().length ? this.save() : this.showErrors([]));
    this.element.addEventListener("change", (event) => event.target.closest(".tuple") || saveIfEdited());
    this.element.addEventListener("focusout", (event) => {
      const tuple = event.target.closest(".tuple");
      if (tuple && !tuple.contains(event.relatedTarget)) saveIfEdited();
    });
    this.element.addEventListener(
      "keydown",
      (event) => event.key === "Enter" && event.target.closest(".tuple") && saveIfEdited(),
    );
    return this;
  }
}
