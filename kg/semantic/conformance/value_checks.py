"""The checks of numbers, order, groups and quoting. Each is named after the `Dialect` method or the SQL it tests."""

from dataclasses import dataclass
from fractions import Fraction

from sqlglot import exp

from data.dialects import Dialect
from data.sql.quoting import make_identifier
from kg.semantic.conformance.cases import Case, Check, make_rows

SPECIAL_TEXTS = {
    "quotes": "O'Neil's \"best\" ''",
    "backslashes": "a\\b\\n\\\\c\\",
    "letters beyond ASCII": "Zoë 東京",
}


@dataclass(frozen=True)
class ValueChecks:
    dialect: Dialect

    def division(self) -> Check:
        cases = []
        for dividend, divisor in (("7", 2), ("-1", 3), ("1.0", 3), ("1", 3_000_000), ("1", 0)):
            # The compiler guards only a divisor that is not a literal.
            quotient = exp.Div(this=exp.Literal.number(dividend), expression=exp.paren(exp.convert(divisor)))
            cases.append(Case(f"{dividend} / {divisor}", quotient, Fraction(dividend) / divisor if divisor else None))
        return Check("dividing", cases)

    def average(self) -> Check:
        cases = []
        for numbers in (("1", "2", "2"), ("0.1", "0.2", "0.2")):
            rows = make_rows("numbers", amount=[*map(exp.Literal.number, numbers), None])
            mean = exp.select(exp.Avg(this=exp.column("amount"))).from_(rows).subquery()
            cases.append(Case(f"{', '.join(numbers)} and NULL", mean, sum(map(Fraction, numbers)) / Fraction(3)))
        return Check("averaging", cases)

    def rounding(self) -> Check:
        """Test ROUND as a metric may spell it. Halves are left out: each engine has its own rule for them."""
        cases = [
            Case(text, exp.Round(this=exp.Literal.number(text), decimals=exp.convert(2)), round(Fraction(text), 2))
            for text in ("1.236", "-1.234")
        ]
        return Check("rounding to 2 places", cases)

    def round_number(self, places: int) -> Check:
        cases = []
        for text in ("0.666666666666666", "-12.333333333333"):
            rounded = self.dialect.round_number(exp.cast(exp.Literal.number(text), "double"), places)
            cases.append(Case(text, rounded, round(Fraction(text), places)))
        return Check(f"rounding to {places} places", cases)

    def null_order(self, descending: bool) -> Check:
        rows = make_rows("numbers", amount=[2, None, 10])
        order = exp.Ordered(this=exp.column("amount"), desc=descending or None, nulls_first=False)
        first = exp.select("amount").from_(rows).order_by(order).limit(1).subquery()
        case = Case("the first of 2, NULL and 10", first, 10 if descending else 2)
        return Check(f"sorting from the {'highest' if descending else 'lowest'}, with missing values last", [case])

    def ranking(self) -> Check:
        order = exp.Order(expressions=[exp.Ordered(this=exp.column("amount"), desc=True, nulls_first=False)])
        rank = exp.alias_(exp.Window(this=exp.Rank(), order=order), "place")
        ranked = exp.select("amount", rank).from_(make_rows("numbers", amount=[1, 5, 5])).subquery("ranked")
        last = exp.select("place").from_(ranked).where(exp.column("amount").eq(1)).subquery()
        return Check("ranking", [Case("the rank of 1 after 5 and 5", last, 3)])

    def build_group_match(self) -> Check:
        labels = ["a", "b", None]
        match = self.dialect.build_group_match(exp.column("label", "one"), exp.column("label", "other"))
        product = exp.column("weight", "one") * exp.column("weight", "other")
        select = exp.select(exp.Sum(this=product)).from_(make_rows("one", label=labels, weight=[1, 10, 100]))
        select.append("joins", exp.Join(this=make_rows("other", label=labels, weight=[1, 2, 3]), side="LEFT", on=match))
        case = Case("a sum over the groups a, b and NULL", select.subquery(), 1 * 1 + 10 * 2 + 100 * 3)
        return Check("matching groups, one of which has no value", [case])

    def to_exact_text(self) -> Check:
        label = self.dialect.to_exact_text(exp.column("label"), "TEXT")
        rows = make_rows("labels", label=["pena", "Pena", "peña"])
        count = exp.select(exp.Count(this=exp.Distinct(expressions=[label]))).from_(rows).subquery()
        return Check("telling texts apart", [Case("the number of values among pena, Pena and peña", count, 3)])

    def select_literal_rows(self) -> Check:
        first = exp.select(exp.alias_(exp.convert("a"), "label"), exp.alias_(exp.convert(1), "amount"))
        rows = exp.union(first, self.dialect.select_literal_rows([("b", 10), ("b", 10)]), distinct=False)
        total = exp.select(exp.Sum(this=exp.column("amount"))).from_(rows.subquery("numbers")).subquery()
        return Check("reading a list of rows", [Case("the sum of 1, 10 and 10", total, 21)])

    def quoted_name(self) -> Check:
        cases = []
        for name in ("order", "Unit Price"):
            inner = exp.select(exp.Alias(this=exp.convert(7), alias=make_identifier(name, self.dialect)))
            outer = exp.select(exp.Column(this=make_identifier(name, self.dialect))).from_(inner.subquery("named"))
            cases.append(Case(f"a column called “{name}”", outer.subquery(), 7))
        return Check("reading a name in quotes", cases)

    def special_text(self, kind: str) -> Check:
        text = SPECIAL_TEXTS[kind]
        return Check(f"reading text with {kind}", [Case("a sample", exp.convert(text), text)])
