// One call: what changed, its reply, its prompt and what fills its window.

import { byId, counted, element, percent, whole } from "./elements.js";

/** @import { Chart } from "./chart.js" */

/** A long list shows this many of its last parts, and more on request. */
const PARTS_AT_ONCE = 60;
/** Longer text stays folded until it is asked for. */
const OPEN_CHARACTERS = 1200;

export class CallView {
  #page;
  #chart;

  /**
   * @param {Page} page
   * @param {Chart} chart
   */
  constructor(page, chart) {
    this.#page = page;
    this.#chart = chart;
  }

  /** @param {number} index */
  show(index) {
    const { calls, lists, parts } = this.#page;
    const call = calls[index];
    const fixed = [...lists[call.tools], ...lists[call.system]].map((part) => parts[part]);
    const history = this.#history(call);
    byId("changes").replaceChildren(...this.#changes(call, history));
    byId("reply").replaceChildren(...this.#reply(call));
    byId("window").replaceChildren(...this.#window(call, [...fixed, ...history]));
    byId("prompt").replaceChildren(
      heading("Prompt", "in the order in which the model reads it"),
      element("div", "", ...fixed.map((part) => this.#part(part, false))),
      this.#lastOf(history, false),
    );
  }

  /** @param {Call} call */
  #history(call) {
    const history = [];
    for (let index = call.lastMessage; index !== null; index = this.#page.messages[index][0]) {
      history.push(this.#page.parts[this.#page.messages[index][1]]);
    }
    return history.toReversed();
  }

  /**
   * @param {Call} call
   * @param {Part[]} history
   */
  #changes(call, history) {
    let summary = call.isSummary ? "a summary is asked for apart from the conversation" : "the first call";
    if (call.prefixKept !== null) summary = `${percent(call.prefixKept)} of the previous prompt is kept`;
    return [
      heading("What changed", summary),
      ...call.breaks.map(([cause, advice]) => warning(`Cache broken by ${cause}`, advice)),
      element("div", "", ...call.changes.map(changeOf)),
      this.#lastOf(history.slice(call.sharedMessages), true),
    ].filter((shown) => shown.childNodes.length > 0);
  }

  /** @param {Call} call */
  #reply(call) {
    const shown = [heading("Reply", call.usage ? counted(call.usage.output, "token") : "")];
    if (call.failure !== null) return [...shown, warning("The call failed", call.failure)];
    if (call.reply === null) return [...shown, element("p", "note", "None was stored.")];
    return [...shown, element("pre", "", this.#page.parts[call.reply].text)];
  }

  /**
   * @param {Call} call
   * @param {Part[]} parts
   */
  #window(call, parts) {
    /** @type {Map<number, number>} */
    const sizes = new Map();
    for (const { source, tokens } of parts) sizes.set(source, (sizes.get(source) ?? 0) + tokens);
    const estimate = parts.reduce((sum, part) => sum + part.tokens, 0);
    const shares = [...sizes]
      .toSorted((a, b) => b[1] - a[1])
      .map(([source, tokens]) => {
        const size = element("span", "size", `${whole(tokens)} · ${percent(tokens / estimate)}`);
        const name = element("bdi", "", this.#page.sources[source]);
        return element("li", this.#chart.classOf(source), name, size, meter(tokens / estimate));
      });

    const tokens = call.usage?.input ?? estimate;
    const facts = [call.usage ? `${whole(tokens)} counted` : `About ${whole(tokens)}`];
    if (call.usage?.cache_read !== undefined) facts.push(`${whole(call.usage.cache_read)} cached`);
    if (call.window !== null) {
      facts.push(`${whole(Math.max(call.window - tokens, 0))} of ${whole(call.window)} left`);
    }
    return [
      heading("What fills the window", ""),
      element("p", "note", facts.join(" · ")),
      element("ul", "shares", ...shares),
    ];
  }

  /**
   * @param {Part[]} parts
   * @param {boolean} opens
   */
  #lastOf(parts, opens) {
    const list = element("div", "");
    const more = element("button", "");
    let first = parts.length;
    const reveal = () => {
      const end = first;
      first = Math.max(end - PARTS_AT_ONCE, 0);
      const isOpen = (/** @type {Part} */ part) =>
        opens && parts.length < 8 && part.kind !== "assistant" && part.text.length < OPEN_CHARACTERS;
      list.prepend(...parts.slice(first, end).map((part) => this.#part(part, isOpen(part))));
      more.textContent = `Show earlier messages (${whole(first)})`;
      if (first > 0) list.prepend(more);
      else more.remove();
    };
    more.addEventListener("click", () => {
      reveal();
      list.querySelector("summary")?.focus();
    });
    reveal();
    return list;
  }

  /**
   * @param {Part} part
   * @param {boolean} isOpen
   */
  #part({ kind, label, source, tokens, text }, isOpen) {
    const summary = summaryOf(kind, label, text.slice(0, 160), whole(tokens));
    const shown = element("details", `part ${this.#chart.classOf(source)}`, summary, element("pre", "", text));
    shown.open = isOpen;
    return shown;
  }
}

/**
 * @param {string} title
 * @param {string} remark
 */
function heading(title, remark) {
  return element("div", "heading", element("h3", "", title), element("p", "", remark));
}

/**
 * @param {string} title
 * @param {string} text
 */
function warning(title, text) {
  return element("p", "alert", element("strong", "", title), text);
}

/** @param {number} share */
function meter(share) {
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
function summaryOf(kind, label, excerpt, remark) {
  const cells = [element("span", "kind", kind), element("bdi", "label", label)];
  return element("summary", "", ...cells, element("bdi", "excerpt", excerpt), element("span", "size", remark));
}

/** @param {Change} change */
function changeOf({ kind, source, verb, lines }) {
  const diff = element("pre", "diff");
  for (const { mark, spans } of lines) {
    const words = spans.map(({ text, differs }) => (differs ? element("mark", "", text) : text));
    diff.append(element("span", mark, ...words));
  }
  const shown = element("details", "part series-other", summaryOf(kind, source, "", verb), diff);
  shown.open = true;
  return shown;
}
