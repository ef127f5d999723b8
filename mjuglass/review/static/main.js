// The entry point: filters, keyboard shortcuts, and navigation between the three screens.

import { getElement, sendRequest, showMessage, showScreen } from "./client.js";
import { FrameView } from "./frame.js";
import { Grid } from "./grid.js";
import { pollPreviews } from "./live.js";

/** @import { Size } from "./client.js" */
/** @import { FrameDetails } from "./frame.js" */
/** @import { FrameRow } from "./grid.js" */

/** @typedef {"accept" | "exclude" | "queue" | "undo"} EditAction */

/**
 * The response of the route "frames".
 * @typedef {object} FrameList
 * @property {FrameRow[]} frames The frames that match the filters, in display order.
 * @property {Record<string, string[]>} choices The values of each filter, by its name.
 * @property {Size} size
 * @property {boolean} is_live Whether a capture is running.
 * @property {number} [simulated_count] The number of simulated frames in the whole dataset.
 */

/** @type {Map<string, EditAction>} */
const EDIT_ACTIONS_BY_KEY = new Map([
  ["a", "accept"],
  ["x", "exclude"],
  ["q", "queue"],
  ["u", "undo"],
]);
const INDEX_OFFSETS_BY_KEY = new Map([
  ["ArrowLeft", -1],
  ["ArrowRight", 1],
]);

const filterForm = /** @type {HTMLFormElement} */ (getElement("filters"));
const frameView = new FrameView();
const grid = new Grid(openFrame);

let currentIndex = 0;
let latestRequestId = 0;
let editQueue = Promise.resolve();

/** @returns {URLSearchParams} */
function readFilters() {
  const query = new URLSearchParams();
  for (const [name, value] of new FormData(filterForm)) {
    query.append(name, String(value));
  }
  return query;
}

/**
 * Requests the frames that match the filters, and shows them unless a newer request was sent.
 * @returns {Promise<FrameList>}
 */
async function loadFrames() {
  latestRequestId += 1;
  const requestId = latestRequestId;
  const response = await sendRequest("frames", readFilters());
  /** @type {FrameList} */
  const frameList = await response.json();
  if (requestId === latestRequestId) {
    addFilterOptions(frameList.choices);
    frameView.frameSize = frameList.size;
    grid.setFrames(frameList.frames, frameList.size);
    getElement("frame-count").textContent = formatFrameCount(frameList);
  }
  return frameList;
}

/**
 * Appends the values that each filter does not offer yet.
 * @param {FrameList["choices"]} choices
 */
function addFilterOptions(choices) {
  for (const [name, values] of Object.entries(choices)) {
    const select = /** @type {HTMLSelectElement} */ (filterForm.elements.namedItem(name));
    const existingValues = new Set(Array.from(select.options, (option) => option.value));
    const newValues = values.filter((value) => !existingValues.has(value));
    select.append(...newValues.map((value) => new Option(value, value)));
  }
}

/**
 * @param {FrameList} frameList
 * @returns {string}
 */
function formatFrameCount({ frames, simulated_count: simulatedCount }) {
  const text = `${frames.length.toLocaleString()} frames`;
  if (!simulatedCount) {
    return text;
  }
  return `${text} · the dataset has ${simulatedCount.toLocaleString()} SIMULATED`;
}

/**
 * Shows the grid's frame at `index`. Does nothing if `index` is out of range.
 * @param {number} index
 */
function openFrame(index) {
  const frame = grid.frames[index];
  if (frame === undefined) {
    return;
  }
  currentIndex = index;
  showScreen("frame");
  frameView.showFrame(frame.id);
}

/**
 * Sends an edit to the server, and shows its result.
 * @param {EditAction} action
 * @param {string} id The frame to edit, which "undo" ignores.
 */
async function applyEdit(action, id) {
  const response = await sendRequest("edit", { action, id }, "POST");
  /** @type {FrameDetails} */
  const editedFrame = await response.json();
  const editedIndex = grid.frames.findIndex((frame) => frame.id === editedFrame.id);
  if (editedIndex >= 0) {
    grid.frames[editedIndex].state = editedFrame.state;
  }
  const message = `${editedFrame.id} is now ${editedFrame.state}.`;
  showMessage(action === "undo" ? `Undone: ${message}` : message);
  if (getElement("frame").hidden) {
    grid.rebuildTiles();
  } else if (action === "undo" || frameView.frameId === id) {
    openFrame(editedIndex);
  }
}

/**
 * Applies `action` to the current frame after all earlier edits, so that their order is kept.
 * @param {EditAction} action
 */
function enqueueEdit(action) {
  const id = frameView.frameId ?? "";
  editQueue = editQueue
    .then(() => applyEdit(action, id))
    .catch((error) => showMessage(error.message));
}

/** @param {string} key A value of `KeyboardEvent.key`, with letters in lowercase. */
function runShortcut(key) {
  const isFrameOpen = !getElement("frame").hidden;
  const action = EDIT_ACTIONS_BY_KEY.get(key);
  const indexOffset = INDEX_OFFSETS_BY_KEY.get(key);
  if (key === "Escape") {
    showScreen("grid");
    grid.rebuildTiles(currentIndex);
  } else if (action !== undefined && (isFrameOpen || action === "undo")) {
    enqueueEdit(action);
  } else if (indexOffset !== undefined && isFrameOpen) {
    openFrame(currentIndex + indexOffset);
  }
}

/** @param {KeyboardEvent} event */
function handleKeyDown(event) {
  const isInForm = event.target instanceof Element && event.target.closest("form") !== null;
  if (isInForm || event.altKey || event.ctrlKey || event.metaKey) {
    return;
  }
  const key = event.key.length === 1 ? event.key.toLowerCase() : event.key;
  const isRepeatedEdit = event.repeat && EDIT_ACTIONS_BY_KEY.has(key);
  if (!isRepeatedEdit) {
    runShortcut(key);
  }
}

function openGrid() {
  showScreen("grid");
  loadFrames();
}

function openLivePreview() {
  showScreen("live");
  pollPreviews();
}

window.addEventListener("keydown", handleKeyDown);
window.addEventListener("unhandledrejection", ({ reason }) => showMessage(reason.message));
for (const button of document.querySelectorAll("button")) {
  const { key } = button.dataset;
  if (key !== undefined) {
    button.addEventListener("click", () => runShortcut(key));
  }
}
filterForm.addEventListener("change", loadFrames);
filterForm.addEventListener("submit", (event) => event.preventDefault());
getElement("show-grid").addEventListener("click", openGrid);
getElement("show-live").addEventListener("click", openLivePreview);

const initialFrameList = await loadFrames();
if (initialFrameList.is_live && initialFrameList.frames.length === 0) {
  openLivePreview();
}
