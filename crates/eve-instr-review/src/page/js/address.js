// Keeps what a page shows in its address, as in `#call-3`, for a copied link, a reload and Back.

/**
 * The value that the address gives `name`, if any. `hashchange` fires when a person changes the address.
 * @param {string} name
 */
export function addressed(name) {
  return location.hash.startsWith(`#${name}-`) ? location.hash.slice(name.length + 2) : undefined;
}

/**
 * Adds a step to the browser's history, unless the address says this already.
 * @param {string} name
 * @param {string | number} value
 */
export function setAddress(name, value) {
  if (addressed(name) !== String(value)) history.pushState(null, "", `#${name}-${value}`);
}
