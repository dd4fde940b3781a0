#include <fmt/core.h>

#include "acquisition/averaged.hpp"

namespace krig::detail {
namespace {

class VarianceReduction final : public Criterion {
 public:
  VarianceReduction(const Posterior& posterior, const Box& box, const VarianceReductionArguments& arguments)
      : Criterion(posterior, box, arguments.pending, arguments.seed),
        points_(arguments.points),
        weights_(arguments.weights) {
    require_gaussian_noise("variance reduction");
    if (weights_.size() > 0) check_shape("weights", weights_, points_.rows(), 1);
    if (points_.rows() == 0) points_ = domain().fill(256, seed(Draw::reference_points));
    model().check_points("points", points_);
    if (weights_.size() == 0) weights_.setConstant(points_.rows(), 1 / static_cast<double>(points_.rows()));
    check_finite("weights", weights_);
    if (Index row = 0; weights_.minCoeff(&row) < 0)
      throw InvalidArgument(
          fmt::format("weights is {} at row {}, but cannot be negative", weights_(row), row));
    absorb_pending();
  }

  bool scores_sets() const override { return true; }

 private:
  std::shared_ptr<Criterion> clone() const override { return std::make_shared<VarianceReduction>(*this); }
  Index numbers_per_point() const override { return 4 * points_.rows(); }

  // Variances do not depend on the results.
  Fantasy fantasy_of(Candidates candidates) const {
    candidates.base_samples = Matrix::Zero(candidates.x_new.rows(), 1);
    return observe(std::move(candidates));
  }

  void absorb_pending() override {
    before_ = pending().rows() > 0 ? fantasy_of({.x_new = pending()}).predict(points_).variance
                                   : posterior().predict(points_).variance;
  }

  AcquisitionGradient score_piece(const MatrixRef& designs, Index q, bool with_gradient) const override {
    const Index sets = designs.rows() / q;
    const Index m = points_.rows();
    const Fantasy fantasy = fantasy_of(after_pending(designs, sets, q));
    FantasyGradient after;
    if (with_gradient) {
      after = fantasy.gradient(points_, {.variance = -weights_.replicate(sets, 1), .by_x_test = false});
    } else {
      after.prediction = fantasy.predict(points_);
    }
    AcquisitionGradient result{Vector(sets), {}};
    for (Index set = 0; set < sets; ++set)
      result.value(set) = weights_.dot(before_ - after.prediction.variance.segment(set * m, m));
    if (!with_gradient) return result;
    result.gradient.resize(designs.rows(), designs.cols());
    take_gradient(after.x_new, sets, q, result.gradient);
    return result;
  }

  Matrix points_;
  Vector weights_;
  Vector before_;
};

}  // namespace
}  // namespace krig::detail

krig::Acquisition krig::variance_reduction(const Posterior& posterior, const Box& box,
                                           const VarianceReductionArguments& arguments) {
  return detail::make_acquisition<detail::VarianceReduction>(posterior, box, arguments);
}
