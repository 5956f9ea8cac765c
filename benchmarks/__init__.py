"""Times Leibler beside its peers. Run `make bench`, or `make bench SUITES="information gp"` for
some.
"""
