#include "acquisition/pareto.hpp"

#include <numbers>

#include "acquisition/domain.hpp"
#include "acquisition/normal_tails.hpp"
#include "core/memory_error.hpp"
#include "core/progress.hpp"

namespace krig::detail {
namespace {

// For a standard normal f: E max(f + z, 0), its slope, and the value less z times the slope.
struct Excess {
  double value;
  double slope;
  double density;
};

// Far below, where it is under 1e-33, it falls as a power and not as a Gaussian, so that products keep an
// order.
Excess excess_at(double z) {
  constexpr double kFarBelow = -12;
  constexpr double kThere = 1.4605201169845e-34;
  constexpr double kFarAbove = 8.5;
  if (z > kFarAbove) return {z, 1, 0};
  if (z < kFarBelow) {
    const double square = kFarBelow * kFarBelow / (z * z);
    const double value = kThere * square * square;
    return {value, -4 * value / z, 5 * value};
  }
  const double below = 0.5 * std::erfc(-z / std::numbers::sqrt2);
  const double density = std::exp(-z * z / 2) * (std::numbers::inv_sqrtpi / std::numbers::sqrt2);
  return {density + z * below, below, density};
}

// Of the boxes from 0 to each row, by slices along the last column.
double volume_under(const Matrix& gains) {
  const Index last = gains.cols() - 1;
  if (gains.rows() == 0 || last == 0) return gains.rows() == 0 ? 0 : gains.maxCoeff();
  heartbeat();
  Matrix front = gains(undominated_rows(gains), Eigen::all);
  front = Matrix(front(descending_order(front.col(last)), Eigen::all));
  double volume = 0;
  for (Index i = 0; i < front.rows(); ++i) {
    const double depth = front(i, last) - (i + 1 < front.rows() ? front(i + 1, last) : 0);
    if (depth > 0)
      volume += depth * (last == 1 ? front(i, 0) : volume_under(front.topLeftCorner(i + 1, last)));
  }
  return volume;
}

}  // namespace

std::vector<Index> undominated_rows(const Matrix& values) {
  const auto dominates = [&](Index a, Index b) {
    return (values.row(a).array() >= values.row(b).array()).all() && values.row(a) != values.row(b);
  };
  std::vector<Index> front;
  for (Index i = 0; i < values.rows(); ++i) {
    if (std::ranges::any_of(front, [&](Index other) { return dominates(other, i); })) continue;
    std::erase_if(front, [&](Index other) { return dominates(i, other); });
    front.push_back(i);
  }
  return front;
}

OpenRegion::OpenRegion(const Matrix& values, const Vector& reference, const Vector& scales, Random& random) {
  std::vector<Index> rows = undominated_rows(values);
  std::erase_if(rows,
                [&](Index i) { return (values.row(i).transpose().array() <= reference.array()).any(); });
  const Matrix front = values(rows, Eigen::all);
  if (reference.size() == 1) {
    edges_ = rows.empty() ? Matrix(reference) : Matrix(front.topRows(1));
  } else if (reference.size() <= 3) {
    sweep(front, reference);
  } else {
    cast_rays(front, reference, scales, random);
  }
}

// From the top of the last objective down, the first two see a staircase, and the open region above it is a
// row of strips. Each point ends the strips that it cuts, and starts at most two.
void OpenRegion::sweep(const Matrix& front, const Vector& reference) {
  const auto floor = static_cast<int>(front.rows());
  const int sky = floor + 1;
  edges_.resize(sky, reference.size());
  edges_.topRows(floor) = front;
  edges_.row(floor) = reference;
  struct Strip {
    int left, right, bottom, top;  // `top` is in the third objective
  };
  const auto close = [&](const Strip& strip, int end) {
    spans_.insert(spans_.end(), {{strip.left, strip.right}, {strip.bottom, sky}});
    if (reference.size() == 3) spans_.emplace_back(end, strip.top);
  };
  std::vector<Strip> strips{{floor, sky, floor, sky}};
  for (const Index row : descending_order(front.col(front.cols() - 1))) {
    const auto point = static_cast<int>(row);
    const auto is_cut = [&](const Strip& strip) {
      return edges_(strip.left, 0) < front(row, 0) && edges_(strip.bottom, 1) < front(row, 1);
    };
    const auto first = std::ranges::find_if(strips, is_cut);
    const auto end = std::find_if_not(first, strips.end(), is_cut);
    if (first == end) continue;
    std::vector<Strip> started{{first->left, point, point, point}};
    if (end[-1].right == sky || edges_(end[-1].right, 0) > front(row, 0))
      started.push_back({point, end[-1].right, end[-1].bottom, point});
    for (auto cut = first; reference.size() == 3 && cut != end; ++cut) close(*cut, point);
    strips.insert(strips.erase(first, end), started.begin(), started.end());
  }
  for (const Strip& strip : strips) close(strip, floor);
}

// A ray leaves the dominated region at the front's best Chebyshev scalarisation in its direction.
void OpenRegion::cast_rays(const Matrix& front, const Vector& reference, const Vector& scales,
                           Random& random) {
  constexpr int kRays = 16;
  weight_ = 1.0 / kRays;
  edges_.resize(kRays, reference.size());
  for (int ray = 0; ray < kRays; ++ray) {
    const Vector direction = scales.cwiseProduct(random.normal(reference.size(), 1).cwiseAbs());
    double length = 0;
    for (Index i = 0; i < front.rows(); ++i)
      length = std::max(length, (front.row(i).transpose() - reference).cwiseQuotient(direction).minCoeff());
    edges_.row(ray) = reference + length * direction;
    spans_.insert(spans_.end(), reference.size(), {ray, kRays});
  }
}

// In a box the expected volume is Π (ψ(lower) − ψ(upper)), with ψ(t) = E max(f − t, 0) = σ × an Excess.
double OpenRegion::log_gain(std::span<const double> means, std::span<const double> variances,
                            std::span<double> by_means, std::span<double> by_variances) const {
  const Index count = edges_.cols();
  if (count == 1) {
    const LogExpectation gain = log_positive_part(means[0] - edges_(0, 0), variances[0]);
    by_means[0] = gain.by_mean;
    by_variances[0] = gain.by_variance;
    return gain.value;
  }
  const Index stride = edges_.rows() + 1;
  thread_local std::vector<Excess> excesses;
  excesses.assign(count * stride, {});
  for (Index m = 0; m < count; ++m) {
    const double scale = 1 / std::sqrt(variances[m]);
    for (Index e = 0; e < edges_.rows(); ++e)
      excesses[m * stride + e] = excess_at((means[m] - edges_(e, m)) * scale);
    by_means[m] = by_variances[m] = 0;
  }
  double total = 1e-300;
  for (const auto* box = spans_.data(); box < spans_.data() + spans_.size(); box += count) {
    const auto across = [&](Index m, double Excess::*part) {
      return excesses[m * stride + box[m].first].*part - excesses[m * stride + box[m].second].*part;
    };
    double volume = 1;
    for (Index m = 0; m < count; ++m) volume *= std::max(across(m, &Excess::value), 0.0);
    total += volume;
    for (Index m = 0; volume > 0 && m < count; ++m) {
      const double others = volume / across(m, &Excess::value);
      by_means[m] += others * across(m, &Excess::slope);
      by_variances[m] += others * across(m, &Excess::density);
    }
  }
  double result = std::log(weight_ * total);
  for (Index m = 0; m < count; ++m) {
    result += std::log(variances[m]) / 2;
    by_means[m] = by_means[m] / total / std::sqrt(variances[m]);
    by_variances[m] = by_variances[m] / total / (2 * variances[m]);
  }
  return result;
}

}  // namespace krig::detail

double krig::hypervolume(const MatrixRef& values, const MatrixRef& reference, Goal goal) {
  if (values.cols() == 0) throw InvalidArgument("values must have a column for each objective");
  detail::check_finite("values", values);
  detail::check_matrix("reference", reference, values.cols(), 1);
  return detail::guarded([&] {
    const Matrix gains =
        (goal == Goal::maximize ? 1 : -1) * (values.rowwise() - reference.col(0).transpose());
    return detail::checked_result(detail::volume_under(gains.cwiseMax(0)));
  });
}
