#include "cli/study_plot.hpp"

#include <algorithm>

#include "study/outcomes.hpp"

namespace krig::cli {
namespace {

using detail::StudyOutcome;

detail::PlotAxis axis_around(const std::string& name, const std::vector<double>& values) {
  return {{.name = name}, values.empty() ? detail::Range() : detail::range_of(values).padded(0.06)};
}

// A staircase through each point that beats the earlier ones in y.
detail::Curve staircase(const std::vector<std::pair<double, double>>& points, double sign) {
  detail::Curve curve;
  for (const auto& [x, y] : points) {
    const double last = curve.mean.empty() ? y : curve.mean.back();
    curve.x.insert(curve.x.end(), {x, x});
    curve.mean.insert(curve.mean.end(), {last, sign * y > sign * last ? y : last});
  }
  curve.lower = curve.upper = curve.mean;
  return curve;
}

}  // namespace

detail::Figure study_figure(const StudyOptions& options, const std::vector<Trial>& trials,
                            const std::vector<Trial>& front) {
  constexpr std::size_t most_paired = 4;
  const std::vector<StudyOutcome> outcomes = detail::outcomes_of(options);
  const std::size_t objectives = options.maximize.size() + options.minimize.size();
  std::vector<double> rows;
  std::vector<std::vector<double>> values(objectives);
  std::vector<std::vector<std::pair<double, double>>> allowed(objectives);
  for (const Trial& trial : trials) {
    if (trial.state != Trial::State::complete) continue;
    rows.push_back(static_cast<double>(trial.id + 1));
    const bool is_allowed = std::ranges::all_of(
        outcomes, [&](const StudyOutcome& own) { return own.allows(trial.outcomes.at(own.name)); });
    for (std::size_t m = 0; m < objectives; ++m) {
      values[m].push_back(trial.outcomes.at(outcomes[m].name));
      if (is_allowed) allowed[m].emplace_back(rows.back(), values[m].back());
    }
  }
  detail::Figure figure{"Progress of the campaign",
                        "Points are complete runs. Lines follow the best of those that meet the limits."};
  for (std::size_t m = 0; m < objectives; ++m) {
    figure.panels.push_back({(outcomes[m].sign > 0 ? "Greatest " : "Least ") + outcomes[m].name + " so far",
                             axis_around("run", rows), axis_around(outcomes[m].name, values[m]),
                             staircase(allowed[m], outcomes[m].sign), rows, values[m]});
  }
  for (std::size_t b = 1; b < std::min(objectives, most_paired); ++b) {
    for (std::size_t a = 0; a < b; ++a) {
      std::vector<std::pair<double, double>> points;
      points.reserve(front.size());
      for (const Trial& trial : front)
        points.emplace_back(trial.outcomes.at(outcomes[a].name), trial.outcomes.at(outcomes[b].name));
      std::ranges::sort(points, {}, [&](const auto& point) { return -outcomes[a].sign * point.first; });
      figure.panels.push_back({"Pareto front", axis_around(outcomes[a].name, values[a]),
                               axis_around(outcomes[b].name, values[b]), staircase(points, outcomes[b].sign),
                               values[a], values[b]});
    }
  }
  return figure;
}

}  // namespace krig::cli
