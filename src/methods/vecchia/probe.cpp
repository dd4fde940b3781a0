#include "methods/vecchia/probe.hpp"

#include "backend/matrices.hpp"
#include "backend/select.hpp"
#include "core/progress.hpp"

namespace krig::detail {
namespace {

// The prediction errors of some points, as combinations G of the values at all their neighbours and at the
// points themselves, which come last.
class Errors {
 public:
  Errors(const SetSolver& solver, const LocalPredictions& local, Size first, Size count)
      : solver_(solver), local_(local), first_(first), count_(count), members_(local.sets.size() * count) {
    for (Size i = first; i < first + count; ++i)
      std::ranges::copy(local.sets.of(i), std::back_inserter(places_));
    std::ranges::sort(places_);
    places_.erase(std::unique(places_.begin(), places_.end()), places_.end());
    auto member = members_.begin();
    for (Size i = first; i < first + count; ++i) {
      for (const RowNumber place : local.sets.of(i)) *member++ = index_of(place);
    }
    rows_ = gathered_rows(solver.pool(), places_, count);
    rows_.bottomRows(count) = local.points.middleRows(first, count);
  }

  View features() const { return view_of(rows_).col_range(0, solver_.host().feature_count()); }
  auto trend_part() const { return local_.results.block(first_, 2, count_, local_.results.cols() - 2); }
  // Where a row of the pool stands among the values, or −1.
  Index index_of(RowNumber place) const {
    const auto found = std::ranges::lower_bound(places_, place);
    return found != places_.end() && *found == place ? found - places_.begin() : -1;
  }

  // G w, and Gᵀv.
  Vector spread(const MatrixRef& w) const {
    Vector v = Vector::Zero(rows_.rows());
    v.tail(count_) = w.col(0);
    for_each_weight([&](Index point, Index value, double weight) { v(value) -= weight * w(point, 0); });
    return v;
  }
  Vector collect(const Vector& v) const {
    Vector w = v.tail(count_);
    for_each_weight([&](Index point, Index value, double weight) { w(point) -= weight * v(value); });
    return w;
  }

  // The covariance of these values with another's, times v. Rows that the two share have the same noise.
  Vector covariance_times(const Errors& other, const Vector& v) const {
    Vector result(rows_.rows());
    solver_.host().product(features(), other.features(), view_of(v), view_of(result));
    const Errors& fewer = places_.size() < other.places_.size() ? *this : other;
    for (const RowNumber place : fewer.places_) {
      const Index own = index_of(place);
      const Index theirs = other.index_of(place);
      if (own >= 0 && theirs >= 0) result(own) += rows_(own, solver_.host().feature_count()) * v(theirs);
    }
    return result;
  }

 private:
  template <class Visit>
  void for_each_weight(Visit visit) const {
    const Size size = local_.sets.size();
    for (Index i = 0; i < count_; ++i) {
      for (Index a = 0; a < size; ++a) visit(i, members_[i * size + a], local_.weights(a, first_ + i));
    }
  }

  const SetSolver& solver_;
  const LocalPredictions& local_;  // Its sets are all full
  Size first_;
  Size count_;
  std::vector<RowNumber> places_;  // Ascending
  std::vector<Index> members_;     // Of each set, among the values
  Matrix rows_;
};

// Calls visit(a's group, j, b's point j) for each of b's points, over threads.
void for_each_pairing(const Neighbourhoods& rows, const LocalPredictions& a, const LocalPredictions& b,
                      Size groups, const std::function<void(const Errors&, Index, const Errors&)>& visit) {
  const Size points = b.points.rows();
  if (points == 0) return;
  const Size each = a.points.rows() / groups;
  std::vector<Errors> of_a;
  of_a.reserve(groups);
  for (Size group = 0; group < groups; ++group) of_a.emplace_back(rows.solver(), a, group * each, each);
  cpu_backend(rows.problem().options.threads).for_each(points, [&](Size j) {
    visit(of_a[j / (points / groups)], j, Errors(rows.solver(), b, j, 1));
  });
}

class LocalPaths final : public PathUpdates {
 public:
  // Matheron's rule, with each point's own weights.
  LocalPaths(const LatentPosterior& posterior, const Neighbourhoods& rows, const Matrix& prior,
             Random& random)
      : posterior_(posterior), rows_(rows), residuals_(-gathered_rows(prior, rows.tree().numbers())) {
    const Matrix& pool = rows.solver().pool();
    const Index noise = rows.solver().host().feature_count();
    residuals_ += pool.col(noise).cwiseSqrt().asDiagonal() * random.normal(prior.rows(), prior.cols());
    residuals_.colwise() += pool.col(noise + 1);
    trend_draws_ = random.normal(rows.solver().targets() - 1, prior.cols());
  }

