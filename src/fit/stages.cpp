#include "fit/stages.hpp"

namespace krig::detail {

std::vector<Size> warm_up_rows(Size last, Size columns, const MethodTraits& traits) {
  // The race needs enough rows to tell its starts apart, and a few more for each lengthscale.
  constexpr Size kRaceRows = 300;
  constexpr Size kRowsForColumn = 4;
  constexpr Size kMostColumns = 200;
  // A dense step on four times the rows costs 64 times as much, so the earlier stages are nearly free.
  constexpr Size kGrowth = 4;
  // A stage that the next one does not exceed by these factors would cost about what it saves.
  constexpr double kLeastGainOverRace = 1.5;
  constexpr double kLeastGainOverStage = 5.0 / 3;
  // A stage takes about twice the steps of the last, so with at most a third of its rows it adds under a
  // tenth.
  constexpr Size kLeastGrowthToLast = 3;

  const Size first = kRaceRows + kRowsForColumn * std::min(columns, kMostColumns);
  const auto is_within = [](Size rows, double factor, Size limit) {
    return factor * static_cast<double>(rows) <= static_cast<double>(limit);
  };
  if (static_cast<double>(last) <= kLeastGainOverRace * static_cast<double>(first)) {
    // The race is dense, so it can be the last stage only if that is too.
    return traits.stores_dense_factor ? std::vector<Size>() : std::vector{last};
  }
  std::vector rows{first};
  if (traits.steps_are_linear) {
    // Counted down from the last, which then takes nearly all of the time.
    constexpr Size kLinearGrowth = 16;
    for (Size fewer = last / kLinearGrowth; fewer > kDenseWarmUp; fewer /= kLinearGrowth)
      rows.insert(rows.begin() + 1, fewer);
    return rows;
  }
  const Size most = traits.fits_all_rows ? std::min(last, kDenseWarmUp) : last;
  while (is_within(kGrowth * rows.back(), kLeastGainOverStage, most))
    rows.push_back(std::min(kGrowth * rows.back(), last / kLeastGrowthToLast));
  return rows;
}

std::vector<GP> starting_models(const Guesser& guesser, Size rows, const Likelihood& likelihood) {
  // Lengthscales as shares of the data's spread: the likelihood often has an optimum near each.
  std::vector factors{1.0, 0.2, 0.04};
  // In many columns labels cannot show such detail, and a step with several classes is dear.
  constexpr Size kManyColumns = 16;
  if (likelihood.is_multiclass() && continuous_columns(guesser.layout()) > kManyColumns) factors.resize(1);
  // Many rows in few columns can show finer detail: down to a few times their spacing.
  if (const Size columns = continuous_columns(guesser.layout()); columns > 0 && columns <= kFewColumns) {
    const double finest = 10 * std::pow(static_cast<double>(rows), -1 / static_cast<double>(columns));
    if (finest < factors.back() / 2) factors.push_back(finest);
  }
  std::vector<GuessStyle> styles;
  const bool has_far_gaps = guesser.scales().close_spread != guesser.scales().spread;
  for (const double factor : factors) {
    styles.push_back({.replaces_given = true, .lengthscale_factor = factor});
    if (has_far_gaps)
      styles.push_back({.replaces_given = true, .lengthscale_factor = factor, .takes_close_spreads = true});
  }
  styles.insert(styles.end(), {{.replaces_given = true, .takes_fundamentals = true},
                               {.replaces_given = true, .keeps_given_periods = true},
                               {}});
  std::vector<GP> models;
  models.reserve(styles.size());
  for (const GuessStyle& style : styles) models.push_back(guesser.completed(style));
  return models;
}

std::vector<Vector> finalists(const SearchResult& result, Size rows) {
  // In log likelihood: how far behind for each row an optimum may be, and how close two are if they are the
  // same.
  constexpr double kLargestLagForRow = 0.1;
  constexpr double kSameOptimum = 0.25;
  std::vector<Vector> kept;
  double previous = std::numeric_limits<double>::infinity();
  for (const Outcome& outcome : result.outcomes) {
    const bool is_close =
        outcome.score > result.outcomes.front().score - kLargestLagForRow * static_cast<double>(rows);
    if (kept.empty() || (is_close && outcome.score < previous - kSameOptimum)) kept.push_back(outcome.values);
    previous = outcome.score;
  }
  return kept;
}

// It takes an evaluation on the fewer rows for each parameter, and saves about ten on all of them.
bool curvature_pays(Size parameters, Size fewer, Size rows, const MethodTraits& traits) {
  if (!traits.stores_dense_factor && !traits.steps_are_linear) return false;
  const double cost_exponent =
      traits.steps_are_linear ? 1 : 2.5;  // A dense step is between its n² and n³ parts
  constexpr double kMostEvaluations = 5;
  const double relative_cost =
      std::pow(static_cast<double>(fewer) / static_cast<double>(rows), cost_exponent);
  return fewer > 0 && static_cast<double>(parameters) * relative_cost < kMostEvaluations;
}

}  // namespace krig::detail
