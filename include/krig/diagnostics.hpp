#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "krig/export.hpp"
#include "krig/matrix.hpp"
#include "krig/posterior.hpp"

namespace krig {

/// The share of observations inside the central interval of a level. Calibrated, the two are equal.
struct Coverage {
  double level = 0;
  double observed = 0;
};

/// How well observations were predicted, noise included.
struct Score {
  double rmse = 0;
  double nlpd = 0;  ///< The mean negative log predictive density
  double coverage95 = 0;
  std::vector<Coverage> calibration{};  ///< At 0.5, 0.8, 0.9, 0.95 and 0.99
  /// These two are for labels: the share that the likeliest class got right, and the mean gap between that
  /// share and its probability, over ten bins of the probability. With several classes `rmse` is the root of
  /// the Brier score, and an interval is the fewest classes whose probabilities reach its level.
  std::optional<double> accuracy{};
  std::optional<double> calibration_error{};
};

/// x_test: m × d; y_test, noise: m × 1, with m ≥ 1. They throw as Posterior's methods do.
KRIG_API Score score(const Posterior& posterior, const MatrixRef& x_test, const MatrixRef& y_test);
KRIG_API Score score(const Posterior& posterior, const MatrixRef& x_test, const MatrixRef& y_test,
                     const MatrixRef& noise);
/// The score of Posterior::leave_one_out().
KRIG_API Score score_leave_one_out(const Posterior& posterior);

struct CrossValidationOptions {
  Index folds = 10;
  /// Folds of neighbouring rows, in place of random ones: the rows are cut in two again and again, across the
  /// column in which they spread most. It shows how well wide gaps are filled.
  bool blocks = false;
  std::uint64_t seed = 0;
  std::vector<Index>
      groups{};  ///< If given, each row's fold, by any numbers; the three above are then unused
};

/// Each training row, predicted from the rows of the other folds.
struct CrossValidation {
  Score score{};
  std::vector<Index> fold{};  ///< From 0
  /// Of the observation. With several classes: the probability of the row's own, its Bernoulli variance, and
  /// 1 less that probability.
  Vector mean{};
  Vector variance{};
  Vector residual{};
};

/// K-fold cross-validation, for any method. Each fold is conditioned with the posterior's hyperparameters,
/// which are not learned again. Throws InvalidArgument unless there are from 2 to n folds.
KRIG_API CrossValidation cross_validate(const Posterior& posterior,
                                        const CrossValidationOptions& options = {});

/// For each input, its share of the change in the posterior mean when one column at a time takes its
/// values from other rows. The shares sum to 1, or are all 0 for a flat mean; an index column has 0.
KRIG_API Vector input_relevance(const Posterior& posterior);

}  // namespace krig
