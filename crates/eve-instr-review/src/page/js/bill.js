// The page of a bill: one table for each way of splitting the total.

import { byId, counted, element, pageData, percent, whole } from "./elements.js";
import { addressed, linkTo, literal, markTab, marked, meter, searchField, searchText } from "./widgets.js";
import { showHeader, showNotes, tokenFigures, warning } from "./widgets.js";

/**
 * @param {BillRow} row
 * @param {number} largest The largest share in the table.
 * @param {string} needle
 */
function rowOf(row, largest, needle) {
  const name = element("th", "", element("bdi", "", ...marked(row.label, needle)), meter(row.share / largest));
  name.scope = "row";
  const counts = Object.entries({ Calls: row.calls, In: row.input, Cached: row.cache_read, Out: row.output }).map(
    ([title, count]) => {
      const cell = element("td", "count", whole(count));
      cell.dataset.heading = title;
      return cell;
    },
  );
  return element("tr", "", name, ...counts, element("td", "", row.price ?? "no price"), element("td", "", percent(row.share)));
}

/** @param {BillPage} bill */
function showTable({ tables }) {
  const { by, rows, more } = tables.find((table) => table.by === addressed("by")) ?? tables[0];
  markTab(`by-${by}`);
  const needle = searchText();
  const pattern = literal(needle);
  const shown = rows.filter((row) => pattern.test(row.label));
  const largest = Math.max(...rows.map((row) => row.share)) || 1;
  byId("key").textContent = by;
  byId("rows").replaceChildren(...shown.map((row) => rowOf(row, largest, needle)));
  const found = needle && `${whole(shown.length)} of ${counted(rows.length, "row")} found.`;
  const left = more > 0 ? `This leaves out ${counted(more, "row")}, which \`eve-instr cost --by ${by} --json\` lists.` : "";
  byId("found").textContent = `${found} ${left}`.trim();
}

/** @type {BillPage} */
const shownBill = pageData();
const { total } = shownBill;
showHeader("Cost", {
  Cost: shownBill.price ?? "unknown",
  Sessions: whole(shownBill.sessions),
  Calls: whole(total.calls),
  ...tokenFigures(total),
});
if (shownBill.saving !== null) byId("saving").append(warning("A changing prefix costs extra", shownBill.saving));
showNotes(shownBill.notes);
byId("splits").append(...shownBill.tables.map(({ by }) => linkTo(`by-${by}`, by)));
byId("split").hidden = shownBill.tables.length === 0;
if (shownBill.tables.length > 0) {
  addEventListener("hashchange", () => showTable(shownBill));
  searchField.addEventListener("input", () => showTable(shownBill));
  showTable(shownBill);
}
