// The page of a replay: the calls of one effect, each with its answers side by side.

import { byId, counted, element, pageData, sumOf, whole } from "./elements.js";
import { addressed, changeOf, linkTo, literal, markTab, marked, searchField, searchText } from "./widgets.js";
import { showHeader, showNotes, warning } from "./widgets.js";

const CALLS_AT_ONCE = 50;

/** @type {ReplayPage} */
const replay = pageData();
/** The numbers of the calls that match and are not drawn yet. @type {number[]} */
let waiting = [];

/**
 * @param {string} title
 * @param {Tally} tally
 */
function sideOf(title, tally) {
  const side = element("section", title.toLowerCase(), element("h3", "", title));
  const total = sumOf(tally.map(([, count]) => count));
  for (const [answer, count] of tally) {
    if (total > 1) side.append(element("p", "note", `${count} of ${total}`));
    side.append(element("pre", "", ...marked(answer, searchText())));
  }
  if (total === 0) side.append(element("p", "note", "No answer came."));
  return side;
}

/** @param {number} number */
function cardOf(number) {
  const { title, input, edits, sides, failures } = replay.calls[number - 1];
  const card = element("article", "card", element("h2", "", linkTo(`call-${number}`, title)));
  card.append(
    element("section", "", element("h3", "", "Input"), element("pre", "", ...marked(input, searchText()))),
    element("div", "sides", sideOf("Before", sides[0]), sideOf("After", sides[1])),
    ...failures.map((failure) => warning("A request failed", failure)),
    ...edits.map((index) => changeOf(replay.edits[index], false)),
  );
  card.dataset.call = String(number);
  return card;
}

/** @param {number} count */
function drawMore(count) {
  const cards = waiting.splice(0, count).map(cardOf);
  byId("calls").append(...cards);
  byId("more").hidden = waiting.length === 0;
  return cards;
}

function drawCalls() {
  const linked = Number(addressed("call"));
  const named = replay.effects.find(([name]) => name === addressed("effect"))?.[0];
  const effect = replay.calls[linked - 1]?.effect ?? named ?? replay.effects[0]?.[0];
  const pattern = literal(searchText());
  /** @param {ReplayedCall} call */
  const matches = ({ title, input, edits, sides }) =>
    [title, input, ...edits.map((index) => replay.edits[index].source), ...sides.flat().map(([answer]) => answer)].some(
      (text) => pattern.test(text),
    );
  const found = replay.calls.flatMap((call, index) => (matches(call) ? [index + 1] : []));
  /** @param {string} name */
  const foundWith = (name) => found.filter((number) => replay.calls[number - 1].effect === name);
  for (const [index, [name, heading]] of replay.effects.entries()) {
    byId("effects").children[index].textContent = `${heading}: ${whole(foundWith(name).length)}`;
  }
  markTab(`effect-${effect}`);
  waiting = foundWith(effect);
  byId("found").textContent = replay.calls.length ? counted(waiting.length, "call") : "No call has another prompt or model.";
  byId("calls").replaceChildren();
  return drawMore(CALLS_AT_ONCE + waiting.indexOf(linked) + 1).find((card) => card.dataset.call === String(linked));
}

function followAddress() {
  const linked = drawCalls();
  linked?.scrollIntoView();
  linked?.querySelector("a")?.focus({ preventScroll: true });
}

showHeader("Replay", {
  Sessions: whole(replay.sessions),
  "Changed prompts": whole(replay.calls.length),
  Requests: whole(replay.requests),
  Cost: replay.price,
});
byId("effects").append(...replay.effects.map(([name]) => linkTo(`effect-${name}`, "")));
showNotes(replay.notes);
byId("more").addEventListener("click", () => drawMore(CALLS_AT_ONCE)[0]?.querySelector("a")?.focus());
searchField.addEventListener("input", drawCalls);
addEventListener("hashchange", followAddress);
followAddress();
