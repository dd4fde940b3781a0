// Minimises the Hartmann-6 function, whose least value is −3.322, by the knowledge gradient.
// Test arguments: --first 24 --rounds 6 --starts 2 --samples 8 --raw 32

#include <cmath>

#include "example.hpp"

namespace {

krig::Vector hartmann6(const krig::Matrix& x) {
  const krig::Vector depths{{1.0, 1.2, 3.0, 3.2}};
  const krig::Matrix widths{{10, 3, 17, 3.5, 1.7, 8},
                            {0.05, 10, 17, 0.1, 8, 14},
                            {3, 3.5, 1.7, 10, 17, 8},
                            {17, 8, 0.05, 10, 0.1, 14}};
  const krig::Matrix centres{{0.1312, 0.1696, 0.5569, 0.0124, 0.8283, 0.5886},
                             {0.2329, 0.4135, 0.8307, 0.3736, 0.1004, 0.9991},
                             {0.2348, 0.1451, 0.3522, 0.2883, 0.3047, 0.6650},
                             {0.4047, 0.8828, 0.8732, 0.5743, 0.1091, 0.0381}};
  krig::Vector y = krig::Vector::Zero(x.rows());
  for (int i = 0; i < x.rows(); ++i) {
    for (int well = 0; well < 4; ++well)
      y(i) -= depths(well) * std::exp(-widths.row(well).dot((x.row(i) - centres.row(well)).cwiseAbs2()));
  }
  return y;
}

bool optimise(const example::Flags& flags) {
  const krig::Options options = flags.options();
  const krig::SearchOptions search{.raw_samples = flags.number("raw", 1024),
                                   .starts = flags.number("starts", 16)};
  const int samples = flags.number("samples", 32);
  const int rounds = flags.number("rounds", 50);
  // The normal distribution function spreads Sobol points over the unit cube.
  const krig::Matrix first =
      krig::sobol_normal(6, flags.number("first", 20)).transpose().unaryExpr([](double z) {
        return std::erfc(-z / std::sqrt(2)) / 2;
      });

  const krig::Goal goal = krig::Goal::minimize;
  const krig::Box box{.lower = krig::Vector::Zero(6), .upper = krig::Vector::Ones(6)};
  krig::Posterior posterior = krig::ExactGP().fit(first, hartmann6(first), options).posterior;
  for (int round = 0; round < rounds; ++round) {
    const krig::Acquisition worth =
        krig::knowledge_gradient(posterior, box, {.goal = goal, .samples = samples});
    const krig::Matrix next = krig::suggest(worth, 1, search).x;
    const krig::Posterior more = posterior.update(next, hartmann6(next));
    posterior = krig::ExactGP().fit(more.x(), more.y(), options).posterior;
  }
  // The answer is the best posterior mean, which need not be at a point that was tried.
  const krig::Acquisition mean =
      krig::upper_confidence_bound(posterior, box, {.goal = goal, .deviations = 0});
  const krig::Matrix answer = krig::suggest(mean, 1, search).x;

  const double start = hartmann6(first).minCoeff();
  const double end = hartmann6(answer)(0);
  std::cout << "best of the first " << first.rows() << " points: " << start << "\nafter " << rounds
            << " more: " << end << " at " << answer << '\n';
  return end < start;
}

}  // namespace

int main(int count, char** words) { return example::run(count, words, optimise); }
