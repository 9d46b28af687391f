// The entry point of the session page. Keeps the chart, the controls and the panels on the same call.

import { CallView } from "./call.js";
import { Chart, MARKS } from "./chart.js";
import { byId, element, pageData, whole } from "./elements.js";
import { Histories } from "./history.js";
import { startSearch } from "./search.js";
import { addressed, searchField, showHeader, showNotes, tokenFigures } from "./widgets.js";

/** @param {Page} page */
function showTotals({ session, turns, totals, price, notes, calls }) {
  const isCounted = totals.uncounted < totals.calls;
  showHeader(`Session ${session}`, {
    Calls: whole(totals.calls),
    Turns: whole(turns),
    ...(isCounted && tokenFigures(totals.usage)),
    Cost: price,
    "Cache breaks": whole(calls.filter((call) => call.breaks.length > 0).length),
  });
  byId("session").textContent = session;
  showNotes(notes);
}

/**
 * @param {Call} call
 * @param {number} index
 */
function showTitle(call, index) {
  const title = `Call ${whole(index + 1)}${call.isSummary ? ", for a summary" : ""}`;
  const time = new Date(call.at).toLocaleString("en-GB", { dateStyle: "medium", timeStyle: "long" });
  const facts = [`Turn ${whole(call.turn)}`, call.model, time, call.price, call.isCopy && "copied by a fork"];
  byId("call-title").textContent = title;
  byId("call-facts").textContent = facts.filter(Boolean).join(" · ");
  const causes = call.breaks.map(([cause]) => `cache broken by ${cause}`);
  const troubles = [...causes, ...call.denials.map(([denial]) => denial), ...(call.failure === null ? [] : ["failed"])];
  byId("chart").ariaValueNow = String(index + 1);
  byId("chart").ariaValueText = [title, `turn ${call.turn}`, ...troubles].join(", ");
}

/** Tracks the selected call, and handles the controls, keys, pointer and URL that change it. */
class Chooser {
  #calls;
  #chart;
  #view;
  #chosen = -1;
  #number = /** @type {HTMLInputElement} */ (byId("number"));
  #turn = /** @type {HTMLInputElement} */ (byId("turn"));

