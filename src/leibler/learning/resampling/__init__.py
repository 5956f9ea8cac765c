"""The bootstrap and cross-validation, in parallel through joblib."""
