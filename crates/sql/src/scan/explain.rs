//! A scan as EXPLAIN shows it:
//!
//! ```text
//! RANGE SCAN OVER metrics (host = 'a' AND at >= '2026-01-01 00:00:00') REVERSE FAMILIES (m) FILTER (cpu > 90) LIMIT 10
//! ```

use std::collections::BTreeSet;
use std::fmt::{self, Display, Formatter};

use bennu_pg::text::quote_identifier;
use bennu_pg::{Category, ConstantList, Operand, Type};
use bennu_store::value::Datum;
use bennu_store::{Field, KeySet, Order, ReadMode, TimeRange, Timestamp};
use datafusion::common::ScalarValue;
use datafusion::common::tree_node::{Transformed, TreeNode};
use datafusion::logical_expr::expr::InList;
use datafusion::logical_expr::{Expr, ident};

use super::SourceColumn;
use super::plan::Scan;
use super::pushdown::{Cut, KeyTree};

/// Longer lists of key bounds, or of values, are cut short.
const SHOWN_MAX: usize = 8;

impl Display for Scan {
    fn fmt(&self, out: &mut Formatter<'_>) -> fmt::Result {
        let (path, table) = (&self.path, quote_identifier(self.shaper.table.name()));
        let kind = match &path.selection.keys {
            KeySet::Points(_) => "POINT LOOKUP",
            KeySet::Spans(spans) if spans.len() > 1 || path.pattern.is_some() => "SKIP SCAN",
            KeySet::Spans(_) if path.is_bounded() => "RANGE SCAN",
            KeySet::Spans(_) => "FULL SCAN",
        };
        write!(
            out,
            "{kind} OVER {}",
            path.index.as_ref().map_or(table.clone(), |index| quote_identifier(&index.name))
        )?;
        if path.is_bounded() || path.pattern.is_some() {
            let key: Vec<_> = path.key.iter().map(|column| column.map(|column| &self.columns[column])).collect();
            write!(
                out,
                " ({})",
                KeyBounds { key: &key, session: &self.shaper.session }.alternatives(&path.tree).join(" OR ")
            )?;
        }
        if self.order == Order::Reverse {
            out.write_str(" REVERSE")?;
        }
        if let Some(depth) = self.ends_of_prefix {
            let names: Vec<_> = path.key[..depth].iter().flatten().map(|at| self.columns[*at].shown_name()).collect();
            write!(out, " ENDS OF EACH ({})", names.join(", "))?;
        }
        let joins_back = self.joins_back(path);
        if joins_back {
            write!(out, " JOIN BACK TO {table}")?;
        }
        self.write_times(out)?;
        if path.index.is_none() || joins_back {
            self.write_families(out)?;
        }
        let filters: Vec<_> = self.leftover().map(|check| as_sql(&check.expr, &self.shaper.session)).collect();
        if !filters.is_empty() {
            write!(out, " FILTER ({})", filters.join(") AND ("))?;
        }
        self.limit.map_or(Ok(()), |limit| write!(out, " LIMIT {limit}"))
    }
}

impl Scan {
    fn write_times(&self, out: &mut Formatter<'_>) -> fmt::Result {
        let time = |time: Timestamp| literal(&Datum::Int(time.0), &Type::Timestamptz, &self.shaper.session);
        let mut stamps = if self.path.index.is_none() { self.stamps } else { TimeRange::ALL };
        match self.reading.mode {
            ReadMode::Rows => {}
            ReadMode::TimeRange(range) => stamps = stamps.intersect(range),
            ReadMode::Versions => out.write_str(" VERSIONS")?,
            ReadMode::Cells => out.write_str(" CELLS")?,
            ReadMode::Changes { since } => write!(out, " CHANGES SINCE {}", time(since))?,
        }
        if let Some(as_of) = self.reading.as_of {
            write!(out, " AS OF {}", time(as_of))?;
        }
        if stamps != TimeRange::ALL {
            write!(out, " TIME RANGE [{}, {})", time(stamps.from), time(stamps.to))?;
        }
        Ok(())
    }

    fn write_families(&self, out: &mut Formatter<'_>) -> fmt::Result {
        let table = &self.shaper.table;
        let fields =
            self.needed_columns(&self.path).flat_map(|column| self.shaper.fields(&self.columns[column].origin));
        let families = fields.filter_map(|field| match field {
            Field::Column(id) | Field::Written(id) | Field::Before(id) if !table.is_key(id) => table.column(id),
            _ => None,
        });
        let families: BTreeSet<usize> = families.map(|column| column.family).collect();
        let names: Vec<_> = families.iter().map(|family| quote_identifier(&table.families[*family].name)).collect();
        if names.is_empty() { Ok(()) } else { write!(out, " FAMILIES ({})", names.join(", ")) }
    }
}

impl SourceColumn {
    fn shown_name(&self) -> String {
        if self.id.is_some() { quote_identifier(&self.name).into_owned() } else { self.name.clone() }
    }
}

type Session = std::sync::Arc<dyn bennu_pg::Session>;

