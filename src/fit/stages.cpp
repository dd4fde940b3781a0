#include "fit/stages.hpp"

namespace krig::detail {
namespace {

// The likelihood of a sum has an optimum for each way to share the scales among its terms. These starts make
// one term alone short, or one alone long.
void add_assignments(const Kernel& kernel, double shortest, std::vector<GuessStyle>& styles) {
  constexpr std::size_t kMostTerms = 4;
  constexpr double kLongest = 3;
  const std::vector<const KernelNode*> leaves = leaves_of(kernel);
  const std::vector<std::vector<int>> terms = terms_of(kernel);
  const auto learns_lengthscale = [&](int number) {
    const KernelNode& leaf = *leaves[number];
    return !leaf.values.empty() && leaf.spec->parameters[0].role == Role::lengthscale &&
           !leaf.values[0].is_fixed();
  };
  std::vector<std::size_t> open;
  for (std::size_t t = 0; t < terms.size(); ++t) {
    if (std::ranges::any_of(terms[t], learns_lengthscale)) open.push_back(t);
  }
  if (open.size() < 2 || open.size() > kMostTerms || has_fidelities(kernel)) return;
  for (const std::size_t t : open) {
    for (const auto& [own, others] : {std::pair{shortest, kLongest}, {kLongest, shortest}}) {
      GuessStyle& style = styles.emplace_back(
          GuessStyle{.replaces_given = true, .term_factors = std::vector(terms.size(), others)});
      style.term_factors[t] = own;
    }
  }
}

}  // namespace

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
  const bool is_turned = std::ranges::any_of(leaves_of(guesser.kernel()),
                                             [](const KernelNode* leaf) { return has_angle(*leaf); });
  for (const double factor : factors) {
    styles.push_back({.replaces_given = true, .lengthscale_factor = factor});
    if (has_far_gaps)
      styles.push_back({.replaces_given = true, .lengthscale_factor = factor, .takes_close_spreads = true});
    // At an angle of 0, a diagonal grain gives no gradient.
    if (is_turned) styles.push_back({.replaces_given = true, .lengthscale_factor = factor, .angle = 45});
  }
  styles.insert(styles.end(), {{.replaces_given = true, .takes_fundamentals = true},
                               {.replaces_given = true, .keeps_given_periods = true},
                               {}});
  add_assignments(guesser.kernel(), factors.back(), styles);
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
