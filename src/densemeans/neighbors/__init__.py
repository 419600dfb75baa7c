"""Finding the rows near a row: exactly, approximately, or among mixed values.

`partition` splits points, `tiles` lays them out and `top_k` ranks neighbours. On those stand the
k-d `tree` with its `exact` search, the `approximate` and `mixed` indexes, and sweeps of `pairs`.
The tree also gives weighted `neighborhoods`, and each component's lightest edge to the `outside`.
"""
