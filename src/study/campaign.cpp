#include "study/campaign.hpp"

#include <fmt/core.h>

#include "acquisition/criterion.hpp"
#include "acquisition/pareto.hpp"
#include "study/constraint_text.hpp"
#include "table/text.hpp"

namespace krig::detail {

std::vector<StudyOutcome> outcomes_of(const StudyOptions& options) {
  std::vector<StudyOutcome> outcomes;
  const auto find = [&](const std::string& name) {
    return std::ranges::find(outcomes, name, &StudyOutcome::name);
  };
  for (const auto& [names, sign] : {std::pair(&options.maximize, 1.0), std::pair(&options.minimize, -1.0)}) {
    for (const std::string& name : *names) {
      if (name.empty() || find(name) != outcomes.end())
        throw InvalidArgument("each objective needs a name of its own, but one is " + quote(name));
      outcomes.push_back({name, sign});
    }
  }
  if (outcomes.empty()) throw InvalidArgument("a study needs an outcome to maximize or minimize");
  check_count("the number of objectives", std::ssize(outcomes), 1, kMostObjectives);
  check_count("the number of limits", std::ssize(options.require), 0, 1000);
  for (const std::string& text : options.require) {
    const auto [name, bounds] = parse_limit(text);
    if (find(name) == outcomes.end()) outcomes.push_back({name});
    Bounds& limits = find(name)->limits;
    limits = {std::max(limits.lower, bounds.lower), std::min(limits.upper, bounds.upper)};
    if (!(limits.lower < limits.upper))
      throw InvalidArgument("the limit " + quote(text) + " leaves " + quote(name) + " no range");
  }
  return outcomes;
}

Campaign::Campaign(Space given_space, StudyOptions given_options, const Options& given_computing)
    : space(std::move(given_space)),
      options(std::move(given_options)),
      computing{.device = given_computing.device,
                .precision = given_computing.precision,
                .solver = given_computing.solver,
                .threads = given_computing.threads,
                .seed = options.seed},
      domain(domain_of(space)),
      outcomes(outcomes_of(options)),
      objectives(std::ssize(options.maximize) + std::ssize(options.minimize)) {
  check_count("initial_trials", options.initial_trials, 0);
  check_count("digits", options.digits, 0, 17);
  for (const StudyOutcome& outcome : outcomes) {
    if (std::ranges::count(space.variables, outcome.name, &Variable::name) > 0)
      throw InvalidArgument(quote(outcome.name) +
                            " is both an input and an outcome; a constraint on inputs belongs in where");
  }
}

Vector Campaign::point_of(const Trial& trial) const {
  Vector point(domain.columns());
  for (Index k = 0; const Variable& variable : space.variables) {
    const auto refuse = [&](const std::string& why) {
      throw InvalidArgument("the trial's input " + quote(variable.name) + " " + why);
    };
    if (variable.levels.empty()) {
      const auto value = trial.values.find(variable.name);
      if (value == trial.values.end()) refuse("is missing, or is not a number");
      if (!std::isfinite(value->second)) refuse("is not finite");
      if (domain[k].is_log && value->second <= 0)
        refuse(fmt::format("is {}, but a log-scaled input must be above 0", value->second));
      point(k++) = value->second;
      continue;
    }
    const auto label = trial.labels.find(variable.name);
    if (label == trial.labels.end()) refuse("is missing, or is not text");
    const auto place_in = [&](const std::vector<std::string>& levels) {
      return std::ranges::find(levels, label->second) - levels.begin();
    };
    Index place = place_in(variable.levels);
    if (place == std::ssize(variable.levels)) place += place_in(variable.other_levels);
    if (place == std::ssize(variable.levels) + std::ssize(variable.other_levels))
      refuse("is " + quote(label->second) + ", but must be one of " + quote(variable.levels));
    point(k++) = static_cast<double>(place);
  }
  return point;
}

Trial Campaign::trial_at(const Vector& point) const {
  Trial trial;
  for (Index k = 0; const Variable& variable : space.variables) {
    const double value = point(k++);
    if (variable.levels.empty()) {
      trial.values[variable.name] = value;
    } else {
      const auto place = static_cast<std::size_t>(value);
      trial.labels[variable.name] = place < variable.levels.size()
                                        ? variable.levels[place]
                                        : variable.other_levels.at(place - variable.levels.size());
    }
  }
  return trial;
}

TrialRows Campaign::rows_of(const std::vector<Trial>& trials) const {
  const auto points_of = [&](Trial::State state) {
    Matrix x(std::ranges::count(trials, state, &Trial::state), domain.columns());
    for (Index i = 0; const Trial& trial : trials) {
      if (trial.state == state) x.row(i++) = point_of(trial);
    }
    return x;
  };
  TrialRows rows{{},
                 points_of(Trial::State::complete),
                 {},
                 points_of(Trial::State::failed),
                 points_of(Trial::State::pending)};
  rows.y.resize(rows.x.rows(), std::ssize(outcomes));
  for (const Trial& trial : trials) {
    if (trial.state != Trial::State::complete) continue;
    for (Index m = 0; m < rows.y.cols(); ++m)
      rows.y(std::ssize(rows.ids), m) = trial.outcomes.at(outcomes[m].name);
    rows.ids.push_back(trial.id);
  }
  return rows;
}

}  // namespace krig::detail
