//! Window definitions and their frames.

use bennu_pg::{AggregateCall, CastContext, Error, Exclusion, Result, SortKey, Type, Typed, Window, bail, error};
use datafusion::common::ScalarValue;
use datafusion::logical_expr::{Expr, WindowFrame, WindowFrameBound as Bound, WindowFrameUnits as Units, lit};
use recursive::recursive;
use sqlparser::ast::{self, NamedWindowExpr, WindowFrameBound, WindowFrameUnits, WindowType};

use super::call::inputs;
use crate::bind::marker::{has_subquery, is_window};
use crate::bind::plan::{contains, replace};
use crate::bind::{Binder, Clause};
use crate::optimize::logical::simplify;
use crate::syntax::dialect::marker;
use crate::syntax::words::fold;

impl Binder {
    pub(super) fn window_call(&mut self, name: &str, call: AggregateCall, window: &WindowType) -> Result<Typed> {
        self.level().clause.allow_window()?;
        let mut spec = resolve(window, &self.level().windows)?;
        let mut exclusion = spec.order_by.last().and_then(exclusion);
        spec.order_by.pop_if(|_| exclusion.is_some());
        // In a clause of their own, or a named window that used itself would be bound without end.
        let partition = self.in_clause(Clause::Window, |binder| binder.values_of(&spec.partition_by))?;
        let mut order = self.in_clause(Clause::Window, |binder| binder.sort_keys(&spec.order_by))?;
        if inputs(&call).any(|input| contains(input, is_window)) {
            bail!(WindowingError, "window function calls cannot be nested");
        }
        let mut frame =
            self.in_clause(Clause::Window, |binder| binder.frame(spec.window_frame.as_ref(), &mut order))?;
        let mut kept = lit(true);
        if is_backwards(&frame) {
            // DataFusion refuses such a frame. It is empty, except that in a RANGE a NULL key has its peers.
            kept = if frame.units == Units::Range { order[0].value.expr.clone().is_null() } else { lit(false) };
            frame = WindowFrame::new_bounds(frame.units, Bound::CurrentRow, Bound::CurrentRow);
            exclusion.get_or_insert(Exclusion::NoOthers);
        }
        let partition_by = partition.into_iter().map(|key| self.typing.groupable(key)).collect::<Result<_>>()?;
        let order_by = self.sorts(&order)?;
        let mut value = self.typing.window(name, call, Window { partition_by, order_by, frame })?;
        if let Some(exclusion) = exclusion {
            replace(&mut value.expr, |expr| {
                let Expr::WindowFunction(call) = expr else { return Ok(None) };
                let mut call = call.clone();
                exclusion.apply(&mut call, kept.clone(), self.session.as_pg());
                Ok(Some(Expr::WindowFunction(call)))
            })?;
        }
        Ok(value)
    }

    /// May change the ordering key to a type that the frame's offsets can be added to.
    fn frame(&mut self, frame: Option<&ast::WindowFrame>, order: &mut [SortKey]) -> Result<WindowFrame> {
        let (units, start, end) = match frame {
            Some(frame) => {
                (frame.units, &frame.start_bound, frame.end_bound.as_ref().unwrap_or(&WindowFrameBound::CurrentRow))
            }
            None => (WindowFrameUnits::Range, &WindowFrameBound::Preceding(None), &WindowFrameBound::CurrentRow),
        };
        check_bounds(start, end)?;
        let has_offset = [start, end].iter().any(|bound| offset(bound).is_some());
        let (units, offset_type) = match (units, order) {
            (WindowFrameUnits::Rows, _) => (Units::Rows, None),
            (WindowFrameUnits::Groups, []) => bail!(WindowingError, "GROUPS mode requires an ORDER BY clause"),
            (WindowFrameUnits::Groups, _) => (Units::Groups, None),
            (WindowFrameUnits::Range, [key]) if has_offset => (Units::Range, Some(self.range_offset_type(key)?)),
            (WindowFrameUnits::Range, _) if has_offset => {
                bail!(WindowingError, "RANGE with offset PRECEDING/FOLLOWING requires exactly one ORDER BY column")
            }
            // With no order every row is a peer of every other.
            (WindowFrameUnits::Range, []) => return Ok(WindowFrame::new(None)),
            (WindowFrameUnits::Range, _) => (Units::Range, None),
        };
        let mut bound = |bound: &WindowFrameBound| {
            let distance = match offset(bound) {
                Some(offset) => self.frame_offset(offset, offset_type.as_ref())?,
                None => ScalarValue::UInt64(None),
            };
            Ok::<_, Error>(match bound {
                WindowFrameBound::Preceding(_) => Bound::Preceding(distance),
                WindowFrameBound::CurrentRow => Bound::CurrentRow,
                WindowFrameBound::Following(_) => Bound::Following(distance),
            })
        };
        Ok(WindowFrame::new_bounds(units, bound(start)?, bound(end)?))
    }

    fn range_offset_type(&mut self, key: &mut SortKey) -> Result<Type> {
        let (key_type, offset_type) = match key.value.ty.base() {
            Type::Int2 | Type::Int4 | Type::Int8 => (Type::Int8, Type::Int8),
            Type::Float4 | Type::Float8 => (Type::Float8, Type::Float8),
            Type::Date | Type::Timestamp => (Type::Timestamp, Type::Interval),
            Type::Timestamptz => (Type::Timestamptz, Type::Interval),
            Type::Numeric => {
                // DataFusion measures distances in decimals only. These have room for 20 digits and 18 places.
                let decimal = Type::from_name("numeric", &[38, 18])?;
                (decimal.clone(), decimal)
            }
            other => bail!(
                FeatureNotSupported,
                "RANGE with offset PRECEDING/FOLLOWING is not supported for column type {other}"
            ),
        };
        key.value = self.typing.cast(key.value.clone(), &key_type, CastContext::Implicit)?;
        Ok(offset_type)
    }

