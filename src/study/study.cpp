#include "krig/study.hpp"

#include <fmt/core.h>

#include <mutex>

#include "acquisition/criterion.hpp"
#include "acquisition/pareto.hpp"
#include "core/locks.hpp"
#include "study/planning.hpp"
#include "table/text.hpp"

namespace krig {
namespace detail {

struct StudyState {
  explicit StudyState(Campaign given) : campaign(std::move(given)) {}

  std::vector<Trial> snapshot() {
    const std::lock_guard lock(changing);
    return trials;
  }

  // Null until two trials are complete. Trials never leave those two states, so their count tells the rows.
  std::shared_ptr<const Surrogates> models_for(const TrialRows& rows) {
    if (rows.x.rows() < 2) return nullptr;
    const Index told = rows.x.rows() + rows.failed.rows();
    if (const std::lock_guard lock(changing); told == told_at_fit) return models;
    auto fitted = std::make_shared<const Surrogates>(campaign, rows);
    const std::lock_guard lock(changing);
    told_at_fit = told;
    return models = std::move(fitted);
  }

  // With only the study's own inputs, and in the state that its outcomes give it.
  Trial checked(const Trial& given) const {
    Trial trial = campaign.trial_at(campaign.point_of(given));
    trial.outcomes = given.outcomes;
    trial.state = given.state;
    trial.candidate = given.candidate;
    trial.predicted = given.predicted;
    if (trial.state != Trial::State::complete) return trial;
    const auto is_told = [&](const StudyOutcome& own) { return trial.outcomes.contains(own.name); };
    const auto has_failed = [&](const StudyOutcome& own) {
      return is_told(own) && !std::isfinite(trial.outcomes.at(own.name));
    };
    const auto is_huge = [&](const StudyOutcome& own) {
      return is_told(own) && std::abs(trial.outcomes.at(own.name)) > 1e100;
    };
    if (std::ranges::any_of(campaign.outcomes, has_failed)) {
      trial.state = Trial::State::failed;
    } else if (const auto huge = std::ranges::find_if(campaign.outcomes, is_huge);
               huge != campaign.outcomes.end()) {
      throw InvalidArgument("the outcome " + quote(huge->name) +
                            " is beyond the limit of 1e100; mark the trial as failed in place of a penalty");
    } else if (const auto lacking = std::ranges::find_if_not(campaign.outcomes, is_told);
               lacking != campaign.outcomes.end()) {
      throw InvalidArgument("the outcome " + quote(lacking->name) +
                            " is missing; give NaN if the trial failed");
    }
    return trial;
  }

  // The pending trial that `given` stands for, by its id or else by its inputs; or null. The lock is held.
  Trial* pending_match(const Trial& given) {
    const Matrix point = campaign.point_of(given).transpose();
    const auto is_same = [&](const Trial& own) {
      return campaign.domain.is_among(point, 0, campaign.point_of(own).transpose());
    };
    if (given.id >= 0 && given.id < std::ssize(trials)) {
      Trial& own = trials[given.id];
      if (own.state == Trial::State::pending) return &own;
      if (own.state != Trial::State::withdrawn && is_same(own))
        throw InvalidArgument(fmt::format(
            "trial {} has been told already; for a repeat of it, give its inputs without its id", given.id));
    }
    const auto found = std::ranges::find_if(
        trials, [&](const Trial& own) { return own.state == Trial::State::pending && is_same(own); });
    return found == trials.end() ? nullptr : &*found;
  }

  void append(Trial& trial) {
    trial.id = std::ssize(trials);
    trials.push_back(trial);
  }

