#pragma once

#include <span>
#include <vector>

#include "core/view.hpp"
#include "kernels/program.hpp"
#include "krig/kernel.hpp"

namespace krig::detail {

// A kernel's Program in host memory, with the chain rule back to its parameters and inputs.
class LoweredKernel {
 public:
  // `centre` has an entry for each input column. Every parameter must be given.
  // Throws InvalidArgument if dims or a list of lengthscales does not suit the columns.
  LoweredKernel(const Kernel& kernel, std::vector<double> centre);

  // Takes new values, in the order of Kernel::parameters(), without allocating.
  void set_parameters(std::span<const double> values);

  // The program as one block of memory, and as seen in a copy of that block at `base`.
  View block() const;
  Program program_at(const void* base) const;

  Size columns() const { return static_cast<Size>(centre_.size()); }
  Size parameter_count() const { return static_cast<Size>(values_.size()); }
  std::span<const Term> terms() const { return terms_; }
  std::span<const Factor> factors() const { return factors_; }
  std::span<const Feature> features() const { return features_; }
  // Whether k(x, x) is the same everywhere, and then its value.
  bool is_stationary() const { return stationary_; }
  double stationary_variance() const;

  // gradient (parameter_count) = Σ weights ∂k/∂parameter, from the slots of that contraction.
  void parameter_gradient(std::span<const double> slots, std::span<double> gradient) const;
  // by_x (m × d) += the chain rule applied to by_features (m × feature_count) at x. All on the host.
  void pull_back(const View& x, const View& by_features, const View& by_x) const;
  // The largest feature of x (on the host) that enters a distance, whose rounding limits its accuracy.
  double feature_range(const View& x) const;

 private:
  friend class Lowering;
  // Where a number comes from; −1 is nowhere.
  struct FeatureSource {
    double unit;
    int lengthscale;
    int period;
    int alpha;
    bool in_distance;
  };

  Kernel kernel_;
  std::vector<double> centre_;
  std::vector<double> values_;
  std::vector<Term> terms_;
  std::vector<Factor> factors_;
  std::vector<Feature> features_;
  std::vector<std::vector<int>> term_scales_;
  std::vector<int> factor_shapes_;
  std::vector<FeatureSource> feature_sources_;
  std::vector<double> block_;  // The tables, then the terms, factors and features
  Size table_size_ = 0;
  int slot_count_ = 0;
  bool stationary_ = true;
};

}  // namespace krig::detail