    /// A distance of `range_type`, or else a count of rows or groups.
    fn frame_offset(&mut self, offset: &ast::Expr, range_type: Option<&Type>) -> Result<ScalarValue> {
        let value = self.value(offset)?;
        if let Some(ty) = range_type.filter(|ty| !self.typing.can_cast(&value.ty, ty, CastContext::Implicit)) {
            bail!(
                FeatureNotSupported,
                "RANGE with an offset of type {} is not supported here: it takes {}",
                value.ty.plain(),
                ty.plain()
            );
        }
        let distance = self.argument_of("a frame's bound", value, range_type.unwrap_or(&Type::Int8))?;
        if has_subquery(&distance) {
            return Err(Error::unsupported("a subquery in a window frame"));
        }
        if distance.any_column_refs() {
            bail!(InvalidColumnReference, "argument of a window frame must not contain variables");
        }
        let distance = constant(distance)?;
        if distance.is_null() {
            bail!(NullValueNotAllowed, "frame offset must not be null");
        }
        if distance < ScalarValue::new_zero(&distance.data_type())? {
            bail!(InvalidPrecedingOrFollowingSize, "frame offset must not be negative");
        }
        Ok(match (range_type, distance) {
            // No partition has this many rows, and DataFusion adds offsets to positions unchecked.
            (None, ScalarValue::Int64(Some(count))) => ScalarValue::UInt64(Some(count.unsigned_abs().min(1 << 48))),
            (_, distance) => distance,
        })
    }
}

/// A window with what it inherits filled in. A definition may refer only to those before it.
#[recursive]
fn resolve(window: &WindowType, definitions: &[ast::NamedWindowDefinition]) -> Result<ast::WindowSpec> {
    let named = |name: &ast::Ident| {
        let position = definitions.iter().position(|definition| fold(&definition.0) == fold(name));
        let position = position.ok_or_else(|| error!(UndefinedObject, "window \"{}\" does not exist", fold(name)))?;
        let window = match &definitions[position].1 {
            NamedWindowExpr::NamedWindow(name) => WindowType::NamedWindow(name.clone()),
            NamedWindowExpr::WindowSpec(spec) => WindowType::WindowSpec(spec.clone()),
        };
        resolve(&window, &definitions[..position])
    };
    let (spec, name) = match window {
        WindowType::NamedWindow(name) => return named(name),
        WindowType::WindowSpec(spec @ ast::WindowSpec { window_name: Some(name), .. }) => (spec, name),
        WindowType::WindowSpec(spec) => return Ok(spec.clone()),
    };
    let (base, name) = (named(name)?, fold(name));
    if !spec.partition_by.is_empty() {
        bail!(WindowingError, "cannot override PARTITION BY clause of window \"{name}\"");
    }
    if !spec.order_by.is_empty() && !base.order_by.is_empty() {
        bail!(WindowingError, "cannot override ORDER BY clause of window \"{name}\"");
    }
    if base.window_frame.is_some() {
        bail!(WindowingError, "cannot copy window \"{name}\" because it has a frame clause");
    }
    let order_by = [base.order_by, spec.order_by.clone()].concat();
    Ok(ast::WindowSpec { order_by, window_frame: spec.window_frame.clone(), ..base })
}

/// The frame's EXCLUDE comes as the window's last ordering key.
fn exclusion(key: &ast::OrderByExpr) -> Option<Exclusion> {
    let ast::Expr::Identifier(name) = &key.expr else { return None };
    match name.value.as_str() {
        marker::EXCLUDE_CURRENT_ROW => Some(Exclusion::CurrentRow),
        marker::EXCLUDE_GROUP => Some(Exclusion::Group),
        marker::EXCLUDE_TIES => Some(Exclusion::Ties),
        _ => None,
    }
}

fn is_backwards(frame: &WindowFrame) -> bool {
    match (&frame.start_bound, &frame.end_bound) {
        (Bound::Preceding(near), Bound::Preceding(far)) | (Bound::Following(far), Bound::Following(near)) => {
            !near.is_null() && near < far
        }
        _ => false,
    }
}

fn constant(offset: Expr) -> Result<ScalarValue> {
    match simplify(offset)?.data {
        Expr::Literal(value, _) => Ok(value),
        _ => Err(Error::unsupported("a window frame whose offset is not a constant")),
    }
}

fn offset(bound: &WindowFrameBound) -> Option<&ast::Expr> {
    match bound {
        WindowFrameBound::Preceding(offset) | WindowFrameBound::Following(offset) => offset.as_deref(),
        WindowFrameBound::CurrentRow => None,
    }
}

fn check_bounds(start: &WindowFrameBound, end: &WindowFrameBound) -> Result<()> {
    use WindowFrameBound::*;
    match (start, end) {
        (Following(None), _) => bail!(WindowingError, "frame start cannot be UNBOUNDED FOLLOWING"),
        (_, Preceding(None)) => bail!(WindowingError, "frame end cannot be UNBOUNDED PRECEDING"),
        (CurrentRow, Preceding(_)) => {
            bail!(WindowingError, "frame starting from current row cannot have preceding rows")
        }
        (Following(_), Preceding(_) | CurrentRow) => {
            bail!(WindowingError, "frame starting from following row cannot have preceding rows")
        }
        _ => Ok(()),
    }
}
