// HTTP requests and DOM helpers. Strings are inserted only as text nodes, never as HTML.

/** @typedef {[width: number, height: number]} Size A frame's size in pixels. */
/** @typedef {"labeled" | "unlabeled" | "draft" | "queued" | "excluded"} FrameState */
/** @typedef {Record<string, string> | URLSearchParams} Query */

const MESSAGE_DURATION_MS = 4000;

/** @type {number | undefined} */
let messageTimer;

/**
 * Returns the URL of `route`. It is relative, so that it keeps the token in the page's path.
 * @param {string} route
 * @param {Query} query
 * @returns {string}
 */
export function buildUrl(route, query) {
  return `${route}?${new URLSearchParams(query)}`;
}

/**
 * Sends a request to the server.
 * @param {string} route
 * @param {Query} [query]
 * @param {"GET" | "POST"} [method]
 * @returns {Promise<Response>}
 * @throws {Error} If the server is unreachable, or responds with an error status.
 */
export async function sendRequest(route, query = {}, method = "GET") {
  const response = await fetch(buildUrl(route, query), { method }).catch((cause) => {
    throw new Error("The server has stopped.", { cause });
  });
  if (!response.ok) {
    throw new Error(await response.text());
  }
  return response;
}

/**
 * Returns the element of index.html with that id.
 * @param {string} id
 * @returns {HTMLElement}
 * @throws {Error} If there is none.
 */
export function getElement(id) {
  const element = document.getElementById(id);
  if (element === null) {
    throw new Error(`The page has no element with id "${id}".`);
  }
  return element;
}

/**
 * @template {keyof HTMLElementTagNameMap} TagName
 * @param {TagName} tagName
 * @param {Partial<HTMLElementTagNameMap[TagName]>} properties
 * @param {...(Node | string)} children
 * @returns {HTMLElementTagNameMap[TagName]}
 */
export function createElement(tagName, properties, ...children) {
  const element = Object.assign(document.createElement(tagName), properties);
  element.append(...children);
  return element;
}

/**
 * Returns an image that loads when it is scrolled into view.
 * @param {string} url
 * @returns {HTMLImageElement}
 */
export function createLazyImage(url) {
  return createElement("img", { loading: "lazy", alt: "", src: url });
}

/**
 * @param {HTMLImageElement} image
 * @param {string} caption
 * @returns {HTMLElement}
 */
export function createFigure(image, caption) {
  return createElement("figure", {}, image, createElement("figcaption", {}, caption));
}

/**
 * Shows `text` in the status box for `MESSAGE_DURATION_MS`.
 * @param {string} text
 */
export function showMessage(text) {
  const message = getElement("message");
  message.textContent = text;
  message.hidden = false;
  clearTimeout(messageTimer);
  messageTimer = setTimeout(() => {
    message.hidden = true;
  }, MESSAGE_DURATION_MS);
}

/**
 * Shows one screen, and hides the others.
 * @param {"grid" | "frame" | "live"} screenId
 */
export function showScreen(screenId) {
  for (const screen of document.querySelectorAll("main")) {
    screen.hidden = screen.id !== screenId;
  }
  getElement("filters").hidden = screenId !== "grid";
}
