//! The privileges that a write needs on its table, and on each view that it passes through.

use bennu_store::ColumnId;

use super::{Destination, Layer};
use crate::bind::Binder;
use crate::catalog::{Extent, Privilege};

impl Destination {
    /// Notes that the statement needs a privilege on these columns of the row, and so does the owner of each view.
    pub fn require(&self, binder: &mut Binder, privilege: Privilege, positions: &[usize]) {
        self.require_beneath(binder, self.layers.len(), privilege, positions);
    }

    /// What a view fills in is written by its owner, who may be anyone that can make a temporary view.
    pub fn require_for_constants(&self, binder: &mut Binder, privilege: Privilege) {
        for (depth, layer) in self.layers.iter().enumerate() {
            self.require_beneath(binder, depth, privilege, &layer.fixed);
        }
    }

    /// Notes the privilege on the table and on the innermost `views`, each for whoever names it.
    fn require_beneath(&self, binder: &mut Binder, views: usize, privilege: Privilege, positions: &[usize]) {
        let of_table = self.table.columns.iter().map(|column| (column.id, self.table.position(column.id)));
        let columns_of = |layer: &Layer| (1..).map(ColumnId).zip(layer.shown.clone()).collect();
        let of_views = self.layers[..views].iter().map(|layer| (layer.view.header.oid, columns_of(layer)));
        let relations = std::iter::once((self.table.oid(), of_table.collect::<Vec<_>>())).chain(of_views);
        for (depth, (relation, columns)) in relations.enumerate() {
            let written = columns.iter().filter(|(_, at)| at.is_some_and(|at| positions.contains(&at)));
            let least = if privilege == Privilege::Delete { Extent::Whole } else { Extent::AnyColumn };
            for extent in written.map(|(id, _)| Extent::Column(*id)).chain([least]) {
                match self.layers.get(depth) {
                    Some(user) => binder.within_view(&user.view, |binder| binder.require(relation, privilege, extent)),
                    None => binder.require(relation, privilege, extent),
                }
            }
        }
    }
}
