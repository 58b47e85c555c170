// The planned analyses of [[analyses]], and their form.

import {
  convertToList,
  createChoicesControl,
  createLinesControl,
  createNumberControl,
  createSelectControl,
  createTextControl,
  createTupleControl,
} from "./controls.js";
import { Field } from "./form.js";
import { createRecordList } from "./record-list.js";

const TYPE_LABELS = {
  window: "Mean in a time window",
  "time-course": "Time course",
  reliability: "Reliability",
};

/** The `stimulus` entry of `where`. Its other entries are kept. */
function createStimulusFilterControl() {
  const patterns = createLinesControl({ placeholder: "all, or a pattern such as face*" });
  let otherFilters = {};
  return {
    ...patterns,
    getValue: () => {
      const filters = { ...otherFilters, ...(patterns.getValue() && { stimulus: patterns.getValue() }) };
      return Object.keys(filters).length ? filters : null;
    },
    setValue: (filters) => {
      const { stimulus, ...others } = filters ?? {};
      otherFilters = others;
      patterns.setValue(stimulus);
    },
  };
}

function createFields(choices, sheetColumns) {
  const type = createSelectControl(Object.entries(TYPE_LABELS), null);
  const measure = createSelectControl(Object.entries(choices.measures), "Choose…");
  const createMeasureField = (label, key, control, hint) =>
    new Field(label, [key], control, {
      hint,
      isVisible: () => choices.measures_by_key[key].includes(measure.getValue()),
    });
  const createAoiControl = () => createChoicesControl(choices.aois, "Draw an AOI first.");
  const createVariableControl = () => createChoicesControl([...sheetColumns, ...choices.variables]);
  const compare = createVariableControl();
  return [
    new Field("Name", ["name"], createTextControl()),
    new Field("Type", ["type"], type),
    new Field("Measure", ["measure"], measure),
    new Field("Time window (ms)", ["window_ms"], createTupleControl("From", "To"), {
      hint: "Leave it empty for the whole trial.",
    }),
    createMeasureField("AOI", "aoi", createAoiControl(), "Several AOIs count as one region."),
    createMeasureField("Relative to these AOIs", "among", createAoiControl(), "Optional."),
    createMeasureField("Starting from", "from_aoi", createAoiControl()),
    createMeasureField("Baseline (ms)", "baseline_ms", createTupleControl("From", "To")),
    new Field("Stimuli", ["where"], createStimulusFilterControl()),
    new Field("Compare", ["compare"], compare),
    new Field("Adjust for", ["covariates"], createVariableControl(), {
      isVisible: () => type.getValue() !== "reliability",
    }),
    new Field("Chance level", ["chance"], createNumberControl({ placeholder: "none" }), {
      isVisible: () => type.getValue() !== "reliability" && !compare.getValue(),
    }),
    new Field("Bin length (ms)", ["bin_ms"], createNumberControl({ placeholder: "100" }), {
      isVisible: () => type.getValue() === "time-course",
    }),
  ];
}

export function createAnalysisList(values, choices, sheet) {
  const describeList = (preposition, names) =>
    convertToList(names).length > 0 && `${preposition} ${convertToList(names).join(" and ")}`;
  return createRecordList({
    path: ["analyses"],
    records: values.analyses ?? [],
    noun: "analysis",
    emptyText:
      "No analysis is planned yet. An analysis compares a measure, such as the time on an AOI, between groups or conditions.",
    defaults: values.participants?.label ? { compare: [values.participants.label] } : {},
    createFields: () =>
      createFields(
        choices,
        sheet.columns.filter((name) => name !== values.participants?.id),
      ),
    describe: (analysis) => [
      analysis.name,
      [
        `${TYPE_LABELS[analysis.type ?? "window"]}: ${choices.measures[analysis.measure] ?? analysis.measure}`,
        describeList("on", analysis.aoi),
        describeList("by", analysis.compare),
      ]
        .filter(Boolean)
        .join(" "),
    ],
  });
}
