// The operators that a posterior builds.

#include "model/covariance.hpp"

#include "posterior/composite.hpp"

namespace krig::detail {
namespace {

// Where the posterior is, as an operator would ask for it.
Placement placement_of(const PosteriorState& state) {
  const Problem& problem = *state.problem;
  Options options = problem.options;
  if (options.iterative.communicator) throw Unsupported("an operator cannot be split over processes");
  options.device = state.summary.device;
  options.precision = state.summary.precision;
  options.solver = Solver::automatic;
  return {&problem.backend(), problem.real(), std::move(options)};
}

// Some points as a posterior sees them.
struct ProbedPoints {
  ProbedPoints(Posterior of, Matrix points)
      : posterior(std::move(of)),
        latent(*state_of(posterior).latent),
        x(std::move(points)),
        probe(latent.probe(x, ProbeUse::latent)) {}

  Posterior posterior;
  const LatentPosterior& latent;
  Matrix x;
  ProbePtr probe;
};

// The posterior is on the node's device, in its precision or a higher one.
class LatentCovarianceNode final : public OperatorNode {
 public:
  LatentCovarianceNode(const Placement& placement, std::shared_ptr<const ProbedPoints> points)
      : OperatorNode(placement, points->x.rows(), {}), points_(std::move(points)), latent_(points_->latent) {}

  void multiply(const View& v, const View& out) const override {
    const DeviceMatrix result(backend(), latent_.model().real(), v.rows, v.cols);
    latent_.multiply_covariance(*points_->probe, Converted(backend(), result.real, v), result);
    copy(backend(), result, out);
  }
  // Rounding can make a variance negative.
  void diagonal(const View& out) const override {
    backend().upload(view_of(Matrix(downloaded(backend(), points_->probe->variances).cwiseMax(0))), out);
  }
  void add_to(double scale, const View& out) const override {
    const DeviceMatrix joint = latent_.joint_covariance(points_->x, *points_->probe);
    add(backend(), scale / 2, joint, out);
    add(backend(), scale / 2, joint.t(), out);
  }
  Vector prior_variances() const override { return prior_variances_at(latent_.model(), points_->x); }
  void contract(const View& /*u*/, const View& /*v*/, std::span<double> /*gradient*/) const override {}

  // On another device, or for more digits, the posterior is conditioned again.
  OperatorPtr rebuilt(const Placement& placement, std::span<const double> /*values*/) const override {
    const bool has_digits = placement.real == Real::f32 || latent_.model().real() == Real::f64;
    if (has_digits && placement.backend->device() == latent_.backend().device())
      return std::make_shared<LatentCovarianceNode>(placement, points_);
    const PosteriorState& state = state_of(points_->posterior);
    Options options = state.problem->options;
    options.device = placement.backend->device();
    options.precision = placement.real == Real::f32 ? state.summary.precision : Precision::float64;
    const Posterior again =
        condition_on(state.methods.table(), state.model, points_->posterior.x(), points_->posterior.y(),
                     options, {}, {state.summary.jitter, {}, state.problem->model.jitter_factors});
    return std::make_shared<LatentCovarianceNode>(placement,
                                                  std::make_shared<ProbedPoints>(again, points_->x));
  }

 private:
  std::shared_ptr<const ProbedPoints> points_;
  const LatentPosterior& latent_;
};

}  // namespace
}  // namespace krig::detail

namespace krig {

CovarianceOperator Posterior::training_covariance() const {
  return detail::guarded([&] {
    require_plain(*state_, "training covariance");
    const detail::FactorisedCovariance* factorisation = state_->latent->factorisation();
    if (!state_->method->traits().is_exact) {
      throw Unsupported("the training covariance needs exact inference, not " + to_string(summary().method));
    }
    using enum detail::KernelStorage;
    const detail::OperatorPtr node = detail::covariance_node(
        detail::placement_of(*state_), model(), std::make_shared<Matrix>(x()),
        state_->method->traits().is_iterative ? matrix_free : on_demand,
        summary().jitter > 0 ? state_->problem->noise_with(summary().jitter) : Vector());
    if (factorisation != nullptr) node->share_solver({state_, factorisation});
    return operator_of(node);
  });
}

CovarianceOperator Posterior::latent_covariance(const MatrixRef& x_test) const {
  return detail::guarded([&] {
    require_plain(*state_, "covariance operator");
    state_->problem->model.check_points("x_test", x_test);
    const detail::Placement placement = detail::placement_of(*state_);
    if (x_test.rows() == 0) return operator_of(identity_node(placement, 0));
    return detail::operator_of(std::make_shared<detail::LatentCovarianceNode>(
        placement, std::make_shared<detail::ProbedPoints>(*this, x_test)));
  });
}

}  // namespace krig
