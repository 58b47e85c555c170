// The participants' groups, which the user can hide in order to judge the data blind.

// Okabe and Ito's palette, as in the reports.
export const PALETTE = [
  "#0072B2",
  "#D55E00",
  "#009E73",
  "#CC79A7",
  "#E69F00",
  "#56B4E9",
  "#6b4c9a",
  "#8c6d31",
];
const ALL_PARTICIPANTS = "All participants";

export const isBlind = () => localStorage.getItem("gazefold-blind") === "true";
export const setBlind = (value) => localStorage.setItem("gazefold-blind", value);

export const compareNames = new Intl.Collator("en", { numeric: true }).compare;

/** Return the names of the groups of `rows`, and functions for a row's group and a group's color. */
export function describeGroups(rows) {
  const isHidden = isBlind() || rows.every((row) => row.group == null);
  const getName = (row) => (isHidden ? ALL_PARTICIPANTS : (row.group ?? "No group"));
  const names = [...new Set(rows.map(getName))].sort(compareNames);
  return { isHidden, names, getName, getColor: (name) => PALETTE[names.indexOf(name) % PALETTE.length] };
}
