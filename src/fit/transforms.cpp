#include "fit/transforms.hpp"

#include "posterior/composite.hpp"

namespace krig::detail {
namespace {

Posterior learned_with(const Transform& transform, const GP& plain, const MatrixRef& x, const MatrixRef& y,
                       const Learner& learn, bool is_trial) {
  return with_transform(learn(plain, x, TargetTransform(transform).forward("y", y), is_trial), transform, y);
}

// By the marginal likelihood with its Jacobian, on a few hundred rows. Box-Cox's power is tried at 0, ½, 1
// and on while that gains, and then at the peak of a parabola.
Transform chosen_transform(const GP& gp, const MatrixRef& x, const MatrixRef& y, std::uint64_t seed,
                           const Learner& learn) {
  constexpr Index kMostRows = 500;
  constexpr double kStep = 0.5;
  constexpr double kHighestPower = 2;
  // The log likelihood by which a choice must beat a simpler one.
  constexpr double kMargin = 2;
  const bool is_automatic = gp.transform().kind() == Transform::Kind::automatic;
  if (is_automatic && !(y.minCoeff() > 0)) return Transform::none();
  const double scale = std::exp(TargetTransform(Transform::log()).forward("y", y).mean());
  std::vector<Index> rows = Random(seed).permutation(x.rows());
  rows.resize(std::min(x.rows(), kMostRows));
  // So few rows need no approximation.
  const GP plain = GP(gp.kernel(), gp.likelihood(), gp.mean());
  const auto score_of = [&](double power) {
    return learned_with(Transform::box_cox(power, scale), plain, x(rows, Eigen::all), y(rows, 0), learn, true)
        .log_marginal_likelihood();
  };
  std::vector scores{score_of(0), score_of(kStep), score_of(2 * kStep)};
  while (scores.back() == std::ranges::max(scores) &&
         kStep * static_cast<double>(scores.size()) <= kHighestPower)
    scores.push_back(score_of(kStep * static_cast<double>(scores.size())));
  const Index top = std::ranges::max_element(scores) - scores.begin();
  std::pair best{scores[top], kStep * static_cast<double>(top)};
  const Index middle = std::clamp<Index>(top, 1, std::ssize(scores) - 2);
  if (const double bend = 2 * scores[middle] - scores[middle - 1] - scores[middle + 1]; bend > 0) {
    const double peak =
        kStep * (static_cast<double>(middle) + (scores[middle + 1] - scores[middle - 1]) / (2 * bend));
    if (peak > 0 && peak < kHighestPower) best = std::max(best, {score_of(peak), peak});
  }
  if (is_automatic && best.first < std::max(scores[0], scores[2]) + kMargin)
    return scores[0] > scores[2] + kMargin ? Transform::log() : Transform::none();
  return Transform::box_cox(best.second, scale);
}

}  // namespace

Posterior through_transform(const GP& gp, const MatrixRef& x, const MatrixRef& y, std::uint64_t seed,
                            const Learner& learn) {
  if (gp.transform().kind() == Transform::Kind::none) return learn(gp, x, y, false);
  if (InputLayout(gp.kernel(), x.cols()).has_derivatives())
    throw Unsupported("a transform cannot take derivative observations");
  const Transform transform =
      is_settled(gp.transform()) ? gp.transform() : chosen_transform(gp, x, y, seed, learn);
  return learned_with(transform, gp.with_transform(Transform::none()), x, y, learn, false);
}

}  // namespace krig::detail
