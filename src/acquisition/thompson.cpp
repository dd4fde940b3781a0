#include "acquisition/averaged.hpp"

namespace krig::detail {
namespace {

class Thompson final : public Criterion {
 public:
  Thompson(const Posterior& posterior, const Box& box, const ThompsonArguments& arguments)
      : Criterion(posterior, box, arguments.pending, arguments.seed),
        features_(arguments.features),
        path_(draw()) {
    aim_at(arguments.goal);
    set_hints(ranked_inputs());
  }

 private:
  std::shared_ptr<Criterion> clone() const override { return std::make_shared<Thompson>(*this); }
  SamplePaths draw() const { return SamplePaths(posterior(), 1, seed(Draw::path), features_); }
  void absorb_pending() override { path_ = draw(); }

  AcquisitionGradient score_piece(const MatrixRef& x, Index /*q*/, bool with_gradient) const override {
    AcquisitionGradient result{sign() * path_.value(x), {}};
    if (with_gradient) result.gradient = sign() * path_.gradient(x);
    return result;
  }

  Index features_;
  SamplePaths path_;
};

}  // namespace
}  // namespace krig::detail

krig::Acquisition krig::thompson_sampling(const Posterior& posterior, const Box& box,
                                          const ThompsonArguments& arguments) {
  // A path draws its own hyperparameters.
  return detail::guarded([&] {
    return detail::Access::wrap<Acquisition>(
        std::make_shared<detail::Thompson>(posterior.transformed(), box, arguments));
  });
}
