"""The classes that estimators are made of: `Model`, with either `Classifier` or `Regressor`."""
