// The objectives are drawn at the rows that may be on the front and at the pending points, so that noise is
// allowed for. In each draw the new point's gain is integrated exactly.

#include <fmt/core.h>

#include "acquisition/averaged.hpp"
#include "acquisition/pareto.hpp"
#include "acquisition/requirement.hpp"
#include "acquisition/search.hpp"

namespace krig::detail {
namespace {

class HypervolumeImprovement final : public Criterion {
 public:
  HypervolumeImprovement(const std::vector<ObjectiveModel>& objectives, const Box& box,
                         const HypervolumeArguments& arguments)
      : Criterion(objectives.front().posterior, box, arguments.pending, arguments.seed),
        samples_(arguments.samples),
        requirements_(requirements_of(arguments.constraints, model(), typical_points())),
        signs_(objectives.size()) {
    aim_at(objectives.front().goal);
    check_count("samples", samples_, 1);
    for (Index m = 0; const ObjectiveModel& own : objectives) {
      const std::string name = fmt::format("objectives[{}]", m);
      if (own.reference && !std::isfinite(*own.reference))
        throw InvalidArgument(name + ".reference is not finite");
      views_.emplace_back(own.posterior, own.output, name, model(), typical_points());
      signs_(m++) = own.goal == Goal::maximize ? 1 : -1;
    }
    choose_baseline();
    for (Index m = 0; m < count(); ++m) {
      if (const std::optional<double>& given = objectives[m].reference) reference_(m) = signs_(m) * *given;
    }
    absorb_pending();
  }

  bool is_logarithmic() const override { return true; }

 private:
  std::shared_ptr<Criterion> clone() const override {
    return std::make_shared<HypervolumeImprovement>(*this);
  }
  Index count() const { return signs_.size(); }
  Index numbers_per_point() const override {
    return baseline_.rows() + 4 * samples_ * (count() + std::ssize(requirements_));
  }

  // Signed means and deviations, a column for each objective.
  std::pair<Matrix, Matrix> marginals(const Matrix& x) const {
    std::pair<Matrix, Matrix> result{Matrix(x.rows(), count()), Matrix(x.rows(), count())};
    for (Index m = 0; m < count(); ++m) {
      const Prediction own = views_[m].marginals(x);
      result.first.col(m) = signs_(m) * own.mean;
      result.second.col(m) = own.variance.cwiseSqrt();
    }
    return result;
  }

  Matrix rows_in_box() const {
    Matrix x = posterior().x();
    if (const int index = model().layout().index_column(); index >= 0)
      x.col(index).setConstant(domain()[index].lower);
    std::vector<Index> rows;
    for (Index i = 0; i < x.rows(); ++i) {
      if (domain().contains(x, i)) rows.push_back(i);
    }
    return x(rows, Eigen::all);
  }

  // For each row, by how many deviations it meets its tightest requirement.
  Vector margins(const Matrix& x) const {
    Vector least = Vector::Constant(x.rows(), HUGE_VAL);
    for (const auto& [view, bounds] : requirements_) {
      const Prediction own = view.marginals(x);
      const Vector inside = (own.mean.array() - bounds.lower).min(bounds.upper - own.mean.array());
      least = least.cwiseMin(inside.cwiseQuotient(own.variance.cwiseMax(1e-200).cwiseSqrt()));
    }
    return least;
  }

  // A row is left out if it is surely infeasible, or surely dominated by a row that is surely feasible.
  void choose_baseline() {
    constexpr double kSure = 2.5;  // In deviations
    constexpr Index kMostRows = 256;
    const Matrix x = rows_in_box();
    const auto [means, deviations] = marginals(x);
    const Vector margin = margins(x);
    const auto front_where = [&](const Matrix& values, double least) {
      std::vector<Index> rows;
      for (Index i = 0; i < x.rows(); ++i) {
        if (margin(i) >= least) rows.push_back(i);
      }
      std::vector<Index> front = undominated_rows(values(rows, Eigen::all));
      for (Index& row : front) row = rows[row];
      return front;
    };
    const std::vector<Index> front = front_where(means, 0);
    choose_reference(means(front, Eigen::all));
    std::vector<Index> hints = Random(seed(Draw::reference_points)).permutation(std::ssize(front));
    for (Index& place : hints) place = front[place];

    // How far each row's hope falls short of the sure front, and of the expected one.
    const Matrix hopes = means + kSure * deviations;
    const auto shortfalls = [&](const Matrix& leaders) -> Vector {
      Vector worst = Vector::Constant(x.rows(), -HUGE_VAL);
      for (Index j = 0; j < leaders.rows(); ++j)
        worst = worst.cwiseMax((((-hopes).rowwise() + leaders.row(j)) * scales_.cwiseInverse().asDiagonal())
                                   .rowwise()
                                   .minCoeff());
      return worst;
    };
    const Matrix fears = means - kSure * deviations;
    const Vector behind = shortfalls(fears(front_where(fears, kSure), Eigen::all));
    std::vector<Index> kept = descending_order(-shortfalls(means(front, Eigen::all)));
    std::erase_if(kept, [&](Index i) { return margin(i) < -kSure || behind(i) > 0; });
    baseline_ = with_distinct(domain(), Matrix(0, x.cols()), x(kept, Eigen::all), kMostRows);
    set_hints(stacked(x(hints, Eigen::all), baseline_));
  }

