// Construction of elements. Strings become text nodes, so users' text is never parsed as HTML.

const SVG_NAMESPACE = "http://www.w3.org/2000/svg";

export function setChildren(element, ...children) {
  element.replaceChildren(...children.flat(Infinity).filter((child) => child != null && child !== false));
  return element;
}

/** Create an element from a tag with optional classes, such as "p.quiet", its properties and its children. */
export function createElement(selector, properties, ...children) {
  const [tag, ...classNames] = selector.split(".");
  const element = Object.assign(document.createElement(tag), properties);
  element.classList.add(...classNames);
  return setChildren(element, children);
}

/** Lay out a page as a work area and a side panel, each from a list of children. */
export function createSplitPage(work, aside) {
  return createElement(
    "div.split",
    {},
    createElement("section.work", {}, work),
    createElement("aside", {}, aside),
  );
}

export function createSvgElement(tag, attributes, ...children) {
  const element = document.createElementNS(SVG_NAMESPACE, tag);
  for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, value);
  return setChildren(element, children);
}

export function createButton(label, onclick, properties = {}) {
  return createElement("button", { type: "button", className: "secondary", onclick, ...properties }, label);
}

/** `options` are values or [value, label] pairs. */
export function createOptions(options) {
  return options.map((option) =>
    Array.isArray(option) ? new Option(option[1], option[0]) : new Option(option, option),
  );
}

export function createSelect(label, options, value, onChange) {
  const select = createElement("select", { ariaLabel: label }, createOptions(options));
  Object.assign(select, { value, onchange: () => onChange(select.value) });
  return createElement("label.inline", {}, label, select);
}

export function createCheckbox(label, checked, onChange) {
  const input = createElement("input", {
    type: "checkbox",
    checked,
    onchange: () => onChange(input.checked),
  });
  return createElement("label.option", {}, input, label);
}

export function createTable(headers, rows, caption) {
  const createRow = (tag, cells) =>
    createElement(
      "tr",
      {},
      cells.map((cell) => createElement(tag, {}, cell ?? "")),
    );
  return createElement(
    "div.scroll",
    {},
    createElement(
      "table",
      {},
      caption && createElement("caption", {}, caption),
      createElement("thead", {}, createRow("th", headers)),
      createElement(
        "tbody",
        {},
        rows.map((row) => createRow("td", row)),
      ),
    ),
  );
}

export const createHint = (...children) => createElement("p.quiet", {}, children);
export const createAlert = (...children) => createElement("p.caution", { role: "alert" }, children);
export const createSpinner = (text) => createElement("p.loading", { role: "status" }, text);

export function createSwatch(color) {
  return createElement("span.swatch", { style: `background: ${color}` });
}

export function createLegend(entries) {
  return createElement(
    "div.legend",
    {},
    entries.map(([label, color]) => createElement("span", {}, createSwatch(color), label)),
  );
}

const latestRequests = new WeakMap();

/** Show a spinner, and then the result of `build` or its error. A later call supersedes an earlier one. */
export async function renderAsync(container, loadingText, build) {
  const request = Symbol();
  latestRequests.set(container, request);
  if (loadingText) setChildren(container, createSpinner(loadingText));
  const content = await build().catch((error) => {
    if (!error.isExpected) reportError(error);
    return createAlert(error.message);
  });
  if (latestRequests.get(container) === request) setChildren(container, content);
}

export function formatNumber(value, digits = 0) {
  return value == null
    ? "–"
    : value.toLocaleString("en", {
        minimumFractionDigits: digits,
        maximumFractionDigits: digits,
        signDisplay: "negative",
      });
}

export const formatPercent = (share) => (share == null ? "–" : `${Math.round(100 * share)}%`);
export const formatCount = (count, noun) => `${formatNumber(count)} ${noun}${count === 1 ? "" : "s"}`;
export const clamp = (value, min, max) => Math.min(Math.max(value, min), max);
export const isEqual = (first, second) => JSON.stringify(first ?? null) === JSON.stringify(second ?? null);
