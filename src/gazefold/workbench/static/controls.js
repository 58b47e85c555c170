// Form controls. Each has an `element`, and converts between its state and a value of the study file.
// An empty control has the value null, which removes the key.

import { createElement, createHint, createOptions, setChildren } from "./dom.js";

export const convertToList = (value) => (value == null ? [] : [value].flat().map(String).filter(Boolean));
const convertFromList = (items) => (items.length ? items : null);
let suggestionListCount = 0;

/** Text that is not a number is returned unchanged, so that the server names it in its error. */
export function parseNumber(text, scale = 1) {
  if (!text.trim()) return null;
  // "1,000" could have a decimal comma or a thousands separator.
  const number = /^\s*[1-9]\d{0,2},\d{3}\s*$/.test(text) ? NaN : Number(text.replace(",", "."));
  return Number.isFinite(number) ? Number((number / scale).toPrecision(12)) : text;
}

export function createTextControl({ suggestions = [], ...properties } = {}) {
  const input = createElement("input", { autocomplete: "off", ...properties });
  const list = createElement(
    "datalist",
    { id: `suggestions-${suggestionListCount++}` },
    createOptions(suggestions),
  );
  if (suggestions.length) input.setAttribute("list", list.id);
  return {
    element: createElement("div", {}, input, list),
    input,
    getValue: () => input.value.trim() || null,
    setValue: (value) => (input.value = value ?? ""),
  };
}

/** `scale` is the displayed number per stored unit, such as 100 for a percentage. */
export function createNumberControl({ scale = 1, ...properties } = {}) {
  const input = createElement("input", { inputMode: "decimal", autocomplete: "off", ...properties });
  return {
    element: input,
    input,
    getValue: () => parseNumber(input.value, scale),
    setValue: (value) =>
      (input.value = typeof value === "number" ? Number((value * scale).toPrecision(12)) : (value ?? "")),
  };
}

export function createTupleControl(...labels) {
  const parts = labels.map(() => createNumberControl());
  const getValues = () => parts.map((part) => part.getValue());
  return {
    element: createElement(
      "div.tuple",
      {},
      parts.map((part, index) =>
        createElement("label", {}, createElement("span.quiet", {}, labels[index]), part.element),
      ),
    ),
    getValue: () =>
      getValues().every((value) => value == null) ? null : getValues().map((value) => value ?? ""),
    setValue: (values) => parts.forEach((part, index) => part.setValue(values?.[index])),
  };
}

/** A value of the file that is not among the options is offered too, so that it is never lost. */
export function createSelectControl(initialOptions, emptyLabel = "None") {
  const select = createElement("select");
  let options = initialOptions;
  const setValue = (value) => {
    setChildren(select, createOptions([...(emptyLabel ? [["", emptyLabel]] : []), ...options]));
    if (value != null && ![...select.options].some((option) => option.value === String(value)))
      select.append(...createOptions([String(value)]));
    if (value != null) select.value = value;
  };
  const getValue = () => select.value || null;
  const setOptions = (newOptions) => {
    options = newOptions;
    setValue(getValue());
  };
  return { element: select, input: select, getValue, setValue, setOptions };
}

/** The value lists the checked options in the order in which they were checked. */
export function createChoicesControl(initialOptions, emptyText) {
  const element = createElement("div.choices");
  let [options, selected] = [initialOptions, []];
  const render = () =>
    setChildren(
      element,
      [...new Set([...options, ...selected])].map((option) => {
        const oninput = () =>
          (selected = selected.includes(option)
            ? selected.filter((item) => item !== option)
            : [...selected, option]);
        return createElement(
          "label.option",
          {},
          createElement("input", { type: "checkbox", checked: selected.includes(option), oninput }),
          option,
        );
      }),
      !options.length && !selected.length && createHint(emptyText),
    );
  return {
    element,
    getValue: () => convertFromList(selected),
    setValue: (value) => {
      selected = convertToList(value);
      render();
    },
    setOptions: (newOptions) => {
      if (String(newOptions) !== String(options)) {
        options = newOptions;
        render();
      }
    },
  };
}

/** A list of strings, one on each line. */
export function createLinesControl(properties) {
  const input = createElement("textarea", { rows: 1, ...properties });
  return {
    element: input,
    input,
    getValue: () =>
      convertFromList(
        input.value
          .split("\n")
          .map((line) => line.trim())
          .filter(Boolean),
      ),
    setValue: (value) => (input.value = convertToList(value).join("\n")),
  };
}

/** A table of strings, with "key = value" on each line. */
export function createMappingControl(properties) {
  const lines = createLinesControl(properties);
  const parseLine = (line) =>
    line
      .match(/^(.*?)\s*(?:=\s*(.*))?$/)
      .slice(1)
      .map((part) => part ?? null);
  return {
    ...lines,
    getValue: () => lines.getValue() && Object.fromEntries(lines.getValue().map(parseLine)),
    setValue: (table) => lines.setValue(Object.entries(table ?? {}).map((entry) => entry.join(" = "))),
  };
}

/** `[stimuli] placement`: the name of a rule, or a box. */
export function createPlacementControl() {
  const rules = [
    ["centred", "Centred, at its own size"],
    ["fit", "Scaled to fit the screen"],
    ["stretch", "Stretched to fill the screen"],
    ["box", "At these coordinates"],
  ];
  const [rule, box] = [
    createSelectControl(rules, "Not stated"),
    createTupleControl("Left", "Top", "Width", "Height"),
  ];
  const updateVisibility = () => (box.element.hidden = rule.getValue() !== "box");
  rule.element.oninput = updateVisibility;
  return {
    element: createElement("div", {}, rule.element, box.element),
    input: rule.input,
    getValue: () => (rule.getValue() === "box" ? box.getValue() : rule.getValue()),
    setValue: (value) => {
      rule.setValue(Array.isArray(value) ? "box" : value);
      box.setValue(Array.isArray(value) ? value : null);
      updateVisibility();
    },
  };
}
