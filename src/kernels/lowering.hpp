#pragma once

#include <span>
#include <vector>

#include "core/view.hpp"
#include "kernels/feature.hpp"
#include "kernels/input_layout.hpp"
#include "kernels/program.hpp"

namespace krig::detail {

// A user's kernel as a factor. Its features are the input columns themselves.
struct CustomFactor {
  const CustomFunctions* functions;
  int first_feature;
  int feature_count;
  int first_parameter;
  int parameter_count;
};

// Terms that one Program evaluates, times any of the user's kernels. Part 0 has none of those.
struct KernelPart {
  int first_term = 0;  // Its Program's slots start at this slot
  int term_count = 0;
  std::vector<CustomFactor> custom{};
};

// A kernel's Program in host memory, with the chain rule back to its parameters and inputs.
class LoweredKernel {
 public:
  // `centre` has an entry for each input column. Every parameter must be given.
  // Throws InvalidArgument if dims or a list of lengthscales does not suit the columns.
  LoweredKernel(const Kernel& kernel, std::vector<double> centre);

  // Takes new values, in the order of Kernel::parameters(), without allocating.
  void set_parameters(std::span<const double> values);
  // With the same features, and a variance of 0 for all but a run of Kernel::terms().
  LoweredKernel only_terms(std::size_t first, std::size_t count = 1) const;
  std::span<const double> parameters() const { return values_; }
  Size parameter_count() const { return static_cast<Size>(values_.size()); }
  // The kernel with the current values.
  Kernel kernel() const { return kernel_.with_parameters(values_); }

  // The programs as one block of memory, and one part's as seen in a copy of that block at `base`.
  View block() const { return host_view(block_.data(), static_cast<Size>(block_.size())); }
  Program program_at(const void* base, std::size_t part = 0) const;
  std::span<const KernelPart> parts() const { return parts_; }
  bool has_custom_factors() const { return parts_.size() > 1; }

  const InputLayout& layout() const { return layout_; }
  const std::vector<double>& centre() const { return centre_; }
  std::span<const Term> terms() const { return terms_; }
  std::span<const Factor> factors() const { return factors_; }
  std::span<const Feature> features() const { return features_; }
  Size feature_count() const { return static_cast<Size>(features_.size()); }
  // Whether k(x, x) is the same everywhere, and then its value.
  bool is_stationary() const { return stationary_; }
  double stationary_variance() const;

  // features (m × feature_count) = the embedding of x (m × d), clamped to suit `real`. All on the host.
  void embed(const View& x, Real real, const View& features) const;
  // by_x (m × d) += the chain rule applied to by_features (m × feature_count) at x. All on the host.
  void pull_back(const View& x, const View& by_features, const View& by_x) const;
  // How much the rounding of x's features is magnified in the kernel.
  double feature_range(const View& x) const;

  // A parameter contraction accumulates sum_count() sums: the slots, one for each parameter of a user's
  // kernel, and, if parameters sit in dot products, (∂/∂second point's features)ᵀ × those features.
  Size sum_count() const {
    return first_product_sum() + (in_products_ ? feature_count() * feature_count() : 0);
  }
  Size first_custom_sum() const { return slot_count_; }
  Size first_product_sum() const { return slot_count_ + (has_custom_factors() ? parameter_count() : 0); }
  bool has_parameters_in_products() const { return in_products_; }
  // gradient (parameter_count) = Σ weights ∂k/∂parameter, from the sums of that contraction.
  void parameter_gradient(std::span<const double> sums, std::span<double> gradient) const;

 private:
  friend class Lowering;
  // The members below say which parameter a number comes from; −1 is none.
  struct TermSource {
    double constant = 1;
    std::vector<int> scales{};
    std::size_t term = 0;  // Among Kernel::terms()
  };
  // scale = unit / (lengthscale^power √alpha)
  struct FeatureSource {
    double unit = 1;
    int lengthscale = -1;
    int power = 1;
    int period = -1;
    int alpha = -1;
    int first_angle = -1;
    int angles = 0;
    int axis = 0;  // Which of the turned axes
  };
  // Features [first, first + outputs) are one-hot, and the next `outputs` are a column of B.
  struct Coregion {
    int first_feature;
    int first_entry;
    int outputs;
    int rank;
    int w;
    int kappa;
  };
  void factor_gradient(std::size_t index, std::span<const double> sums, std::span<double> gradient) const;
  void angle_gradient(const Factor& factor, std::span<const double> moments,
                      std::span<double> gradient) const;
  void product_gradient(std::span<const double> products, std::span<double> gradient) const;

  Kernel kernel_;
  std::vector<double> centre_;
  InputLayout layout_;
  std::vector<double> values_;
  std::vector<KernelPart> parts_;
  std::vector<Term> terms_;
  std::vector<TermSource> term_sources_;
  std::vector<Factor> factors_;  // Slots are numbered from their part's first
  std::vector<int> factor_shapes_;
  std::vector<int> factor_slots_;
  std::vector<Feature> features_;
  std::vector<FeatureSource> feature_sources_;
  std::vector<Coregion> coregions_;
  std::vector<double> lookups_;
  std::vector<double> block_;  // The Matérn tables, then the terms, then the factors
  Size table_size_ = 0;
  int slot_count_ = 0;
  bool stationary_ = true;
  bool in_products_ = false;
};

}  // namespace krig::detail
