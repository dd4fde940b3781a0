// The improvement of a set is drawn at all its points but the last, and integrated exactly at that one. So a
// single point has the closed form, and the logarithm is finite even where no draw improves.

#include <cmath>
#include <numeric>

#include "acquisition/averaged.hpp"
#include "acquisition/requirement.hpp"

namespace krig::detail {
namespace {

class ExpectedImprovement final : public Criterion {
 public:
  ExpectedImprovement(const Posterior& posterior, const Box& box,
                      const ExpectedImprovementArguments& arguments)
      : Criterion(posterior, box, arguments.pending, arguments.seed),
        samples_(arguments.samples),
        view_(posterior, typical_points()) {
    aim_at(arguments.goal);
    check_count("samples", samples_, 1);
    if (arguments.best && !std::isfinite(*arguments.best)) throw InvalidArgument("best is not finite");
    requirements_ = requirements_of(arguments.constraints, model(), typical_points());
    choose_incumbent();
    if (arguments.best) best_ = sign() * *arguments.best;
    absorb_pending();
  }

  bool scores_sets() const override { return requirements_.empty(); }
  bool is_logarithmic() const override { return true; }
  double worth(const Vector& scores) const override {
    Matrix terms = scores.transpose();
    return log_mean_exp(terms)(0);
  }

 private:
  std::shared_ptr<Criterion> clone() const override { return std::make_shared<ExpectedImprovement>(*this); }
  Index numbers_per_point() const override { return 4 * samples_ * (1 + std::ssize(requirements_)); }

  void choose_incumbent() {
    const Matrix inputs = ranked_inputs();
    std::vector<Index> feasible(inputs.rows());
    std::iota(feasible.begin(), feasible.end(), 0);
    for (const Requirement& requirement : requirements_) {
      const Vector mean = requirement.view.mean(inputs);
      std::erase_if(feasible, [&](Index row) { return !requirement.allows(mean(row)); });
    }
    if (!feasible.empty()) {
      set_hints(inputs(feasible, Eigen::all));
      best_ = sign() * posterior().predict_mean(hints().topRows(1))(0);
      return;
    }
    // Any feasible point would be an improvement, so the value to beat lies below all that is likely.
    const Prediction likely = posterior().predict(stacked(inputs.bottomRows(1), typical_points()));
    best_ = (sign() * likely.mean - 3 * likely.variance.cwiseSqrt()).minCoeff();
  }

  void absorb_pending() override {
    const Index p = pending().rows();
    const Matrix base = sobol_normal(p * (1 + std::ssize(requirements_)), samples_, seed(Draw::base_samples));
    view_.condition_on(pending(), base.topRows(p));
    Matrix draws = view_.draws();
    Index first = p;
    for (Requirement& requirement : requirements_) {
      const Matrix values = requirement.view.condition_on(pending(), base.middleRows(first, p));
      first += p;
      for (Index i = 0; i < draws.size(); ++i) {
        if (!requirement.allows(values(i))) draws(i) = sign() * best_;
      }
    }
    bars_ = bars_after(draws);
  }

  // For each column of draws at the pending points, the signed value to beat.
  Vector bars_after(const MatrixRef& draws) const {
    Vector bars = Vector::Constant(draws.cols(), best_);
    for (Index i = 0; i < pending().rows(); ++i) {
      if (domain().contains(pending(), i)) bars = bars.cwiseMax(sign() * draws.row(i).transpose());
    }
    return bars;
  }

  LogExpectation log_improvement(double mean, double variance, double bar) const {
    LogExpectation result = log_positive_part(sign() * mean - bar, variance);
    result.by_mean *= sign();
    return result;
  }

  AcquisitionGradient score_piece(const MatrixRef& designs, Index q, bool with_gradient) const override {
    return q == 1 ? score_points(designs, with_gradient) : score_sets(designs, q, with_gradient);
  }