  void add_to(const MatrixRef& x, Matrix& values) const override {
    const Size chunk = posterior_.chunk_size();
    for (Size first = 0; first < x.rows(); first += chunk) {
      const Size count = std::min(chunk, x.rows() - first);
      const LocalPredictions local = rows_.predict(x.middleRows(first, count), SetSolver::Wanted::weights);
      for (Index i = 0; i < count; ++i) {
        values.row(first + i) +=
            local.weights.col(i).transpose().lazyProduct(gathered_rows(residuals_, local.sets.of(i)));
      }
      values.middleRows(first, count) += local.trend_part().lazyProduct(trend_draws_);
    }
    values.colwise() += posterior_.known_mean(x);
  }

  Matrix gradient(const MatrixRef& x, Index path) const override {
    const LocalPredictions local = rows_.predict(x, SetSolver::Wanted::weights);
    const Vector ones = Vector::Ones(x.rows());
    VecchiaAdjoint adjoint(rows_, local);
    adjoint.add_interpolant(residuals_.col(path), ones);
    adjoint.add_trend_part(trend_draws_.col(path));
    std::vector<Transfer> none;
    adjoint.queue_transfers(none);
    return adjoint.gradient(x, ones);
  }

 private:
  const LatentPosterior& posterior_;
  const Neighbourhoods& rows_;
  Matrix residuals_;    // n × paths, by place: the targets less each path's draw of them
  Matrix trend_draws_;  // p × paths, standard normal
};

}  // namespace

VecchiaProbe::VecchiaProbe(const Neighbourhoods& rows, const MatrixRef& x)
    : local(rows.predict(x, SetSolver::Wanted::weights)) {
  const Prediction moments = moments_of(local.results);
  means = uploaded_doubles(rows.problem().backend(), moments.mean);
  variances = uploaded_doubles(rows.problem().backend(), moments.variance);
}

void queue_error_covariance(const Neighbourhoods& rows, const LocalPredictions& a, const LocalPredictions& b,
                            const View& out) {
  if (out.empty()) return;
  Matrix covariance(out.rows, b.points.rows());
  for_each_pairing(rows, a, b, out.batch, [&](const Errors& group, Index j, const Errors& point) {
    covariance.col(j) = group.collect(group.covariance_times(point, point.spread(Vector::Ones(1)))) +
                        group.trend_part().lazyProduct(point.trend_part().transpose());
  });
  Backend& backend = rows.problem().backend();
  copy(backend, uploaded_doubles(backend, covariance).split_cols(out.batch), out);
}

VecchiaAdjoint::VecchiaAdjoint(const Neighbourhoods& rows, const LocalPredictions& own)
    : rows_(rows),
      own_(own),
      kernel_(rows.solver().host()),
      by_weights_(Matrix::Zero(own.sets.size(), own.points.rows())),
      by_cross_(by_weights_),
      by_trend_(Matrix::Zero(own.trend_part().cols(), own.points.rows())),
      by_features_(Matrix::Zero(own.points.rows(), kernel_.feature_count())) {}

void VecchiaAdjoint::add_slopes(Index point, const View& others, const MatrixRef& weights) {
  kernel_.contract_points(others, view_of(own_.points).block(point, 0, 1, others.cols), {view_of(weights)},
                          view_of(by_features_).row_range(point, 1));
}

void VecchiaAdjoint::add_interpolant(const MatrixRef& values, const Vector& weights) {
  for (Index i = 0; i < weights.size(); ++i) {
    const std::span members = own_.sets.of(i);
    for (Index a = 0; a < std::ssize(members); ++a) by_weights_(a, i) += weights(i) * values(members[a], 0);
  }
}

void VecchiaAdjoint::add_means(const View& weights) {
  add_interpolant(rows_.solver().pool().col(kernel_.feature_count() + 1),
                  downloaded(rows_.problem().backend(), weights));
}

// b minimises the variance, so its own change does not count.
void VecchiaAdjoint::add_variances(const View& weights) {
  const Vector twice = 2 * downloaded(rows_.problem().backend(), weights);
  by_cross_ -= own_.weights * twice.asDiagonal();
  by_trend_ += own_.trend_part().transpose() * twice.asDiagonal();
  for (Index i = 0; !kernel_.lowered().is_stationary() && i < twice.size(); ++i)
    add_slopes(i, view_of(own_.points).block(i, 0, 1, kernel_.feature_count()), twice.segment(i, 1));
}

void VecchiaAdjoint::add_covariance(const Probe& other, const View& weights) {
  if (weights.empty()) return;
  Backend& backend = rows_.problem().backend();
  const DeviceMatrix side_by_side(backend, Real::f64, weights.logical_rows(), own_.points.rows());
  copy(backend, weights, side_by_side.split_cols(weights.batch));
  const Matrix all = downloaded(backend, side_by_side);
  for_each_pairing(rows_, VecchiaProbe::of(other).local, own_, weights.batch,
                   [&](const Errors& group, Index j, const Errors& point) {
                     const Vector spread = group.spread(all.col(j));
                     add_slopes(j, group.features(), spread);
                     const Vector pulls = point.covariance_times(group, spread);
                     const std::span members = own_.sets.of(j);
                     for (Index a = 0; a < std::ssize(members); ++a)
                       by_weights_(a, j) -= pulls(point.index_of(members[a]));
                     by_trend_.col(j) += group.trend_part().transpose().lazyProduct(all.col(j));
                   });
}

// Back through ρ = R⁻¹h − Tᵀb, through b = A⁻¹k, and through the kernel.
void VecchiaAdjoint::queue_transfers(std::vector<Transfer>& /*transfers*/) {
  cpu_backend(rows_.problem().options.threads).for_each(own_.points.rows(), [&](Size i) {
    const Matrix members = gathered_rows(rows_.solver().pool(), own_.sets.of(i));
    Matrix by_cross = by_weights_.col(i) - members.rightCols(by_trend_.rows()).lazyProduct(by_trend_.col(i));
    if (!by_cross.isZero(0)) {
      const DenseSet set(kernel_, members, members.rows());
      set.whiten(by_cross);
      set.unwhiten(by_cross);
    }
    by_cross += by_cross_.col(i);
    add_slopes(i, view_of(members).col_range(0, kernel_.feature_count()), by_cross);
  });
}

Matrix VecchiaAdjoint::gradient(const MatrixRef& x, const MatrixRef& by_mean) const {
  return gradient_by_points(rows_.problem().model, rows_.trend(), x, by_features_, by_trend_, by_mean);
}

std::unique_ptr<PathUpdates> local_path_updates(const LatentPosterior& posterior, const Neighbourhoods& rows,
                                                const std::function<Matrix(const MatrixRef&)>& prior,
                                                Random& random) {
  return std::make_unique<LocalPaths>(posterior, rows, prior(rows.problem().x), random);
}

}  // namespace krig::detail
