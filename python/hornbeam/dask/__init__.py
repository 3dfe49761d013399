"""Fitting and prediction on a Dask cluster. `tune` and `compare` take a `client` themselves."""

from hornbeam.dask._entry import fit, predict, predict_proba

__all__ = ["fit", "predict", "predict_proba"]
