#pragma once

#include <gmock/gmock.h>

#include <functional>
#include <string>
#include <vector>

#include "krig/krig.hpp"
#include "support/cases.hpp"
#include "support/devices.hpp"

namespace krig::test {

// Seeded points of the unit cube, a point to a row.
Matrix unit_points(Index count, Index columns, unsigned seed);
Box unit_box(Index columns);
// `count` evenly spaced points from 0 to 1.
Matrix unit_grid(Index count);

// Σ_k sin(5 x_k + k + shift).
Vector ripples(const Matrix& x, double shift = 0);
// A Matérn model of the ripples at a few points of the unit cube.
Posterior rippled(Index rows, Index columns, const Options& options = {.device = Device::cpu()},
                  double shift = 0);

double normal_cdf(double z);
// E max(f − best, 0), by the textbook formula.
double textbook_improvement(double mean, double variance, double best);

// By central differences: the slopes of each value by its own q rows of x.
Matrix numerical_gradient(const std::function<Vector(const Matrix&)>& values, const Matrix& x, Index q = 1,
                          double step = 1e-6);
// The largest difference, relative to the largest expected entry.
double relative_error(const Matrix& actual, const Matrix& expected);

struct NamedAcquisition {
  std::string name;
  Acquisition acquisition;
};
// One of each kind, small enough to be quick.
std::vector<NamedAcquisition> every_acquisition(const Posterior& posterior, const Box& box,
                                                Goal goal = Goal::maximize, const Matrix& pending = {},
                                                std::uint64_t seed = 0);

}  // namespace krig::test
