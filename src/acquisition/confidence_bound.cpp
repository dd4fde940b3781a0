#include <fmt/core.h>

#include <cmath>

#include "acquisition/averaged.hpp"
#include "acquisition/latent_view.hpp"

namespace krig::detail {
namespace {

class ConfidenceBound final : public Criterion {
 public:
  ConfidenceBound(const Posterior& posterior, const Box& box, const ConfidenceBoundArguments& arguments)
      : Criterion(posterior, box, arguments.pending, arguments.seed),
        deviations_(arguments.deviations),
        view_(posterior, typical_points()) {
    aim_at(arguments.goal);
    if (!std::isfinite(deviations_) || deviations_ < 0)
      throw InvalidArgument(fmt::format("deviations is {}, but must be finite and at least 0", deviations_));
    set_hints(ranked_inputs());
    absorb_pending();
  }

 private:
  std::shared_ptr<Criterion> clone() const override { return std::make_shared<ConfidenceBound>(*this); }
  // Pending points take their means, which narrows the bound and leaves the mean as it is.
  void absorb_pending() override { view_.condition_on(pending(), Matrix::Zero(pending().rows(), 1)); }

  AcquisitionGradient score_piece(const MatrixRef& x, Index /*q*/, bool with_gradient) const override {
    const LatentView::Moments moments = view_.predict(x, with_gradient);
    const Vector spread = moments.variance.cwiseSqrt();
    AcquisitionGradient result{sign() * moments.mean + deviations_ * spread, {}};
    if (with_gradient) {
      result.gradient = view_.pull_back(x, moments, Matrix::Constant(x.rows(), 1, sign()),
                                        deviations_ / 2 * spread.cwiseInverse());
    }
    return result;
  }

  double deviations_;
  LatentView view_;
};

}  // namespace
}  // namespace krig::detail

krig::Acquisition krig::upper_confidence_bound(const Posterior& posterior, const Box& box,
                                               const ConfidenceBoundArguments& arguments) {
  return detail::make_acquisition<detail::ConfidenceBound>(posterior, box, arguments);
}
