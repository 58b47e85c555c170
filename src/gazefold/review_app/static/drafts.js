// Keeps what is typed into a form until the server confirms its save, so that it survives a reload, an expired
// login and a failed request. Browsers write session storage to disk, so drafts are encrypted with a key that
// only the signed-in owner's page contains.

const NONCE_BYTES = 12;

const savedPath = document.querySelector("[data-saved-form]")?.dataset.savedForm;
for (const name of Object.keys(sessionStorage)) {
  if (name.endsWith(` ${savedPath}`)) sessionStorage.removeItem(name);
}
document.querySelectorAll("form[data-draft-key]").forEach(keepDraft);

// The version is part of a draft, so that text written for an earlier state of the case is stale.
function listFields(form) {
  return [...form.elements].filter(({ name, type }) =>
    type === "hidden" ? name === "version" : name && name !== "confirmed",
  );
}

function isCheckable(field) {
  return field.type === "radio" || field.type === "checkbox";
}

function readValues(form) {
  const fields = listFields(form).filter((field) => !isCheckable(field) || field.checked);
  return Object.fromEntries(fields.map((field) => [field.name, field.value]));
}

function writeValues(form, values) {
  for (const field of listFields(form)) {
    if (isCheckable(field)) field.checked = values[field.name] === field.value;
    else if (field.name in values) field.value = values[field.name];
  }
}

async function keepDraft(form) {
  const storageName = `draft ${form.dataset.draftOwner} ${new URL(form.action).pathname}`;
  const secret = Uint8Array.from(form.dataset.draftKey.match(/../g), (pair) => parseInt(pair, 16));
  const key = crypto.subtle.importKey("raw", secret, "AES-GCM", false, ["encrypt", "decrypt"]);
  let hasNewerValues = false;
  let pendingSave = Promise.resolve();

  // Saves are chained, so that they finish in the order of the keystrokes.
  function saveDraft() {
    hasNewerValues = true;
    const plaintext = new TextEncoder().encode(JSON.stringify(readValues(form)));
    pendingSave = pendingSave.then(async () => {
      const iv = crypto.getRandomValues(new Uint8Array(NONCE_BYTES));
      const ciphertext = await crypto.subtle.encrypt({ name: "AES-GCM", iv }, await key, plaintext);
      sessionStorage.setItem(storageName, JSON.stringify([...iv, ...new Uint8Array(ciphertext)]));
    });
  }

  form.addEventListener("input", saveDraft);
  const stored = sessionStorage.getItem(storageName);
  if ("submitted" in form.dataset) {
    saveDraft();
  } else if (stored) {
    const bytes = Uint8Array.from(JSON.parse(stored));
    const algorithm = { name: "AES-GCM", iv: bytes.slice(0, NONCE_BYTES) };
    // Decryption fails if another data directory was served at this address.
    const plaintext = await crypto.subtle.decrypt(algorithm, await key, bytes.slice(NONCE_BYTES)).catch(() => null);
    if (plaintext && !hasNewerValues) restoreDraft(form, JSON.parse(new TextDecoder().decode(plaintext)), storageName);
  }
}

function restoreDraft(form, values, storageName) {
  const initialValues = readValues(form);
  writeValues(form, values);
  form.closest("details")?.setAttribute("open", "");
  const notice = Object.assign(document.createElement("p"), {
    className: "summary draft-notice",
    role: "status",
    textContent: "This is what you typed earlier. It is not saved yet.",
  });
  const button = Object.assign(document.createElement("button"), {
    type: "button",
    className: "secondary",
    textContent: "Discard it",
  });
  button.addEventListener("click", () => {
    sessionStorage.removeItem(storageName);
    writeValues(form, initialValues);
    notice.remove();
  });
  notice.append(button);
  form.prepend(notice);
}
