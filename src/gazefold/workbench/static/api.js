// Requests to the server. URLs are relative, because the page's path contains the token.

class RequestError extends Error {
  isExpected = true;

  constructor(message, status = 0, errors = [{ path: [], message }]) {
    super(message);
    Object.assign(this, { errors, isConflict: status === 409 });
  }
}

export function buildUrl(name, parameters = {}) {
  return `api/${name}?${new URLSearchParams(Object.entries(parameters).filter(([, value]) => value != null))}`;
}

async function requestJson(url, options) {
  const response = await fetch(url, options).catch(() => {
    throw new RequestError("The workbench does not answer. Check that it is still running in its terminal.");
  });
  const content = await response.json().catch(() => null);
  if (response.ok) return content;
  const message =
    typeof content?.detail === "string"
      ? content.detail
      : `The request failed with status ${response.status}.`;
  throw new RequestError(message, response.status, content?.errors);
}

export const fetchJson = (name, parameters) => requestJson(buildUrl(name, parameters));

export function sendJson(method, name, body) {
  return requestJson(buildUrl(name), {
    method,
    headers: { "content-type": "application/json" },
    body: JSON.stringify(body),
  });
}

let lastSave = Promise.resolve();
let pendingSaveCount = 0;

addEventListener("beforeunload", (event) => pendingSaveCount > 0 && event.preventDefault());

/** Resolve once every edit that was requested so far is saved or refused. */
export const waitForSaves = () => lastSave;

/**
 * Save the edits that `getEdits` returns, after all earlier ones, and pass the file's new values to `onSaved`.
 * An edit is { path, value, expected }. The server refuses it if the file no longer has `expected` at `path`.
 */
export function saveEdits(getEdits, onSaved = () => {}) {
  const status = document.getElementById("save-status");
  status.textContent = "Saving…";
  pendingSaveCount++;
  const save = lastSave.then(async () => onSaved(await sendJson("PATCH", "study", await getEdits())));
  lastSave = save
    .then(
      () => "Saved in the study file",
      () => "Not saved",
    )
    .then((text) => {
      if (--pendingSaveCount === 0) status.textContent = text;
    });
  return save;
}

export const getValue = (values, path) => path.reduce((value, key) => value?.[key], values) ?? null;

/** Save `transform` of the file's current value at `path`, so that a change made elsewhere is kept. */
export function updateValue(path, transform) {
  return saveEdits(async () => {
    const expected = getValue(await fetchJson("study"), path);
    return [{ path, value: transform(expected), expected }];
  });
}
