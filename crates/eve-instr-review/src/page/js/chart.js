// The tokens of each call, stacked by source.

import { drawing, setAttributes, sumOf, whole } from "./elements.js";
import { fixedOf } from "./history.js";

const COLOURS = 8;
const MARGIN = { left: 38, right: 2, top: 36, bottom: 20 };
const WIDEST_BAR = 72;

/**
 * The markers drawn above a call's bar. No call is both failed and denied, so those two share a row.
 * @type {{ name: string, label: string, has: (call: Call) => boolean, shape: string }[]}
 */
export const MARKS = [
  { name: "break", label: "cache break", has: (call) => call.breaks.length > Number(call.isAfterCompaction), shape: "l-4 -7h8z" },
  { name: "compaction", label: "compaction", has: (call) => call.isAfterCompaction, shape: "m0 -8l-4.5 -5l4.5 -5l4.5 5z" },
  { name: "failure", label: "failed call", has: (call) => call.failure !== null, shape: "m-4 -28l8 8m0 -8l-8 8" },
  { name: "denial", label: "denial", has: (call) => call.denials.length > 0, shape: "m-4 -28h8v8h-8z" },
];

export class Chart {
  /** @type {Series[]} */
  series = [];
  /**
   * The index in `series` for each of the page's sources.
   * @type {number[]}
   */
  #seriesOfSource = [];
  /**
   * For each call, the tokens of each series.
   * @type {number[][]}
   */
  #stacks;
  #page;
  #holder;
  #cursor = drawing("rect", { class: "chosen", rx: 2 });
  #chosen = 0;

