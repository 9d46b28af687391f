// Searches a session's text. Each result links to the call in which the text is new.

import { byId, counted, element, whole } from "./elements.js";
import { fixedOf } from "./history.js";
import { literal, marked, searchField, searchText } from "./widgets.js";

/** @import { Histories } from "./history.js" */

const HITS_SHOWN = 100;
/** How many characters of an excerpt precede the text that was found. */
const LEAD = 20;

/**
 * @param {Page} page
 * @param {Histories} histories
 * @param {(hit: Hit) => void} open
 */
export function startSearch(page, histories, open) {
  /** @type {{ call: number, part: Part }[] | undefined} */
  let arrivals;
  searchField.addEventListener("input", () => {
    const needle = searchText();
    const pattern = literal(needle);
    arrivals ??= arrivalsOf(page, histories);
    const hits = needle ? arrivals.filter(({ part }) => pattern.test(part.text) || pattern.test(part.label)) : [];
    const cut = hits.length > HITS_SHOWN ? `, of which the first ${HITS_SHOWN} are listed` : "";
    byId("found").textContent = needle && `Found in ${counted(hits.length, "part")}${cut}`;
    const rows = hits.slice(0, HITS_SHOWN).map(({ call, part }) => {
      const start = Math.max(part.text.search(pattern) - LEAD, 0);
      const excerpt = element("bdi", "excerpt", ...marked(part.text.slice(start, start + 200), needle));
      const place = element("span", "size", `Call ${whole(call + 1)}`);
      const button = element("button", "", place, element("bdi", "label", part.label), excerpt);
      button.addEventListener("click", () => open({ call, part, needle }));
      return element("li", "", button);
    });
    byId("hits").replaceChildren(...rows);
  });
  searchField.addEventListener("keydown", (event) => {
    if (event.key === "Enter") byId("hits").querySelector("button")?.click();
  });
}

/**
 * Each part, with each call in which the part is new.
 * @param {Page} page
 * @param {Histories} histories
 */
function arrivalsOf(page, histories) {
  const { calls, parts } = page;
  /** @type {Set<number>} */
  const seen = new Set();
  return calls.flatMap(({ reply, isSummary }, call) => {
    // The prompt of a summary only repeats the conversation, and its reply arrives as a message.
    if (isSummary) return [];
    const fixed = fixedOf(page, calls[call]).filter((part) => !seen.has(part));
    for (const part of fixed) seen.add(part);
    const added = histories.changeAt(call).added.filter((part) => call === 0 || part.kind !== "assistant");
    const replies = reply === null ? [] : [parts[reply]];
    return [...fixed.map((part) => parts[part]), ...added, ...replies].map((part) => ({ call, part }));
  });
}
