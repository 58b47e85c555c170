// The page and its parameters are in the URL's fragment, so that reloading and the back button work.

export function buildLink(page, parameters = {}) {
  const query = new URLSearchParams(
    Object.entries(parameters).filter(([, value]) => value != null),
  ).toString();
  return query ? `#${page}?${query}` : `#${page}`;
}

export function navigateTo(page, parameters) {
  location.hash = buildLink(page, parameters);
}

export function parseLocation() {
  const [page, query] = location.hash.slice(1).split("?");
  return { page, parameters: Object.fromEntries(new URLSearchParams(query)) };
}

/** Return the requested stimulus, else the one that was shown last, else the one that most participants saw. */
export function selectStimulus(stimuli, requestedName) {
  const findStimulus = (name) => stimuli.find((stimulus) => stimulus.name === name);
  const { name } =
    findStimulus(requestedName) ??
    findStimulus(sessionStorage.getItem("stimulus")) ??
    stimuli.toSorted((a, b) => a.is_excluded - b.is_excluded || b.participant_count - a.participant_count)[0];
  sessionStorage.setItem("stimulus", name);
  return name;
}
