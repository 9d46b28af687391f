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

  /** @param {Page} page */
  constructor(page) {
    this.#page = page;
  }

  /**
   * The messages of `call`.
   * @param {Call} call
   */
  of(call) {
    const { messages, parts } = this.#page;
    const found = [];
    for (let index = call.lastMessage; index !== null; index = messages[index][0]) {
      found.push(parts[messages[index][1]]);
    }
    return found.toReversed();
  }

  /**
   * The messages that a call adds and removes.
   * `lost` has the last removed context message of each source that is now entirely gone from history.
   * @param {number} index
   */
  changeAt(index) {
    const { calls, parts } = this.#page;
    const call = calls[index];
    const [added, removed] = [call.added, call.removed].map((list) => list.map((part) => parts[part]));
    const lost = new Map(removed.filter((part) => part.isContext).map((part) => [part.source, part]));
    if (lost.size > 0) for (const part of this.of(call)) lost.delete(part.source);
    return { added, removed, lost: [...lost.values()] };
  }
}
