#include "acquisition/climb.hpp"

#include <cmath>

#include "optimise/lbfgsb.hpp"

namespace krig::detail {
namespace {

// The entries of a design that move, in coordinates that do not depend on the inputs' units.
class Coordinates {
 public:
  // The optimiser's first step has length 1, which is then a tenth of the box.
  static constexpr double kSpan = 10;

  Coordinates(const Domain& domain, Index rows, Index q, Freedom freedom) : domain_(domain) {
    for (Index k = 0; k < domain.columns(); ++k) {
      const bool moves = domain.kind(k) == Domain::Kind::continuous ||
                         (domain.kind(k) == Domain::Kind::integer && freedom == Freedom::relaxed);
      for (Index i = freedom == Freedom::inner ? q : 0; moves && i < rows; ++i) entries_.emplace_back(i, k);
    }
  }

  Index size() const { return std::ssize(entries_); }
  Vector read(const MatrixRef& design) const {
    Vector point(size());
    for (Index e = 0; const auto& [i, k] : entries_)
      point(e++) = (design(i, k) - domain_.lower(k)) / domain_.width(k) * kSpan;
    return point;
  }
  void write(const Vector& point, Eigen::Ref<Matrix> design) const {
    for (Index e = 0; const auto& [i, k] : entries_) {
      const double share = point(e++) / kSpan;
      design(i, k) = std::clamp(std::lerp(domain_.lower(k), domain_.upper(k), share), domain_.lower(k),
                                domain_.upper(k));
    }
  }
  Vector slopes(const MatrixRef& by_design) const {
    Vector result(size());
    for (Index e = 0; const auto& [i, k] : entries_)
      result(e++) = by_design(i, k) * (domain_.width(k) / kSpan);
    return result;
  }

 private:
  const Domain& domain_;
  std::vector<std::pair<Index, Index>> entries_;
};

// The optimiser minimises (first score − score) / unit, which does not depend on the targets' units.
struct Climber {
  Index design;
  Lbfgsb search;
  double first_score = 0;
  double unit = 0;
};

}  // namespace

Designs climb(const Criterion& criterion, Matrix designs, Index q, Freedom freedom,
              const SearchOptions& options, const std::string& stage) {
  const Index rows = q + criterion.inner_points();
  const Index count = designs.rows() / rows;
  const Coordinates coordinates(criterion.domain(), rows, q, freedom);
  if (coordinates.size() == 0) {
    Vector scores = criterion.score(designs, q, false).value;
    return {std::move(designs), std::move(scores)};
  }
  const double tolerance = criterion.model().real() == Real::f64 ? 1e-7 : 1e-4;
  const MinimiserSettings settings{.tolerance = tolerance,
                                   .gradient_tolerance = 10 * tolerance,
                                   .max_evaluations = options.max_evaluations,
                                   .memory = 10};
  std::vector<Climber> climbers;
  climbers.reserve(count);
  for (Index i = 0; i < count; ++i) {
    climbers.push_back(
        {i, Lbfgsb(coordinates.read(designs.middleRows(i * rows, rows)), Vector::Zero(coordinates.size()),
                   Vector::Constant(coordinates.size(), Coordinates::kSpan), settings)});
  }

  Designs best{std::move(designs), Vector::Constant(count, -std::numeric_limits<double>::infinity())};
  for (int step = 1; !climbers.empty(); ++step) {
    Matrix trials(std::ssize(climbers) * rows, best.x.cols());
    for (Index i = 0; const Climber& climber : climbers) {
      auto trial = trials.middleRows(i++ * rows, rows);
      trial = best.x.middleRows(climber.design * rows, rows);
      coordinates.write(climber.search.point(), trial);
    }
    const AcquisitionGradient scored = criterion.score(trials, q, true);
    for (Index i = 0; i < std::ssize(climbers); ++i) {
      Climber& climber = climbers[i];
      const double score = scored.value(i);
      const Vector slopes = coordinates.slopes(scored.gradient.middleRows(i * rows, rows));
      if (step == 1) {
        climber.first_score = score;
        climber.unit = criterion.is_logarithmic() ? 1 : std::max(slopes.stableNorm(), 1e-300);
      }
      if (score > best.scores(climber.design)) {
        best.scores(climber.design) = score;
        best.x.middleRows(climber.design * rows, rows) = trials.middleRows(i * rows, rows);
      }
      climber.search.tell((climber.first_score - score) / climber.unit, -slopes / climber.unit);
    }
    std::erase_if(climbers, [](const Climber& climber) { return climber.search.done(); });
    const double fraction = 1 - static_cast<double>(climbers.size()) / static_cast<double>(count);
    report(options.progress, {stage, step, fraction, best.scores.maxCoeff()});
  }
  return best;
}

Matrix settled_designs(const Criterion& criterion, const MatrixRef& sets, Index q) {
  if (criterion.inner_points() == 0) return sets;
  return climb(criterion, criterion.complete(sets, q).x, q, Freedom::inner, {}, "").x;
}

}  // namespace krig::detail
