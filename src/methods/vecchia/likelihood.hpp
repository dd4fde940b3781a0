#pragma once

#include <optional>

#include "inference/objective.hpp"
#include "inference/whitened/trend.hpp"
#include "methods/vecchia/metric.hpp"
#include "methods/vecchia/sets.hpp"
#include "solvers/row_split.hpp"

namespace krig::detail {

// Vecchia's likelihood: the product over the rows of each one's density given its nearest earlier rows. The
// order and the sets are found on first use, and stay until renew(). Processes share the rows.
class VecchiaLikelihood final : public EvidenceFunction {
 public:
  explicit VecchiaLikelihood(const Problem& problem);

  struct Value {
    double log_evidence;
    TrendCoefficients trend;  // Empty unless the mean has a basis
  };
  // Nothing if a set does not factorise.
  std::optional<Value> value(double jitter);

  bool evaluate(double jitter, Evidence& out) override;
  RowsRead rows_read() const override { return RowsRead::not_features; }
  bool renew() override;
  Vector shift_of_constants(double jitter) override;

 private:
  // The rows at their places in a k-d tree, and this process's sets.
  struct Layout {
    Metric metric;
    std::vector<RowNumber> rows;
    Matrix x;
    NeighbourSets sets;
  };
  // This process's rows of e/√d, and the sum of log d over all.
  struct Whitened {
    Matrix share;
    double log_determinant;
  };
  const Layout& layout();
  // targets: n × C, by row. `gradient` may be null.
  std::optional<Whitened> whiten(const Matrix& targets, double jitter, Evidence* gradient);
  void add_row_gradients(const SetSolver::Solution& solution, Size first, Matrix& by_row) const;
  // With [residual, basis] as the targets.
  std::optional<Value> regress(const Matrix& basis, double jitter);

  const Problem& problem_;
  RowSplit split_;
  std::optional<Layout> layout_;
};

// [residual − H coefficients, H R⁻ᵀ] for the mean's basis H at x, in the terms of Trend.
Matrix detrended_targets(const BoundModel& model, const TrendCoefficients& trend, const MatrixRef& x,
                         const MatrixRef& residual);

}  // namespace krig::detail
