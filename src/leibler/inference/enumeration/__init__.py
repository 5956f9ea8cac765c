"""Posteriors for rows with scattered gaps, by listing the ways to complete each row.

In one row, the missing cells that share a family form a *component*, and components are
independent given the observed cells. A *completion* gives states to a component's discrete cells.
Its continuous cells are then jointly normal.

`gaps` finds the components and numbers their completions, `canonical` solves the normals, and
`posterior` weighs the completions. Those of all rows lie end to end in flat arrays, so the rows
need no pattern in common.
"""
