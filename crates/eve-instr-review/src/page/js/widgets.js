// The pieces that all pages are made of.

import { byId, element } from "./elements.js";

/**
 * Fills the header's list of figures. Those without text are left out.
 * @param {Record<string, string | false | null>} figures
 */
export function showFigures(figures) {
  for (const [name, figure] of Object.entries(figures)) {
    if (figure) byId("totals").append(element("div", "", element("dt", "", name), element("dd", "", figure)));
  }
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

/** @param {number} share */
export function meter(share) {
  const filled = element("span", "");
  filled.style.width = `${share * 100}%`;
  return element("div", "meter", filled);
}

/**
 * @param {string} kind
 * @param {string} label
 * @param {string} excerpt
 * @param {string} remark
 */
export function summaryOf(kind, label, excerpt, remark) {
  const cells = [element("span", "kind", kind), element("bdi", "label", label)];
  return element("summary", "", ...cells, element("bdi", "excerpt", excerpt), element("span", "size", remark));
}

/** @param {Change} change */
export function changeOf({ kind, source, verb, lines }) {
  const diff = element("pre", "diff");
  for (const { mark, spans } of lines) {
    const words = spans.map(({ text, differs }) => (differs ? element("mark", "", text) : text));
    diff.append(element("span", mark, ...words));
  }
  const shown = element("details", "part series-other", summaryOf(kind, source, "", verb), diff);
  shown.open = true;
  return shown;
}

/**
 * A pattern for `needle` as plain text, in any letter case.
 * @param {string} needle
 */
export function literal(needle) {
  return new RegExp(`(${needle.replaceAll(/[\\^$.*+?()[\]{}|]/g, "\\$&")})`, "iu");
}

/**
 * `text`, with a mark on each of the first places that hold `needle`.
 * @param {string} text
 * @param {string} needle
 */
export function marked(text, needle) {
  const MOST_PIECES = 400;
  const pieces = needle ? text.split(literal(needle)) : [text];
  const first = pieces.slice(0, MOST_PIECES).map((piece, index) => (index % 2 ? element("mark", "", piece) : piece));
  return [...first, pieces.slice(MOST_PIECES).join("")];
}
