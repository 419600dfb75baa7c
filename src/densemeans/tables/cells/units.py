"""Telling whether two ways to write a unit or a currency mean the same."""

# Commas part the units, and blanks the spellings of one, the usual symbol first. Only these are
# known to be units where a column holds several.
_SPELLINGS = """
$ usd us$ dollar, € eur euro, £ gbp, ¥, jpy 円 yen, cny 元 yuan rmb, r$ brl, ₹ inr,
aud, cad, chf, czk, dkk, hkd, huf, krw, mxn, nok, nzd, pln, rub, sek, sgd, try, zar,
% percent pct, pc piece,
mg, g gr gram, kg kilo kilogram, t ton tonne, lb pound, oz ounce,
mm, cm, m metre meter, km, in inch inche, ft foot feet, mi mile, m2 sqm, sqft ft2,
ml, cl, l litre liter, gal gallon, mg/dl, mmol/l,
ms, s sec second, min minute, h hr hour, d day, wk week, mo month, y yr year, km/h kph kmh, mph,
kb, mb, gb, tb,
w, kw, mw, wh, kwh, mwh,
°c, °f, psi, bar, pa, kpa, hpa
"""
_UNITS = {spelling: unit.split()[0] for unit in _SPELLINGS.split(",") for spelling in unit.split()}
# Milliwatts and bits: here the case of a letter makes another unit.
_CASED = {"mW", "mWh", "Mb", "Gb", "Tb"}


def known_unit(text: str) -> str | None:
    """The usual symbol of a common unit, however it is written."""
    key = text.lower().rstrip(".")
    return text if text in _CASED else _UNITS.get(key) or _UNITS.get(key.removesuffix("s"))


def same_unit(first: str, second: str) -> bool:
    """Whether two units differ at most in spelling.

    >>> same_unit("KG", "kilos"), same_unit("$", "USD"), same_unit("kg", "g")
    (True, True, False)
    """
    units = {known_unit(first) or first.lower(), known_unit(second) or second.lower()}
    return len(units) == 1 or units in ({"¥", "jpy"}, {"¥", "cny"})