  // A little below the front. With none, or one objective, it lies below all that is likely.
  void choose_reference(const Matrix& front) {
    const auto [means, deviations] = marginals(stacked(typical_points(), rows_in_box()));
    reference_ = (means - 3 * deviations).colwise().minCoeff();
    scales_ = ((means + deviations).colwise().maxCoeff().transpose() - reference_).cwiseMax(1e-200);
    if (front.rows() == 0 || count() == 1) return;
    const Vector worst = front.colwise().minCoeff();
    // A short front must be able to grow. A far reference spends points on the front's rim, which for two
    // objectives is only its ends.
    scales_ = (front.colwise().maxCoeff().transpose() - worst).cwiseMax(scales_ / 2);
    reference_ = worst - (count() == 2 ? 0.3 : 0.05) * scales_;
  }

  void absorb_pending() override {
    const Matrix x = stacked(baseline_, pending());
    const Index n = x.rows();
    const Index draws = n > 0 ? samples_ : 1;
    const Matrix base =
        sobol_normal(n * (count() + std::ssize(requirements_)), samples_, seed(Draw::base_samples));
    std::vector<Matrix> values;
    for (OutputView& view : views_)
      values.push_back(view.condition_on(x, base.middleRows(n * std::ssize(values), n)));
    for (Requirement& requirement : requirements_)
      values.push_back(requirement.view.condition_on(x, base.middleRows(n * std::ssize(values), n)));

    Random random(seed(Draw::path));
    regions_.clear();
    for (Index j = 0; j < draws; ++j) {
      Matrix drawn(n, count());
      for (Index i = 0; i < n; ++i) {
        bool counts = domain().contains(x, i);
        for (Index c = 0; c < std::ssize(requirements_); ++c)
          counts = counts && requirements_[c].allows(values[count() + c](i, j));
        for (Index m = 0; m < count(); ++m)
          drawn(i, m) = counts ? signs_(m) * values[m](i, j) : reference_(m);
      }
      regions_.emplace_back(drawn, reference_, scales_, random);
    }
  }

  AcquisitionGradient score_piece(const MatrixRef& x, Index /*q*/, bool with_gradient) const override {
    const Index draws = std::ssize(regions_);
    std::vector<LatentView::Moments> moments;
    moments.reserve(views_.size());
    for (const OutputView& view : views_) moments.push_back(view.predict(x, with_gradient));
    std::vector factors(count(), LogFactors(x.rows(), draws));
    Matrix shares(x.rows(), draws);
    Matrix own(count(), 4);
    const auto column = [&](Index k) { return std::span(own.col(k).data(), count()); };
    for (Index j = 0; j < draws; ++j) {
      for (Index i = 0; i < x.rows(); ++i) {
        for (Index m = 0; m < count(); ++m)
          own(m, 0) = signs_(m) * moments[m].mean(i, j), own(m, 1) = moments[m].variance(i);
        shares(i, j) = regions_[j].log_gain(column(0), column(1), column(2), column(3));
        for (Index m = 0; m < count(); ++m)
          factors[m].by_mean(i, j) = signs_(m) * own(m, 2), factors[m].by_variance(i, j) = own(m, 3);
      }
    }
    AcquisitionGradient result = average_where_allowed(requirements_, x, shares, with_gradient);
    for (Index m = 0; with_gradient && m < count(); ++m)
      views_[m].pull_back(x, moments[m], factors[m], shares, result.gradient);
    return result;
  }

  Index samples_;
  std::vector<Requirement> requirements_;
  std::vector<OutputView> views_;
  Vector signs_;
  Vector reference_;  // Times the signs, as all values are
  Vector scales_;
  Matrix baseline_;
  std::vector<OpenRegion> regions_;  // One for each draw
};

}  // namespace
}  // namespace krig::detail

krig::Acquisition krig::log_expected_hypervolume_improvement(const std::vector<ObjectiveModel>& objectives,
                                                             const Box& box,
                                                             const HypervolumeArguments& arguments) {
  using namespace detail;
  check_count("the number of objectives", std::ssize(objectives), 1, kMostObjectives);
  std::size_t count = 1;
  for (const ObjectiveModel& own : objectives) count = std::max(count, member_count(own.posterior));
  for (const Constraint& own : arguments.constraints) count = std::max(count, member_count(own.posterior));
  const auto of_draw = [&](std::size_t draw) {
    std::vector<ObjectiveModel> drawn = objectives;
    for (ObjectiveModel& own : drawn) {
      if (own.reference) own.reference = in_latent_units(own.posterior, *own.reference);
      own.posterior = member_of(own.posterior, draw);
    }
    HypervolumeArguments rest = arguments;
    rest.constraints = constraints_of_draw(rest.constraints, draw);
    return std::make_shared<HypervolumeImprovement>(drawn, box, rest);
  };
  return guarded([&] {
    return Access::wrap<Acquisition>(
        averaged(objectives.front().posterior, box, arguments.seed, count, std::cref(of_draw)));
  });
}
