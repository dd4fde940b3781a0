#include "acquisition/criterion.hpp"

#include <fmt/core.h>

#include "backend/tuning.hpp"
#include "core/progress.hpp"
#include "core/random.hpp"
#include "krig/errors.hpp"

namespace krig::detail {

Criterion::Criterion(const Posterior& posterior, const Box& box, const Matrix& pending, std::uint64_t seed)
    : posterior_(posterior), domain_(model(), posterior.x(), box), pending_(pending), seed_(seed) {
  if (pending_.rows() == 0) pending_.resize(0, domain_.columns());
  model().check_points("pending", pending_);
  const Problem& data = state_of(posterior).all_rows();
  std::vector<Index> exact;
  for (Index row = 0; model().observations.is_gaussian() && row < data.rows(); ++row) {
    if (data.noise(row) == 0) exact.push_back(row);
  }
  exact_rows_ = data.x(exact, Eigen::all);
}

std::uint64_t Criterion::seed(Draw use) const {
  std::uint64_t key = seed_;
  for (const Index part : {posterior_.x().rows(), pending_.rows(), static_cast<Index>(use)})
    key = mixed_bits(key + 1) + static_cast<std::uint64_t>(part);
  return key;
}

Index Criterion::sets_at_once(Index q) const {
  const Index budget = tuning_of(model().backend()).chunk_entries;
  const Index members = pending_.rows() + q;
  const Index each = state_of(posterior_).latent->support_size() + members + numbers_per_point();
  return std::max<Index>(1, budget / ((members + inner_points()) * each));
}

AcquisitionGradient Criterion::score(const MatrixRef& designs, Index q, bool with_gradient) const {
  const Index rows = q + inner_points();
  const Index sets = designs.rows() / rows;
  AcquisitionGradient all{Vector(sets), Matrix(with_gradient ? designs.rows() : 0, designs.cols())};
  const Index most = sets_at_once(q);
  for (Index first = 0; first < sets; first += most) {
    heartbeat();
    const Index count = std::min(most, sets - first);
    const AcquisitionGradient piece =
        score_piece(designs.middleRows(first * rows, count * rows), q, with_gradient);
    all.value.segment(first, count) = piece.value;
    if (with_gradient) all.gradient.middleRows(first * rows, count * rows) = piece.gradient;
  }
  check_result(all.value);
  check_result(all.gradient);
  return all;
}

CriterionPtr Criterion::with_more_pending(const MatrixRef& points) const {
  const std::shared_ptr<Criterion> next = clone();
  next->pending_ = stacked(pending_, points);
  next->absorb_pending();
  return next;
}

void Criterion::aim_at(Goal goal, bool chooses_fidelity) {
  const int index = model().layout().index_column();
  if (index >= 0 && !chooses_fidelity && domain_.kind(index) != Domain::Kind::held) {
    throw InvalidArgument(fmt::format(
        "box must hold the index column, {}, at the output to optimise: give it lower = upper", index));
  }
  sign_ = goal == Goal::maximize ? 1 : -1;
}

Matrix Criterion::ranked_inputs() const {
  // Beyond this many rows, half are those with the best targets and half are spread over the rest.
  constexpr Index kMostRows = 4096;
  std::vector<Index> rows = descending_order(sign_ * posterior_.y());
  if (const Index n = std::ssize(rows), half = kMostRows / 2; n > kMostRows) {
    for (Index i = 0; i < half; ++i) rows[half + i] = rows[half + i * (n - half) / half];
    rows.resize(kMostRows);
  }
  const Matrix inputs = domain_.nearest(posterior_.x()(rows, Eigen::all));
  return inputs(descending_order(sign_ * posterior_.predict_mean(inputs)), Eigen::all);
}

void Criterion::set_hints(const MatrixRef& ranked) {
  hints_ = ranked.topRows(std::min<Index>(ranked.rows(), 4));
}

void Criterion::require_gaussian_noise(std::string_view name) const {
  if (model().observations.is_gaussian()) return;
  throw Unsupported(fmt::format(
      "{} needs Gaussian noise; use expected improvement, a confidence bound or Thompson sampling", name));
}

Candidates Criterion::after_pending(const MatrixRef& designs, Index sets, Index count) const {
  const Index p = pending_.rows();
  Candidates candidates{.x_new = Matrix(sets * (p + count), designs.cols()), .sets = sets};
  for (Index set = 0; set < sets; ++set) {
    candidates.x_new.middleRows(set * (p + count), p) = pending_;
    candidates.x_new.middleRows(set * (p + count) + p, count) =
        designs.middleRows(set * (designs.rows() / sets), count);
  }
  return candidates;
}

Fantasy Criterion::observe(Candidates candidates) const {
  if (model().observations.is_per_row()) candidates.noise_new = model().observations.noise(candidates.x_new);
  return posterior_.fantasize(candidates);
}

void Criterion::take_gradient(const Matrix& by_candidates, Index sets, Index count,
                              Matrix& by_designs) const {
  const Index p = pending_.rows();
  for (Index set = 0; set < sets; ++set) {
    by_designs.middleRows(set * (by_designs.rows() / sets), count) =
        by_candidates.middleRows(set * (p + count) + p, count);
  }
}

void check_count(std::string_view name, Index value, Index least, Index most) {
  if (value >= least && value <= most) return;
  throw InvalidArgument(fmt::format("{} is {}, but must be from {} to {}", name, value, least, most));
}

}  // namespace krig::detail
