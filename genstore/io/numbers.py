"""Numbers in tables. `1.280` means one thing with a decimal point, and another with a comma."""

import re
from decimal import Decimal

_MOST_DIGITS = 18
_NUMBERS = {
    mark: re.compile(
        rf"[-+]?((\d+[{mark}]?\d*|[{mark}]\d+)([eE][-+]?\d{{1,3}})?"
        rf"|[1-9]\d{{0,2}}([{grouping}\s'\u2019]\d{{3}})+([{mark}]\d*)?)"
    )
    for mark, grouping in (".,", ",.")
}


def readings(cell: str) -> dict[str, Decimal]:
    """The cell's value under each decimal mark that makes it a number."""
    text = cell.strip().removeprefix("'")  # which spreadsheets put before digits that are text
    return {
        mark: Decimal(re.sub(rf"[^\deE+\-{mark}]", "", text).replace(mark, "."))
        for mark, number in _NUMBERS.items()
        if len(text) < 100 and number.fullmatch(text)
    }


def identifier(cell: str) -> int:
    """A taxid, also as a spreadsheet spells it: 562.0 or 511,145. A `LookupError` says why not."""
    if cell.isdecimal() and len(cell) <= _MOST_DIGITS:
        return int(cell)
    values = [v for v in readings(cell).values() if 0 <= v < 10**_MOST_DIGITS and v == int(v)]
    if not values:
        raise LookupError(f"{cell!r} is not a taxid")
    low, high = int(min(values)), int(max(values))
    if low != high:
        raise LookupError(f"{cell!r} reads as {low} and as {high}; write the taxid in digits alone")
    if int(values[0].as_tuple().exponent) > 0:
        raise LookupError(f"{cell!r} may have been rounded; write the taxid in digits alone")
    return low


def whole_number(cell: str) -> int | None:
    """The `identifier`, if the cell is one."""
    try:
        return identifier(cell)
    except LookupError:
        return None
