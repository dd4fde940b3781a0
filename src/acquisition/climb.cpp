#include "acquisition/climb.hpp"

#include <cmath>

#include "optimise/lbfgsb.hpp"
#include "optimise/projected_gradient.hpp"

namespace krig::detail {
namespace {

// The entries of a design that move, in coordinates that do not depend on the inputs' units.
class Coordinates {
 public:
  // The optimiser's first step has length 1, which is then a tenth of the box.
  static constexpr double kSpan = 10;

  Coordinates(const Domain& domain, Index rows, Index q, Freedom freedom)
      : polytope_(domain.polytope()), scales_(polytope_.dimensions()) {
    for (Index k = 0; k < domain.columns(); ++k) {
      const bool moves = domain.kind(k) == Domain::Kind::continuous ||
                         (domain.kind(k) == Domain::Kind::integer && freedom == Freedom::relaxed);
      for (Index i = freedom == Freedom::inner ? q : 0; moves && i < rows; ++i) entries_.emplace_back(i, k);
      // Constraints stay linear only on a linear scale.
      if (polytope_.binds(k)) scales_[k] = {.lower = domain[k].lower, .upper = domain[k].upper};
    }
  }

  Index size() const { return std::ssize(entries_); }
  Vector read(const MatrixRef& design) const {
    Vector point(size());
    for (Index e = 0; const auto& [i, k] : entries_) point(e++) = scales_[k].share_of(design(i, k)) * kSpan;
    return point;
  }
  void write(const Vector& point, Eigen::Ref<Matrix> design) const {
    for (Index e = 0; const auto& [i, k] : entries_) design(i, k) = scales_[k].value_at(point(e++) / kSpan);
  }
  Vector slopes(const MatrixRef& design, const MatrixRef& by_design) const {
    Vector result(size());
    for (Index e = 0; const auto& [i, k] : entries_)
      result(e++) = by_design(i, k) * (scales_[k].slope_at(design(i, k)) / kSpan);
    return result;
  }
  // The nearest point that meets the constraints, for a design of one feasible row.
  Vector projected(const Vector& point, const Vector& design) const {
    Vector x = design;
    Polytope::Limits limits{design, design};
    for (Index e = 0; e < size(); ++e) {
      const Index k = entries_[e].second;
      x(k) =
          std::lerp(limits.lower(k) = scales_[k].lower, limits.upper(k) = scales_[k].upper, point(e) / kSpan);
    }
    if (!polytope_.project(x, limits)) x = design;
    Vector result = point.cwiseMax(0).cwiseMin(kSpan);
    for (Index e = 0; e < size(); ++e) {
      if (const Index k = entries_[e].second; polytope_.binds(k))
        result(e) = scales_[k].share_of(x(k)) * kSpan;
    }
    return result;
  }

 private:
  const Polytope& polytope_;
  std::vector<Dimension> scales_;
  std::vector<std::pair<Index, Index>> entries_;
};

// The optimiser minimises (first score − score) / unit, which does not depend on the targets' units.
struct Climber {
  Index design;
  std::unique_ptr<LocalSearch> search;
  double first_score = 0;
  double unit = 0;
};

}  // namespace

Designs climb(const Landscape& landscape, Matrix designs, Index q, Freedom freedom,
              const SearchOptions& options, const std::string& stage) {
  const Index rows = q + landscape.inner_points();
  const Index count = designs.rows() / rows;
  const Coordinates coordinates(landscape.domain(), rows, q, freedom);
  if (coordinates.size() == 0) {
    Vector scores = landscape.score(designs, q, false).value;
    return {std::move(designs), std::move(scores)};
  }
  const double tolerance = landscape.real() == Real::f64 ? 1e-7 : 1e-4;
  const MinimiserSettings settings{.tolerance = tolerance,
                                   .gradient_tolerance = 10 * tolerance,
                                   .max_evaluations = options.max_evaluations,
                                   .memory = 10};
  std::vector<Climber> climbers;
  climbers.reserve(count);
  for (Index i = 0; i < count; ++i) {
    const Vector start = coordinates.read(designs.middleRows(i * rows, rows));
    std::unique_ptr<LocalSearch>& search = climbers.emplace_back(Climber{i, nullptr}).search;
    if (landscape.domain().is_constrained()) {
      const auto project = [&coordinates, design = Vector(designs.row(i))](const Vector& point) {
        return coordinates.projected(point, design);
      };
      search = std::make_unique<ProjectedGradient>(start, project, settings);
    } else {
      search = std::make_unique<Lbfgsb>(start, Vector::Zero(start.size()),
                                        Vector::Constant(start.size(), Coordinates::kSpan), settings);
    }
  }

  Designs best{std::move(designs), Vector::Constant(count, -std::numeric_limits<double>::infinity())};
  for (int step = 1; !climbers.empty(); ++step) {
    Matrix trials(std::ssize(climbers) * rows, best.x.cols());
    for (Index i = 0; const Climber& climber : climbers) {
      auto trial = trials.middleRows(i++ * rows, rows);
      trial = best.x.middleRows(climber.design * rows, rows);
      coordinates.write(climber.search->point(), trial);
    }
    const AcquisitionGradient scored = landscape.score(trials, q, true);
    for (Index i = 0; i < std::ssize(climbers); ++i) {
      Climber& climber = climbers[i];
      const double score = scored.value(i);
      const Vector slopes =
          coordinates.slopes(trials.middleRows(i * rows, rows), scored.gradient.middleRows(i * rows, rows));
      if (step == 1) {
        climber.first_score = score;
        climber.unit = landscape.is_logarithmic() ? 1 : std::max(slopes.stableNorm(), 1e-300);
      }
      if (score > best.scores(climber.design)) {
        best.scores(climber.design) = score;
        best.x.middleRows(climber.design * rows, rows) = trials.middleRows(i * rows, rows);
      }
      climber.search->tell((climber.first_score - score) / climber.unit, -slopes / climber.unit);
    }
    std::erase_if(climbers, [](const Climber& climber) { return climber.search->done(); });
    const double fraction = 1 - static_cast<double>(climbers.size()) / static_cast<double>(count);
    report(options.progress, {stage, step, fraction, best.scores.maxCoeff()});
  }
  return best;
}

Matrix settled_designs(const Landscape& landscape, const MatrixRef& sets, Index q) {
  if (landscape.inner_points() == 0) return sets;
  return climb(landscape, landscape.complete(sets, q).x, q, Freedom::inner, {}, "").x;
}

}  // namespace krig::detail
