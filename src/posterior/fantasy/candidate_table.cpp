#include "posterior/fantasy/candidate_table.hpp"

#include <fmt/core.h>

#include "krig/errors.hpp"
#include "posterior/posterior_state.hpp"

namespace krig::detail {
namespace {

// Whether an argument has rows for each set, or one block for all.
bool is_by_set(std::string_view name, const MatrixRef& value, Index q, Index sets) {
  if (value.rows() != q) check_shape(name, value, q * sets, kAnySize);
  return value.rows() != q;
}

// Returns q.
Index check_candidates(const BoundModel& model, const Candidates& candidates) {
  model.check_points("x_new", candidates.x_new);
  if (candidates.x_new.rows() == 0) throw InvalidArgument("x_new has no rows");
  if (candidates.sets < 1 || candidates.x_new.rows() % candidates.sets != 0) {
    throw InvalidArgument(fmt::format("x_new has {} rows, which {} sets cannot share",
                                      candidates.x_new.rows(), candidates.sets));
  }
  if ((candidates.y_samples.size() > 0) == (candidates.base_samples.size() > 0)) {
    throw InvalidArgument(
        "give either y_samples or base_samples, with a row for each new point and a column for each sample");
  }
  check_finite("y_samples", candidates.y_samples);
  check_finite("base_samples", candidates.base_samples);
  check_variances("noise_new", candidates.noise_new, kAnySize);
  if (candidates.noise_new.size() == 0) check_has_default_noise(model);
  return candidates.x_new.rows() / candidates.sets;
}

}  // namespace

CandidateTable::CandidateTable(const BoundModel& model, const CandidateTable* earlier,
                               const Candidates& candidates)
    : sets_(candidates.sets) {
  const Index q = check_candidates(model, candidates);
  const bool given = candidates.y_samples.size() > 0;
  const Matrix& values = given ? candidates.y_samples : candidates.base_samples;
  const bool values_by_set = is_by_set(given ? "y_samples" : "base_samples", values, q, sets_);
  const bool own_noise = candidates.noise_new.size() > 0;
  const Vector new_noise = own_noise ? candidates.noise_new : model.observations.noise(candidates.x_new);
  const bool noise_by_set = is_by_set("noise_new", new_noise, q, sets_);

  const Index s = values.cols();
  const Index first = earlier != nullptr ? earlier->points() : 0;
  const Index total = first + q;
  x.resize(sets_ * total, model.columns());
  noise.resize(x.rows());
  targets.resize(total, sets_ * s);
  is_given = Vector::Constant(total, given ? 1 : 0);
  has_model_noise = Vector::Constant(total, own_noise ? 0 : 1);
  for (Index set = 0; set < sets_; ++set) {
    x.middleRows(set * total + first, q) = candidates.x_new.middleRows(set * q, q);
    noise.segment(set * total + first, q) = new_noise.segment(noise_by_set ? set * q : 0, q);
    targets.block(first, set * s, q, s) = values.middleRows(values_by_set ? set * q : 0, q);
  }
  if (earlier != nullptr) follow(*earlier);
  steps_.push_back({first, q, sets_, s});
}

void CandidateTable::follow(const CandidateTable& earlier) {
  const bool goes_on = sets_ == earlier.sets() && samples() % earlier.samples() == 0;
  if (!goes_on && sets_ != earlier.targets.cols()) {
    throw InvalidArgument(
        fmt::format("after {} set(s) of {} sample(s), candidates need the same sets and a multiple of the "
                    "samples, or {} sets, but have {} set(s) of {} sample(s)",
                    earlier.sets(), earlier.samples(), earlier.targets.cols(), sets_, samples()));
  }
  const Index before = earlier.points();
  is_given.head(before) = earlier.is_given;
  has_model_noise.head(before) = earlier.has_model_noise;
  for (Index set = 0; set < sets_; ++set) {
    const Index source = set / (sets_ / earlier.sets()) * before;
    x.middleRows(set * points(), before) = earlier.x.middleRows(source, before);
    noise.segment(set * points(), before) = earlier.noise.segment(source, before);
  }
  // In both cases each earlier column becomes a run of columns.
  const Index run = targets.cols() / earlier.targets.cols();
  for (Index column = 0; column < targets.cols(); ++column)
    targets.col(column).head(before) = earlier.targets.col(column / run);
  steps_ = earlier.steps_;
}

Matrix CandidateTable::latest_of(const Matrix& all) const {
  const Index q = latest_points();
  Matrix latest(sets_ * q, samples());
  for (Index set = 0; set < sets_; ++set)
    latest.middleRows(set * q, q) = all.block(points() - q, set * samples(), q, samples());
  return latest;
}

Matrix CandidateTable::from_latest(const Matrix& latest) const {
  const Index q = latest_points();
  Matrix all = Matrix::Zero(targets.rows(), targets.cols());
  for (Index set = 0; set < sets_; ++set)
    all.block(points() - q, set * samples(), q, samples()) = latest.middleRows(set * q, q);
  return all;
}

void CandidateTable::distribute(const Matrix& by_x, const Matrix& by_targets,
                                FantasyGradient& gradient) const {
  for (const Step& step : steps_) {
    CandidatesGradient& own = &step == &steps_.back() ? gradient : gradient.earlier.emplace_back();
    const Index q = step.points;
    own = {Matrix::Zero(step.sets * q, x.cols()), Matrix::Zero(step.sets * q, step.samples)};
    for (Index set = 0; set < sets_; ++set) {
      own.x_new.middleRows(set / (sets_ / step.sets) * q, q) +=
          by_x.middleRows(set * points() + step.first_point, q);
    }
    const Index run = targets.cols() / (step.sets * step.samples);
    for (Index column = 0; column < targets.cols(); ++column) {
      const Index place = column / run;
      own.y_new.col(place % step.samples).segment(place / step.samples * q, q) +=
          by_targets.col(column).segment(step.first_point, q);
    }
  }
}

}  // namespace krig::detail
