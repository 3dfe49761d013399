"""The parts of gradient boosting that lie outside the core: settings, losses and folds."""
