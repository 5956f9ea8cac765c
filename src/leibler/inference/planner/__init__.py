"""The one planner: from a structure, a pattern of evidence and questions, to a plan.

`query` plans for one row of evidence, and `rows` for a table. Both choose among the `routes` by
their costs, unless `route=` names one. A plan holds no parameters and no evidence values, so it
can be run many times, as `kept` does for EM.
"""
