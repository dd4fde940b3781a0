// Draws from a posterior as functions: a draw from the prior, plus what the data add to it.

#include <fmt/core.h>

#include "acquisition/criterion.hpp"
#include "acquisition/prior_path.hpp"
#include "backend/select.hpp"
#include "core/progress.hpp"
#include "posterior/composite.hpp"

namespace krig {
namespace detail {

// At one value of the hyperparameters, and of the transformed targets.
class MemberPaths {
 public:
  MemberPaths(Posterior posterior, Index count, std::uint64_t seed, Index features)
      : posterior_(std::move(posterior)), model_(model_of(posterior_)) {
    Random random(seed);
    check_room(count, features);
    priors_.reserve(count);
    for (Index path = 0; path < count; ++path) {
      note_progress("drawing paths", path, count);
      priors_.emplace_back(model_.kernel->lowered(), features, random);
    }
    const PosteriorState& state = state_of(posterior_);
    updates_ = state.latent->path_updates(
        state.all_rows(), state.summary.jitter, [&](const MatrixRef& x) { return prior_values(x); }, random);
  }

  Index count() const { return std::ssize(priors_); }

  Matrix value(const MatrixRef& x) const {
    model_.check_points("x", x);
    Matrix result = prior_values(x);
    updates_->add_to(x, result);
    check_result(result);
    return result;
  }

  Matrix gradient(const MatrixRef& x, Index path) const {
    model_.check_points("x", x);
    Matrix result = updates_->gradient(x, path);
    Vector unused = Vector::Zero(x.rows());
    priors_[path].add(x, unused, &result);
    check_result(result);
    return result;
  }

 private:
  // Paths are many small blocks, each of which the system would grant until it killed the process.
  void check_room(Index count, Index features) const {
    constexpr double kNumbersOfOverhead = 64;
    constexpr double kBytesNotWorthAsking = 1e8;
    const LoweredKernel& kernel = model_.kernel->lowered();
    const double numbers = static_cast<double>(features) *
                               static_cast<double>(kernel.feature_count() + 3 * std::ssize(kernel.terms())) +
                           3 * static_cast<double>(state_of(posterior_).latent->support_size()) +
                           kNumbersOfOverhead;
    const double bytes = sizeof(double) * numbers * static_cast<double>(count);
    if (bytes < kBytesNotWorthAsking) return;
    if (const std::size_t room = cpu_backend().available_memory(); bytes > static_cast<double>(room)) {
      throw OutOfMemory(
          fmt::format("{} paths of {} features need about {:.3g} bytes, and {} are available; try fewer",
                      count, features, bytes, room),
          static_cast<std::size_t>(std::min(bytes, 1e19)));
    }
  }

  Matrix prior_values(const MatrixRef& x) const {
    constexpr Index kRowsInJob = 64;
    Matrix values = Matrix::Zero(x.rows(), count());
    const Index blocks = ceil_div(x.rows(), kRowsInJob);
    model_.backend().for_each(blocks * count(), [&](Size job) {
      const Index first = job % blocks * kRowsInJob;
      const Index rows = std::min(kRowsInJob, x.rows() - first);
      priors_[job / blocks].add(x.middleRows(first, rows), values.col(job / blocks).segment(first, rows),
                                nullptr);
    });
    return values;
  }

  Posterior posterior_;
  const BoundModel& model_;
  std::vector<PriorPath> priors_;
  std::unique_ptr<PathUpdates> updates_;
};

// Each path first draws a member of a mixture.
class Paths {
 public:
  Paths(const Posterior& posterior, Index count, std::uint64_t seed, Index features)
      : transform_(posterior.model().transform()) {
    const PosteriorState& state = state_of(posterior);
    require_one_latent(state, "sample paths");
    if (!state.mixture) {
      groups_.emplace_back(posterior, count, seed, features);
      return;
    }
    Random random(seed);
    const std::vector<std::size_t> chosen = choose_components(components_of(state), count, random);
    places_.resize(count);
    for (std::size_t k = 0; k < state.mixture->members.size(); ++k) {
      Index share = 0;
      for (Index path = 0; path < count; ++path) {
        if (chosen[path] == k) places_[path] = {groups_.size(), share++};
      }
      if (share > 0) groups_.emplace_back(state.mixture->members[k], share, random.bits(), features);
    }
  }

  Index count() const { return places_.empty() ? groups_.front().count() : std::ssize(places_); }

  Matrix value(const MatrixRef& x) const {
    std::vector<Matrix> values;
    values.reserve(groups_.size());
    for (const MemberPaths& group : groups_) values.push_back(group.value(x));
    Matrix result = places_.empty() ? std::move(values.front()) : Matrix(x.rows(), count());
    for (Index path = 0; path < std::ssize(places_); ++path)
      result.col(path) = values[places_[path].first].col(places_[path].second);
    for (double& entry : result.reshaped()) entry = transform_.inverse(entry);
    check_result(result);
    return result;
  }

  Matrix gradient(const MatrixRef& x, Index path) const {
    if (path < 0 || path >= count())
      throw InvalidArgument(fmt::format("path is {}, but must be from 0 to {}", path, count() - 1));
    const auto [group, place] = places_.empty() ? std::pair{std::size_t{0}, path} : places_[path];
    Matrix result = groups_[group].gradient(x, place);
    if (transform_.is_identity()) return result;
    const Vector values = groups_[group].value(x).col(place);
    for (Index i = 0; i < x.rows(); ++i) result.row(i) *= transform_.inverse_slope(values(i));
    return result;
  }

 private:
  TargetTransform transform_;
  std::vector<MemberPaths> groups_;
  std::vector<std::pair<std::size_t, Index>>
      places_;  // Each path's group, and its place there; empty without a mixture
};

}  // namespace detail

SamplePaths::SamplePaths(const Posterior& posterior, Index count, std::uint64_t seed, Index features) {
  detail::check_count("count", count, 1);
  detail::check_count("features", features, 1);
  state_ = detail::guarded(
      [&] { return std::make_shared<const detail::Paths>(posterior, count, seed, features); });
}

Index SamplePaths::count() const { return state_->count(); }

Matrix SamplePaths::value(const MatrixRef& x) const {
  return detail::guarded([&] { return state_->value(x); });
}

Matrix SamplePaths::gradient(const MatrixRef& x, Index path) const {
  return detail::guarded([&] { return state_->gradient(x, path); });
}

}  // namespace krig
