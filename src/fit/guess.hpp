#pragma once

#include <map>

#include "fit/periodogram.hpp"
#include "model/data_scales.hpp"

namespace krig::detail {

// The kernel with a variance, left to the data, on each term that has none.
Kernel with_scaled_terms(const Kernel& kernel);

// How one guess differs from another.
struct GuessStyle {
  bool replaces_given = false;  // Fixed values always stay
  bool keeps_given_periods = false;
  double lengthscale_factor = 1;
  bool takes_fundamentals = false;
  bool takes_close_spreads = false;
  double angle = 0;
  std::vector<double> term_factors{};  // If any, each term's lengthscales as shares of the data's spread
};

// Chooses parameters from checked data, in the data's units. The model's mean is not automatic.
// x must outlive it.
class Guesser {
 public:
  Guesser(GP gp, const MatrixRef& x, const MatrixRef& y, std::uint64_t seed, const FitOptions& options = {});

  // The model with every parameter given. Every style gives the same shapes, and the same fixed values.
  GP completed(const GuessStyle& style = {}) const;
  const Kernel& kernel() const { return gp_.kernel(); }
  const InputLayout& layout() const { return layout_; }
  const DataScales& scales() const { return scales_; }

 private:
  using LeafValues = std::vector<std::vector<Value>>;
  using PeriodRequests = std::map<std::size_t, std::vector<PeriodRequest>>;  // By leaf, for each period
  void find_periods(std::uint64_t seed, const PeriodRequests& requests);
  PeriodRequests period_requests(const FitOptions& options) const;
  Vector lengthscales(std::size_t number, const GuessStyle& style) const;
  Value shape_value(std::size_t number, std::size_t which, const GuessStyle& style) const;
  double diagonal_size(std::size_t number, const std::vector<Value>& values) const;
  void guess_variances(LeafValues& values, const GuessStyle& style) const;
  void guess_coregion(std::size_t number, double share, std::vector<Value>& values,
                      const GuessStyle& style) const;
  Likelihood guess_likelihood(const GuessStyle& style) const;
  Mean guess_mean(const GuessStyle& style) const;

  GP gp_;
  const MatrixRef& x_;
  InputLayout layout_;
  DataScales scales_;
  std::vector<const KernelNode*> leaves_;
  std::vector<std::vector<int>> terms_;
  std::vector<double>
      staggers_;  // For each leaf, so that terms of one family start at different lengthscales
  std::map<std::size_t, std::vector<Period>> periods_;  // By leaf, for each of its columns
};

}  // namespace krig::detail
