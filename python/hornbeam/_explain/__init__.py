"""Importance, SHAP values and partial dependence."""
