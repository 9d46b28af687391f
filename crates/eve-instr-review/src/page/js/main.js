// Starts the page, and keeps its parts on one call.

import { CallView } from "./call.js";
import { Chart } from "./chart.js";
import { byId, element, percent, whole } from "./elements.js";

/** @param {Page} page */
function showTotals({ session, totals, calls }) {
  const { input, output, cache_read: cached } = totals.usage;
  const isCounted = totals.uncounted < totals.calls;
  const figures = {
    Calls: whole(calls.length),
    "Copied, not counted": totals.copied > 0 && whole(totals.copied),
    Turns: whole(calls.at(-1)?.turn ?? 0),
    "Tokens in": isCounted && whole(input),
    Cached: cached !== undefined && percent(cached / Math.max(input, 1)),
    "Tokens out": isCounted && whole(output),
    "Cache breaks": whole(calls.filter((call) => call.breaks.length > 0).length),
  };
  for (const [name, figure] of Object.entries(figures)) {
    if (figure) byId("totals").append(element("div", "", element("dt", "", name), element("dd", "", figure)));
  }
  byId("session").textContent = session;
  document.title = `Session ${session} · eve-instr`;
}

/**
 * @param {Call} call
 * @param {number} index
 */
function showTitle(call, index) {
  const title = `Call ${whole(index + 1)}${call.isSummary ? ", for a summary" : ""}`;
  const time = new Date(call.at).toLocaleString("en-GB", { dateStyle: "medium", timeStyle: "long" });
  const facts = [`Turn ${whole(call.turn)}`, call.model, time, ...(call.isCopy ? ["copied by a fork"] : [])];
  byId("call-title").textContent = title;
  byId("call-facts").textContent = facts.join(" · ");
  const causes = call.breaks.map(([cause]) => `, cache broken by ${cause}`).join("");
  byId("chart").ariaValueNow = String(index + 1);
  byId("chart").ariaValueText = `${title}, turn ${call.turn}${causes}`;
}

/** @param {Page} page */
function start(page) {
  const { calls } = page;
  const holder = byId("chart");
  const number = /** @type {HTMLInputElement} */ (byId("number"));
  const chart = new Chart(page, holder);
  const view = new CallView(page, chart);
  const breaks = calls.flatMap((call, index) => (call.breaks.length > 0 ? [index] : []));
  let chosen = -1;

  const choose = (/** @type {number} */ wanted) => {
    const index = Math.min(Math.max(Math.round(wanted) || 0, 0), calls.length - 1);
    number.value = String(index + 1);
    if (index === chosen) return;
    chosen = index;
    chart.mark(index);
    view.show(index);
    showTitle(calls[index], index);
    // Unlike `disabled`, this leaves the focus where it is.
    byId("previous").ariaDisabled = String(index === 0);
    byId("next").ariaDisabled = String(index === calls.length - 1);
  };
  const nextBreak = () => breaks.find((index) => index > chosen) ?? breaks[0] ?? chosen;
  const chooseByAddress = () => choose(Number(/^#call-(\d+)$/.exec(location.hash)?.[1] ?? calls.length) - 1);

  byId("legend").append(...chart.series.map(({ name, className }) => element("li", className, name)));
  byId("marks").append(element("span", "break", "cache break"), element("span", "compaction", "compaction"));
  byId("next-break").hidden = breaks.length === 0;
  number.max = holder.ariaValueMax = String(calls.length);

  byId("previous").addEventListener("click", () => choose(chosen - 1));
  byId("next").addEventListener("click", () => choose(chosen + 1));
  byId("next-break").addEventListener("click", () => choose(nextBreak()));
  number.addEventListener("change", () => choose(number.valueAsNumber - 1));
  for (const type of /** @type {const} */ (["pointerdown", "pointermove"])) {
    holder.addEventListener(type, (event) => event.buttons === 1 && choose(chart.callAt(event)));
  }
  addEventListener("hashchange", chooseByAddress);
  addEventListener("keydown", (event) => {
    if (event.target === number || event.altKey || event.ctrlKey || event.metaKey) return;
    const leap = Math.ceil(calls.length / 20);
    const anywhere = { ArrowLeft: chosen - 1, ArrowRight: chosen + 1, b: nextBreak(), B: nextBreak() };
    // Elsewhere these keys scroll.
    const onChart = { ArrowDown: chosen - 1, ArrowUp: chosen + 1, PageDown: chosen - leap, PageUp: chosen + leap };
    /** @type {Record<string, number | undefined>} */
    const targets = event.target === holder ? { ...anywhere, ...onChart, Home: 0, End: calls.length } : anywhere;
    const target = targets[event.key];
    if (target === undefined) return;
    event.preventDefault();
    choose(target);
  });
  chooseByAddress();
}

/** @type {Page} */
const shownPage = JSON.parse(byId("data").textContent);
showTotals(shownPage);
if (shownPage.calls.length > 0) {
  start(shownPage);
} else {
  document.querySelector("main")?.replaceChildren(element("p", "card", "This session has made no model call."));
}
