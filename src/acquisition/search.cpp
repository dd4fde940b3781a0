#include "acquisition/search.hpp"

#include "posterior/posterior_state.hpp"

namespace krig::detail {
namespace {

// The search for one point. Its designs have q = 1.
class PointSearch {
 public:
  PointSearch(const Landscape& landscape, const SearchOptions& options, const std::string& stage)
      : landscape_(landscape),
        domain_(landscape.domain()),
        options_(options),
        stage_(stage),
        taken_(landscape.taken()),
        rows_(1 + landscape.inner_points()) {}

  Designs run() const {
    if (domain_.is_list()) return screen(domain_.fill(std::lround(domain_.size()), 0));
    // However many are pending, some samples must be free.
    const Index count = std::max(options_.raw_samples, 4 * (landscape_.pending_count() + 1) + taken_.rows() -
                                                           landscape_.pending_count());
    Designs raw = screen(domain_.fill(count, landscape_.seed(Draw::raw_points)));
    if (domain_.size() <= static_cast<double>(count)) return raw;

    // Starts near the best data find the narrow peaks there; they may take half the places, not all.
    Matrix starts(0, domain_.columns());
    if (landscape_.hints().rows() > 0 && options_.starts > 1) {
      const Matrix nearby =
          domain_.scatter(landscape_.hints(), ceil_div(count, 4), landscape_.seed(Draw::nearby_points));
      starts = with_distinct(domain_, starts, screen(nearby).x, options_.starts / 2);
    }
    starts = with_distinct(domain_, starts, raw.x, options_.starts - starts.rows());
    Designs peaks = ascend(landscape_.complete(starts, 1).x, Freedom::relaxed);
    if (domain_.has(Domain::Kind::integer) || domain_.has(Domain::Kind::category))
      peaks = on_the_grid(peaks.x);
    return ranked({stacked(points_of(peaks.x), raw.x), stacked(peaks.scores, raw.scores)});
  }

 private:
  static Designs ranked(const Designs& points) {
    const std::vector<Index> order = descending_order(points.scores);
    return {points.x(order, Eigen::all), points.scores(order)};
  }
  Matrix points_of(const Matrix& designs) const {
    return designs(Eigen::seqN(0, designs.rows() / rows_, rows_), Eigen::all);
  }
  Designs ascend(Matrix designs, Freedom freedom) const {
    return climb(landscape_, std::move(designs), 1, freedom, options_, stage_);
  }

  Designs screen(Matrix points) const {
    constexpr Index kBetweenReports = 1024;
    Vector scores(points.rows());
    double best = -HUGE_VAL;
    for (Index first = 0; first < points.rows(); first += kBetweenReports) {
      const Index count = std::min(kBetweenReports, points.rows() - first);
      scores.segment(first, count) = landscape_.complete(points.middleRows(first, count), 1).scores;
      best = std::max(best, scores.segment(first, count).maxCoeff());
      report(options_.progress, {stage_, 0, 0, best});
    }
    return ranked({std::move(points), std::move(scores)});
  }

  // Rounds the designs, and then takes turns between their continuous inputs and steps to neighbours.
  Designs on_the_grid(const Matrix& relaxed) const {
    constexpr int kMostTurns = 16;
    Designs designs = ascend(domain_.nearest(relaxed), Freedom::continuous);
    for (int turn = 0; turn < kMostTurns && step_to_neighbours(designs); ++turn)
      designs = ascend(designs.x, Freedom::continuous);
    return designs;
  }

  // Returns whether any design moved. One that repeats a taken point takes any neighbour that does not.
  bool step_to_neighbours(Designs& designs) const {
    Matrix points(0, domain_.columns());
    std::vector<Index> owners;
    for (Index i = 0; i < designs.scores.size(); ++i) {
      points = stacked(points, domain_.neighbours(designs.x.row(i * rows_)));
      owners.resize(points.rows(), i);
      if (domain_.is_among(designs.x, i * rows_, taken_))
        designs.scores(i) = std::numeric_limits<double>::lowest();
    }
    const Designs trials = landscape_.complete(points, 1);
    bool moved = false;
    for (Index t = 0; t < points.rows(); ++t) {
      if (trials.scores(t) <= designs.scores(owners[t]) || domain_.is_among(points, t, taken_)) continue;
      designs.scores(owners[t]) = trials.scores(t);
      designs.x.middleRows(owners[t] * rows_, rows_) = trials.x.middleRows(t * rows_, rows_);
      moved = true;
    }
    return moved;
  }

  const Landscape& landscape_;
  const Domain& domain_;
  const SearchOptions& options_;
  const std::string& stage_;
  Matrix taken_;
  Index rows_;
};

}  // namespace

Designs ranked_points(const Landscape& landscape, const SearchOptions& options, const std::string& stage) {
  return PointSearch(landscape, options, stage).run();
}

Matrix with_distinct(const Domain& domain, Matrix taken, const MatrixRef& points, Index count) {
  const Index wanted = taken.rows() + count;
  for (Index i = 0; i < points.rows() && taken.rows() < wanted; ++i) {
    if (!domain.is_among(points, i, taken)) taken = stacked(taken, points.row(i));
  }
  return taken;
}

}  // namespace krig::detail
