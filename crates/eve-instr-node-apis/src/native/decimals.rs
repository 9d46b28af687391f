//! Exact decimal rounding, as `Intl.NumberFormat` does it.

use fixed_decimal::{Decimal, SignedRoundingMode, UnsignedRoundingMode};
use rquickjs::function::Func;
use rquickjs::{Ctx, Object, Result};
use serde::Deserialize;

use super::values::{Json, OrThrow};

pub(super) fn define<'js>(exports: &Object<'js>) -> Result<()> {
    let magnitude = |ctx: Ctx<'js>, digits: String| {
        parse(&ctx, &digits).map(|number| number.nonzero_magnitude_start())
    };
    exports.set("round", Func::from(round))?;
    exports.set("magnitude", Func::from(magnitude))
}

/// Rounding options. If significant and fraction digits both have a maximum, the more precise one applies.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Rounding {
    minimum_integer_digits: i16,
    minimum_fraction_digits: Option<i16>,
    maximum_fraction_digits: Option<i16>,
    minimum_significant_digits: Option<i16>,
    maximum_significant_digits: Option<i16>,
    rounding_mode: String,
    trailing_zero_display: String,
}

fn parse(ctx: &Ctx<'_>, digits: &str) -> Result<Decimal> {
    Decimal::try_from_str(&digits.replace('+', "")).or_throw(ctx)
}

fn round(ctx: Ctx<'_>, digits: String, shift: i16, Json(rule): Json<Rounding>) -> Result<String> {
    let mut number = parse(&ctx, &digits)?;
    number.multiply_pow10(shift);
    let position = |number: &Decimal, fraction: Option<i16>, significant: Option<i16>| {
        let last = significant.map(|count| number.nonzero_magnitude_start() - (count - 1));
        fraction.map(|count| -count).into_iter().chain(last).min().unwrap_or(0)
    };
    let last = position(&number, rule.maximum_fraction_digits, rule.maximum_significant_digits);
    number.round_with_mode(last, mode(&rule.rounding_mode));
    number.trim_start();
    number.trim_end();
    number.pad_start(rule.minimum_integer_digits);
    let last = position(&number, rule.minimum_fraction_digits, rule.minimum_significant_digits);
    number.pad_end(last);
    if rule.trailing_zero_display == "stripIfInteger" {
        number.trim_end_if_integer();
    }
    Ok(number.to_string())
}

fn mode(name: &str) -> SignedRoundingMode {
    use SignedRoundingMode::Unsigned;
    match name {
        "ceil" => SignedRoundingMode::Ceil,
        "floor" => SignedRoundingMode::Floor,
        "halfCeil" => SignedRoundingMode::HalfCeil,
        "halfFloor" => SignedRoundingMode::HalfFloor,
        "expand" => Unsigned(UnsignedRoundingMode::Expand),
        "trunc" => Unsigned(UnsignedRoundingMode::Trunc),
        "halfTrunc" => Unsigned(UnsignedRoundingMode::HalfTrunc),
        "halfEven" => Unsigned(UnsignedRoundingMode::HalfEven),
        _ => Unsigned(UnsignedRoundingMode::HalfExpand),
    }
}
