#include "methods/state_space/series_prediction.hpp"

#include "core/progress.hpp"
#include "methods/state_space/recursions.hpp"

namespace krig::detail {

// The filter and the smoother, run again from checkpoints. A point between two rows is a row with no
// observation: with a = Φᵀu, the filter explains aᵀ explained a of its variance, and leaves the covariance
// b = v − Φ explained a with the state, of which the smoother explains bᵀ information b.
template <int States>
class SeriesPredictor::Replay {
  using Shapes = SeriesShapes<States>;
  using Row = typename Shapes::Row;

 public:
  // A point, and how many rows come before it.
  struct Point {
    Index index;
    double time;
    Index place;
  };

  explicit Replay(const SeriesPredictor& owner)
      : owner_(owner),
        system_(owner.system_),
        factor_(system_.factor()),
        filter_(system_.kernel(), system_.innovations().rows(), factor_.times[0]),
        smoother_(system_.kernel(), system_.innovations().rows(), factor_.times[factor_.rows() - 1]),
        smoothed_(factor_.rows()),
        leg_(system_.kernel()) {}

  std::vector<Checkpoint> checkpoints(Vector& information_scales) {
    const Index run_length = owner_.run_length_;
    const Index n = factor_.rows();
    std::vector<Checkpoint> all(n / run_length + 1);
    for (Index run = 0; run < std::ssize(all); ++run) {
      note_progress("filtering", run * run_length, n);
      filter_to(run * run_length);
      all[run].explained = filter_.explained;
      all[run].means = filter_.means;
    }
    Row largest = Row::Zero(system_.kernel().states());
    const auto smooth_and_measure = [&](Index place) {
      while (smoothed_ > place) {
        smooth_to(smoothed_ - 1);
        largest = largest.cwiseMax(smoother_.information.diagonal().transpose());
      }
    };
    for (Index run = std::ssize(all) - 1; run >= 0; --run) {
      smooth_and_measure(std::min((run + 1) * run_length, n));
      note_progress("smoothing", n - smoothed_, n);
      all[run].information = smoother_.information;
      all[run].weights = smoother_.weights;
    }
    smooth_and_measure(0);
    information_scales = largest.transpose().unaryExpr([](double v) { return std::sqrt(v); });
    return all;
  }

  // The points are in order, and lie in the run of rows [first, end) that the checkpoint belongs to.
  void predict(const Checkpoint& checkpoint, Index first, Index end, std::span<const Point> points,
               SeriesMoments& out) {
    filtered_ = first;
    filter_.time = factor_.times[std::max<Index>(first - 1, 0)];
    filter_.explained = checkpoint.explained;
    filter_.means = checkpoint.means;
    smoothed_ = end;
    smoother_.time = factor_.times[std::min(end, factor_.rows() - 1)];
    smoother_.information = checkpoint.information;
    smoother_.weights = checkpoint.weights;
    if (left_over_.size() < points.size()) left_over_.resize(points.size());
    for (std::size_t i = 0; i < points.size(); ++i) {
      filter_to(points[i].place);
      use_earlier_rows(points[i], left_over_[i], out);
    }
    for (std::size_t i = points.size(); i-- > 0;) {
      smooth_to(points[i].place);
      use_later_rows(points[i], left_over_[i], out);
    }
  }

 private:
  // b, and the derivative of Φ(next row − t) b by t, before that Φ.
  struct LeftOver {
    Row covariance;
    Row slope;
    double prior_variance = 0;
  };

  void filter_to(Index place) {
    for (; filtered_ < place; ++filtered_) {
      filter_.move_to(factor_.times[filtered_]);
      filter_.absorb(Shapes::row_at(factor_.gains, filtered_), factor_.pivots[filtered_],
                     Shapes::targets_at(system_.innovations(), filtered_));
    }
  }
  void smooth_to(Index place) {
    while (smoothed_ > place) {
      --smoothed_;
      smoother_.absorb(factor_.times[smoothed_], Shapes::row_at(factor_.gains, smoothed_),
                       factor_.pivots[smoothed_], Shapes::targets_at(system_.innovations(), smoothed_));
    }
  }

  void use_earlier_rows(const Point& point, LeftOver& left_over, SeriesMoments& out) {
    leg_.span(filter_.time, point.time);
    functional_ = leg_.left();
    leg_.backward(functional_);
    product_.noalias() = functional_.lazyProduct(filter_.explained);
    left_over.prior_variance = leg_.left().dot(leg_.right());
    out.variances[point.index] = left_over.prior_variance - functional_.dot(product_);
    out.projections.row(point.index) = functional_.lazyProduct(filter_.means.transpose());
    if (out.variance_slopes.size() > 0) differentiate(point, left_over.slope, out);
    leg_.forward(product_);
    left_over.covariance = leg_.right() - product_;
  }

