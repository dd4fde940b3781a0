#include "optimise/nuts.hpp"

#include "core/progress.hpp"

namespace krig::detail {
namespace {

struct Particle {
  Vector position;
  Vector momentum;  // In units of the scales
  Vector gradient;
  double log_density;

  double log_weight() const { return log_density - momentum.squaredNorm() / 2; }
};

// A stretch of a trajectory, with one of its states drawn in proportion to their weights.
struct Stretch {
  Vector first_momentum;
  Vector total_momentum;
  Particle drawn;
  double log_weight;
  bool is_valid;
};

double log_sum(double a, double b) { return std::max(a, b) + std::log1p(std::exp(-std::abs(a - b))); }

bool turns_back(const Vector& total, const Vector& first, const Vector& last) {
  return total.dot(first) <= 0 || total.dot(last) <= 0;
}

class Sampler {
 public:
  Sampler(const Differentiable& log_density, const ChainSettings& settings, Random& random)
      : scales(settings.scales), log_density_(log_density), settings_(settings), random_(random) {}

  // Moves the particle, and returns the mean probability with which its states would have been accepted.
  double move(Particle& particle, double step) {
    constexpr int kMostDoublings = 6;
    particle.momentum = random_.normal(particle.position.size(), 1);
    start_weight_ = particle.log_weight();
    accepted_ = steps_ = 0;
    std::array ends{particle, particle};
    Vector total = particle.momentum;
    double log_weight = 0;
    for (int depth = 0; depth < kMostDoublings; ++depth) {
      const bool is_forward = random_.uniform() < 0.5;
      Stretch added = extend(ends[is_forward], is_forward ? step : -step, depth);
      if (!added.is_valid) break;
      if (std::log(random_.uniform()) < added.log_weight - log_weight) particle = std::move(added.drawn);
      log_weight = log_sum(log_weight, added.log_weight);
      total += added.total_momentum;
      if (turns_back(total, ends[0].momentum, ends[1].momentum)) break;
    }
    return accepted_ / steps_;
  }

  Vector scales;

 private:
  // Takes 2^depth steps on from `end`.
  Stretch extend(Particle& end, double step, int depth) {
    constexpr double kDivergence = 1000;
    if (depth == 0) {
      leapfrog(end, step);
      const double gain = end.log_weight() - start_weight_;
      const bool is_valid = gain > -kDivergence;
      ++steps_;
      accepted_ += is_valid ? std::exp(std::min(gain, 0.0)) : 0;
      return {end.momentum, end.momentum, end, gain, is_valid};
    }
    Stretch first = extend(end, step, depth - 1);
    if (!first.is_valid) return first;
    Stretch second = extend(end, step, depth - 1);
    if (!second.is_valid) return second;
    first.log_weight = log_sum(first.log_weight, second.log_weight);
    if (std::log(random_.uniform()) < second.log_weight - first.log_weight)
      first.drawn = std::move(second.drawn);
    first.total_momentum += second.total_momentum;
    first.is_valid = !turns_back(first.total_momentum, first.first_momentum, end.momentum);
    return first;
  }

  void leapfrog(Particle& particle, double step) const {
    particle.momentum += step / 2 * scales.cwiseProduct(particle.gradient);
    particle.position += step * scales.cwiseProduct(particle.momentum);
    bool is_inside = true;
    for (Index i = 0; i < scales.size(); ++i) {
      double& position = particle.position(i);
      const double wall = std::clamp(position, settings_.lower(i), settings_.upper(i));
      if (wall == position) continue;
      position = 2 * wall - position;
      particle.momentum(i) = -particle.momentum(i);
      is_inside = is_inside && position >= settings_.lower(i) && position <= settings_.upper(i);
    }
    particle.log_density = is_inside ? log_density_(particle.position, particle.gradient) : -HUGE_VAL;
    if (std::isfinite(particle.log_density))
      particle.momentum += step / 2 * scales.cwiseProduct(particle.gradient);
  }

  const Differentiable& log_density_;
  const ChainSettings& settings_;
  Random& random_;
  double start_weight_ = 0;
  double accepted_ = 0;
  double steps_ = 0;
};

// The variance of each row.
Vector variances_of(const MatrixRef& draws) {
  return (draws.colwise() - draws.rowwise().mean()).rowwise().squaredNorm() /
         static_cast<double>(draws.cols() - 1);
}

}  // namespace

// The warm-up steers the step towards an acceptance of 0.8 by ever smaller corrections, and takes the scales
// from the end of its first half.
Matrix sample_chain(const Differentiable& log_density, const Vector& start, const ChainSettings& settings,
                    Random& random) {
  constexpr double kAcceptance = 0.8;
  Sampler sampler(log_density, settings, random);
  Particle particle{start, {}, Vector(start.size()), 0};
  particle.log_density = log_density(start, particle.gradient);
  Matrix draws(start.size(), settings.warm_up + settings.draws);
  const int half = settings.warm_up / 2;
  double step = 0.5;
  for (int k = 0; k < draws.cols(); ++k) {
    note_progress("sampling hyperparameters", k, draws.cols());
    if (k == half)
      sampler.scales =
          (0.2 * sampler.scales.cwiseAbs2() + 0.8 * variances_of(draws.middleCols(half / 4, half - half / 4)))
              .cwiseSqrt();
    const double accepted = sampler.move(particle, step);
    if (k < settings.warm_up) step *= std::exp(2 * (accepted - kAcceptance) / std::pow(1 + k % half, 0.6));
    draws.col(k) = particle.position;
  }
  return draws.rightCols(settings.draws);
}

// Autocorrelations are summed in pairs while those are positive, by Geyer's rule.
ChainDiagnostics diagnose_chains(const std::vector<Matrix>& chains) {
  const Index length = chains.front().cols() / 2;
  const auto count = static_cast<Index>(2 * chains.size());
  const auto total = static_cast<double>(count * length);
  ChainDiagnostics worst{1, total};
  Matrix halves(count, length);
  for (Index i = 0; i < chains.front().rows(); ++i) {
    for (Index k = 0; k < count; ++k) halves.row(k) = chains[k / 2].row(i).segment(k % 2 * length, length);
    const double within = variances_of(halves).mean();
    const double pooled = within * (1 - 1 / static_cast<double>(length)) +
                          variances_of(Matrix(halves.rowwise().mean().transpose()))(0);
    if (pooled == 0) continue;
    const auto correlation = [&](Index lag) {
      const double change = (halves.rightCols(length - lag) - halves.leftCols(length - lag)).squaredNorm();
      return 1 - change / static_cast<double>(2 * count * (length - lag)) / pooled;
    };
    double time = -1;
    for (Index lag = 0; lag + 2 < length; lag += 2) {
      const double pair = correlation(lag) + correlation(lag + 1);
      if (pair <= 0) break;
      time += 2 * pair;
    }
    worst = {std::max(worst.r_hat, std::sqrt(pooled / std::max(within, 1e-12 * pooled))),
             std::min(worst.effective_samples, total / std::max(time, 1.0))};
  }
  return worst;
}

}  // namespace krig::detail
