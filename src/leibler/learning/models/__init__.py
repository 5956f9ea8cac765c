"""The local models: how one node is fitted and scored given its parents."""