  void differentiate(const Point& point, Row& slope, SeriesMoments& out) {
    const SeriesKernel& kernel = system_.kernel();
    const Row by_power = Row::NullaryExpr(kernel.states(), [&](Index state) {
      const int power = kernel.powers()[state];
      return power == 0 ? 0 : power * std::pow(point.time, power - 1);
    });
    functional_ = kernel.left().head(kernel.states()).transpose().cwiseProduct(by_power);
    const double of_prior = functional_.dot(leg_.right());
    functional_ += kernel.left_rate().transpose().cwiseProduct(leg_.powers());
    leg_.backward(functional_);
    out.variance_slopes[point.index] = 2 * (of_prior - functional_.dot(product_));
    out.projection_slopes.row(point.index) = functional_.lazyProduct(filter_.means.transpose());
    slope.noalias() = -functional_.lazyProduct(filter_.explained);
    leg_.forward(slope);
    slope += kernel.right().transpose().cwiseProduct(by_power) -
             kernel.right_rate().transpose().cwiseProduct(leg_.powers());
  }

  // Before the first row, or at the end of a gap, b is as large as the prior, and the smoother's sum would
  // lose digits that Cholesky keeps. Then b is first taken through runs of later rows, which shrink it.
  void use_later_rows(const Point& point, LeftOver& left_over, SeriesMoments& out) {
    const Index n = factor_.rows();
    if (point.place == n) return;
    carry(left_over, point.time, smoother_.time, out);
    if (use_smoother(point, smoother_, left_over, out)) return;
    for (Index k = point.place;;) {
      use_row(point, k, left_over, out);
      if (++k == n) return;
      carry(left_over, factor_.times[k - 1], factor_.times[k], out);
      if (k % owner_.run_length_ != 0) continue;
      if (use_smoother(point, owner_.checkpoints_[k / owner_.run_length_ - 1], left_over, out)) return;
      heartbeat();
    }
  }

  void carry(LeftOver& left_over, double from, double to, const SeriesMoments& out) {
    leg_.span(from, to);
    leg_.forward(left_over.covariance);
    if (out.variance_slopes.size() > 0) leg_.forward(left_over.slope);
  }

  // One step of the forward substitution for L⁻¹k.
  void use_row(const Point& point, Index k, LeftOver& left_over, SeriesMoments& out) const {
    const auto gain = Shapes::row_at(factor_.gains, k);
    const auto innovations = Shapes::targets_at(system_.innovations(), k).transpose();
    const double entry = leg_.left().dot(left_over.covariance);
    out.variances[point.index] -= entry * (entry / factor_.pivots[k]);
    out.projections.row(point.index) += entry / factor_.pivots[k] * innovations;
    left_over.covariance -= entry * gain;
    if (out.variance_slopes.size() == 0) return;
    const double slope = leg_.left().dot(left_over.slope);
    out.variance_slopes[point.index] -= 2 * entry * (slope / factor_.pivots[k]);
    out.projection_slopes.row(point.index) += slope / factor_.pivots[k] * innovations;
    left_over.slope -= slope * gain;
  }

  // Returns false, and changes nothing, if rounding would cost the variance more than it does the prior's,
  // and over 10⁻⁸ of its value.
  template <class Smoothed>
  bool use_smoother(const Point& point, const Smoothed& later, const LeftOver& left_over,
                    SeriesMoments& out) {
    constexpr double kRoundingsOfPrior = 16;
    constexpr double kShare = 1e-8 / std::numeric_limits<double>::epsilon();
    const Row& b = left_over.covariance;
    product_.noalias() = b.lazyProduct(later.information);
    const double variance = out.variances[point.index] - product_.dot(b);
    const double size = b.cwiseAbs().dot(owner_.information_scales_);
    if (size * size > std::max(kRoundingsOfPrior * left_over.prior_variance, kShare * variance)) return false;
    out.variances[point.index] = variance;
    out.projections.row(point.index) += b.lazyProduct(later.weights.transpose());
    if (out.variance_slopes.size() == 0) return true;
    out.variance_slopes[point.index] -= 2 * product_.dot(left_over.slope);
    out.projection_slopes.row(point.index) += left_over.slope.lazyProduct(later.weights.transpose());
    return true;
  }

