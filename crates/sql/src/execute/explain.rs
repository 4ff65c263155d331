//! EXPLAIN: a plan as lines of text, one for each operator, under the operator that reads it.

use std::fmt::Write;
use std::sync::Arc;
use std::time::{Duration, Instant};

use bennu_pg::Result;
use datafusion::physical_plan::{ExecutionPlan, displayable, execute_stream};
use futures::TryStreamExt;

use super::execution::Planned;
use super::{Execution, Query};
use crate::optimize::{inline_subqueries, logical, physical};
use crate::syntax::utility::Explain;
use crate::write::BoundWrite;

/// A write can run a plan for each of its rows, to follow a foreign key or a subquery. The first few show the work.
const RECORDED_PLANS_MAX: usize = 8;

/// What scans count, shown as plain integers.
const SCAN_COUNTERS: [&str; 3] = ["rows_read", "blocks_read", "blocks_skipped"];

/// Bennu wraps these around an expression for its own ends: to compare as PostgreSQL does, and to stop a nested loop.
const WRAPPERS: [&str; 2] = ["comparable(", "while_read("];

/// Begins the line that EXPLAIN VERBOSE adds after a query's plan.
pub const ESTIMATE_LABEL: &str = "Estimated rows: ";

pub async fn query(query: &Query, options: &Explain, execution: &Execution) -> Result<Vec<String>> {
    let (mut plan, subqueries, started) = (query.plan().clone(), Planned::default(), Instant::now());
    if options.analyze {
        plan = inline_subqueries(plan, &execution.recording(&subqueries)).await?;
    }
    let state = execution.state();
    let plan = execution.optimize_in(&state, plan)?;
    // The estimate is drawn from the rows of all tenants.
    let is_estimated = options.verbose && execution.session.tenant().is_none();
    let estimate = is_estimated.then(|| logical::estimated_rows(plan.clone(), execution)).transpose()?;
    let plan = execution.lower_in(&state, &plan).await?;
    if options.analyze {
        execute_stream(plan.clone(), execution.task_context())?.try_for_each(|_| async { Ok(()) }).await?;
    }
    let time = options.analyze.then(|| execution_time(started.elapsed()));
    let mut lines = Vec::new();
    describe(plan.as_ref(), 0, options, &mut lines);
    for subquery in std::mem::take(&mut *subqueries.lock()) {
        lines.push("Subquery, run first".to_owned());
        describe(subquery.as_ref(), 1, options, &mut lines);
    }
    lines.extend(estimate.map(|rows| format!("{ESTIMATE_LABEL}{rows:.0}")));
    Ok(lines.into_iter().chain(time).collect())
}

pub async fn write(write: &BoundWrite, options: &Explain, execution: &Execution) -> Result<Vec<String>> {
    let planned = Planned::default();
    let execution = execution.recording(&planned);
    let mut lines = vec![write.verb().trim_end_matches(" 0").to_owned()];
    let started = Instant::now();
    if options.analyze {
        let written = write.run(&execution).await?;
        lines[0] += &format!(" (rows={})", written.rows);
    } else {
        for plan in write.plans() {
            execution.physical(plan.clone()).await?;
        }
    }
    let time = options.analyze.then(|| execution_time(started.elapsed()));
    // The plans hold the execution, which holds this list.
    for plan in std::mem::take(&mut *planned.lock()) {
        describe(plan.as_ref(), 1, options, &mut lines);
    }
    Ok(lines.into_iter().chain(time).collect())
}

pub(super) fn record(planned: &Planned, plan: &Arc<dyn ExecutionPlan>) {
    let mut planned = planned.lock();
    if planned.len() < RECORDED_PLANS_MAX {
        planned.push(plan.clone());
    }
}

fn execution_time(elapsed: Duration) -> String {
    format!("Execution Time: {:.3} ms", elapsed.as_secs_f64() * 1e3)
}

/// An operator's text without the [`WRAPPERS`]. They are also within the names of columns, which no expression holds.
fn unwrapped(mut text: &str) -> String {
    let (mut shown, mut open, mut is_quoted) = (String::new(), Vec::new(), false);
    while let Some(next) = text.chars().next() {
        let may_start = !is_quoted && !shown.ends_with(|last: char| last.is_alphanumeric() || last == '_');
        if let Some(inside) = WRAPPERS.iter().find_map(|wrapper| text.strip_prefix(wrapper)).filter(|_| may_start) {
            open.push(true);
            text = inside;
            continue;
        }
        text = &text[next.len_utf8()..];
        match next {
            '\'' => is_quoted = !is_quoted,
            '(' if !is_quoted => open.push(false),
            ')' if !is_quoted && open.pop() == Some(true) => continue,
            _ => {}
        }
        shown.push(next);
    }
    shown
}

#[recursive::recursive]
fn describe(node: &dyn ExecutionPlan, depth: usize, options: &Explain, lines: &mut Vec<String>) {
    let is_shown = !physical::is_relay(node);
    if is_shown {
        let operator = displayable(node).set_show_schema(options.verbose).one_line().to_string();
        let mut line = format!("{:indent$}{}", "", unwrapped(operator.trim_end()), indent = 2 * depth);
        if let Some(metrics) = node.metrics().filter(|_| options.analyze) {
            let _ = write!(line, " (rows={}", metrics.output_rows().unwrap_or(0));
            for (name, count) in SCAN_COUNTERS.iter().filter_map(|name| Some((name, metrics.sum_by_name(name)?))) {
                let _ = write!(line, " {name}={}", count.as_usize());
            }
            let _ = write!(line, " cpu={:.3} ms)", metrics.elapsed_compute().unwrap_or(0) as f64 / 1e6);
        }
        lines.push(line);
    }
    for child in node.children() {
        describe(child.as_ref(), depth + usize::from(is_shown), options, lines);
    }
}
