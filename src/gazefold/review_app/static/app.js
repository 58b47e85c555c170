import "./drafts.js";

document.querySelector("[data-print]")?.addEventListener("click", () => print());

// Prevent a double click from submitting a form twice.
for (const form of document.querySelectorAll("form[method=post]")) {
  form.addEventListener("submit", (event) => {
    if (form.ariaBusy) event.preventDefault();
    form.ariaBusy = "true";
  });
  form.addEventListener("input", () => (form.ariaBusy = null));
  addEventListener("pageshow", () => (form.ariaBusy = null));
}

// The server also rejects oversized uploads, but browsers report that as a connection error.
for (const form of document.querySelectorAll("form[data-limit]")) {
  const input = form.querySelector("[type=file]");
  input.addEventListener("change", () => {
    const size = [...input.files].reduce((sum, file) => sum + file.size, 0);
    const limit = Number(form.dataset.limit);
    input.setCustomValidity(size > limit ? `That is too large: the limit here is ${limit / 1e6} MB.` : "");
    input.reportValidity();
  });
}

// Poll in the background, because reloading the page would reset the keyboard focus.
async function pollScore(url, intervalMs) {
  const page = await fetch(url).then((response) => response.text(), () => null);
  if (page === null || page.includes(`data-poll-url="`)) {
    setTimeout(pollScore, intervalMs, url, Math.min(1.5 * intervalMs, 10_000));
  } else {
    location.replace(url);
  }
}
const scoringNotice = document.querySelector("[data-poll-url]");
if (scoringNotice) setTimeout(pollScore, 500, scoringNotice.dataset.pollUrl, 750);

const camera = document.getElementById("camera");
if (camera) {
  const [video, button, status] = camera.querySelectorAll("video, button, [role=status]");
  let isBusy = false;
  button.addEventListener("click", async (event) => {
    // `detail` counts the clicks of a double click, whose second can arrive after the upload has ended.
    if (isBusy || event.detail > 1) return;
    isBusy = true;
    try {
      status.textContent = await (video.hidden ? startCamera(video, button) : takePhotograph(video));
    } catch (error) {
      status.textContent = `That did not work: ${error.message}`;
    } finally {
      isBusy = false;
    }
  });
}

async function startCamera(video, button) {
  video.srcObject = await navigator.mediaDevices.getUserMedia({ video: { width: 1920, height: 1080 } });
  await video.play();
  video.hidden = false;
  button.textContent = "Take a photograph";
  button.scrollIntoView({ block: "nearest" });
  return "Only the child should be in view, facing the camera.";
}

// The page is not reloaded, so that the camera stays on for the next photograph.
async function takePhotograph(video) {
  const canvas = new OffscreenCanvas(video.videoWidth, video.videoHeight);
  canvas.getContext("2d").drawImage(video, 0, 0);
  const form = document.getElementById("upload");
  const body = new FormData();
  for (const name of ["csrf", "version"]) body.append(name, form.elements[name].value);
  const name = `camera-${new Date().toISOString().replaceAll(/\D/g, "")}.jpg`;
  body.append("files", await canvas.convertToBlob({ type: "image/jpeg", quality: 0.95 }), name);
  const response = await fetch(form.action, { method: "POST", body });
  const page = new DOMParser().parseFromString(await response.text(), "text/html");
  const stored = page.getElementById("stored");
  if (!response.ok || !stored) {
    throw new Error(`${page.querySelector(".error")?.textContent ?? "you were signed out."} Reload the page.`);
  }
  form.elements.version.value = page.getElementById("upload").elements.version.value;
  document.getElementById("stored").replaceWith(stored);
  return `Stored as ${name}.`;
}
