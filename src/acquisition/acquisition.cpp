// Acquisition's methods, and batches of suggestions.

#include <fmt/core.h>

#include <utility>

#include "acquisition/criterion.hpp"
#include "acquisition/search.hpp"

namespace krig {
namespace detail {
namespace {

// By the envelope theorem, inner points that are at their best add nothing to the gradient.
AcquisitionGradient evaluate_sets(const Criterion& criterion, const MatrixRef& x, Index q,
                                  bool with_gradient) {
  check_count("q", q, 1);
  criterion.model().check_points("x", x);
  if (x.rows() % q != 0)
    throw InvalidArgument(fmt::format("x has {} rows, which is not a multiple of q = {}", x.rows(), q));
  if (q > 1 && !criterion.scores_sets())
    throw Unsupported("this acquisition scores one point at a time; give the other points as pending");
  AcquisitionGradient result = criterion.score(settled_designs(criterion, x, q), q, with_gradient);
  if (with_gradient) {
    const Index rows = q + criterion.inner_points();
    const Matrix by_designs = std::exchange(result.gradient, Matrix(x.rows(), x.cols()));
    for (Index set = 0; set < result.value.size(); ++set)
      result.gradient.middleRows(set * q, q) = by_designs.middleRows(set * rows, q);
  }
  return result;
}

[[noreturn]] void throw_too_few_points(Index count) {
  throw InvalidArgument(
      fmt::format("count is {}, but the box has too few distinct points, apart from pending ones and "
                  "those observed without noise",
                  count));
}

// Fills a batch from its first row down, where choose(criterion, row) sees the earlier rows as pending.
template <class F>
Suggestion in_turn(CriterionPtr criterion, Index count, F&& choose) {
  Suggestion batch{Matrix(count, criterion->domain().columns()), Vector(count)};
  for (Index row = 0; row < count; ++row) {
    if (row > 0) criterion = criterion->with_more_pending(batch.x.row(row - 1));
    const Matrix point = choose(*criterion, row);
    batch.x.row(row) = point;
    batch.value(row) = evaluate_sets(*criterion, point, 1, false).value(0);
  }
  return batch;
}

Suggestion greedy_batch(const CriterionPtr& first, Index count, const SearchOptions& options) {
  return in_turn(first, count, [&](const Criterion& criterion, Index row) -> Matrix {
    const Designs ranked =
        ranked_points(criterion, options, fmt::format("choosing point {} of {}", row + 1, count));
    const Matrix before = criterion.taken();
    const Matrix after = with_distinct(criterion.domain(), before, ranked.x, 1);
    if (after.rows() == before.rows()) throw_too_few_points(count);
    return after.bottomRows(1);
  });
}

// Early points were chosen without knowing the later ones, so all climb once more together.
Suggestion refined_batch(const CriterionPtr& criterion, const Suggestion& greedy,
                         const SearchOptions& options) {
  const Index count = greedy.x.rows();
  const Matrix x = climb(*criterion, criterion->complete(greedy.x, count).x, count, Freedom::continuous,
                         options, "refining the batch")
                       .x.topRows(count);
  const Matrix taken = criterion->taken();
  if (with_distinct(criterion->domain(), taken, x, count).rows() < taken.rows() + count) return greedy;
  const Suggestion refined =
      in_turn(criterion, count, [&](const Criterion&, Index row) -> Matrix { return x.row(row); });
  return criterion->worth(refined.value) > criterion->worth(greedy.value) ? refined : greedy;
}

}  // namespace

void check_search(Index count, const SearchOptions& options) {
  // Each point is a search of its own, with all the earlier ones pending.
  constexpr Index kLargestBatch = 4096;
  check_count("count", count, 1, kLargestBatch);
  check_count("raw_samples", options.raw_samples, 1);
  check_count("starts", options.starts, 1);
  check_count("max_evaluations", options.max_evaluations, 1);
}

}  // namespace detail

Vector Acquisition::value(const MatrixRef& x, Index q) const {
  return detail::guarded([&] { return detail::evaluate_sets(*state_, x, q, false).value; });
}

AcquisitionGradient Acquisition::value_with_gradient(const MatrixRef& x, Index q) const {
  return detail::guarded([&] { return detail::evaluate_sets(*state_, x, q, true); });
}

bool Acquisition::scores_sets() const { return state_->scores_sets(); }

Suggestion suggest(const Acquisition& acquisition, Index count, const SearchOptions& options) {
  detail::check_search(count, options);
  const detail::CriterionPtr& criterion = detail::Access::state(acquisition);
  const detail::Domain& domain = criterion->domain();
  if (domain.size() < static_cast<double>(count)) detail::throw_too_few_points(count);
  return detail::guarded([&] {
    Suggestion batch = detail::greedy_batch(criterion, count, options);
    const bool can_refine =
        count > 1 && criterion->scores_sets() && domain.has(detail::Domain::Kind::continuous);
    if (can_refine) batch = detail::refined_batch(criterion, batch, options);
    batch.warnings = domain.label_warnings(batch.x);
    return batch;
  });
}

}  // namespace krig
