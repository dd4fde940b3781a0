#include "study/planning.hpp"

#include <fmt/core.h>

#include "acquisition/criterion.hpp"
#include "core/progress.hpp"

namespace krig::detail {
namespace {

Matrix all_tried(const TrialRows& rows) { return stacked(stacked(rows.x, rows.failed), rows.pending); }

// Appends the point, rounded, unless it is then among those taken.
bool take_if_new(const Campaign& campaign, const Vector& point, Matrix& taken) {
  const Matrix row = rounded(campaign.domain, point, campaign.options.digits).transpose();
  if (campaign.domain.is_among(row, 0, taken)) return false;
  taken = stacked(taken, row);
  return true;
}

AcquisitionFunction over_the_space(const Surrogates& models, const Acquisition& acquisition) {
  return [&models, criterion = Access::state(acquisition)](const MatrixRef& x, bool with_gradient) {
    AcquisitionGradient result = criterion->score(models.coordinates()(x), 1, with_gradient);
    models.coordinates().pull_back(x, result.gradient);
    return result;
  };
}

// Of a long list, the best by a rough score, and as many at random so that a batch can spread.
Domain shortlist(const Domain& domain, const TrialRows& rows, const Surrogates& models, Index count,
                 std::uint64_t seed) {
  const Index most = 2048 + all_tried(rows).rows() + count;
  if (!domain.is_list() || domain.size() <= 2 * static_cast<double>(most)) return domain;
  const AcquisitionFunction rough = over_the_space(models, models.acquisition(rows.pending, 2, seed));
  const Designs ranked =
      ranked_points(FunctionLandscape(rough, domain, seed), {}, "screening the candidates");
  return domain.only(stacked(ranked.x.topRows(most), domain.fill(most, seed)));
}

}  // namespace

bool is_still_filling(const Campaign& campaign, const TrialRows& rows) {
  const Index wanted = campaign.options.initial_trials > 0
                           ? campaign.options.initial_trials
                           : std::clamp<Index>(2 * campaign.domain.columns(), 5, 10);
  // Results that have come in are used, though the rest of the design is still pending.
  return rows.x.rows() < std::clamp<Index>(wanted, 2, 3) || all_tried(rows).rows() < wanted;
}

// Each is the farthest of the first few unused points of one Sobol sequence. A wider choice would end in
// corners.
Matrix space_filling_points(const Campaign& campaign, const TrialRows& rows, Index count) {
  constexpr Index kSpare = 8;
  constexpr int kMostWidenings = 1;
  constexpr Index kWalkingBudget = 10000000;
  Matrix taken = all_tried(rows);
  const Index before = taken.rows();
  const UnitCoordinates coordinates(campaign, taken);
  Index size = before + count + kSpare;
  for (int widening = 0;
       (widening <= kMostWidenings || campaign.domain.is_list()) && taken.rows() < before + count;
       ++widening, size *= 4) {
    const Matrix pool = campaign.domain.fill(size, campaign.options.seed);
    const Matrix places = coordinates(pool);
    Vector gaps = Vector::Constant(pool.rows(), HUGE_VAL);
    for (Index known = 0, row = 0; taken.rows() < before + count;) {
      heartbeat();
      for (; known < taken.rows(); ++known) {
        const Matrix place = coordinates(taken.row(known));
        for (Index i = 0; i < pool.rows(); ++i)
          gaps(i) = std::min(gaps(i), coordinates.distance(places, i, place, 0));
      }
      if (!(gaps.maxCoeff(&row) > 0)) break;
      gaps(row) = 0;
      take_if_new(campaign, pool.row(row), taken);
    }
    if (pool.rows() < size) return taken.bottomRows(taken.rows() - before);
  }
  // Samples can miss the last points of a grid, which a walk through it does not.
  if (Index budget = kWalkingBudget; taken.rows() < before + count) {
    campaign.domain.polytope().for_each_point(budget, [&](const Vector& point) {
      return take_if_new(campaign, point, taken) && taken.rows() == before + count;
    });
  }
  return taken.bottomRows(taken.rows() - before);
}

Matrix promising_points(const Campaign& campaign, const TrialRows& rows, const Surrogates& models,
                        Index count) {
  const Index samples = campaign.objectives == 1 ? 32 : 16;
  const SearchOptions search{.raw_samples = 512, .starts = 8, .max_evaluations = 60};
  Matrix taken = all_tried(rows);
  const Index before = taken.rows();
  const std::uint64_t seed = mixed_bits(campaign.options.seed + 1) + before;
  const Domain domain = shortlist(campaign.domain, rows, models, count, seed);
  for (Index chosen = 0; chosen < count; ++chosen) {
    const Acquisition acquisition =
        models.acquisition(stacked(rows.pending, taken.bottomRows(chosen)), samples, seed);
    const AcquisitionFunction function = over_the_space(models, acquisition);
    FunctionLandscape landscape(function, domain, mixed_bits(seed) + chosen);
    landscape.taken_points = taken;
    landscape.hint_points = domain.nearest(models.coordinates().inverse(Access::state(acquisition)->hints()));
    landscape.precision = Access::state(acquisition)->real();
    landscape.has_no_units = true;
    const Matrix ranked =
        ranked_points(landscape, search, fmt::format("choosing point {} of {}", chosen + 1, count)).x;
    Index row = 0;
    while (row < ranked.rows() && !take_if_new(campaign, ranked.row(row), taken)) ++row;
    if (row < ranked.rows()) continue;
    // The search met only points that are taken, which a wider look may not.
    TrialRows now = rows;
    now.pending = stacked(rows.pending, taken.bottomRows(chosen));
    taken = stacked(taken, space_filling_points(campaign, now, count - chosen));
    break;
  }
  return taken.bottomRows(taken.rows() - before);
}

}  // namespace krig::detail
