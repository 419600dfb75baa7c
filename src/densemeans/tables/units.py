"""Telling whether two ways to write a unit or a currency mean the same."""

# Each line is one unit. Only these are known to be units where a column holds several.
_SPELLINGS = """
$ usd us$ dollar
€ eur euro
£ gbp
¥ jpy 円 cny 元 yen yuan
r$ brl
₹ inr
% percent pct
mg
g gr gram
kg kilo kilogram
t ton tonne
lb pound
oz ounce
mm
cm
m metre meter
km
in inch inche
ft foot feet
mi mile
ml
cl
l litre liter
gal gallon
ms
s sec second
min minute
h hr hour
d day
wk week
mo month
y yr year
kb
mb
gb
tb
w
kw
wh
kwh
mwh
°c
°f
km/h kph kmh
mph
m2 sqm
sqft ft2
""".strip().splitlines()
_UNITS = {spelling: line.split()[0] for line in _SPELLINGS for spelling in line.split()}


def known_unit(text: str) -> str | None:
    """The usual symbol of a common unit, however it is written."""
    key = text.lower().rstrip(".")
    return _UNITS.get(key) or _UNITS.get(key.removesuffix("s"))


def same_unit(first: str, second: str) -> bool:
    """Whether two units differ at most in spelling.

    >>> same_unit("KG", "kilos"), same_unit("$", "USD"), same_unit("kg", "g")
    (True, True, False)
    """
    return (known_unit(first) or first.lower()) == (known_unit(second) or second.lower())
