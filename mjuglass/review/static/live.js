// The screen that previews the cameras of a running capture.

import { createElement, createFigure, getElement, sendRequest } from "./client.js";

/**
 * A camera in the response of the route "live".
 * @typedef {object} CameraPreview
 * @property {string} camera
 * @property {boolean} simulated
 * @property {number} valid_depth_fraction
 * @property {[color: string, depth: string]} images Base64-encoded JPEG files.
 */

const POLL_INTERVAL_MS = 150;
const NO_CAPTURE_MESSAGE = "No capture is running. Start one in this workspace.";

let isPolling = false;

/** Updates the previews until the live screen is hidden. Does nothing if it is already running. */
export async function pollPreviews() {
  if (isPolling) {
    return;
  }
  isPolling = true;
  try {
    while (!getElement("live").hidden) {
      await updatePreviews();
      await new Promise((resolve) => setTimeout(resolve, POLL_INTERVAL_MS));
    }
  } finally {
    isPolling = false;
  }
}

async function updatePreviews() {
  const response = await sendRequest("live");
  /** @type {{ cameras: CameraPreview[] }} */
  const { cameras } = await response.json();
  const figures = await Promise.all(cameras.flatMap(createPreviewFigures));
  getElement("cameras").replaceChildren(...figures);
  getElement("live-status").textContent = cameras.length === 0 ? NO_CAPTURE_MESSAGE : "";
}

/**
 * @param {CameraPreview} preview
 * @returns {Promise<HTMLElement>[]} The figures of its color and its depth.
 */
function createPreviewFigures(preview) {
  const [colorJpeg, depthJpeg] = preview.images;
  const colorCaption = preview.simulated ? `${preview.camera} (SIMULATED)` : preview.camera;
  const depthCaption = `${Math.round(100 * preview.valid_depth_fraction)}% valid depth`;
  return [decodeFigure(colorJpeg, colorCaption), decodeFigure(depthJpeg, depthCaption)];
}

/**
 * Returns a figure whose image is already decoded, so that inserting it causes no flicker.
 * @param {string} base64Jpeg
 * @param {string} caption
 * @returns {Promise<HTMLElement>}
 */
async function decodeFigure(base64Jpeg, caption) {
  const image = createElement("img", { alt: "", src: `data:image/jpeg;base64,${base64Jpeg}` });
  await image.decode();
  return createFigure(image, caption);
}
