//! Comments, each under the catalog table and the OID of what it describes.

use super::pg_catalog::class;
use super::viewer::Viewer;
use crate::catalog::{Oid, Relation};

pub(super) struct Comment {
    pub class: Oid,
    pub object: Oid,
    /// A column's `attnum`, or 0.
    pub column: i16,
    pub text: String,
}

impl Comment {
    fn on(class: Oid, object: Oid, text: &Option<String>) -> Option<Self> {
        Some(Self { class, object, column: 0, text: text.clone()? })
    }
}

impl Viewer {
    /// Those on the objects of this database.
    pub fn comments(&self) -> impl Iterator<Item = Comment> {
        let schemas = self.catalog.schemas().filter_map(|it| Comment::on(class::NAMESPACE, it.oid, &it.comment));
        let constraints = self.constraints().filter_map(|(_, it)| Comment::on(class::CONSTRAINT, it.oid, &it.comment));
        schemas.chain(self.catalog.relations().flat_map(on_relation)).chain(constraints)
    }

    /// Those on the object or objects with this OID, and on their columns.
    pub fn comments_on(&self, oid: Oid) -> Vec<Comment> {
        let on_other = || match self.catalog.schema(oid) {
            Some(schema) => Comment::on(class::NAMESPACE, oid, &schema.comment),
            None => Comment::on(class::CONSTRAINT, oid, &self.constraint(oid)?.1.comment),
        };
        self.catalog.relation(oid).map_or_else(|| Vec::from_iter(on_other()), |relation| on_relation(&relation))
    }

    /// Those on databases and roles.
    pub fn shared_comments(&self) -> impl Iterator<Item = Comment> {
        let databases = self.catalog.databases().filter_map(|it| Comment::on(class::DATABASE, it.oid, &it.comment));
        databases.chain(self.catalog.roles().filter_map(|it| Comment::on(class::ROLE, it.oid, &it.comment)))
    }
}

fn on_relation(relation: &Relation) -> Vec<Comment> {
    let on = |text: &Option<String>| Comment::on(class::RELATION, relation.oid(), text);
    let on_column = |(column, text)| Some(Comment { column, ..on(text)? });
    let own = relation.header().and_then(|header| on(&header.comment)).into_iter();
    match relation {
        Relation::Table(table) => {
            own.chain(table.columns.iter().map(|it| (it.number(), &it.comment)).filter_map(on_column)).collect()
        }
        Relation::View(view) => {
            own.chain((1..).zip(view.columns.iter().map(|it| &it.comment)).filter_map(on_column)).collect()
        }
        Relation::Index { table, oid } => Vec::from_iter(table.shown_index(*oid).and_then(|index| on(&index.comment))),
        Relation::Sequence(_) | Relation::System(_) => own.collect(),
    }
}
