// The screen of one frame: its images, its findings, the other cameras and each run's errors.

import {
  buildUrl,
  createElement,
  createFigure,
  createLazyImage,
  getElement,
  sendRequest,
} from "./client.js";

/** @import { FrameState, Size } from "./client.js" */

/** @typedef {{ kind: string, evidence: string, next_step: string }} Finding */

/**
 * The response of the routes "frame" and "edit".
 * @typedef {object} FrameDetails
 * @property {string} id
 * @property {string} name
 * @property {string} source
 * @property {string | null} camera
 * @property {string | null} split
 * @property {number | null} timestamp Unix time in seconds.
 * @property {string | null} mask_origin
 * @property {boolean} simulated
 * @property {FrameState} state
 * @property {string[]} tags
 * @property {Finding[]} findings
 * @property {[camera: string, frameId: string][]} simultaneous_frames
 * @property {[runName: string, miou: number | null][]} runs
 */

const PREDICTION_DELAY_MS = 300;
const MILLISECONDS_PER_SECOND = 1000;
const IS_LITTLE_ENDIAN = true;

/** Shows one frame at a time, with its depth at the pointer. */
export class FrameView {
  /** @type {string | null} */
  frameId = null;

  /** @type {Size} */
  frameSize = [640, 480];

  #images = getElement("frame-images").querySelectorAll("img");

  /**
   * The frame's depth as uint16 millimeters. It is requested when the pointer first needs it.
   * @type {Promise<ArrayBuffer> | null}
   */
  #depthRequest = null;

  /**
   * The pointer's position, as fractions of the image's width and height.
   * @type {{ x: number, y: number } | null}
   */
  #pointer = null;

  /** @type {number | undefined} */
  #predictionTimer;

  constructor() {
    for (const image of this.#images) {
      image.addEventListener("mousemove", ({ offsetX, offsetY }) => {
        this.#pointer = { x: offsetX / image.clientWidth, y: offsetY / image.clientHeight };
        this.#updateDepthValue();
      });
      image.addEventListener("mouseleave", () => {
        this.#pointer = null;
        this.#updateDepthValue();
      });
    }
  }

  /**
   * Loads and shows a frame, unless another is requested before the response arrives.
   * @param {string} id
   */
  async showFrame(id) {
    this.frameId = id;
    this.#depthRequest = null;
    clearTimeout(this.#predictionTimer);
    // A new URL makes the browser reload an image whose mask has been edited.
    const version = String(Date.now());
    for (const image of this.#images) {
      image.src = buildUrl("image", { id, kind: image.dataset.kind ?? "", version });
    }
    const response = await sendRequest("frame", { id });
    /** @type {FrameDetails} */
    const frame = await response.json();
    if (this.frameId !== id) {
      return;
    }
    this.#renderDetails(frame);
    this.#updateDepthValue();
    // Inference is slow, so it is requested only after the user has stopped navigating.
    this.#predictionTimer = setTimeout(
      () => appendPredictions(frame, version),
      PREDICTION_DELAY_MS,
    );
  }

  /** @param {FrameDetails} frame */
  #renderDetails(frame) {
    getElement("title").textContent = frame.id;
    const stateBadge = getElement("state");
    stateBadge.textContent = frame.state;
    stateBadge.dataset.state = frame.state;
    getElement("metadata").textContent = formatMetadata(frame);
    getElement("findings").replaceChildren(...frame.findings.map(createFindingParagraph));

    const cameraFigures = frame.simultaneous_frames.map(([camera, id]) => {
      const image = createLazyImage(buildUrl("image", { id, kind: "mask" }));
      return createFigure(image, `${camera}, at the same time`);
    });
    const relatedImages = getElement("related-images");
    relatedImages.style.setProperty("--aspect-ratio", this.frameSize.join("/"));
    relatedImages.replaceChildren(...cameraFigures);
  }

  async #updateDepthValue() {
    const label = getElement("depth-value");
    const id = this.frameId;
    if (this.#pointer === null || id === null) {
      label.replaceChildren();
      return;
    }
    this.#depthRequest ??= fetchRawDepth(id);
    const depth = new DataView(await this.#depthRequest);
    if (this.#pointer === null || this.frameId !== id) {
      return;
    }
    const [width, height] = this.frameSize;
    const x = computePixelIndex(this.#pointer.x, width);
    const y = computePixelIndex(this.#pointer.y, height);
    const byteOffset = Uint16Array.BYTES_PER_ELEMENT * (y * width + x);
    const depthMm = depth.getUint16(byteOffset, IS_LITTLE_ENDIAN);
    const depthText = depthMm === 0 ? "invalid depth" : `${depthMm} mm`;
    label.textContent = `(${x}, ${y}): ${depthText}`;
  }
}

/**
 * @param {string} id
 * @returns {Promise<ArrayBuffer>}
 */
async function fetchRawDepth(id) {
  const response = await sendRequest("image", { id, kind: "raw-depth" });
  return response.arrayBuffer();
}

/**
 * Returns the index of the pixel at `fraction` of an axis, clamped to `pixelCount`.
 * @param {number} fraction
 * @param {number} pixelCount
 * @returns {number}
 */
function computePixelIndex(fraction, pixelCount) {
  return Math.max(Math.min(Math.floor(fraction * pixelCount), pixelCount - 1), 0);
}

/**
 * @param {FrameDetails} frame
 * @returns {string}
 */
function formatMetadata(frame) {
  const date =
    frame.timestamp === null ? null : new Date(MILLISECONDS_PER_SECOND * frame.timestamp);
  const fields = [
    frame.simulated ? "SIMULATED" : null,
    frame.name === frame.id ? null : frame.name,
    frame.source,
    frame.camera,
    date?.toLocaleString(),
    frame.split,
    frame.mask_origin ? `mask: ${frame.mask_origin}` : null,
    ...frame.tags,
  ];
  return fields.filter(Boolean).join(" · ");
}

/**
 * @param {Finding} finding
 * @returns {HTMLParagraphElement}
 */
function createFindingParagraph(finding) {
  const kind = createElement("b", {}, `${finding.kind}: `);
  return createElement("p", {}, kind, `${finding.evidence} Next: ${finding.next_step}`);
}

/**
 * Appends an image of each run's errors on `frame`.
 * @param {FrameDetails} frame
 * @param {string} version A value that makes the URLs unique.
 */
function appendPredictions(frame, version) {
  for (const [run, miou] of frame.runs) {
    const image = createLazyImage(buildUrl("image", { id: frame.id, run, version }));
    const caption = miou === null ? run : `${run}: mIoU ${miou}`;
    getElement("related-images").append(createFigure(image, caption));
  }
}
