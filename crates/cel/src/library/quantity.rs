//! Resource quantities.

use plimsoll_core::object::Quantity;

use super::{Arguments, Row, not_a, ok, operators};
use crate::Failure;
use crate::cost::CostFormula::{Read, Unit};

pub const QUANTITIES: &[Row] = &[
    Row("isQuantity(string) bool", Read, |a| ok(a.text(0)?.parse::<Quantity>().is_ok())),
    Row("quantity(string) Quantity", Read, |a| {
        ok(a.text(0)?.parse::<Quantity>().map_err(|_| not_a("a quantity such as 500m or 1.5Gi"))?)
    }),
    // Kubernetes documents this as a method, and declares it as a function.
    Row("sign(Quantity) int", Unit, |a| ok(a.quantity(0)?.signum())),
    Row("Quantity:isInteger() bool", Unit, |a| ok(a.quantity(0)?.as_i64().is_some())),
    Row("Quantity:asInteger() int", Unit, |a| {
        ok(a.quantity(0)?.as_i64().ok_or_else(|| Failure::new("the quantity is not an integer"))?)
    }),
    Row("Quantity:asApproximateFloat() double", Unit, |a| ok(a.quantity(0)?.as_f64())),
    Row("Quantity:add(T) Quantity for Quantity|int", Unit, |a| ok(a.quantity(0)?.plus(&operand(a)?))),
    Row("Quantity:sub(T) Quantity for Quantity|int", Unit, |a| ok(a.quantity(0)?.plus(&operand(a)?.negated()))),
    Row("Quantity:isLessThan(Quantity) bool", Unit, operators::less),
    Row("Quantity:isGreaterThan(Quantity) bool", Unit, operators::greater),
    Row("Quantity:compareTo(Quantity) int", Unit, |a| ok(a.order()? as i64)),
];

fn operand(a: &Arguments<'_, '_>) -> Result<Quantity, Failure> {
    a.int(1).map(|int| Quantity::from(*int)).or_else(|_| a.quantity(1).cloned())
}
