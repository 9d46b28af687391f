//! The page of a bill. `js/data.d.ts` declares the shapes that the page holds.

use serde_json::{Value, json};

use super::render;
use crate::{Bill, CostRow, CostTable};

const MOST_ROWS: usize = 1000;

/// An HTML page with each of the bill's tables. It loads nothing. It names sources, tenants and
/// callers, and holds no text of a session.
pub fn bill_page(bill: &Bill) -> String {
    let row = |row: &CostRow| {
        let mut shown = json!(row.amount);
        shown["label"] = row.label().into();
        shown["price"] = row.amount.price().into();
        shown["share"] = row.amount.share_of(&bill.total).into();
        shown
    };
    let table = |CostTable { by, rows }: &CostTable| {
        // The largest rows come first, but the latest come last.
        let skipped = if by.is_chronological() { rows.len().saturating_sub(MOST_ROWS) } else { 0 };
        let shown: Vec<_> = rows.iter().skip(skipped).take(MOST_ROWS).map(row).collect();
        json!({ "by": by, "more": rows.len() - shown.len(), "rows": shown })
    };
    let data = json!({
        "total": bill.total,
        "price": bill.total.price(),
        "sessions": bill.all_sessions(),
        "saving": bill.saving.as_ref().map(ToString::to_string),
        "notes": bill.notes(),
        "tables": bill.tables.iter().map(table).collect::<Value>(),
    });
    render(include_str!("bill.html"), include_str!("bill.css"), &[include_str!("js/bill.js")], data)
}
