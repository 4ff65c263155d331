//! The vectorised paths for integers and decimals agree with numerics of any size, which share no code with them.

use arrow::array::ArrayRef;
use bennu_pg::{CastContext, Result, SqlState, Type, Typed, Typing, cast_array};
use proptest::prelude::*;
use proptest::sample::select;

use crate::{evaluate, read, seeded, session, values, write};

fn cast((from, column): &(Type, ArrayRef), to: &Type) -> Result<(Type, ArrayRef)> {
    Ok((to.clone(), cast_array(column, from, to, CastContext::Explicit, &session())?))
}

/// The values as text, or the error's code.
fn outcome(result: Result<(Type, ArrayRef)>) -> Result<Vec<Option<String>>, SqlState> {
    result.map(|(ty, column)| write(&ty, &column)).map_err(|error| error.state)
}

fn column() -> impl Strategy<Value = (Type, ArrayRef)> {
    select(&["int2", "int4", "int8", "numeric(20,4)"][..]).prop_flat_map(|name| {
        let ty = Type::parse(name).unwrap();
        values::texts(name).prop_map(move |texts| (ty.clone(), read(&ty, &texts).unwrap()))
    })
}

/// Two columns, of which one may be a constant.
fn operands() -> impl Strategy<Value = [(Type, ArrayRef); 2]> {
    ([column(), column()], 0..3_usize).prop_map(|(mut operands, constant)| {
        if let Some((_, column)) = operands.get_mut(constant) {
            *column = column.slice(2, 1);
        }
        operands
    })
}

proptest! {
    #![proptest_config(seeded())]

    #[test]
    fn operators_are_exact_or_fail(operands in operands(), symbol in select(&["+", "-", "*", "<", "="][..])) {
        let bind = |typing: &mut Typing, operands: Vec<Typed>| typing.operator(symbol, operands[0].clone(), operands[1].clone());
        let mut expected = evaluate(&operands.each_ref().map(|operand| cast(operand, &Type::Numeric).unwrap()), bind);
        let types = operands.each_ref().map(|(ty, _)| ty);
        if types.iter().all(|ty| ty.is_integer()) && matches!(symbol, "+" | "-" | "*") {
            expected = cast(&expected.unwrap(), types.into_iter().max_by_key(|ty| ty.length()).unwrap());
        }
        prop_assert_eq!(outcome(evaluate(&operands, bind)), outcome(expected));
    }

    #[test]
    fn casts_round_or_fail(column in column(), name in select(&["int4", "float8", "numeric(12,1)", "numeric(38,20)"][..])) {
        let to = Type::parse(name).unwrap();
        let expected = cast(&cast(&column, &Type::Numeric).unwrap(), &to);
        prop_assert_eq!(outcome(cast(&column, &to)), outcome(expected));
    }
}