  const Campaign campaign;
  AbandonableMutex asking;  // So that each ask sees the last one's trials as pending
  std::mutex changing;      // Held briefly, for what follows
  std::vector<Trial> trials;
  std::shared_ptr<const Surrogates> models;
  Index told_at_fit = -1;
};

}  // namespace detail

using detail::guarded;

Study::Study(Space space, StudyOptions study_options, const Options& options)
    : state_(guarded([&] {
        return std::make_unique<detail::StudyState>(
            detail::Campaign(std::move(space), std::move(study_options), options));
      })) {}
Study::Study(Study&&) noexcept = default;
Study& Study::operator=(Study&&) noexcept = default;
Study::~Study() = default;

detail::StudyState& Study::state() const {
  if (!state_) throw InvalidArgument("the study was moved from");
  return *state_;
}

const Space& Study::space() const { return state().campaign.space; }
const StudyOptions& Study::options() const { return state().campaign.options; }
std::vector<Trial> Study::trials() const {
  return guarded([&] { return state().snapshot(); });
}

std::vector<Trial> Study::ask(Index count) {
  constexpr Index kLargestAsk = 1024;
  detail::check_count("count", count, 1, kLargestAsk);
  return guarded([&] {
    const detail::Campaign& campaign = state().campaign;
    const std::lock_guard turn(state_->asking);
    const detail::TrialRows rows = campaign.rows_of(state_->snapshot());
    const auto models = state_->models_for(rows);
    const Matrix x = is_still_filling(campaign, rows) ? space_filling_points(campaign, rows, count)
                                                      : promising_points(campaign, rows, *models, count);
    if (x.rows() == 0) throw Exhausted("the space is used up: every point has been tried or is pending");
    std::vector<Trial> asked;
    const Matrix& candidates = campaign.space.candidates;
    for (Index i = 0; i < x.rows(); ++i) {
      Trial& trial = asked.emplace_back(campaign.trial_at(x.row(i)));
      if (models) trial.predicted = models->estimates(x.row(i));
      for (Index row = 0; trial.candidate < 0 && row < candidates.rows(); ++row) {
        if (candidates.row(row) == x.row(i)) trial.candidate = row;
      }
    }
    const std::lock_guard lock(state_->changing);
    for (Index id = std::ssize(state_->trials); Trial & trial : asked) trial.id = id++;
    state_->trials.insert(state_->trials.end(), asked.begin(), asked.end());
    return asked;
  });
}

void Study::tell(const Trial& trial, const std::map<std::string, double>& outcomes) {
  guarded([&] {
    Trial told = state().checked({trial.values, trial.labels, outcomes, Trial::State::complete});
    const std::lock_guard lock(state_->changing);
    Trial* pending = state_->pending_match(trial);
    if (pending == nullptr) return state_->append(told);
    told.id = pending->id;
    told.candidate = pending->candidate;
    told.predicted = pending->predicted;
    *pending = std::move(told);
  });
}

void Study::withdraw(const Trial& trial) {
  guarded([&] {
    const std::lock_guard lock(state().changing);
    Trial* pending = state_->pending_match(trial);
    if (pending == nullptr) throw InvalidArgument("only a pending trial can be withdrawn");
    pending->state = Trial::State::withdrawn;
  });
}

void Study::add(const Trial& trial) {
  guarded([&] {
    Trial own = trial;
    if (own.state == Trial::State::pending && !own.outcomes.empty()) own.state = Trial::State::complete;
    own = state().checked(own);
    const std::lock_guard lock(state_->changing);
    state_->append(own);
  });
}

std::vector<Trial> Study::pareto_front() const {
  return guarded([&] {
    const detail::Campaign& campaign = state().campaign;
    const std::vector<Trial> all = state_->snapshot();
    const detail::TrialRows rows = campaign.rows_of(all);
    const auto models = state_->models_for(rows);
    std::vector<Index> allowed;
    for (Index i = 0; i < rows.y.rows(); ++i) {
      bool meets_limits = true;
      for (Index m = 0; m < rows.y.cols(); ++m)
        meets_limits = meets_limits && campaign.outcomes[m].allows(rows.y(i, m));
      if (meets_limits) allowed.push_back(i);
    }
    const Matrix values = (models ? models->judged() : rows.y)(allowed, Eigen::all);
    const std::vector<Index> front = detail::undominated_rows(values);
    std::vector<Trial> result;
    for (const Index place : detail::descending_order(values(front, 0))) {
      const Index row = allowed[front[place]];
      Trial& trial = result.emplace_back(all[rows.ids[row]]);
      if (models) trial.predicted = models->estimates(rows.x.row(row));
    }
    return result;
  });
}

std::optional<Trial> Study::best() const {
  if (state().campaign.objectives > 1)
    throw Unsupported("with several objectives no one trial is the best; use pareto_front()");
  std::vector<Trial> front = pareto_front();
  return front.empty() ? std::nullopt : std::optional(std::move(front.front()));
}

bool Study::is_exhausted() const {
  return guarded([&] {
    const detail::Campaign& campaign = state().campaign;
    return space_filling_points(campaign, campaign.rows_of(state_->snapshot()), 1).rows() == 0;
  });
}

}  // namespace krig
