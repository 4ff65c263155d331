//! Sets of keys, as a decision tree with one level for each key column.
//!
//! ```text
//! (a, b) > (1, 5)        a:  .. nothing | 1 -> b | everything ..
//!                                           b:  .. nothing | over 5: everything
//! ```
//!
//! Union and intersection are exact on such trees, so row values, IN lists and ORs across columns need no cases of
//! their own. Subtrees are shared: `a IN (..) AND b IN (..)` takes the sum of the lists, not their product.

use std::sync::Arc;

use bennu_store::value::Datum;

use super::{Condition, Cut, ValueSet};

/// Steps that may be built for one scan, which take some 60 MB. Conditions that need more are checked on rows.
const STEPS_MAX: usize = 1 << 20;

#[derive(Clone, Debug)]
pub enum KeyTree {
    Nothing,
    Everything,
    /// Splits this level's column. The first step is from [`Cut::Start`], and each runs until the next.
    Split(Arc<[Step]>),
}

#[derive(Clone, Debug)]
pub struct Step {
    from: Cut,
    rest: KeyTree,
}

/// The keys that some conditions allow.
#[derive(Clone, Debug)]
pub struct Narrowing {
    pub tree: KeyTree,
    /// For each condition, whether it holds for every key in the tree.
    pub enforced: Vec<bool>,
}

impl Narrowing {
    /// `key` has the column that each part of the key holds, if any.
    pub fn new<'a>(conditions: impl IntoIterator<Item = &'a Condition>, key: &[Option<usize>]) -> Self {
        let mut builder = Builder { key, steps_left: STEPS_MAX };
        let mut tree = KeyTree::Everything;
        let mut narrow = |condition| {
            let (allowed, exact) = builder.build(condition)?;
            tree = builder.combine(&tree, &allowed, Connective::And)?;
            Some(exact)
        };
        let enforced = conditions.into_iter().map(|condition| narrow(condition).unwrap_or(false)).collect();
        Self { tree, enforced }
    }
}

impl KeyTree {
    /// The ranges of this level's column that have keys, in order, each with the tree of the later columns.
    pub fn branches(&self) -> impl Iterator<Item = (&Cut, &Cut, &Self)> {
        static END: Cut = Cut::END;
        let steps = if let Self::Split(steps) = self { &steps[..] } else { &[] };
        let ends = steps.iter().skip(1).map(|step| &step.from).chain([&END]);
        let branches = steps.iter().zip(ends).map(|(step, end)| (&step.from, end, &step.rest));
        branches.filter(|(.., rest)| !matches!(rest, Self::Nothing))
    }

    /// The one value that this level's column can have, and the tree of the later columns.
    pub fn pinned(&self) -> Option<(&Datum, &Self)> {
        let mut branches = self.branches();
        let (start, end, rest) = branches.next()?;
        start.point(end).filter(|_| branches.next().is_none()).map(|value| (value, rest))
    }

    /// Whether they are known to be equal without a look inside.
    pub fn is_same(&self, other: &Self) -> bool {
        match (self, other) {
            (Self::Split(left), Self::Split(right)) => Arc::ptr_eq(left, right),
            _ => std::mem::discriminant(self) == std::mem::discriminant(other),
        }
    }

    fn from_steps(mut steps: Vec<Step>) -> Self {
        steps.dedup_by(|next, kept| next.rest.is_same(&kept.rest));
        match &steps[..] {
            [Step { rest: uniform @ (Self::Nothing | Self::Everything), .. }] => uniform.clone(),
            _ => Self::Split(steps.into()),
        }
    }

    fn of_values(values: &ValueSet, level: usize) -> Self {
        let mut steps = Vec::with_capacity(2 * values.ranges().len() + 1);
        if values.ranges().first().is_none_or(|(start, _)| *start != Cut::Start) {
            steps.push(Step { from: Cut::Start, rest: Self::Nothing });
        }
        for (start, end) in values.ranges() {
            steps.push(Step { from: start.clone(), rest: Self::Everything });
            steps.extend((*end != Cut::END).then(|| Step { from: end.clone(), rest: Self::Nothing }));
        }
        (0..level).fold(Self::from_steps(steps), |rest, _| Self::from_steps(vec![Step { from: Cut::Start, rest }]))
    }
}

#[derive(Clone, Copy)]
enum Connective {
    And,
    Or,
}

/// Its methods give `None` once the steps have run out.
struct Builder<'a> {
    key: &'a [Option<usize>],
    steps_left: usize,
}

impl Builder<'_> {
    /// The keys for which the condition may hold, and whether it holds for all of them.
    #[recursive::recursive]
    fn build(&mut self, condition: &Condition) -> Option<(KeyTree, bool)> {
        match condition {
            Condition::All(parts) => self.build_each(parts, Connective::And),
            Condition::Any(parts) => self.build_each(parts, Connective::Or),
            Condition::In { values, .. } if values.ranges().is_empty() => Some((KeyTree::Nothing, true)),
            Condition::In { column, values } => Some(match self.key.iter().position(|part| *part == Some(*column)) {
                Some(level) => (KeyTree::of_values(values, level), true),
                None => (KeyTree::Everything, false),
            }),
            Condition::Unknown => Some((KeyTree::Everything, false)),
        }
    }

    /// By halves, so that a long OR takes n log n steps.
    fn build_each(&mut self, parts: &[Condition], connective: Connective) -> Option<(KeyTree, bool)> {
        match (parts, connective) {
            ([], Connective::And) => Some((KeyTree::Everything, true)),
            ([], Connective::Or) => Some((KeyTree::Nothing, true)),
            ([only], _) => self.build(only),
            _ => {
                let (left, right) = parts.split_at(parts.len() / 2);
                let (left, right) = (self.build_each(left, connective)?, self.build_each(right, connective)?);
                Some((self.combine(&left.0, &right.0, connective)?, left.1 && right.1))
            }
        }
    }

    fn combine(&mut self, left: &KeyTree, right: &KeyTree, connective: Connective) -> Option<KeyTree> {
        use KeyTree::{Everything, Nothing, Split};
        let (mut left, mut right) = match (left, right, connective) {
            (Split(left), Split(right), _) if !Arc::ptr_eq(left, right) => (&left[..], &right[..]),
            (Nothing, _, Connective::And) | (Everything, _, Connective::Or) => return Some(left.clone()),
            (_, Everything, Connective::And) | (_, Nothing, Connective::Or) => return Some(left.clone()),
            _ => return Some(right.clone()),
        };
        self.steps_left = self.steps_left.checked_sub(left.len() + right.len())?;
        let mut steps = Vec::with_capacity(left.len() + right.len());
        // The last two splits that were combined, and the result. The members of a list all have the same two.
        let mut last = (&Nothing, &Nothing, Nothing);
        loop {
            let from = (&left[0].from).max(&right[0].from).clone();
            let rest = match (&left[0].rest, &right[0].rest) {
                (left, right) if left.is_same(last.0) && right.is_same(last.1) => last.2.clone(),
                (left @ Split(_), right @ Split(_)) => {
                    last = (left, right, self.combine(left, right, connective)?);
                    last.2.clone()
                }
                (left, right) => self.combine(left, right, connective)?,
            };
            steps.push(Step { from, rest });
            let ends_first = match (left.get(1), right.get(1)) {
                (None, None) => return Some(KeyTree::from_steps(steps)),
                (Some(left), Some(right)) => left.from.cmp(&right.from),
                (left, right) => left.is_none().cmp(&right.is_none()),
            };
            left = &left[usize::from(ends_first.is_le())..];
            right = &right[usize::from(ends_first.is_ge())..];
        }
    }
}
