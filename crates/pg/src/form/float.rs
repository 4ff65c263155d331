//! Floats as text: the fewest digits that read back exactly, with an exponent where C's `%g` would use one.

use std::fmt::LowerExp;
use std::str::FromStr;

use super::trim;
use crate::{Error, Result, bail};

pub(crate) trait Float: num_traits::Float + ryu::Float + FromStr + LowerExp + Into<f64> {
    const TYPE_NAME: &str;
    /// Decimal digits that always survive a round trip through this type.
    const DIGITS: i32;
}

impl Float for f32 {
    const TYPE_NAME: &str = "real";
    const DIGITS: i32 = f32::DIGITS as i32;
}

impl Float for f64 {
    const TYPE_NAME: &str = "double precision";
    const DIGITS: i32 = f64::DIGITS as i32;
}

pub(crate) fn parse_float<F: Float>(text: &str) -> Result<F> {
    let Ok(value) = text.parse::<F>().or_else(|_| trim(text).parse()) else {
        return Err(Error::invalid_text(F::TYPE_NAME, text));
    };
    let mut mantissa = text.bytes().take_while(|byte| !byte.eq_ignore_ascii_case(&b'e'));
    if (value.is_infinite() || value.is_zero()) && mantissa.any(|byte| matches!(byte, b'1'..=b'9')) {
        bail!(NumericValueOutOfRange, "\"{text}\" is out of range for type {}", F::TYPE_NAME);
    }
    Ok(if value.is_nan() { F::nan() } else { value })
}

pub(super) fn write_float<F: Float>(value: F, extra_digits: i32, out: &mut Vec<u8>) {
    let magnitude: f64 = value.abs().into();
    if value.is_nan() {
        out.extend_from_slice(b"NaN");
    } else if value.is_infinite() {
        out.extend_from_slice(if value.is_sign_negative() { b"-Infinity" } else { b"Infinity" });
    } else if extra_digits <= 0 {
        let digits = (F::DIGITS + extra_digits).max(1);
        write_general(&format!("{value:.*e}", digits as usize - 1), digits, out);
    } else if value.is_zero() || (1e-4..10f64.powi(F::DIGITS)).contains(&magnitude) {
        let mut buffer = ryu::Buffer::new();
        let text = buffer.format_finite(value);
        out.extend_from_slice(text.strip_suffix(".0").unwrap_or(text).as_bytes());
    } else {
        write_general(&format!("{value:e}"), F::DIGITS, out);
    }
}

/// Rewrites Rust's `1.50e2` as `%g` would with this precision.
fn write_general(scientific: &str, precision: i32, out: &mut Vec<u8>) {
    let (mantissa, exponent) = scientific.split_once('e').unwrap_or((scientific, "0"));
    let mantissa = if mantissa.contains('.') { mantissa.trim_end_matches('0').trim_end_matches('.') } else { mantissa };
    let exponent: i32 = exponent.parse().unwrap_or(0);
    let text = match scientific.parse::<f64>() {
        Ok(rounded) if (-4..precision).contains(&exponent) => rounded.to_string(),
        _ => format!("{mantissa}e{exponent:+03}"),
    };
    out.extend_from_slice(text.as_bytes());
}
