// The set-up form of [participants], with a preview of the sheet.

import { fetchJson } from "./api.js";
import {
  convertToList,
  createChoicesControl,
  createMappingControl,
  createSelectControl,
} from "./controls.js";
import { createAlert, createElement, createHint, createTable, formatNumber, renderAsync } from "./dom.js";
import { Field, Form } from "./form.js";
import { isBlind } from "./groups.js";

const TARGET_KINDS = [
  ["binary", "Two groups"],
  ["classes", "Three or more groups"],
  ["outcome", "A continuous score"],
];
const OPTIONAL_COLUMNS = {
  age: "Age",
  sex: "Sex",
  site: "Site",
  family: "Family",
  visit: "Visit",
  date: "Date",
};

function createSheetPreview(sheet) {
  const sizes = sheet.group_sizes
    ?.filter(([group]) => group != null)
    .map(([group, count]) => `${formatNumber(count)} ${group}`);
  return [
    sheet.error && createAlert(sheet.error),
    sizes?.length > 0 &&
      createElement("p.summary", {}, `The sheet has ${new Intl.ListFormat("en-GB").format(sizes)}.`),
    sheet.rows.length > 0 &&
      (isBlind()
        ? createHint("The sheet's rows are hidden, because they show the groups.")
        : createTable(sheet.columns, sheet.rows, "The first rows of the sheet.")),
    !sheet.rows.length && !sheet.error && createHint("Choose the sheet that lists your participants."),
  ];
}

export async function createParticipantsSection(values) {
  let sheet = await fetchJson("sheet");
  const settings = values.participants ?? {};
  const kind = createSelectControl(TARGET_KINDS, null);
  kind.setValue(settings.outcome ? "outcome" : convertToList(settings.classes).length ? "classes" : "binary");
  const [columnControls, levelControls] = [[], []];
  const createField = (label, key, control, kinds, hint) =>
    new Field(label, ["participants", key], control, {
      hint,
      isVisible: () => !kinds || kinds.includes(kind.getValue()),
    });
  const createColumnField = (label, key, kinds) => {
    columnControls.push(createSelectControl(sheet.columns));
    return createField(label, key, columnControls.at(-1), kinds);
  };
  const createLevelField = (label, key, kinds, hint) => {
    levelControls.push(createChoicesControl([], "Choose the group column first."));
    return createField(label, key, levelControls.at(-1), kinds, hint);
  };
  const labelField = createColumnField("Group column", "label");
  const form = new Form(
    [
      createField("Sheet", "file", createSelectControl(sheet.files)),
      createColumnField("ID column", "id"),
      new Field("What to predict", null, kind),
      labelField,
      createColumnField("Score column", "outcome", ["outcome"]),
      createLevelField("Group to detect", "positive", ["binary"]),
      createLevelField("Comparison group", "negative", ["binary"], "Needed only with more than two groups."),
      createLevelField("Groups", "classes", ["classes"]),
      ...Object.entries(OPTIONAL_COLUMNS).map(([key, label]) => createColumnField(`${label} column`, key)),
    ],
    values,
  ).enableAutosave();

  const createColumnsField = (label, key, hint) => {
    columnControls.push(createChoicesControl(sheet.columns, "Choose the sheet first."));
    return createField(label, key, columnControls.at(-1), null, hint);
  };
  const moreForm = new Form(
    [
      createColumnsField("Further covariates", "covariates"),
      createColumnsField("Columns that only look like family IDs", "not_family"),
      createField(
        "Order of dates",
        "date_order",
        createSelectControl(["day-first", "month-first"], "Detected"),
      ),
      createField(
        "Mistyped IDs",
        "aliases",
        createMappingControl({ placeholder: "such as P1O = P10" }),
        null,
        "On each line, the ID in the data = the ID in the sheet.",
      ),
    ],
    values,
  ).enableAutosave();
  const forms = createElement(
    "div",
    {},
    form.element,
    createElement("details", {}, createElement("summary", {}, "More settings"), moreForm.element),
  );

  const preview = createElement("div.preview", {}, createSheetPreview(sheet));
  const updateLevels = () =>
    levelControls.forEach((control) => control.setOptions(sheet.levels[labelField.getValue()] ?? []));
  const updateColumns = () => columnControls.forEach((control) => control.setOptions(sheet.columns));
  labelField.element.addEventListener("input", () => {
    levelControls.forEach((control) => control.setValue(null));
    updateLevels();
  });
  const showSheet = () =>
    renderAsync(preview, null, async () => {
      const oldColumns = sheet.columns;
      sheet = await fetchJson("sheet", { file: form.fields[0].getValue() });
      if (String(oldColumns) !== String(sheet.columns)) updateColumns();
      updateLevels();
      return createSheetPreview(sheet);
    });
  // A new sheet cannot be saved without its ID column, so its columns are fetched before that.
  form.fields[0].element.addEventListener("input", showSheet);
  forms.addEventListener("saved", showSheet);
  updateLevels();
  return [forms, preview];
}
