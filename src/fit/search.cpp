#include "fit/search.hpp"

#include <algorithm>
#include <mutex>
#include <utility>

#include "fit/scorer.hpp"
#include "optimise/curvature.hpp"

namespace krig::detail {
namespace {

struct Runner {
  Runner(const SearchTask& task, const Vector& start)
      : scorer(task),
        search(task.space.point_of(start), task.space.lower(), task.space.upper(), task.settings) {}

  void advance() {
    const double score = scorer.score(search.point(), gradient);
    if (scorer.evaluations == 1) first_score = score;
    search.tell(scorer.loss(score, first_score, gradient), gradient);
  }
  Outcome outcome() const { return scorer.outcome(search.result(), first_score); }

  Scorer scorer;
  Lbfgsb search;
  Vector gradient;
  double first_score = kNoScore;
};

// Advances each runner to that many evaluations. A thread takes the one that has waited longest, for one
// evaluation, so that three starts keep two threads busy.
void run_round(Backend& backend, std::vector<Runner*> waiting, int evaluations) {
  std::mutex mutex;
  const auto exchange = [&](Runner* last) -> Runner* {
    const std::lock_guard lock(mutex);
    if (last != nullptr && !last->search.done() && last->scorer.evaluations < evaluations)
      waiting.push_back(last);
    if (waiting.empty()) return nullptr;
    Runner* next = waiting.front();
    waiting.erase(waiting.begin());
    return next;
  };
  backend.for_each(std::ssize(waiting), [&](Size) {
    for (Runner* runner = exchange(nullptr); runner != nullptr; runner = exchange(runner)) runner->advance();
  });
}

struct ScoredPoint {
  Vector point;
  Vector gradient{};
  double score = kNoScore;
};

ScoredPoint scored(Scorer& scorer, const Vector& point) {
  ScoredPoint result{point};
  result.score = scorer.score(point, result.gradient);
  scorer.report_progress("fitting", scorer.evaluations, result.score);
  return result;
}

// Empty where Newton steps cannot start: on the edge of the box, or with no smaller problem.
Matrix curvature_at(const SearchTask& task, const ScoredPoint& start) {
  const Vector upper = task.space.upper();
  if (!task.make_smaller_problem || start.score == kNoScore || start.point.size() == 0 ||
      (start.point.array() <= task.space.lower().array() || start.point.array() >= upper.array()).any()) {
    return {};
  }
  Scorer scorer(task, task.make_smaller_problem());
  const auto loss = [&](const Vector& point, Vector& gradient) {
    const double score = scorer.score(point, gradient);
    scorer.report_progress("measuring curvature", scorer.evaluations, score);
    return scorer.loss(score, 0, gradient);
  };
  // No direction counts as flatter than a prior of deviation 1.
  return inverse_root_curvature(loss, start.point, upper, 1 / scorer.rows());
}

Outcome descend(const SearchTask& task, Scorer& scorer, const ScoredPoint& start, const Matrix& root = {}) {
  bool is_first = true;
  const auto loss = [&](const Vector& point, Vector& gradient) {
    if (std::exchange(is_first, false) && point == start.point) {
      gradient = start.gradient;
      return scorer.loss(start.score, start.score, gradient);
    }
    const double score = scorer.score(point, gradient);
    scorer.report_progress("fitting", scorer.evaluations, score);
    return scorer.loss(score, start.score, gradient);
  };
  const Vector lower = task.space.lower();
  const Vector upper = task.space.upper();
  Minimum minimum{start.point};
  if (root.size() > 0) minimum = minimise_along(root, loss, start.point, lower, upper, task.settings);
  MinimiserSettings rest = task.settings;
  rest.max_evaluations -= minimum.evaluations;
  if (!minimum.converged && rest.max_evaluations > 0) {
    minimum = scorer.evidence().minimise(loss, minimum.point, lower, upper, rest);
    minimum.evaluations += task.settings.max_evaluations - rest.max_evaluations;
  }
  return scorer.outcome(minimum, start.score);
}

// Descends until the objective has nothing to choose again, and then solves for what it can directly.
Outcome settle(const SearchTask& task, Scorer& scorer, const ScoredPoint& start, const Matrix& root = {}) {
  constexpr int kMostRenewals = 2;
  Outcome outcome = descend(task, scorer, start, root);
  for (int round = 0; outcome.score != kNoScore; ++round) {
    const Vector end = task.space.point_of(outcome.values);
    scorer.move_to(end);
    if (round == kMostRenewals || !outcome.converged || !scorer.evidence().renew()) break;
    const int earlier = outcome.evaluations;
    outcome = descend(task, scorer, scored(scorer, end), root);
    outcome.evaluations += earlier;
  }
  // A user's prior or bounds may prefer the optimiser's constants.
  if (const Vector values = outcome.score != kNoScore ? scorer.with_best_constants() : Vector();
      values.size() > 0) {
    const ScoredPoint solved = scored(scorer, task.space.point_of(values));
    if (solved.score > outcome.score) {
      outcome.score = solved.score;
      task.space.write_values(solved.point, outcome.values);
    }
  }
  return outcome;
}

// Of two equal to rounding the earlier wins, so that rounding does not choose.
void rank(std::vector<Outcome>& outcomes) {
  for (auto place = outcomes.begin(); place != outcomes.end(); ++place) {
    const double best = std::ranges::max_element(place, outcomes.end(), {}, &Outcome::score)->score;
    const auto next =
        std::find_if(place, outcomes.end(), [&](const Outcome& own) { return own.score >= best - 1e-4; });
    std::rotate(place, next, next + 1);
  }
}

}  // namespace

SearchResult race(const SearchTask& task, const std::vector<Vector>& starts) {
  constexpr int kEvaluationsInRound = 8;
  std::vector<std::unique_ptr<Runner>> runners;
  runners.reserve(starts.size());
  for (const Vector& start : starts) runners.push_back(std::make_unique<Runner>(task, start));
  const Scorer& first = runners.front()->scorer;
  std::vector<Runner*> running;
  for (int round = 1;; ++round) {
    running.clear();
    for (const auto& runner : runners) {
      if (!runner->search.done()) running.push_back(runner.get());
    }
    if (running.empty()) break;
    run_round(first.backend(), running, round * kEvaluationsInRound);
    double best = kNoScore;
    for (const auto& runner : runners) best = std::max(best, runner->outcome().score);
    first.report_progress("racing starts", round * kEvaluationsInRound, best);
  }
  SearchResult result;
  for (const auto& runner : runners) {
    result.outcomes.push_back(runner->outcome());
    result.evaluations += runner->scorer.evaluations;
    result.met_singular_matrix = result.met_singular_matrix || runner->scorer.met_singular_matrix;
  }
  rank(result.outcomes);
  return result;
}

SearchResult polish(const SearchTask& task, const std::vector<Vector>& rivals,
                    const std::vector<Vector>& others) {
  Scorer scorer(task);
  ScoredPoint best;
  for (const Vector& rival : rivals) {
    ScoredPoint own = scored(scorer, task.space.point_of(rival));
    if (&rival == &rivals.front() || own.score > best.score) best = std::move(own);
  }
  SearchResult result{{settle(task, scorer, best, curvature_at(task, best))}};
  for (const Vector& other : others)
    result.outcomes.push_back(settle(task, scorer, scored(scorer, task.space.point_of(other))));
  rank(result.outcomes);
  result.evaluations = scorer.evaluations;
  result.met_singular_matrix = scorer.met_singular_matrix;
  return result;
}

Vector tuned_on_held_out(const SearchTask& task, const Vector& values) {
  constexpr int kMostSteps = 4;
  constexpr double kLeastGain = 0.5;  // In log probability
  Scorer scorer(task);
  const auto score_at = [&](const Vector& point) {
    return scored(scorer, point).score == kNoScore ? kNoScore : scorer.evidence().held_out_score();
  };
  Vector point = task.space.point_of(values);
  double best = score_at(point);
  const Vector lengthscales = task.space.mask_of(Axis::Measures::lengthscale);
  const double average = lengthscales.dot(point) / std::max(lengthscales.sum(), 1.0);
  const Vector evening = lengthscales.array() * (average - point.array()) / kMostSteps;
  Vector result = values;
  for (const Vector& move :
       std::array<Vector, 3>{task.space.mask_of(Axis::Measures::variance), -0.4 * lengthscales, evening}) {
    for (int step = 0; step < kMostSteps && !move.isZero(); ++step) {
      const Vector next = (point + move).cwiseMax(task.space.lower()).cwiseMin(task.space.upper());
      const double score = score_at(next);
      if (!(score > best + kLeastGain)) break;
      best = score;
      task.space.write_values(point = next, result);
    }
  }
  return result;
}

}  // namespace krig::detail
