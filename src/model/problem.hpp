#pragma once

#include <memory>
#include <span>

#include "backend/device_kernel.hpp"
#include "core/checks.hpp"
#include "krig/gp.hpp"
#include "model/likelihoods/observation_model.hpp"
#include "model/means/mean_model.hpp"

namespace krig::detail {

// A model with every parameter given, on a back end, in one precision.
struct BoundModel {
  std::shared_ptr<DeviceKernel> kernel;  // Shared by a posterior and its updates; only a fit changes one
  ObservationModel observations;
  MeanModel mean;
  double feature_range;  // Of the rows that the kernel was centred on
  Matrix inducing;       // r × d for SGPR, and otherwise empty

  Backend& backend() const { return kernel->backend(); }
  Real real() const { return kernel->real(); }
  const InputLayout& layout() const { return kernel->lowered().layout(); }
  Size columns() const { return layout().columns(); }
  // Throws InvalidArgument unless x has the model's columns, finite, with valid indices.
  void check_points(std::string_view name, const MatrixRef& x) const;

  // Whether new rows lie so far from the centre that the model must be bound again to keep its accuracy.
  bool must_rebind_for(const MatrixRef& x_new) const;

  // The parameters are the kernel's, the likelihood's, the mean's, and the inducing points by columns.
  Size parameter_count() const;
  Parameters named_parameters() const;
  // With the current values.
  GP gp() const;
};

// A bound model with its data: what a method of inference is given.
struct Problem {
  // Of `row_noise` only a model with per-row noise takes any notice.
  Problem(BoundModel bound, Matrix points, Vector targets, Vector row_noise, Options settings);

  // Brings everything below up to date with new values. For fits.
  void set_parameters(std::span<const double> values);

  Backend& backend() const { return model.backend(); }
  Real real() const { return model.real(); }
  const DeviceKernel& kernel() const { return *model.kernel; }
  Size rows() const { return x.rows(); }

  BoundModel model;
  Matrix x;
  Vector y;
  Options options;  // Its progress callback is set only during the call that brought it
  Vector noise;     // Of each row, under Gaussian noise
  Vector residual;  // y less the prior mean
  DeviceMatrix features;

 private:
  void refresh();
};

// `gp`, with every parameter given, on checked data and on the device and in the precision that suit it.
// The summary gets those, and their warnings.
std::shared_ptr<Problem> make_problem(const GP& gp, Matrix x, Vector y, const Options& options,
                                      Summary& summary);

// The GP of these parts: a SparseGP if there are inducing points.
GP assemble(const Kernel& kernel, const Likelihood& likelihood, const Mean& mean, const Matrix& inducing);

}  // namespace krig::detail
