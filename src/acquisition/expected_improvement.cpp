// The improvement of a set is drawn at all its points but the last, and integrated exactly at that one. So a
// single point has the closed form, and the logarithm is finite even where no draw improves.

#include <fmt/core.h>

#include <cmath>
#include <numeric>

#include "acquisition/averaged.hpp"
#include "acquisition/latent_view.hpp"
#include "acquisition/normal_tails.hpp"

namespace krig::detail {
namespace {

// Returns each row's log mean exp, and leaves in `terms` its derivatives by them.
Vector log_mean_exp(Matrix& terms) {
  Vector result(terms.rows());
  for (Index i = 0; i < terms.rows(); ++i) {
    const double largest = terms.row(i).maxCoeff();
    for (double& term : terms.row(i)) term = std::exp(term - largest);
    result(i) = largest + std::log(terms.row(i).mean());
    terms.row(i) /= terms.row(i).sum();
  }
  return result;
}

// A LogExpectation for each point and draw.
struct LogFactors {
  template <class F>
  LogFactors(Index points, Index draws, F&& at) : value(points, draws), by_mean(value), by_variance(value) {
    for (Index j = 0; j < draws; ++j) {
      for (Index i = 0; i < points; ++i) {
        const LogExpectation factor = at(i, j);
        value(i, j) = factor.value;
        by_mean(i, j) = factor.by_mean;
        by_variance(i, j) = factor.by_variance;
      }
    }
  }
  Matrix mean_weights(const Matrix& shares) const { return shares.cwiseProduct(by_mean); }
  Vector variance_weights(const Matrix& shares) const {
    return shares.cwiseProduct(by_variance).rowwise().sum();
  }

  Matrix value;
  Matrix by_mean;
  Matrix by_variance;
};

// A constraint, whose model has the objective's inputs but an index column of its own, or none.
class Requirement {
 public:
  Requirement(const Constraint& constraint, std::size_t number, const BoundModel& objective,
              const MatrixRef& typical)
      : given_(checked(constraint, number, objective)),
        sources_(sources_of(model_of(given_.posterior), objective)),
        view(given_.posterior, points(typical)) {}

  const Bounds& bounds() const { return given_.bounds; }
  bool allows(double value) const { return value >= bounds().lower && value <= bounds().upper; }
  Vector mean(const MatrixRef& x) const { return given_.posterior.predict_mean(points(x)); }

  // The objective's points as this model's.
  Matrix points(const MatrixRef& x) const {
    Matrix own = Matrix::Constant(x.rows(), std::ssize(sources_), given_.output);
    for (Index k = 0; k < own.cols(); ++k) {
      if (sources_[k] >= 0) own.col(k) = x.col(sources_[k]);
    }
    return own;
  }
  void add_gradient(const Matrix& by_own, Matrix& by_x) const {
    for (Index k = 0; k < by_own.cols(); ++k) {
      if (sources_[k] >= 0) by_x.col(sources_[k]) += by_own.col(k);
    }
  }

 private:
  static Size input_count(const BoundModel& model) {
    return model.columns() - (model.layout().index_column() >= 0 ? 1 : 0);
  }
  static const Constraint& checked(const Constraint& constraint, std::size_t number,
                                   const BoundModel& objective) {
    const BoundModel& model = model_of(constraint.posterior);
    if (input_count(model) != input_count(objective)) {
      throw InvalidArgument(fmt::format("constraints[{}].posterior has {} inputs, but the objective has {}",
                                        number, input_count(model), input_count(objective)));
    }
    if (constraint.output < 0 || constraint.output >= model.layout().groups()) {
      throw InvalidArgument(fmt::format("constraints[{}].output is {}, but must be from 0 to {}", number,
                                        constraint.output, model.layout().groups() - 1));
    }
    if (!(constraint.bounds.lower < constraint.bounds.upper)) {
      throw InvalidArgument(fmt::format("constraints[{}].bounds are {} and {}, but lower must be below upper",
                                        number, constraint.bounds.lower, constraint.bounds.upper));
    }
    return constraint;
  }
  // For each of the model's columns, the objective's, or −1 for the index.
  static std::vector<Index> sources_of(const BoundModel& model, const BoundModel& objective) {
    std::vector<Index> sources;
    for (Index k = 0; k < objective.columns(); ++k) {
      if (k != objective.layout().index_column()) sources.push_back(k);
    }
    if (const int index = model.layout().index_column(); index >= 0)
      sources.insert(sources.begin() + index, -1);
    return sources;
  }

  Constraint given_;
  std::vector<Index> sources_;

 public:
  LatentView view;
};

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
    for (const Constraint& constraint : arguments.constraints)
      requirements_.emplace_back(constraint, requirements_.size(), model(), typical_points());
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
      const Vector mean = requirement.mean(inputs);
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
      requirement.view.condition_on(requirement.points(pending()), base.middleRows(first, p));
      first += p;
      const Matrix values = requirement.view.draws();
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
    std::vector<LatentView::Moments> others;
    std::vector<LogFactors> chances;
    for (const Requirement& requirement : requirements_) {
      const auto& other = others.emplace_back(requirement.view.predict(requirement.points(x), with_gradient));
      shares += chances
                    .emplace_back(x.rows(), bars_.size(),
                                  [&](Index i, Index j) {
                                    return log_probability_within(requirement.bounds(), other.mean(i, j),
                                                                  other.variance(i));
                                  })
                    .value;
    }
    AcquisitionGradient result{log_mean_exp(shares), {}};
    if (!with_gradient) return result;
    result.gradient =
        view_.pull_back(x, own, improvement.mean_weights(shares), improvement.variance_weights(shares));
    for (std::size_t c = 0; c < requirements_.size(); ++c) {
      const Requirement& requirement = requirements_[c];
      requirement.add_gradient(
          requirement.view.pull_back(requirement.points(x), others[c], chances[c].mean_weights(shares),
                                     chances[c].variance_weights(shares)),
          result.gradient);
    }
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
  const auto transformed = [](const Posterior& of, double y) {
    return detail::TargetTransform(of.model().transform()).forward(y);
  };
  std::size_t count = detail::member_count(posterior);
  for (const Constraint& constraint : arguments.constraints)
    count = std::max(count, detail::member_count(constraint.posterior));
  return detail::make_acquisition<detail::ExpectedImprovement>(posterior, box, count, [&](std::size_t draw) {
    ExpectedImprovementArguments own = arguments;
    if (own.best) own.best = transformed(posterior, *own.best);
    for (Constraint& constraint : own.constraints) {
      for (double* end : {&constraint.bounds.lower, &constraint.bounds.upper})
        *end = transformed(constraint.posterior, *end);
      constraint.posterior = detail::member_of(constraint.posterior, draw);
    }
    return own;
  });
}
