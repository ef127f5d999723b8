// A virtualized grid: only visible rows have elements, so its cost is independent of its length.

import { buildUrl, createElement, getElement } from "./client.js";

/** @import { FrameState, Size } from "./client.js" */

/**
 * A frame as the route "frames" encodes it.
 * @typedef {[
 *   id: string,
 *   split: string | null,
 *   state: FrameState,
 *   miou: number | null,
 *   findingKind: string | null,
 * ]} FrameRow
 */

/**
 * @typedef {object} FrameSummary
 * @property {string} id
 * @property {string | null} split
 * @property {FrameState} state
 * @property {number | null} miou The selected run's score, in percent.
 * @property {string | null} findingKind The kind of its most harmful finding.
 */

const MIN_TILE_WIDTH_PX = 200;
const TILE_GAP_PX = 8;
const CAPTION_HEIGHT_PX = 22;
// A tile that is scrolled into view is placed this far down the viewport.
const SCROLL_TARGET_FRACTION = 1 / 3;

/** Shows a tile for each frame. */
export class Grid {
  /** @type {FrameSummary[]} */
  frames = [];

  #viewport = getElement("grid");
  #container = getElement("tiles");
  #heightToWidthRatio = 3 / 4;
  #onSelect;

  /** @type {Map<number, HTMLButtonElement>} */
  #tilesByIndex = new Map();

  /** @param {(index: number) => void} onSelect Receives the index of a tile that is clicked. */
  constructor(onSelect) {
    this.#onSelect = onSelect;
    this.#viewport.addEventListener("scroll", () => this.#renderVisibleTiles());
    window.addEventListener("resize", () => this.rebuildTiles());
  }

  /**
   * Replaces the frames, and scrolls to the top.
   * @param {FrameRow[]} rows
   * @param {Size} frameSize
   */
  setFrames(rows, [width, height]) {
    this.frames = rows.map(([id, split, state, miou, findingKind]) => ({
      id,
      split,
      state,
      miou,
      findingKind,
    }));
    this.#heightToWidthRatio = height / width;
    this.#viewport.scrollTop = 0;
    this.rebuildTiles();
  }

  /**
   * Discards all tiles, and creates the visible ones again.
   * @param {number} [scrollTargetIndex] The index of a frame to scroll into view.
   */
  rebuildTiles(scrollTargetIndex) {
    this.#tilesByIndex.clear();
    this.#container.replaceChildren();
    this.#renderVisibleTiles(scrollTargetIndex);
  }

  /** @param {number} [scrollTargetIndex] */
  #renderVisibleTiles(scrollTargetIndex) {
    const viewport = this.#viewport;
    if (viewport.hidden) {
      return;
    }
    const availableWidth = this.#container.clientWidth + TILE_GAP_PX;
    const columnCount = Math.max(Math.floor(availableWidth / (MIN_TILE_WIDTH_PX + TILE_GAP_PX)), 1);
    const columnWidth = availableWidth / columnCount;
    const tileWidth = columnWidth - TILE_GAP_PX;
    const rowHeight = tileWidth * this.#heightToWidthRatio + CAPTION_HEIGHT_PX + TILE_GAP_PX;
    this.#container.style.height = `${Math.ceil(this.frames.length / columnCount) * rowHeight}px`;
    if (scrollTargetIndex !== undefined) {
      const rowTop = Math.floor(scrollTargetIndex / columnCount) * rowHeight;
      viewport.scrollTop = rowTop - viewport.clientHeight * SCROLL_TARGET_FRACTION;
    }

    const viewportBottom = viewport.scrollTop + viewport.clientHeight;
    const startIndex = Math.floor(viewport.scrollTop / rowHeight) * columnCount;
    const endIndex = Math.ceil(viewportBottom / rowHeight) * columnCount;
    this.#removeTilesOutside(startIndex, endIndex);
    for (let index = startIndex; index < Math.min(endIndex, this.frames.length); index++) {
      if (this.#tilesByIndex.has(index)) {
        continue;
      }
      const tile = createTile(this.frames[index]);
      tile.addEventListener("click", () => this.#onSelect(index));
      tile.style.width = `${tileWidth}px`;
      tile.style.left = `${(index % columnCount) * columnWidth}px`;
      tile.style.top = `${Math.floor(index / columnCount) * rowHeight}px`;
      this.#tilesByIndex.set(index, tile);
      this.#container.append(tile);
    }
  }

  /**
   * @param {number} startIndex The first index to keep.
   * @param {number} endIndex The index after the last one to keep.
   */
  #removeTilesOutside(startIndex, endIndex) {
    for (const [index, tile] of this.#tilesByIndex) {
      if (index < startIndex || index >= endIndex) {
        tile.querySelector("img")?.removeAttribute("src"); // Cancels a pending request.
        tile.remove();
        this.#tilesByIndex.delete(index);
      }
    }
  }
}

/**
 * @param {FrameSummary} frame
 * @returns {HTMLButtonElement}
 */
function createTile(frame) {
  const { id, state } = frame;
  const tile = createElement(
    "button",
    { className: "tile", title: id },
    // The URL includes the state, so that the browser reloads the image after an edit.
    createElement("img", { alt: "", src: buildUrl("image", { id, kind: "tile", state }) }),
    createElement("div", {}, id),
    createElement("span", { className: "badges" }, ...createBadges(frame)),
  );
  tile.dataset.state = state;
  return tile;
}

/**
 * @param {FrameSummary} frame
 * @returns {HTMLSpanElement[]}
 */
function createBadges({ split, state, miou, findingKind }) {
  const badges = [];
  if (split) {
    badges.push(createElement("span", { className: "badge" }, split));
  }
  if (state !== "labeled") {
    badges.push(createElement("span", { className: "badge" }, state));
  }
  if (miou !== null) {
    badges.push(createElement("span", { className: "badge" }, `mIoU ${miou}`));
  }
  if (findingKind) {
    badges.push(createElement("span", { className: "badge finding" }, findingKind));
  }
  return badges;
}