  /** @param {Page} page */
  constructor(page) {
    const histories = new Histories(page);
    this.#calls = page.calls;
    this.#chart = new Chart(page, byId("chart"));
    this.#view = new CallView(page, this.#chart, histories);
    byId("legend").append(...this.#chart.series.map(({ name, className }) => element("li", `swatch ${className}`, name)));
    startSearch(page, histories, (hit) => this.#showHit(hit));
  }

  start() {
    this.#listenToControls();
    this.#listenToPointer();
    addEventListener("keydown", (event) => this.#onKey(event));
    // Update the URL on release, so that a held key adds one browser history entry, not one per call.
    addEventListener("keyup", () => this.#keepInAddress());
    addEventListener("hashchange", () => this.#show(this.#addressedCall()));
    this.#show(this.#addressedCall());
  }

  /** The index of the call that the URL names, or of the last call by default. */
  #addressedCall() {
    return this.#clamped(Number(addressed("call") ?? this.#calls.length) - 1);
  }

  /** @param {number} wanted */
  #clamped(wanted) {
    return Math.min(Math.max(Math.round(wanted) || 0, 0), this.#calls.length - 1);
  }

  /** Adds a browser history entry for the selected call, unless the URL already names that call. */
  #keepInAddress() {
    if (this.#chosen !== this.#addressedCall()) history.pushState(null, "", `#call-${this.#chosen + 1}`);
  }

  /** @param {number} wanted */
  #choose(wanted) {
    this.#show(wanted);
    this.#keepInAddress();
  }

  /** @param {number} wanted */
  #show(wanted) {
    const index = this.#clamped(wanted);
    this.#number.value = String(index + 1);
    this.#turn.value = String(this.#calls[index].turn);
    if (index === this.#chosen) return;
    this.#chosen = index;
    this.#chart.mark(index);
    this.#view.show(index);
    showTitle(this.#calls[index], index);
    // Unlike `disabled`, this leaves the focus where it is.
    byId("previous").ariaDisabled = String(index === 0);
    byId("next").ariaDisabled = String(index === this.#calls.length - 1);
  }

  /** @param {Hit} hit */
  #showHit(hit) {
    this.#choose(hit.call);
    this.#view.show(hit.call, hit);
    const text = document.querySelector(".hit");
    (text?.querySelector("mark") ?? text)?.scrollIntoView({ block: "center" });
  }

  #showNextBreak() {
    const broken = this.#calls.flatMap((call, index) => (call.breaks.length > 0 ? [index] : []));
    if (broken.length === 0) return;
    this.#show(broken.find((index) => index > this.#chosen) ?? broken[0]);
    byId("changes").querySelector(".alert")?.scrollIntoView({ block: "nearest" });
  }

  /** Selects the first call of the entered turn. Turns with no call are skipped, forwards or backwards. */
  #chooseTurn() {
    const wanted = this.#turn.valueAsNumber;
    const isBack = wanted < this.#calls[this.#chosen].turn;
    const turn = isBack ? (this.#calls.findLast((call) => call.turn <= wanted)?.turn ?? 0) : wanted;
    const first = this.#calls.findIndex((call) => call.turn >= turn);
    this.#choose(first < 0 ? this.#calls.length : first);
  }

  #listenToControls() {
    this.#number.max = byId("chart").ariaValueMax = String(this.#calls.length);
    this.#turn.max = String(this.#calls.at(-1)?.turn);
    this.#number.addEventListener("change", () => this.#choose(this.#number.valueAsNumber - 1));
    this.#turn.addEventListener("change", () => this.#chooseTurn());
    byId("previous").addEventListener("click", () => this.#choose(this.#chosen - 1));
    byId("next").addEventListener("click", () => this.#choose(this.#chosen + 1));
    byId("next-break").hidden = this.#calls.every((call) => call.breaks.length === 0);
    byId("next-break").addEventListener("click", () => {
      this.#showNextBreak();
      this.#keepInAddress();
    });
  }

  /** A mouse selects calls as it drags. A touch may start a scroll, so it selects only on a tap. */
  #listenToPointer() {
    const holder = byId("chart");
    for (const type of /** @type {const} */ (["pointerdown", "pointermove"])) {
      holder.addEventListener(type, (event) => {
        if (event.pointerType === "mouse" && event.buttons === 1) this.#show(this.#chart.callAt(event));
      });
    }
    holder.addEventListener("click", (event) => this.#choose(this.#chart.callAt(event)));
    addEventListener("pointerup", () => this.#keepInAddress());
  }

  /** @param {KeyboardEvent} event */
  #onKey(event) {
    if (event.target instanceof HTMLInputElement || event.altKey || event.ctrlKey || event.metaKey) return;
    const [chosen, leap] = [this.#chosen, Math.ceil(this.#calls.length / 20)];
    const anywhere = { ArrowLeft: chosen - 1, ArrowRight: chosen + 1 };
    // These keys apply only while the chart has focus, since elsewhere they scroll the page.
    const onChart = { ArrowDown: chosen - 1, ArrowUp: chosen + 1, PageDown: chosen - leap, PageUp: chosen + leap };
    /** @type {Record<string, number | undefined>} */
    const targets = event.target === byId("chart") ? { ...anywhere, ...onChart, Home: 0, End: Infinity } : anywhere;
    // With Shift, the navigation keys are left to the browser, to select text.
    const target = event.shiftKey ? undefined : targets[event.key];
    if (target !== undefined) this.#show(target);
    else if (event.key.toLowerCase() === "b") this.#showNextBreak();
    else if (event.key === "/") searchField.focus();
    else return;
    event.preventDefault();
  }
}

/** @type {Page} */
const shownPage = pageData();
showTotals(shownPage);
if (shownPage.calls.length > 0) {
  const used = MARKS.filter(({ has }) => shownPage.calls.some(has));
  byId("marks").append(...used.map(({ name, label }) => element("span", name, label)));
  new ResizeObserver(([{ borderBoxSize }]) => {
    document.body.style.setProperty("--bar-height", `${borderBoxSize[0].blockSize}px`);
  }).observe(byId("bar"));
  new Chooser(shownPage).start();
} else {
  document.querySelector("main")?.replaceChildren(element("p", "card", "This session has made no model call."));
}
