#pragma once

#include <memory>
#include <span>

#include "core/checks.hpp"
#include "krig/gp.hpp"
#include "model/kernel_block.hpp"
#include "model/likelihoods/observation_model.hpp"
#include "model/means/mean_model.hpp"

namespace krig::detail {

// Whether every parameter is given, apart from a method's own.
bool is_complete(const GP& gp);

// The parameters of a method of inference itself, such as inducing points.
class MethodParameters : public ParameterBlock {
 public:
  // `plain` as a model that asks for the method, with the current values.
  virtual GP attached_to(const GP& plain) const = 0;
};

// A model with every parameter given, on a back end, in one precision.
struct BoundModel {
  KernelBlock kernel;
  ObservationModel observations;
  MeanModel mean;
  double feature_range;                     // Of the rows that the kernel was centred on
  std::shared_ptr<MethodParameters> own{};  // Null if the method has none; shared like the kernel
  // Jitter is multiplied by these, so that each output or derivative gets it in its own units. Empty if there
  // is one group.
  std::vector<double> jitter_factors{};
  std::optional<Method> requested_method{};

  Backend& backend() const { return kernel->backend(); }
  Real real() const { return kernel->real(); }
  const InputLayout& layout() const { return kernel->lowered().layout(); }
  Size columns() const { return layout().columns(); }
  // Throws InvalidArgument unless x has the model's columns, finite, with valid indices.
  void check_points(std::string_view name, const MatrixRef& x) const;

  double jitter_factor(const MatrixRef& x, Index row) const {
    return jitter_factors.empty() ? 1 : jitter_factors[layout().group_of(view_of(x), row)];
  }
  // noise (one for each row of x) += the rows' jitter.
  void add_jitter(const MatrixRef& x, double jitter, Eigen::Ref<Vector> noise) const;

  // Whether new rows lie so far from the centre that the model must be bound again to keep its accuracy.
  bool must_rebind_for(const MatrixRef& x_new) const;

  // Each of these goes through the blocks in order: the kernel, the likelihood, the mean, the method's own.
  Size parameter_count() const;
  Parameters named_parameters() const;
  std::vector<Axis> axes(const AxisScales& scales) const;
  void set_parameters(std::span<const double> values);
  // A list of named_parameters(), with an entry for each row in place of per-row noise's one.
  Parameters with_row_noise_entries(const Parameters& all, const Vector& by_row) const;

  // With the current values.
  GP gp() const;
};

// Each group's prior variance near the rows, over the mean of those.
std::vector<double> jitter_factors_of(const Kernel& kernel, const MatrixRef& x);

// What an objective reads of a Problem's arrays that follow from the parameters.
enum class RowsRead { all, not_features, none };

// A bound model with its data: what a method of inference is given.
struct Problem {
  // Of `row_noise` only a model with per-row noise takes any notice.
  Problem(BoundModel bound, Matrix points, Vector targets, Vector row_noise, Options settings);

  // For fits. Of what is below, it brings up to date as much as is read.
  void set_parameters(std::span<const double> values, RowsRead read = RowsRead::all);

  Backend& backend() const { return model.backend(); }
  Real real() const { return model.real(); }
  const DeviceKernel& kernel() const { return *model.kernel; }
  Size rows() const { return x.rows(); }
  Vector noise_with(double jitter) const;
  // The least noise, in the units of jitter.
  double least_scaled_noise() const;

  BoundModel model;
  Matrix x;
  Vector y;
  Options options;  // Its progress callback is set only during the call that brought it
  Vector noise;     // Of each row, under Gaussian noise
  Vector residual;  // y less the prior mean
  DeviceMatrix features;

 private:
  void refresh(RowsRead read);
};

// k(x, x) at each point, in float64.
Vector prior_variances_at(const BoundModel& model, const MatrixRef& x);
// Over the rows. Throws InvalidArgument if the kernel overflows.
double mean_prior_variance(const Problem& problem);
// For methods that rest on positive noise. This is Cholesky's first jitter where a noise is 0, and otherwise
// what raises the least noise to a hundredth of that.
double noise_floor_jitter(const Problem& problem);

// gradient (BoundModel::parameter_count) = the evidence's gradient by the model's parameters.
void gather_gradient(const Problem& problem, const Evidence& evidence, std::span<double> gradient);

}  // namespace krig::detail
