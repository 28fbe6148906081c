"""Whether a second shader means what a first one does.

`comparison` is the way in. `search` makes up inputs, and `steering` bends them. A `trial` runs both shaders through
`execution`. Where their results differ, `tracking` follows how free each value was to change, by the rules in `freedom`
and `rounding`; `ordering` finds what depends on the order of invocations; and `judging` has the last word.
"""
