// One call: what changed, its reply, its prompt and what fills its window.

import { byId, counted, element, percent, sumOf, whole } from "./elements.js";
import { fixedOf } from "./history.js";
import { changeOf, foldOf, heading, marked, meter, warning } from "./widgets.js";

/** @import { Chart } from "./chart.js" */
/** @import { Histories } from "./history.js" */

/** How many parts of a long list are shown at first, from its end, and how many each click adds. */
const PARTS_AT_ONCE = 60;
/** A part with at least this many characters starts collapsed. */
const OPEN_CHARACTERS = 1200;

export class CallView {
  #page;
  #chart;
  #histories;
  /**
   * The search result that is being shown.
   * @type {Hit | undefined}
   */
  #hit;

  /**
   * @param {Page} page
   * @param {Chart} chart
   * @param {Histories} histories
   */
  constructor(page, chart, histories) {
    this.#page = page;
    this.#chart = chart;
    this.#histories = histories;
  }

  /**
   * @param {number} index
   * @param {Hit} [hit]
   */
  show(index, hit) {
    this.#hit = hit;
    const { calls, parts } = this.#page;
    const call = calls[index];
    const fixed = fixedOf(this.#page, call).map((part) => parts[part]);
    const history = this.#histories.of(call);
    byId("changes").replaceChildren(...this.#changes(index));
    byId("reply").replaceChildren(...this.#reply(call));
    byId("window").replaceChildren(...this.#window(index, [...fixed, ...history]));
    byId("prompt").replaceChildren(
      heading("Prompt", "in the order in which the model reads it"),
      element("div", "", ...fixed.map((part) => this.#part(part, false))),
      this.#lastOf(history, (part) => this.#part(part, false)),
    );
  }

  /** @param {number} index */
  #changes(index) {
    const call = this.#page.calls[index];
    const { added, removed, lost } = this.#histories.changeAt(index);
    let summary = call.isSummary ? "a summary is asked for apart from the conversation" : "the first call";
    if (call.prefixKept !== null) summary = `${percent(call.prefixKept)} of the previous prompt is kept`;
    const opens = (/** @type {Part} */ part) =>
      added.length < 8 && part.kind !== "assistant" && part.text.length < OPEN_CHARACTERS;
    const line = { kind: "history", label: counted(removed.length, "message"), remark: "removed" };
    const gone = foldOf("series-other", line, this.#lastOf(removed, (part) => this.#removedPart(part)), removed.length < 8);
    return [
      heading("What changed", summary),
      ...call.breaks.map(([cause, advice]) => warning(`Cache broken by ${cause}`, advice)),
      ...lost.map(({ label, text }) => warning(`${label} has left the prompt`, shortened(text))),
      element("div", "", ...call.changes.map((change) => changeOf(change, true)), ...(removed.length > 0 ? [gone] : [])),
      this.#lastOf(added, (part) => this.#part(part, opens(part))),
    ].filter((shown) => shown.childNodes.length > 0);
  }

  /** @param {Call} call */
  #reply(call) {
    const shown = [heading("Reply", call.usage ? counted(call.usage.output, "token") : "")];
    if (call.failure !== null) return [...shown, warning("The call failed", call.failure)];
    if (call.reply === null) return [...shown, element("p", "note", "None was stored.")];
    const denials = call.denials.map(([title, reason]) => warning(title, reason));
    return [...shown, this.#text(this.#page.parts[call.reply]), ...denials];
  }

  /**
   * @param {number} index
   * @param {Part[]} parts
   */
  #window(index, parts) {
    const call = this.#page.calls[index];
    const total = call.tokens;
    const estimate = Math.max(sumOf(parts.map((part) => part.tokens)), 1);
    /** @type {Map<number, number>} */
    const sizes = new Map();
    for (const { source, tokens } of parts) sizes.set(source, (sizes.get(source) ?? 0) + tokens);
    const shares = [...sizes]
      .toSorted((a, b) => b[1] - a[1])
      .map(([source, tokens]) => {
        const size = element("span", "size", `~${whole(tokens)} · ${percent(tokens / estimate)}`);
        const name = element("bdi", "", this.#page.sources[source]);
        return element("li", this.#chart.classOf(source), name, size, meter(tokens / estimate));
      });

    const facts = [call.usage ? `${whole(total)} counted` : `About ${whole(total)}`];
    if (call.usage?.cache_read !== undefined) facts.push(`${whole(call.usage.cache_read)} cached`);
    if (call.window !== null) {
      facts.push(`${whole(Math.max(call.window - total, 0))} of ${whole(call.window)} left`);
    }
    return [
      heading("What fills the window", call.window === null ? "" : `${percent(total / call.window)} full`),
      element("p", "note", facts.join(" · ")),
      element("ul", "shares", ...shares),
    ];
  }

  /**
   * @param {Part[]} parts
   * @param {(part: Part) => HTMLElement} show
   */
  #lastOf(parts, show) {
    const list = element("div", "");
    const more = element("button", "");
    let first = parts.length;
    const revealFrom = (/** @type {number} */ start) => {
      list.prepend(...parts.slice(Math.max(start, 0), first).map(show));
      first = Math.max(start, 0);
      more.textContent = `Show earlier messages (${whole(first)})`;
      if (first > 0) list.prepend(more);
      else more.remove();
    };
    more.addEventListener("click", () => {
      revealFrom(first - PARTS_AT_ONCE);
      list.querySelector("summary")?.focus();
    });
    const sought = this.#hit ? parts.lastIndexOf(this.#hit.part) : -1;
    revealFrom(Math.min(first - PARTS_AT_ONCE, sought < 0 ? first : sought));
    return list;
  }

  /**
   * @param {Part} part
   * @param {boolean} isOpen
   */
  #part(part, isOpen) {
    const line = { ...part, excerpt: shortened(part.text), remark: whole(part.tokens) };
    return foldOf(this.#chart.classOf(part.source), line, this.#text(part), isOpen || part === this.#hit?.part);
  }

  /** @param {Part} part */
  #removedPart({ kind, label, source, text }) {
    const line = { kind, label, excerpt: shortened(text), remark: "removed" };
    return foldOf(`removed ${this.#chart.classOf(source)}`, line, element("pre", "", text), false);
  }

  /** @param {Part} part */
  #text(part) {
    if (part !== this.#hit?.part) return element("pre", "", part.text);
    return element("pre", "hit", ...marked(part.text, this.#hit.needle));
  }
}

/** @param {string} text */
function shortened(text) {
  return text.length > 160 ? `${text.slice(0, 160)}…` : text;
}
