// The messages of each call, and how they differ from those of the call before.

/**
 * The tools and system entries of `call`, as indexes of the page's parts.
 * @param {Page} page
 * @param {Call} call
 */
export function fixedOf({ lists }, { tools, system }) {
  return [...lists[tools], ...lists[system]];
}

export class Histories {
  #page;
  /**
   * For each message of the tree, the length of the history that ends with the message.
   * @type {number[]}
   */
  #lengths = [];

  /** @param {Page} page */
  constructor(page) {
    this.#page = page;
    for (const [before] of page.messages) this.#lengths.push(before === null ? 1 : this.#lengths[before] + 1);
  }

  /**
   * The messages of `call` from the index `first` on.
   * @param {Call} call
   * @param {number} first
   */
  from(call, first) {
    const { messages, parts } = this.#page;
    const found = [];
    for (let index = call.lastMessage; index !== null && this.#lengths[index] > first; index = messages[index][0]) {
      found.push(parts[messages[index][1]]);
    }
    return found.toReversed();
  }

  /**
   * The messages that a call adds and removes. A message that only moved is in neither list.
   * `lost` has the last removed context message of each source that is now entirely gone from history.
   * @param {number} index
   */
  changeAt(index) {
    const { calls, parts } = this.#page;
    const call = calls[index];
    let before = call.isSummary ? -1 : index - 1;
    while (before >= 0 && calls[before].isSummary) before -= 1;
    const later = this.from(call, call.sharedMessages);
    if (before < 0) return { added: later, removed: [], lost: [] };

    // What follows the previous reply is new, even if the same words were said earlier. If that reply
    // has been cleared or summarised too, then only context can have stayed.
    const { reply } = calls[before];
    const firstNew = reply === null ? later.length : later.lastIndexOf(parts[reply]);
    const earlier = this.from(calls[before], call.sharedMessages);
    /** @type {Map<Part, number[]>} */
    const places = new Map(earlier.map((part) => [part, []]));
    for (const [place, part] of earlier.entries()) places.get(part)?.push(place);
    const kept = new Set();
    const added = later.filter((part, place) => {
      const old = (firstNew < 0 ? part.isContext : place < firstNew) ? places.get(part)?.pop() : undefined;
      kept.add(old);
      return old === undefined;
    });
    const removed = earlier.filter((_, place) => !kept.has(place));

    const lost = new Map(removed.filter((part) => part.isContext).map((part) => [part.source, part]));
    if (lost.size > 0) for (const part of this.from(call, 0)) lost.delete(part.source);
    return { added, removed, lost: [...lost.values()] };
  }
}