  /**
   * @param {Page} page
   * @param {HTMLElement} holder
   */
  constructor(page, holder) {
    this.#page = page;
    this.#holder = holder;
    this.#chooseSeries();
    this.#stacks = this.#scaled(this.#stack());
    // The observer also fires once at the start, which draws the chart.
    new ResizeObserver(() => this.#draw()).observe(holder);
  }

  /** @param {number} source */
  classOf(source) {
    return this.series[this.#seriesOfSource[source]]?.className ?? "series-other";
  }

  /** @param {MouseEvent} event */
  callAt(event) {
    const x = event.clientX - this.#holder.getBoundingClientRect().left;
    return Math.floor((x - MARGIN.left) / this.#layout().slot);
  }

  /** @param {number} index */
  mark(index) {
    this.#chosen = index;
    const { middle, bar, floor } = this.#layout();
    const width = bar < 3 ? 0.1 : bar + 5;
    const box = { x: middle(index) - width / 2, width, y: MARGIN.top - 3, height: floor - MARGIN.top + 6 };
    setAttributes(this.#cursor, box);
  }

  /** Gives a colour to each of the largest sources over all calls. Tool schemas count as one source. */
  #chooseSeries() {
    const { calls, messages, parts, sources } = this.#page;
    const names = [...sources];
    for (const part of parts) if (part.kind === "tool") names[part.source] = "tool schemas";

    /** @type {Map<string, number>} */
    const weights = new Map(names.map((name) => [name, 0]));
    const weigh = (/** @type {number} */ index, /** @type {number} */ times) => {
      const name = names[parts[index].source];
      weights.set(name, (weights.get(name) ?? 0) + times * parts[index].tokens);
    };
    const uses = messages.map(() => 0);
    for (const call of calls.filter(({ isSummary }) => !isSummary)) {
      for (const part of fixedOf(this.#page, call)) weigh(part, 1);
      if (call.lastMessage !== null) uses[call.lastMessage] += 1;
    }
    for (let index = messages.length - 1; index >= 0; index -= 1) {
      const [before, part] = messages[index];
      weigh(part, uses[index]);
      if (before !== null) uses[before] += uses[index];
    }

    const used = [...weights].filter(([, weight]) => weight > 0);
    const heaviest = new Set(used.toSorted((a, b) => b[1] - a[1]).slice(0, COLOURS));
    const named = used.filter((entry) => heaviest.has(entry)).map(([name]) => name);
    this.series = named.map((name, index) => ({ name, className: `series-${index}` }));
    if (used.length > named.length) this.series.push({ name: "other", className: "series-other" });
    const other = used.length > named.length ? named.length : -1;
    this.#seriesOfSource = names.map((name) => (named.includes(name) ? named.indexOf(name) : other));
    if (calls.some(({ isSummary }) => isSummary)) {
      this.series.push({ name: "calls for a summary", className: "series-summary" });
    }
  }

  /** Each call's estimated tokens by series. Running totals per message avoid walking every prompt. */
  #stack() {
    const { calls, messages, parts } = this.#page;
    // The last slot counts the sources that only summary calls have.
    const empty = [...this.series.map(() => 0), 0];
    const plus = (/** @type {number[]} */ sizes, /** @type {number[]} */ indexes) => {
      const sum = [...sizes];
      for (const { source, tokens } of indexes.map((index) => parts[index])) {
        const series = this.#seriesOfSource[source];
        sum[series < 0 ? sum.length - 1 : series] += tokens;
      }
      return sum;
    };
    /** @type {number[][]} */
    const upTo = [];
    for (const [before, part] of messages) upTo.push(plus(before === null ? empty : upTo[before], [part]));
    return calls.map((call) => {
      const history = call.lastMessage === null ? empty : upTo[call.lastMessage];
      const sizes = plus(history, fixedOf(this.#page, call));
      if (!call.isSummary) return sizes;
      return empty.with(this.series.length - 1, sumOf(sizes));
    });
  }

  /**
   * Stretches each bar to its call's size, which is the provider's count if there is one.
   * @param {number[][]} stacks
   */
  #scaled(stacks) {
    return stacks.map((sizes, index) => {
      const scale = this.#page.calls[index].tokens / Math.max(sumOf(sizes), 1);
      return sizes.map((size) => size * scale);
    });
  }

  #layout() {
    const { clientWidth: width, clientHeight: height } = this.#holder;
    const slot = (width - MARGIN.left - MARGIN.right) / this.#stacks.length;
    const bar = slot < 5 ? slot : Math.min(slot * 0.78, WIDEST_BAR);
    const middle = (/** @type {number} */ index) => MARGIN.left + (index + 0.5) * slot;
    return { width, height, slot, bar, middle, floor: height - MARGIN.bottom };
  }

  #draw() {
    const { calls } = this.#page;
    const { width, height, slot, bar, middle, floor } = this.#layout();
    const largest = this.#stacks.reduce((most, sizes) => Math.max(most, sumOf(sizes)), 1);
    // Omit a context window far above every bar, since fitting it on the axis would flatten the bars.
    const limits = calls.map(({ window }) => (window !== null && window < 1.5 * largest ? window : 0));
    const top = limits.reduce((a, b) => Math.max(a, b), largest);
    const y = (/** @type {number} */ tokens) => floor - (tokens / top) * (floor - MARGIN.top);
    const svg = drawing("svg", { width, height, "aria-hidden": "true" });

    const short = new Intl.NumberFormat("en", { notation: "compact" });
    for (let tokens = 0; tokens <= top; tokens += roundStep(top / 5)) {
      const place = { x: MARGIN.left - 8, y: y(tokens) + 4, "text-anchor": "end" };
      const line = drawing("path", { class: "grid", d: `M${MARGIN.left} ${y(tokens)}H${width}` });
      svg.append(line, drawing("text", place, short.format(tokens)));
    }
    const every = roundStep(64 / Math.max(slot, 0.0001));
    for (let number = every; number <= calls.length; number += every) {
      const anchor = middle(number - 1) > width - 16 && slot < 24 ? "end" : "middle";
      const place = { x: middle(number - 1), y: height - 2, "text-anchor": anchor };
      svg.append(drawing("text", place, whole(number)));
    }

    const below = calls.map(() => 0);
    for (const [series, { className }] of this.series.entries()) {
      const boxes = this.#stacks.map((sizes, index) => {
        const from = y(below[index]);
        below[index] += sizes[series];
        return `M${middle(index) - bar / 2} ${from}h${bar}V${y(below[index])}h${-bar}z`;
      });
      // Bars that touch would show seams where their edges are smoothed.
      const edges = slot < 5 ? "crispEdges" : "auto";
      svg.append(drawing("path", { class: `area ${className}`, "shape-rendering": edges, d: boxes.join("") }));
    }
    const steps = limits.map((limit, index) => {
      const start = limit === limits[index - 1] ? "" : `M${middle(index) - slot / 2} ${y(limit)}`;
      return limit > 0 ? `${start}h${slot}` : "";
    });
    const first = limits.findIndex((limit) => limit > 0);
    if (first >= 0) {
      const place = { x: Math.min(middle(first) - slot / 2 + 4, width - 48), y: y(limits[first]) + 13 };
      svg.append(drawing("path", { class: "limit", d: steps.join("") }), drawing("text", place, "window"));
    }

    for (const { name, has, shape } of MARKS) {
      const shapes = calls.map((call, index) => (has(call) ? `M${middle(index)} ${MARGIN.top - 7}${shape}` : ""));
      svg.append(drawing("path", { class: name, d: shapes.join("") }));
    }
    svg.append(this.#cursor);
    this.#holder.replaceChildren(svg);
    this.mark(this.#chosen);
  }
}

/**
 * Rounds `least` up to the next of 1, 2, 5, 10, 20 and so on.
 * @param {number} least
 */
function roundStep(least) {
  const power = 10 ** Math.floor(Math.log10(Math.max(least, 1)));
  return power * ([1, 2, 5].find((factor) => factor * power >= least) ?? 10);
}
