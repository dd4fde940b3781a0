#pragma once

// Predictions of labels, and their scores.

#include "krig/diagnostics.hpp"

namespace krig::detail {

// As Posterior::predict_probabilities and log_predictive_density.
Matrix class_probabilities(const Posterior& posterior, const MatrixRef& x_test);
Vector class_log_densities(const Posterior& posterior, const MatrixRef& x_test, const MatrixRef& y_test);
Score class_score(const Posterior& posterior, const MatrixRef& x_test, const MatrixRef& y_test);
// The same from m × classes probabilities, but with the intervals of classes even where there are two.
Score score_probabilities(const Matrix& probabilities, const MatrixRef& y_test);

}  // namespace krig::detail
