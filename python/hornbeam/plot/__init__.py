"""Pictures of models and results. Each function takes `ax=` and returns Matplotlib axes."""

from hornbeam.plot._curves import cp, history, oob_curve, spread, tuning
from hornbeam.plot._decisions import confusion, cost_curve, roc
from hornbeam.plot._features import importance, partial_dependence, shap
from hornbeam.plot._tree import tree

__all__ = [
    "confusion",
    "cost_curve",
    "cp",
    "history",
    "importance",
    "oob_curve",
    "partial_dependence",
    "roc",
    "shap",
    "spread",
    "tree",
    "tuning",
]
