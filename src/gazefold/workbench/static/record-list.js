// An editor for an array of tables in the study file, such as [[analyses]].

import { updateValue } from "./api.js";
import { createAlert, createButton, createElement, createHint, isEqual, setChildren } from "./dom.js";
import { Form } from "./form.js";

/** `createFields` returns the fields of one record, and `describe` returns its title and its summary. */
export function createRecordList({
  path,
  records,
  noun,
  emptyText,
  createFields,
  describe,
  defaults = {},
  onSaved,
}) {
  const element = createElement("div");

  /** Replace `oldRecord` in the file's current list. If it was changed elsewhere, both versions are kept. */
  async function replaceRecord(oldRecord, newRecord) {
    let newRecords;
    await updateValue(path, (current) => {
      const index = (current ??= []).findIndex((record) => isEqual(record, oldRecord));
      newRecords = current.toSpliced(
        index < 0 ? current.length : index,
        1,
        ...(newRecord ? [newRecord] : []),
      );
      return newRecords.length ? newRecords : null;
    });
    records = newRecords;
    showList();
    onSaved?.();
  }

  function showForm(record) {
    const form = new Form(createFields(record ?? defaults), record ?? defaults);
    form.element.append(
      createElement(
        "div.row",
        {},
        createElement("button", {}, `Save the ${noun}`),
        createButton("Cancel", () => showList()),
      ),
    );
    form.element.addEventListener("submit", () =>
      replaceRecord(record, form.applyEditsTo(record ?? defaults)).catch((error) =>
        form.showErrors(
          error.errors.map((item) => ({
            path: item.path.slice(path.length + 1),
            message: item.message.replace(/^[\w.]*\d[.:] ?/, ""),
          })),
        ),
      ),
    );
    setChildren(element, form.element);
    form.element.elements[0].focus();
  }

  function showList(errorMessage) {
    const items = records.map((record) => {
      const [title, summary] = describe(record);
      return createElement(
        "li",
        {},
        createElement("div", {}, createElement("strong", {}, title), createElement("div.quiet", {}, summary)),
        createButton("Edit", () => showForm(record), { ariaLabel: `Edit ${title}` }),
        createButton(
          "Delete",
          () =>
            confirm(`Delete the ${noun} “${title}”?`) &&
            replaceRecord(record, null).catch((error) => showList(error.message)),
          { ariaLabel: `Delete ${title}` },
        ),
      );
    });
    setChildren(
      element,
      errorMessage && createAlert(errorMessage),
      items.length ? createElement("ul.records", {}, items) : createHint(emptyText),
      createButton(`Add ${/^[aeiou]/.test(noun) ? "an" : "a"} ${noun}`, () => showForm(null)),
    );
  }

  showList();
  return element;
}