/// Writes a tree of keys as the SQL that selects it.
struct KeyBounds<'a> {
    key: &'a [Option<&'a SourceColumn>],
    session: &'a Session,
}

impl KeyBounds<'_> {
    /// Conjunctions, one of which each key meets.
    fn alternatives(&self, tree: &KeyTree) -> Vec<String> {
        let [column, later @ ..] = self.key else { return Vec::new() };
        if matches!(tree, KeyTree::Nothing) {
            return vec!["false".into()];
        }
        let branches: Vec<_> = tree.branches().collect();
        let is_value = |(start, end, _): &(&Cut, &Cut, _)| start.point(end).is_some_and(|value| !value.is_null());
        let lists = branches.chunk_by(|left, right| is_value(left) && is_value(right) && left.2.is_same(right.2));
        shortened(lists.map(|list| {
            let mut terms = column.map(|column| self.terms(column, list)).unwrap_or_default();
            match &(Self { key: later, ..*self }).alternatives(list[0].2)[..] {
                [] => {}
                [only] => terms.push(only.clone()),
                several => terms.push(format!("({})", several.join(" OR "))),
            }
            terms.join(" AND ")
        }))
    }

    /// `branches` is one range, or several single values.
    fn terms(&self, column: &SourceColumn, branches: &[(&Cut, &Cut, &KeyTree)]) -> Vec<String> {
        let name = column.shown_name();
        let value = |value: &Datum| literal(value, &column.ty, self.session);
        let (start, end, _) = branches[0];
        match start.point(end) {
            Some(Datum::Null) => return vec![format!("{name} IS NULL")],
            Some(only) if branches.len() == 1 => return vec![format!("{name} = {}", value(only))],
            Some(_) => {
                let values = branches.iter().filter_map(|(start, end, _)| start.point(end)).map(value);
                return vec![format!("{name} IN ({})", shortened(values).join(", "))];
            }
            None => {}
        }
        let bound = |cut: &Cut, before, after| match cut {
            Cut::Before(at) if !at.is_null() => Some(format!("{name} {before} {}", value(at))),
            Cut::After(at) if !at.is_null() => Some(format!("{name} {after} {}", value(at))),
            _ => None,
        };
        let terms: Vec<_> = bound(start, ">=", ">").into_iter().chain(bound(end, "<", "<=")).collect();
        match &terms[..] {
            [] if *end == Cut::BEFORE_NULL => vec![format!("{name} IS NOT NULL")],
            [lower] if *end == Cut::END && column.nullable => vec![format!("({lower} OR {name} IS NULL)")],
            _ => terms,
        }
    }
}

fn shortened(mut items: impl Iterator<Item = String>) -> Vec<String> {
    let mut shown: Vec<_> = items.by_ref().take(SHOWN_MAX).collect();
    shown.extend(items.next().map(|_| "...".into()));
    shown
}

/// DataFusion's own display, with constants as SQL has them and without the forms in which values are compared.
fn as_sql(filter: &Expr, session: &Session) -> String {
    let constant = |value: &ScalarValue| quoted(value, &Type::from_arrow(&value.data_type())?, session);
    let shown = filter.clone().transform_up(|part| {
        if let Some((value, list)) = ConstantList::of(&part) {
            let items = (0..list.items.len()).filter_map(|at| ScalarValue::try_from_array(&list.items, at).ok());
            let items = items.map(|item| constant(&item).unwrap_or_else(|| item.to_string()));
            return Ok(Transformed::yes(in_list(value, items, list.negated)));
        }
        if let Expr::InList(InList { expr, list, negated }) = &part {
            let items = list.iter().map(|item| item.human_display().to_string());
            return Ok(Transformed::yes(in_list(expr, items, *negated)));
        }
        let operand = Operand::of(&part);
        Ok(Transformed::yes(match part.as_literal().and_then(constant) {
            Some(text) => ident(text),
            None if matches!(part, Expr::ScalarFunction(_)) && operand.is_comparable_only() => operand.expr.clone(),
            None => part,
        }))
    });
    shown.as_ref().map_or(filter, |shown| &shown.data).human_display().to_string()
}

/// DataFusion would show every item, and no parentheses.
fn in_list(value: &Expr, items: impl Iterator<Item = String>, negated: bool) -> Expr {
    value.clone().in_list(vec![ident(format!("({})", shortened(items).join(", ")))], negated)
}

fn literal(value: &Datum, ty: &Type, session: &Session) -> String {
    let scalar = value.to_array(&ty.arrow_type(), 1).ok().and_then(|array| ScalarValue::try_from_array(&array, 0).ok());
    scalar.and_then(|scalar| quoted(&scalar, ty, session)).unwrap_or_else(|| format!("{value:?}"))
}

/// `None` for NULL.
fn quoted(value: &ScalarValue, ty: &Type, session: &Session) -> Option<String> {
    let text = ty.to_text(value, session).ok()??;
    Some(match value {
        ScalarValue::Boolean(_) => value.to_string(),
        _ if ty.category() == Category::Numeric && text.ends_with(|last: char| last.is_ascii_digit()) => text,
        _ => format!("'{}'", text.replace('\'', "''")),
    })
}
