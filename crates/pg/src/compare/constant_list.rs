//! A long IN list of constants, as one function that holds them in one array.
//!
//! DataFusion's own IN list has an expression for each item, and every step of planning copies them all.
//! Invariant: the answer is that of the IN list, NULLs included.

use std::any::Any;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::sync::Arc;

use arrow::array::{Array, ArrayRef, BooleanArray, make_comparator};
use arrow::buffer::{BooleanBuffer, NullBuffer};
use arrow::compute::{SortOptions, cast};
use arrow::datatypes::DataType;
use datafusion::common::ScalarValue;
use datafusion::common::hash_utils::{RandomState, create_hashes};
use datafusion::error::Result;
use datafusion::logical_expr::{
    ColumnarValue, Expr, ScalarFunctionArgs, ScalarUDF, ScalarUDFImpl, Signature, Volatility, lit,
};

/// Up to here DataFusion's list takes under a megabyte to plan, and it is quicker on numbers.
const SHORT_ITEMS_MAX: usize = 512;
const EMPTY_SLOT: u32 = u32::MAX;

#[derive(Debug)]
pub struct ConstantList {
    /// In their comparable form.
    pub items: ArrayRef,
    pub negated: bool,
    /// The items were an array's elements, so the length of the statement says nothing of their number.
    pub is_from_array: bool,
    /// A hash table of positions in `items`, probed linearly, and at most half full.
    slots: Vec<u32>,
    digest: u64,
    name: String,
    signature: Signature,
}

impl ConstantList {
    /// `value [NOT] IN (items)`, in whichever form suits the items.
    pub fn test(value: Expr, items: Vec<Expr>, negated: bool) -> Result<Expr> {
        let type_of = |item: &Expr| item.as_literal().map(ScalarValue::data_type);
        let first = items.first().filter(|_| items.len() > SHORT_ITEMS_MAX).and_then(type_of);
        if first.is_none() || items.iter().any(|item| type_of(item) != first) {
            return Ok(value.in_list(items, negated));
        }
        let items = ScalarValue::iter_to_array(items.iter().filter_map(Expr::as_literal).cloned())?;
        Ok(Self::new(items, negated)?.call(value))
    }

    /// The same, for an array's elements.
    pub(super) fn test_elements(value: Expr, elements: ArrayRef, negated: bool) -> Result<Expr> {
        if elements.len() > SHORT_ITEMS_MAX {
            return Ok(Self { is_from_array: true, ..Self::new(elements, negated)? }.call(value));
        }
        let items = (0..elements.len()).map(|at| ScalarValue::try_from_array(&elements, at).map(lit));
        Ok(value.in_list(items.collect::<Result<_>>()?, negated))
    }

    /// The value that `expr` tests, and the list.
    pub fn of(expr: &Expr) -> Option<(&Expr, &Self)> {
        let Expr::ScalarFunction(call) = expr else { return None };
        let function: &dyn Any = call.func.inner().as_ref();
        call.args.first().zip(function.downcast_ref())
    }

    fn new(items: ArrayRef, negated: bool) -> Result<Self> {
        let (hashes, mut digest) = (hashes(&items)?, DefaultHasher::new());
        (&hashes, negated).hash(&mut digest);
        let mut list = Self {
            slots: vec![EMPTY_SLOT; (2 * items.len()).next_power_of_two()],
            digest: digest.finish(),
            name: format!("{}IN {} values", if negated { "NOT " } else { "" }, items.len()),
            signature: Signature::any(1, Volatility::Immutable),
            is_from_array: false,
            items,
            negated,
        };
        let compare = make_comparator(&list.items, &list.items, SortOptions::default())?;
        for at in (0..hashes.len()).filter(|at| list.items.is_valid(*at)) {
            let slot = list.slot(hashes[at], |item| compare(at, item).is_eq());
            list.slots[slot] = at as u32;
        }
        Ok(list)
    }

    fn call(self, value: Expr) -> Expr {
        ScalarUDF::new_from_impl(self).call(vec![value])
    }

    /// The slot of the item that is sought, or else the empty one where it would be.
    fn slot(&self, hash: u64, is_sought: impl Fn(usize) -> bool) -> usize {
        let mask = self.slots.len() - 1;
        let mut slot = hash as usize & mask;
        while self.slots[slot] != EMPTY_SLOT && !is_sought(self.slots[slot] as usize) {
            slot = (slot + 1) & mask;
        }
        slot
    }
}

fn hashes(values: &ArrayRef) -> Result<Vec<u64>> {
    let mut hashes = vec![0; values.len()];
    create_hashes([values], &RandomState::default(), &mut hashes)?;
    Ok(hashes)
}

impl ScalarUDFImpl for ConstantList {
    fn name(&self) -> &str {
        &self.name
    }

    /// DataFusion takes two expressions of one name for the same column.
    fn schema_name(&self, arguments: &[Expr]) -> Result<String> {
        let value: String = arguments.iter().map(|value| value.schema_name().to_string()).collect();
        Ok(format!("{value} {} #{:x}", self.name, self.digest))
    }

    fn signature(&self) -> &Signature {
        &self.signature
    }

    fn return_type(&self, _: &[DataType]) -> Result<DataType> {
        Ok(DataType::Boolean)
    }

    fn is_strict(&self) -> bool {
        true
    }

    fn invoke_with_args(&self, call: ScalarFunctionArgs) -> Result<ColumnarValue> {
        let values = cast(&call.args[0].to_array(call.number_rows)?, self.items.data_type())?;
        let (hashes, compare) = (hashes(&values)?, make_comparator(&values, &self.items, SortOptions::default())?);
        let found = BooleanBuffer::collect_bool(values.len(), |row| {
            self.slots[self.slot(hashes[row], |item| compare(row, item).is_eq())] != EMPTY_SLOT
        });
        // A value that is not found may be the one that a NULL item stands for.
        let known = (self.items.null_count() > 0).then(|| NullBuffer::new(found.clone()));
        let nulls = NullBuffer::union(values.logical_nulls().as_ref(), known.as_ref());
        Ok(ColumnarValue::Array(Arc::new(BooleanArray::new(if self.negated { !&found } else { found }, nulls))))
    }
}

impl PartialEq for ConstantList {
    fn eq(&self, other: &Self) -> bool {
        let is_alike = (self.digest, self.negated) == (other.digest, other.negated);
        std::ptr::eq(self, other) || is_alike && *self.items == *other.items
    }
}

impl Eq for ConstantList {}

impl Hash for ConstantList {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.digest.hash(state);
    }
}
