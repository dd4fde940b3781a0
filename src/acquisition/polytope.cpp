#include "acquisition/polytope.hpp"

#include <utility>

#include "core/progress.hpp"
#include "core/statistics.hpp"

namespace krig::detail {
namespace {

// As shares of the size of a row's terms: what counts as rounding; how far inside an inequality points are
// put, so that a user's own sum passes; and how far inside a strict one.
constexpr double kRowRounding = 1e-13;
constexpr double kRowMargin = 1e-11;
constexpr double kStrictMargin = 1e-9;

// normal · u ≤ bound + slack, with a normal of length 1.
struct HalfSpace {
  Vector normal;
  double bound;
  double slack;
  const Inequality* row;  // Null for the end of a range
};

// Goldfarb and Idnani's dual method for the nearest point to u = 0. It adds the most violated half-space, and
// drops those whose multipliers reach 0. Returns the ones that conflict, or none.
std::vector<const HalfSpace*> nearest_inside(const std::vector<HalfSpace>& all, Vector& u) {
  std::vector<const HalfSpace*> active;
  std::vector<double> multipliers;
  const auto excess = [&](const HalfSpace& own) { return own.normal.dot(u) - own.bound; };
  for (std::size_t round = 0; !all.empty(); ++round) {
    const HalfSpace& worst =
        *std::ranges::max_element(all, {}, [&](const HalfSpace& own) { return excess(own) - own.slack; });
    if (excess(worst) <= worst.slack) break;
    if (round > 20 * all.size()) return {&worst};
    for (double added = 0;;) {
      // The new normal is Σ shares × the active ones, plus a part that is free of them.
      const Index count = std::ssize(active);
      Matrix basis(u.size(), count + 1);
      for (Index j = 0; j <= count; ++j) basis.col(j) = j < count ? active[j]->normal : worst.normal;
      const Matrix r = orthonormalise(basis);
      Vector shares = r.col(count).head(count);
      for (Index j = count; j-- > 0;) shares.head(j) -= (shares(j) /= r(j, j)) * r.col(j).head(j);

      const double free = r(count, count);
      double length = free > 0 ? excess(worst) / (free * free) : HUGE_VAL;
      Index dropped = -1;
      for (Index j = 0; j < count; ++j) {
        if (shares(j) > 1e-12 && multipliers[j] / shares(j) < length)
          length = multipliers[j] / shares(dropped = j);
      }
      if (length == HUGE_VAL) {
        std::vector conflict{&worst};
        for (Index j = 0; j < count; ++j) {
          if (shares(j) < -1e-12) conflict.push_back(active[j]);
        }
        return conflict;
      }
      u -= length * free * basis.col(count);
      for (Index j = 0; j < count; ++j) multipliers[j] -= length * shares(j);
      added += length;
      if (dropped < 0) {
        active.push_back(&worst);
        multipliers.push_back(added);
        break;
      }
      active.erase(active.begin() + dropped);
      multipliers.erase(multipliers.begin() + dropped);
    }
  }
  return {};
}

// The same for a box and just its most violated half-space, which is the common case: u = clamp(−λ × normal).
// Newton's method on the inputs that are free of the box finds λ. Returns whether all the half-spaces then
// hold.
bool nearest_inside_one(const std::vector<HalfSpace>& all, const Vector& lower, const Vector& upper,
                        Vector& u) {
  constexpr int kMostSteps = 40;
  const auto excess = [&](const HalfSpace& own) { return own.normal.dot(u) - own.bound - own.slack; };
  u = lower.cwiseMax(0).cwiseMin(upper);
  if (all.empty()) return true;
  const HalfSpace& worst = *std::ranges::max_element(all, {}, excess);
  if (excess(worst) <= 0) return true;
  double low = 0;
  double high = HUGE_VAL;
  double multiplier = 0;
  for (int step = 0; step < kMostSteps; ++step) {
    const double gap = excess(worst) + worst.slack;
    if (std::abs(gap) <= worst.slack / 16)
      return std::ranges::all_of(all, [&](const HalfSpace& own) { return excess(own) <= 0; });
    (gap > 0 ? low : high) = multiplier;
    const double slope =
        (u.array() > lower.array() && u.array() < upper.array()).select(worst.normal, 0).squaredNorm();
    multiplier += slope > 0 ? gap / slope : 0;
    if (!(multiplier > low && multiplier < high))
      multiplier = high < HUGE_VAL ? (low + high) / 2 : 2 * low + gap;
    u = (-multiplier * worst.normal).cwiseMax(lower).cwiseMin(upper);
  }
  return false;
}

}  // namespace

Polytope::Polytope(std::vector<Dimension> dimensions, std::vector<Inequality> rows)
    : dimensions_(std::move(dimensions)),
      rows_(std::move(rows)),
      is_bound_(dimensions_.size()),
      sizes_(rows_.size()) {
  const auto [lower, upper] = limits();
  for (Index j = 0; Inequality & row : rows_) {
    sizes_(j) =
        std::abs(row.bound) + row.coefficients.cwiseAbs().dot(lower.cwiseAbs().cwiseMax(upper.cwiseAbs()));
    if (std::exchange(row.is_strict, false)) row.bound -= kStrictMargin * std::max(sizes_(j), 1e-290);
    for (Index k = 0; k < lower.size(); ++k) is_bound_[k] = is_bound_[k] || row.coefficients(k) != 0;
    ++j;
  }
}

Polytope::Limits Polytope::limits() const {
  Limits limits{Vector(dimensions_.size()), Vector(dimensions_.size())};
  for (Index k = 0; k < limits.lower.size(); ++k)
    limits.lower(k) = dimensions_[k].lower, limits.upper(k) = dimensions_[k].upper;
  return limits;
}

bool Polytope::holds(const Vector& x, double share) const {
  for (Index j = 0; j < sizes_.size(); ++j) {
    if (rows_[j].coefficients.dot(x) > rows_[j].bound + (kRowRounding + share) * sizes_(j)) return false;
  }
  return true;
}

bool Polytope::project(Vector& x, const Limits& limits, std::vector<std::size_t>* conflict) const {
  return project_inside(x, limits, kRowMargin, nullptr) || project_inside(x, limits, 0, conflict);
}

// The point becomes x + widths ∘ u, over the inputs that are bound and may move.
bool Polytope::project_inside(Vector& x, const Limits& limits, double margin,
                              std::vector<std::size_t>* conflict) const {
  std::vector<Index> moving;
  Vector start = x.cwiseMax(limits.lower).cwiseMin(limits.upper);
  for (Index k = 0; k < x.size(); ++k) {
    if (binds(k) && limits.lower(k) < limits.upper(k)) moving.push_back(k), start(k) = x(k);
  }
  const Index count = std::ssize(moving);
  const Vector widths = Vector::NullaryExpr(count, [&](Index i) { return dimensions_[moving[i]].width(); });
  const auto shares_to = [&](const Vector& ends) -> Vector {
    return Vector::NullaryExpr(count,
                               [&](Index i) { return (ends(moving[i]) - start(moving[i])) / widths(i); });
  };
  const Vector lower = shares_to(limits.lower);
  const Vector upper = shares_to(limits.upper);
  std::vector<HalfSpace> all;
  for (Index j = 0; j < sizes_.size(); ++j) {
    const Inequality& row = rows_[j];
    Vector normal(count);
    for (Index i = 0; i < count; ++i) normal(i) = row.coefficients(moving[i]) * widths(i);
    const double length = normal.isZero(0) ? 1 : normal.norm();
    const double inset = row.is_equality || normal.isZero(0) ? 0 : margin * sizes_(j);
    all.push_back({normal / length, (row.bound - inset - row.coefficients.dot(start)) / length,
                   kRowRounding * sizes_(j) / length, &row});
  }
  Vector u;
  if (!nearest_inside_one(all, lower, upper, u)) {
    for (Index i = 0; i < count; ++i) {
      const double slack = kRowRounding / 10 * (1 + std::abs(limits.lower(moving[i])) / widths(i));
      all.push_back({Vector::Unit(count, i), upper(i), slack, nullptr});
      all.push_back({-Vector::Unit(count, i), -lower(i), slack, nullptr});
    }
    const std::vector<const HalfSpace*> failed = nearest_inside(all, u.setZero());
    for (const HalfSpace* own : failed) {
      if (conflict != nullptr && own->row != nullptr) conflict->push_back(own->row->source);
    }
    if (!failed.empty()) return false;
  }
  for (Index i = 0; i < count; ++i) {
    // What rounding leaves just off the end of a range is put on it.
    const Index k = moving[i];
    start(k) += widths(i) * u(i);
    for (const double end : {limits.lower(k), limits.upper(k)}) {
      if (std::abs(start(k) - end) < 1e-15 * widths(i)) start(k) = end;
    }
  }
  x = start.cwiseMax(limits.lower).cwiseMin(limits.upper);
  return true;
}

// An input's feasible values are an interval around its projected one, so each direction ends at its first
// failure.
bool Polytope::walk_grids(const Vector& x, Limits limits, Index& budget, Random* random,
                          const Visit& visit) const {
  // Without chance, the input that is nearest to a step goes first.
  Index k = -1;
  double least = HUGE_VAL;
  for (Index j = 0; j < x.size(); ++j) {
    const Dimension& own = dimensions_[j];
    if (!own.is_discrete() || limits.lower(j) == limits.upper(j)) continue;
    const double rank =
        random != nullptr ? random->uniform() : std::abs(own.nearest(x(j)) - x(j)) / own.width();
    if (rank < least) least = rank, k = j;
  }
  if (k < 0) return visit(x);
  const Dimension& own = dimensions_[k];
  double below = own.nearest_level(x(k));
  if (own.level_value(below) > x(k)) --below;
  for (double above = below + 1; (below >= 0 || above < own.levels()) && --budget >= 0;) {
    heartbeat();
    const double threshold = random != nullptr ? random->uniform() : 0.5;
    const bool falls =
        above >= own.levels() ||
        (below >= 0 && x(k) <= std::lerp(own.level_value(below), own.level_value(above), threshold));
    limits.lower(k) = limits.upper(k) = own.level_value(falls ? below-- : above++);
    if (Vector next = x; x(k) != limits.lower(k) && !project(next, limits)) {
      falls ? below = -1 : above = own.levels();
    } else if (walk_grids(next, limits, budget, random, visit)) {
      return true;
    }
  }
  return false;
}

bool Polytope::settle(Vector& x, const Limits& limits, Index& budget, Random* random) const {
  Limits rest = limits;
  for (Index k = 0; k < x.size(); ++k) {
    if (!binds(k) && rest.lower(k) < rest.upper(k))
      rest.lower(k) = rest.upper(k) = dimensions_[k].nearest(x(k));
  }
  Vector start = x;
  return project(start, rest) &&
         walk_grids(start, rest, budget, random, [&](const Vector& found) { return x = found, true; });
}

void Polytope::for_each_point(Index& budget, const Visit& visit) const {
  const Limits whole = limits();
  if (Vector start = whole.lower; project(start, whole)) walk_grids(start, whole, budget, nullptr, visit);
}

Matrix Polytope::all_points(Index most) const {
  if (std::ranges::count(dimensions_, Dimension::Kind::continuous, &Dimension::kind) > 0) return {};
  Matrix points(most + 1, dimensions_.size());
  Index count = 0;
  Index budget = 16 * most;
  for_each_point(budget, [&](const Vector& x) { return points.row(count++) = x, count > most; });
  return count > most || budget < 0 ? Matrix() : Matrix(points.topRows(count));
}

}  // namespace krig::detail
