// Adds sensors to a room of 12 × 8 m, where they most reduce the uncertainty of its temperature.
// Test arguments: --sensors 3 --starts 2 --raw 16

#include "example.hpp"

namespace {

bool place(const example::Flags& flags) {
  const krig::SearchOptions search{.raw_samples = flags.number("raw", 1024),
                                   .starts = flags.number("starts", 16)};
  const int count = flags.number("sensors", 6);
  // The middle of each square metre.
  krig::Matrix floor(96, 2);
  for (int row = 0; row < 8; ++row) {
    for (int column = 0; column < 12; ++column) floor.row(12 * row + column) << column + 0.5, row + 0.5;
  }
  const krig::Matrix installed{{1, 1}, {2, 6.5}, {10, 4}};
  const krig::Vector degrees{{19.2, 20.4, 22.9}};
  const krig::ExactGP gp(4 * krig::matern({.lengthscale = 4.0}), krig::GaussianLikelihood(0.05),
                         krig::Mean::constant());
  const krig::Posterior posterior = gp.condition(installed, degrees, flags.options());

  const krig::Box room{.lower = krig::Vector{{0, 0}}, .upper = krig::Vector{{12, 8}}};
  const krig::Acquisition reduction = krig::variance_reduction(posterior, room, {.points = floor});
  const krig::Suggestion sensors = krig::suggest(reduction, count, search);

  // Variances do not depend on what the sensors will read.
  const double before = posterior.predict(floor).variance.mean();
  const double after = posterior.update(sensors.x, krig::Vector::Zero(count)).predict(floor).variance.mean();
  std::cout << "new sensors, in metres:\n"
            << sensors.x << "\nmean variance: " << before << " before, " << after << " after\n";
  return std::abs(before - sensors.value.sum() - after) < 1e-9 && after < 0.6 * before;
}

}  // namespace

int main(int count, char** words) { return example::run(count, words, place); }