  // Every point shares the draws at the pending points.
  AcquisitionGradient score_points(const MatrixRef& x, bool with_gradient) const {
    const LatentView::Moments own = view_.predict(x, with_gradient);
    const LogFactors improvement(x.rows(), bars_.size(), [&](Index i, Index j) {
      return log_improvement(own.mean(i, j), own.variance(i), bars_(j));
    });
    Matrix shares = improvement.value;
    AcquisitionGradient result = average_where_allowed(requirements_, x, shares, with_gradient);
    if (with_gradient)
      result.gradient +=
          view_.pull_back(x, own, improvement.mean_weights(shares), improvement.variance_weights(shares));
    return result;
  }

  // In each draw the gain is the lead of the first q − 1 points over the bar, plus the last point's expected
  // improvement on both.
  AcquisitionGradient score_sets(const MatrixRef& designs, Index q, bool with_gradient) const {
    const Index sets = designs.rows() / q;
    const Index p = pending().rows();
    const Index drawn = p + q - 1;
    Candidates candidates = after_pending(designs, sets, q - 1);
    candidates.base_samples = sobol_normal(drawn, samples_, seed(Draw::base_samples));
    const Fantasy fantasy = view_.observe(std::move(candidates));
    const auto last_rows = Eigen::seqN(q - 1, sets, q);
    const Matrix last = designs(last_rows, Eigen::all);
    const FantasyPrediction moments = fantasy.predict(last, TestPoints::per_set);

    Matrix bars(sets, samples_);
    Matrix leads(sets, samples_);
    std::vector<Index> leaders(leads.size());
    for (Index i = 0; i < sets; ++i) {
      const MatrixRef draws = fantasy.y_samples().middleRows(i * drawn, drawn);
      bars.row(i) = bars_after(draws).transpose();
      for (Index j = 0; j < samples_; ++j) {
        const double top = (sign() * draws.col(j).tail(q - 1)).maxCoeff(&leaders[i + j * sets]);
        leads(i, j) = std::max(top - bars(i, j), 0.0);
      }
    }
    LogFactors gains(sets, samples_, [&](Index i, Index j) -> LogExpectation {
      const double variance = std::max(moments.variance(i), view_.least_variance());
      LogExpectation gain = log_improvement(moments.mean(i, j), variance, bars(i, j) + leads(i, j));
      if (variance > moments.variance(i)) gain.by_variance = 0;
      if (leads(i, j) == 0) return gain;
      const double total = leads(i, j) + std::exp(gain.value);
      const double share = std::exp(gain.value) / total;
      return {std::log(total), share * gain.by_mean, share * gain.by_variance};
    });
    Matrix shares = gains.value;
    AcquisitionGradient result{log_mean_exp(shares), {}};
    if (!with_gradient) return result;

    FantasyWeights weights{.mean = gains.mean_weights(shares),
                           .variance = gains.variance_weights(shares),
                           .y_samples = Matrix::Zero(sets * drawn, samples_)};
    for (Index j = 0; j < samples_; ++j) {
      for (Index i = 0; i < sets; ++i) {
        if (leads(i, j) == 0) continue;
        weights.y_samples(i * drawn + p + leaders[i + j * sets], j) =
            shares(i, j) * sign() * std::exp(-gains.value(i, j)) - weights.mean(i, j);
      }
    }
    const FantasyGradient gradient = fantasy.gradient(last, weights, TestPoints::per_set);
    result.gradient.resize(designs.rows(), designs.cols());
    take_gradient(gradient.x_new, sets, q - 1, result.gradient);
    result.gradient(last_rows, Eigen::all) = gradient.x_test;
    return result;
  }

  Index samples_;
  LatentView view_;
  std::vector<Requirement> requirements_;
  double best_ = 0;  // Times sign(), as the bars are
  Vector bars_;
};

}  // namespace
}  // namespace krig::detail

krig::Acquisition krig::log_expected_improvement(const Posterior& posterior, const Box& box,
                                                 const ExpectedImprovementArguments& arguments) {
  std::size_t count = detail::member_count(posterior);
  for (const Constraint& constraint : arguments.constraints)
    count = std::max(count, detail::member_count(constraint.posterior));
  return detail::make_acquisition<detail::ExpectedImprovement>(posterior, box, count, [&](std::size_t draw) {
    ExpectedImprovementArguments own = arguments;
    if (own.best) own.best = detail::in_latent_units(posterior, *own.best);
    own.constraints = detail::constraints_of_draw(own.constraints, draw);
    return own;
  });
}
