#include "acquisition/domain.hpp"

#include <cmath>
#include <numeric>

#include "core/random.hpp"

namespace krig::detail {
namespace {

// The share of a continuous range within which two experiments are the same, and that of a step, or in a
// list.
constexpr double kSameExperiment = 1e-4;
constexpr double kSameListed = 1e-9;
// How many levels of a category, on either side, are neighbours.
constexpr int kCategoryReach = 32;
// The projections that may be spent on putting one point on the grids.
constexpr Index kSettlingBudget = 256;

}  // namespace

Domain Domain::only(Matrix points) const {
  Domain listed = *this;
  listed.list_ = std::make_shared<const Matrix>(std::move(points));
  return listed;
}

Matrix Domain::nearest(Matrix x, Random* random) const {
  for (Index i = 0; is_constrained() && i < x.rows(); ++i) {
    Vector point = x.row(i);
    if (Index budget = kSettlingBudget + columns();
        !polytope_.settle(point, polytope_.limits(), budget, random)) {
      for (Index k = 0; k < columns(); ++k) point(k) = polytope_.binds(k) ? inside_(k) : point(k);
    }
    x.row(i) = point;
  }
  for (Index k = 0; k < columns(); ++k) {
    for (double& value : x.col(k)) value = (*this)[k].nearest(value);
  }
  return x;
}

bool Domain::contains(const MatrixRef& x, Index row) const {
  for (Index k = 0; k < columns(); ++k) {
    if (x(row, k) < (*this)[k].lower || x(row, k) > (*this)[k].upper) return false;
  }
  return true;
}

bool Domain::is_among(const MatrixRef& x, Index row, const MatrixRef& others) const {
  for (Index other = 0; other < others.rows(); ++other) {
    bool is_same = true;
    for (Index k = 0; is_same && k < columns(); ++k) {
      const Dimension& own = (*this)[k];
      const double share = own.kind == Kind::continuous && !is_list() ? kSameExperiment : kSameListed;
      const double reach =
          share * (own.kind == Kind::continuous                       ? own.slope_at(x(row, k))
                   : own.kind == Kind::integer && own.choices.empty() ? own.steps / own.denominator
                                                                      : 0);
      is_same = std::abs(x(row, k) - others(other, k)) <= reach;
    }
    if (is_same) return true;
  }
  return false;
}

double Domain::size() const {
  if (is_list()) return static_cast<double>(list_->rows());
  if (has(Kind::continuous)) return std::numeric_limits<double>::infinity();
  double count = 1;
  for (const Dimension& own : polytope_.dimensions()) count *= own.levels();
  return count;
}

Matrix Domain::fill(Index count, std::uint64_t seed) const {
  if (is_list()) {
    if (list_->rows() <= count) return *list_;
    std::vector<Index> rows = Random(seed).permutation(list_->rows());
    rows.resize(count);
    return (*list_)(rows, Eigen::all);
  }
  if (size() <= static_cast<double>(count)) {
    Matrix grid(static_cast<Index>(size()), columns());
    for (Index k = 0, stride = 1; k < columns(); ++k) {
      const auto count_here = static_cast<Index>((*this)[k].levels());
      for (Index i = 0; i < grid.rows(); ++i)
        grid(i, k) = (*this)[k].level_value(static_cast<double>(i / stride % count_here));
      stride *= count_here;
    }
    return nearest(std::move(grid));
  }
  // Held columns take no dimension of the sequence.
  const Matrix shares = sobol_uniform(
      columns() - std::ranges::count(polytope_.dimensions(), Kind::held, &Dimension::kind), count, seed);
  Matrix x(count, columns());
  for (Index k = 0, dimension = 0; k < columns(); ++k) {
    x.col(k).setConstant((*this)[k].lower);
    if (kind(k) == Kind::held) continue;
    for (Index i = 0; i < count; ++i) x(i, k) = (*this)[k].sample(shares(dimension, i));
    ++dimension;
  }
  if (!is_constrained()) return x;

  // Projections alone would lie on the boundary, so most become a random blend of three.
  Random random(seed);
  Matrix projected = nearest(x, &random);
  for (Index i = 0; i < count; ++i) {
    if (i % 4 == 3 || polytope_.holds(x.row(i))) continue;
    const Vector weights = Vector::NullaryExpr(3, [&] { return -std::log(random.uniform()); });
    const std::array<Index, 3> parents{i, static_cast<Index>(random.bits() % count),
                                       static_cast<Index>(random.bits() % count)};
    for (Index k = 0; k < columns(); ++k) {
      if (polytope_.binds(k)) x(i, k) = weights.dot(Vector(projected(parents, k))) / weights.sum();
    }
  }
  return nearest(std::move(x), &random);
}

Matrix Domain::scatter(const MatrixRef& centres, Index count, std::uint64_t seed) const {
  Random random(seed);
  Matrix x(count, columns());
  for (Index i = 0; i < count; ++i) {
    x.row(i) = centres.row(i % centres.rows());
    const double reach = 0.3 * std::pow(0.01, random.uniform());
    for (Index k = 0; k < columns(); ++k) {
      if (kind(k) != Kind::held && kind(k) != Kind::category)
        x(i, k) += reach * (*this)[k].slope_at(x(i, k)) * random.normal();
    }
  }
  return nearest(std::move(x), &random);
}

Matrix Domain::neighbours(const MatrixRef& point) const {
  std::vector<Vector> found;
  for (Index k = 0; k < columns(); ++k) {
    const Dimension& own = (*this)[k];
    const int reach = own.kind == Kind::category ? kCategoryReach : own.kind == Kind::integer ? 2 : 0;
    for (int step = -reach; step <= reach; ++step) {
      const double level = own.nearest_level(point(0, k)) + step;
      if (step == 0 || level < 0 || level >= own.levels()) continue;
      Vector moved = point.row(0);
      moved(k) = own.level_value(level);
      if (polytope_.binds(k) && !polytope_.holds(moved)) {
        Polytope::Limits limits = polytope_.limits();
        limits.lower(k) = limits.upper(k) = moved(k);
        if (Index budget = kSettlingBudget + columns(); !polytope_.settle(moved, limits, budget)) continue;
      }
      found.push_back(std::move(moved));
    }
  }
  Matrix x(found.size(), columns());
  for (Index i = 0; i < x.rows(); ++i) x.row(i) = found[i];
  return x;
}

std::vector<Index> descending_order(const Vector& values) {
  std::vector<Index> order(values.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::stable_sort(order, [&](Index a, Index b) { return values(a) > values(b); });
  return order;
}

}  // namespace krig::detail
