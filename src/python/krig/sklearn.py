"""krig as scikit-learn estimators. It needs scikit-learn 1.6 or later. docs/scikit-learn.md explains them."""

from ._sklearn_classifier import GaussianProcessClassifier
from ._sklearn_regressor import GaussianProcessRegressor

__all__ = ["GaussianProcessClassifier", "GaussianProcessRegressor"]

# Pickles then use the public names.
GaussianProcessClassifier.__module__ = GaussianProcessRegressor.__module__ = __name__
