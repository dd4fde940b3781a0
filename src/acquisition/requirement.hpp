#pragma once

// What the criteria of improvement share: further models of the same inputs, and averages over draws.

#include "acquisition/latent_view.hpp"
#include "acquisition/normal_tails.hpp"
#include "krig/acquisition.hpp"
#include "model/problem.hpp"

namespace krig::detail {

// Returns each row's log mean exp, and leaves in `terms` its derivatives by them.
Vector log_mean_exp(Matrix& terms);

// A LogExpectation for each point and draw.
struct LogFactors {
  LogFactors(Index points, Index draws)
      : value(points, draws), by_mean(points, draws), by_variance(points, draws) {}
  template <class F>
  LogFactors(Index points, Index draws, F&& at) : LogFactors(points, draws) {
    for (Index j = 0; j < draws; ++j) {
      for (Index i = 0; i < points; ++i) {
        const LogExpectation factor = at(i, j);
        value(i, j) = factor.value;
        by_mean(i, j) = factor.by_mean;
        by_variance(i, j) = factor.by_variance;
      }
    }
  }
  Matrix mean_weights(const Matrix& shares) const { return shares.cwiseProduct(by_mean); }
  Vector variance_weights(const Matrix& shares) const {
    return shares.cwiseProduct(by_variance).rowwise().sum();
  }

  Matrix value;
  Matrix by_mean;
  Matrix by_variance;
};

// One output of a model that has the criterion's inputs, but an index column of its own, or none. Points are
// the criterion's.
class OutputView {
 public:
  // `name` is for messages. Throws InvalidArgument.
  OutputView(const Posterior& posterior, int output, const std::string& name, const BoundModel& criterion,
             const MatrixRef& typical);

  Vector mean(const MatrixRef& x) const { return posterior_.predict_mean(points(x)); }
  Prediction marginals(const MatrixRef& x) const { return posterior_.predict(points(x)); }
  // Returns the draws there, which later moments are given.
  Matrix condition_on(const MatrixRef& x, const Matrix& base_samples);
  LatentView::Moments predict(const MatrixRef& x, bool for_gradient) const {
    return view_.predict(points(x), for_gradient);
  }
  // Adds the gradient of Σ shares ∘ factors.
  void pull_back(const MatrixRef& x, const LatentView::Moments& moments, const LogFactors& factors,
                 const Matrix& shares, Matrix& by_x) const;

 private:
  Matrix points(const MatrixRef& x) const;

  Posterior posterior_;
  int output_;
  std::vector<Index> sources_;  // For each of the model's columns, the criterion's, or −1 for the index
  LatentView view_;
};

struct Requirement {
  bool allows(double value) const { return value >= bounds.lower && value <= bounds.upper; }

  OutputView view;
  Bounds bounds;
};
// Throws InvalidArgument.
std::vector<Requirement> requirements_of(const std::vector<Constraint>& constraints,
                                         const BoundModel& criterion, const MatrixRef& typical);

// The log of the average, over draws, of a gain times the probability that every requirement holds.
// `shares` comes as the log gains, and becomes the derivatives by them. The gradient is the requirements'
// part.
AcquisitionGradient average_where_allowed(const std::vector<Requirement>& requirements, const MatrixRef& x,
                                          Matrix& shares, bool with_gradient);

// A limit in the units that a posterior's latent function has, and constraints in one draw of their
// hyperparameters.
double in_latent_units(const Posterior& posterior, double limit);
std::vector<Constraint> constraints_of_draw(std::vector<Constraint> constraints, std::size_t draw);

}  // namespace krig::detail
