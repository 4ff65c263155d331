//! Type names, as sqlparser gives them, to types.

use bennu_pg::{Error, Result, Type, bail};
use sqlparser::ast::{ArrayElemTypeDef, DataType};

use crate::syntax::QualifiedName;

pub fn type_of(name: &DataType) -> Result<Type> {
    match name {
        DataType::Array(ArrayElemTypeDef::SquareBracket(element, _)) => {
            // PostgreSQL takes `int[][]` for `int[]`.
            type_of(element).map(|element| if let Type::Array(_) = element { element } else { element.array() })
        }
        DataType::Custom(name, modifiers) => {
            let is_quoted =
                name.0.last().and_then(|part| part.as_ident()).is_some_and(|last| last.quote_style.is_some());
            let name = QualifiedName::from_ast(name)?;
            let Ok(modifiers) = modifiers.iter().map(|number| number.parse()).collect::<Result<Vec<_>, _>>() else {
                bail!(SyntaxError, "type modifiers must be simple constants");
            };
            match (name.schema.as_deref(), name.name.as_str()) {
                (None | Some("pg_catalog"), "char") if is_quoted || name.schema.is_some() => Ok(Type::Char),
                (None | Some("pg_catalog"), bare) => Type::from_name(bare, &modifiers),
                (Some("information_schema"), "sql_identifier") => Ok(Type::Name),
                (Some("information_schema"), "character_data" | "yes_or_no") => Ok(Type::Varchar),
                (Some("information_schema"), "cardinal_number") => Ok(Type::Int4),
                _ => bail!(UndefinedObject, "type \"{name}\" does not exist"),
            }
        }
        DataType::Interval { fields: Some(fields), .. } => {
            Err(Error::unsupported(format_args!("type interval {fields}")))
        }
        DataType::Interval { precision, .. } => {
            Type::from_name("interval", precision.map(|digits| digits.try_into().unwrap_or(i64::MAX)).as_slice())
        }
        _ => Type::parse(&name.to_string()),
    }
}
