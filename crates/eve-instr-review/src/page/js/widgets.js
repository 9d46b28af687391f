// The pieces that all pages are made of.

import { byId, element, percent, whole } from "./elements.js";

export const searchField = /** @type {HTMLInputElement} */ (byId("search"));

export function searchText() {
  return searchField.value.trim();
}

/**
 * Sets the page's title, and fills the header's list of figures. Empty figures are left out.
 * @param {string} title
 * @param {Record<string, string | false | null>} figures
 */
export function showHeader(title, figures) {
  document.title = `${title} · eve-instr`;
  for (const [name, figure] of Object.entries(figures)) {
    if (figure) byId("totals").append(element("div", "", element("dt", "", name), element("dd", "", figure)));
  }
}

/** @param {Usage} usage */
export function tokenFigures({ input, output, cache_read: cached }) {
  return {
    "Tokens in": whole(input),
    Cached: cached !== undefined && percent(cached / Math.max(input, 1)),
    "Tokens out": whole(output),
  };
}

/** @param {string[]} notes */
export function showNotes(notes) {
  byId("notes").append(...notes.map((note) => element("li", "", note)));
}

/**
 * @param {string} title
 * @param {string} remark
 */
export function heading(title, remark) {
  return element("div", "heading", element("h3", "", title), element("p", "", remark));
}

/**
 * @param {string} title
 * @param {string} text
 */
export function warning(title, text) {
  return element("p", "alert", element("strong", "", title), text);
}

/**
 * @param {string} address What follows `#`.
 * @param {string} text
 */
export function linkTo(address, text) {
  return Object.assign(element("a", "", element("bdi", "", text)), { href: `#${address}` });
}

/**
 * The value of `name` in the URL's fragment, such as "3" in `#call-3`. State kept there survives a copied
 * link, a reload and Back. `hashchange` fires when the user changes the fragment.
 * @param {string} name
 */
export function addressed(name) {
  return location.hash.startsWith(`#${name}-`) ? location.hash.slice(name.length + 2) : undefined;
}

/** @param {string} address What follows `#` in the link of the tab that is shown. */
export function markTab(address) {
  for (const tab of document.querySelectorAll(".tabs a")) tab.ariaCurrent = String(tab.matches(`[href="#${address}"]`));
}

/** @param {number} share */
export function meter(share) {
  const filled = element("span", "");
  filled.style.width = `${share * 100}%`;
  return element("div", "meter", filled);
}

/**
 * A line that unfolds to show `body`.
 * @param {string} className
 * @param {{ kind: string, label: string, excerpt?: string, remark: string }} line
 * @param {HTMLElement} body
 * @param {boolean} open
 */
export function foldOf(className, { kind, label, excerpt = "", remark }, body, open) {
  const cells = [element("span", "kind", kind), element("bdi", "label", label)];
  const summary = element("summary", "", ...cells, element("bdi", "excerpt", excerpt), element("span", "size", remark));
  return Object.assign(element("details", `part ${className}`, summary, body), { open });
}

/**
 * @param {Change} change
 * @param {boolean} isOpen
 */
export function changeOf({ kind, source, verb, lines }, isOpen) {
  const diff = element("pre", "diff");
  for (const { mark, spans } of lines) {
    const words = spans.map(({ text, differs }) => (differs ? element("mark", "", text) : text));
    diff.append(element("span", mark, ...words));
  }
  return foldOf("series-other", { kind, label: source, remark: verb }, diff, isOpen);
}

/**
 * A pattern for `needle` as plain text, in any letter case.
 * @param {string} needle
 */
export function literal(needle) {
  return new RegExp(`(${needle.replaceAll(/[\\^$.*+?()[\]{}|]/g, "\\$&")})`, "iu");
}

/**
 * Splits `text` into nodes, with the first 200 matches of `needle` wrapped in `<mark>`.
 * @param {string} text
 * @param {string} needle
 */
export function marked(text, needle) {
  const MOST_PIECES = 400;
  const pieces = needle ? text.split(literal(needle)) : [text];
  const first = pieces.slice(0, MOST_PIECES).map((piece, index) => (index % 2 ? element("mark", "", piece) : piece));
  return [...first, pieces.slice(MOST_PIECES).join("")];
}
