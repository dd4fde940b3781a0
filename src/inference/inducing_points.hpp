#pragma once

#include "inference/method.hpp"
#include "solvers/cholesky/cholesky.hpp"

namespace krig::detail {

// The inducing points (r × d) as parameters, column after column.
class InducingPoints final : public MethodParameters {
 public:
  explicit InducingPoints(Matrix points) : points_(std::move(points)) {}
  // Those of a model that has them.
  static const Matrix& of(const BoundModel& model) {
    return static_cast<const InducingPoints&>(*model.own).points_;
  }

  Size size() const override { return points_.size(); }
  Parameters named() const override;
  void set(std::span<const double> values) override { std::ranges::copy(values, points_.data()); }
  std::vector<Axis> axes(const AxisScales& scales) const override;
  void pull_back(const MatrixRef& /*x*/, const Evidence& evidence,
                 std::span<double> gradient) const override {
    std::copy_n(evidence.by_method.data(), evidence.by_method.size(), gradient.begin());
  }
  GP attached_to(const GP& plain) const override {
    if (plain.requested_method() == Method::variational)
      return VariationalGP(plain.kernel(), plain.likelihood(), points_, plain.mean());
    return SparseGP(plain.kernel(), plain.likelihood(), points_, plain.mean());
  }

 private:
  Matrix points_;
};

// What the methods with inducing points share.
class InducingMethod : public InferenceMethod {
 public:
  Workload workload(const GP& gp, Workload work, bool is_prediction) const override;
  GP with_own_parameters(const GP& asked, const GP& plain, const MatrixRef& x,
                         const Options& options) const override;
  std::shared_ptr<MethodParameters> own_parameters(const GP& gp, const BoundModel& model) const override;
};

// A nugget makes the inducing variables noisy, which leaves a bound a bound. It is always there, since adding
// one only after a failure would make the objective jump. It is a share of their variances.
inline double usual_nugget(Real real) { return real == Real::f64 ? 1e-12 : 1e-6; }
// factor (float64) = chol(K(Z, Z) with that nugget). It waits.
Factorisation factorise_inducing(const DeviceKernel& kernel, const View& features, double nugget,
                                 const View& factor);
// The same, with the nugget raised until it factorises or is too large.
Factorisation factorise_with_nugget(const DeviceKernel& kernel, const View& features, double& nugget,
                                    const View& factor);

// Given weights on K(Z, Z), adds their gradients by the kernel's sums and by Z's features. It changes the
// weights.
void contract_inducing(const DeviceKernel& kernel, const View& features, double nugget, const View& weights,
                       const View& sums, const View& by_features);
// The gradient by the model's inducing points, from that by their features. It waits.
Matrix inducing_gradient(const BoundModel& model, const View& by_features);

// The lower triangle of out += a bᵀ, which is symmetric, by bands of columns that reach a little above it.
void add_gram(Backend& backend, const View& a, const View& b, const View& out);

}  // namespace krig::detail
