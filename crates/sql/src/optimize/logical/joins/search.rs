//! The search for a good order of joins, over sizes alone.
//!
//! Among a few connected inputs it finds the cheapest order. Otherwise it takes, each time, the join that gives the fewest
//! rows, and crosses last the inputs that no condition connects.

use std::collections::BTreeMap;

/// The exhaustive search takes 3^n steps.
const EXHAUSTIVE_INPUTS_MAX: usize = 10;

/// Holding a row in a hash table costs about as much as giving this many.
const HELD_ROW_COST: f64 = 3.0;

/// Two inputs, or two trees of joins, each known by its first input. The lesser comes first.
pub(super) type Pair = (usize, usize);

pub(super) struct Graph {
    pub rows: Vec<f64>,
    /// For inputs that conditions connect, the share of their cross product that those keep.
    pub links: BTreeMap<Pair, f64>,
}

/// The cheapest way found to join a set of inputs.
#[derive(Clone, Copy)]
struct Best {
    cost: f64,
    rows: f64,
    /// The side that has the set's first input.
    first_side: usize,
}

impl Graph {
    /// Which trees to join, in turn, and the rows that each join gives.
    pub fn steps(&self) -> Vec<(Pair, f64)> {
        self.cheapest_steps().unwrap_or_else(|| self.greedy_steps())
    }

    /// A set of inputs is a number with a bit for each.
    fn cheapest_steps(&self) -> Option<Vec<(Pair, f64)>> {
        if self.rows.len() > EXHAUSTIVE_INPUTS_MAX {
            return None;
        }
        let mut best: Vec<Option<Best>> = vec![None; 1 << self.rows.len()];
        for set in 1..best.len() {
            let has = |input: usize| set >> input & 1 == 1;
            let links: Vec<_> = self.links.iter().filter(|((first, second), _)| has(*first) && has(*second)).collect();
            let inputs = self.rows.iter().enumerate().filter(|(input, _)| has(*input)).map(|(_, rows)| rows);
            let rows = inputs.chain(links.iter().map(|(_, share)| *share)).product::<f64>().max(1.0);
            let subsets = std::iter::successors(Some(set), |subset| Some((subset - 1) & set).filter(|next| *next != 0));
            let ways = subsets.filter(|side| side.trailing_zeros() == set.trailing_zeros()).filter_map(|first_side| {
                let (first, second) = (best[first_side]?, best[set ^ first_side]?);
                let cost = first.cost + second.cost + HELD_ROW_COST * first.rows.min(second.rows) + rows;
                let is_linked = links.iter().any(|((one, other), _)| first_side >> one & 1 != first_side >> other & 1);
                is_linked.then_some(Best { cost, rows, first_side })
            });
            let alone = set.is_power_of_two().then_some(Best { cost: 0.0, rows, first_side: set });
            best[set] = alone.or_else(|| ways.min_by(|left, right| left.cost.total_cmp(&right.cost)));
        }
        let (mut steps, mut sets) = (Vec::new(), vec![best.len() - 1]);
        while let Some(set) = sets.pop() {
            let Best { rows, first_side, .. } = best[set]?;
            if first_side != set {
                steps.push(((set.trailing_zeros() as usize, (set ^ first_side).trailing_zeros() as usize), rows));
                sets.extend([first_side, set ^ first_side]);
            }
        }
        steps.reverse();
        Some(steps)
    }

    fn greedy_steps(&self) -> Vec<(Pair, f64)> {
        let mut trees: BTreeMap<usize, f64> = self.rows.iter().copied().enumerate().collect();
        let (mut links, mut steps) = (self.links.clone(), Vec::new());
        while let Some(((first, second), rows)) = next_join(&trees, &links) {
            trees.remove(&second);
            trees.insert(first, rows);
            links.remove(&(first, second));
            for ((one, other), share) in std::mem::take(&mut links) {
                let [one, other] = [one, other].map(|tree| if tree == second { first } else { tree });
                *links.entry(pair(one, other)).or_insert(1.0) *= share;
            }
            steps.push(((first, second), rows));
        }
        steps
    }
}

fn next_join(trees: &BTreeMap<usize, f64>, links: &BTreeMap<Pair, f64>) -> Option<(Pair, f64)> {
    let join = |(first, second): Pair, share: f64| ((first, second), (trees[&first] * trees[&second] * share).max(1.0));
    links.iter().map(|(pair, share)| join(*pair, *share)).min_by(|left, right| left.1.total_cmp(&right.1)).or_else(
        || {
            let mut by_size: Vec<usize> = trees.keys().copied().collect();
            by_size.sort_by(|left, right| trees[left].total_cmp(&trees[right]));
            Some(join(pair(*by_size.first()?, *by_size.get(1)?), 1.0))
        },
    )
}

fn pair(one: usize, other: usize) -> Pair {
    (one.min(other), one.max(other))
}