  const SeriesPredictor& owner_;
  const SeriesSystem& system_;
  const SeriesFactor& factor_;
  Filter<States> filter_;
  Smoother<States, false> smoother_;
  Index filtered_ = 0;  // The filter has the rows before this, and the smoother those from that on
  Index smoothed_;
  Transition<States> leg_;  // Between a point and a row
  Row functional_;
  Row product_;
  std::vector<LeftOver> left_over_;
};

// Runs are long enough that the checkpoints take less room than the gains.
SeriesPredictor::SeriesPredictor(const SeriesSystem& system)
    : system_(system), run_length_(std::max<Index>(32, 4 * system.kernel().states())) {
  checkpoints_ = with_states(system.kernel(), system.innovations().rows(), [&]<int States> {
    return Replay<States>(*this).checkpoints(information_scales_);
  });
}

SeriesMoments SeriesPredictor::moments_from(Side side, const Eigen::Ref<const Vector>& times,
                                            bool with_slopes) const {
  constexpr std::size_t kPointsAtOnce = 1024;
  const Index m = times.size();
  const Index targets = system_.innovations().rows();
  const Vector& known = system_.factor().times;
  SeriesMoments out{Matrix(m, targets), Vector(m), Matrix(with_slopes ? m : 0, targets),
                    Vector(with_slopes ? m : 0)};
  const std::vector<Index> order = order_by_time(times);
  with_states(system_.kernel(), targets, [&]<int States> {
    Replay<States> replay(*this);
    std::vector<typename Replay<States>::Point> points;
    for (Index done = 0; done < m;) {
      note_progress("predicting", done, m);
      const auto precedes = [&](double row) {
        return side == Side::after ? row <= times[order[done]] : row < times[order[done]];
      };
      Index place = std::partition_point(known.begin(), known.end(), precedes) - known.begin();
      const Index run = place / run_length_;
      const Index end = std::min((run + 1) * run_length_, known.size());
      for (points.clear(); done < m && points.size() < kPointsAtOnce; ++done) {
        while (place < end && precedes(known[place])) ++place;
        if (place == (run + 1) * run_length_) break;
        points.push_back({order[done], times[order[done]], place});
      }
      replay.predict(checkpoints_[run], run * run_length_, end, points, out);
    }
  });
  return out;
}

// At a row's own time Matérn-1/2 has a kink, where the slope is the average of those on either side.
SeriesMoments SeriesPredictor::moments_at(const Eigen::Ref<const Vector>& times, bool with_slopes) const {
  SeriesMoments moments = moments_from(Side::after, times, with_slopes);
  const Vector& known = system_.factor().times;
  const auto is_known = [&](double time) { return std::binary_search(known.begin(), known.end(), time); };
  if (with_slopes && std::any_of(times.begin(), times.end(), is_known)) {
    const SeriesMoments other = moments_from(Side::before, times, true);
    moments.projection_slopes = (moments.projection_slopes + other.projection_slopes) / 2;
    moments.variance_slopes = (moments.variance_slopes + other.variance_slopes) / 2;
  }
  return moments;
}

// A trend adds |ρ|² to the variance, with ρ = R⁻¹(h − HᵀA⁻¹k).
PredictionWithGradient series_prediction(const BoundModel& model, const Trend* trend, Index column,
                                         const MatrixRef& x, SeriesMoments moments) {
  const Index m = x.rows();
  const Index terms = model.mean.basis_size();
  PredictionWithGradient result{moments.projections.col(0), std::move(moments.variances), {}, {}};
  Matrix mean_by_basis(m, 0);
  Matrix variance_by_basis(m, 0);
  if (trend != nullptr) {
    const auto of_basis = moments.projections.rightCols(terms);
    const Matrix rho = (model.mean.basis(x) - of_basis).eval().lazyProduct(trend->inverse_root.transpose());
    result.mean -= of_basis.lazyProduct(trend->coefficients);
    result.variance += rho.rowwise().squaredNorm();
    mean_by_basis = trend->coefficients.transpose().replicate(m, 1);
    variance_by_basis = 2 * rho.lazyProduct(trend->inverse_root);
  }
  if (moments.variance_slopes.size() == 0) return result;

  const auto through_basis = [&](const Matrix& by_basis) -> Vector {
    return moments.projection_slopes.rightCols(terms).cwiseProduct(by_basis).rowwise().sum();
  };
  result.mean_gradient = result.variance_gradient = Matrix::Zero(m, x.cols());
  result.mean_gradient.col(column) = moments.projection_slopes.col(0) - through_basis(mean_by_basis);
  result.variance_gradient.col(column) = moments.variance_slopes - through_basis(variance_by_basis);
  if (model.mean.varies_with_x()) {
    model.mean.pull_back_points(x, Vector::Ones(m), mean_by_basis, result.mean_gradient);
    model.mean.pull_back_points(x, Vector::Zero(m), variance_by_basis, result.variance_gradient);
  }
  return result;
}

}  // namespace krig::detail
