// A solve goes in rounds: the recurrence runs until it claims to be done, an exact product finds the true
// residual, and the columns that fall short start again from there.

#include "solvers/cg/cg.hpp"

#include <fmt/core.h>

#include <numeric>

#include "backend/matrices.hpp"
#include "core/checks.hpp"
#include "krig/errors.hpp"

namespace krig::detail {
namespace {

// A column that falls short after this many exact rounds has reached the rounding error of A x.
constexpr int kExactRounds = 3;
// What a float32 round can take off rᵀP⁻¹r, and what it must take off to be worth another.
constexpr double kQuickReach = 1e-9;
constexpr double kQuickGain = 1e-2;

using Indices = std::vector<Size>;

// Calls use(position, first, count) for each run of consecutive indices.
template <class F>
void for_each_run(const Indices& indices, F&& use) {
  for (Size at = 0, count = 0; at < std::ssize(indices); at += count) {
    count = 1;
    while (at + count < std::ssize(indices) && indices[at + count] == indices[at] + count) ++count;
    use(at, indices[at], count);
  }
}

class CgSolve {
 public:
  CgSolve(const CgSystem& system, const View& b, const View& x, const CgRequest& request)
      : system_(system),
        backend_(system.rows.backend()),
        b_(b),
        x_(x),
        request_(request),
        quick_(system.quick) {
    result_.columns.resize(b.cols);
  }

  CgResult run() {
    Indices open(b_.cols);
    std::iota(open.begin(), open.end(), 0);
    set(backend_, x_.col_range(request_.warm_columns, x_.cols - request_.warm_columns), 0);
    const Matrix norms = system_.rows.column_dots({{b_, b_}});
    for (const Size id : open) result_.columns[id].right_side = norms(id);
    Block block = start(open, request_.warm_columns);
    while (!block.ids.empty() && !result_.hit_limit && exact_rounds_ < kExactRounds) {
      open = block.ids;
      const std::vector<Track> before = block.tracks;
      iterate(std::move(block));
      block = start(open, std::ssize(open));
      if (quick_ == nullptr) {
        ++exact_rounds_;
      } else if (!quick_serves(block, open, before)) {
        quick_ = nullptr;
        block = restart_recurrences(std::move(block));
      }
    }
    return std::move(result_);
  }

 private:
  struct Track {
    CgState state;
    double first_preconditioned = 0;
    double carry = 0;  // β / γ of the last step, for the Lanczos diagonal
    bool is_done = false;
  };
  // The columns being worked on.
  struct Block {
    Indices ids;
    std::vector<Track> tracks;
    DeviceMatrix x, r, p;
  };

  bool is_lanczos(Size id) const { return id >= b_.cols - request_.lanczos_columns; }

  DeviceMatrix selected(const View& from, const Indices& indices) const {
    DeviceMatrix result(backend_, Real::f64, from.rows, std::ssize(indices));
    for_each_run(indices, [&](Size at, Size first, Size count) {
      copy(backend_, from.col_range(first, count), result.col_range(at, count));
    });
    return result;
  }

  void drop_done(Block& block) const {
    Indices kept;
    for (Size j = 0; j < std::ssize(block.ids); ++j) {
      if (block.tracks[j].is_done) continue;
      block.ids[kept.size()] = block.ids[j];
      block.tracks[kept.size()] = block.tracks[j];
      kept.push_back(j);
    }
    if (kept.size() == block.ids.size()) return;
    block.ids.resize(kept.size());
    block.tracks.resize(kept.size());
    for (DeviceMatrix* matrix : {&block.x, &block.r, &block.p}) *matrix = selected(*matrix, kept);
  }

  // z = P⁻¹r, and every state but its energy.
  void measure(Block& block, const View& z) const {
    const Preconditioner& preconditioner = system_.preconditioner;
    const DeviceMatrix weighted(backend_, Real::f64, z.rows, z.cols);
    multiply_elementwise(backend_, block.r, preconditioner.inverse_noise(), weighted);
    preconditioner.solve(block.r, z);
    const Matrix dots = system_.rows.column_dots({{block.r, block.r}, {block.r, z}, {block.r, weighted}});
    for (Size j = 0; j < z.cols; ++j) {
      CgState& state = block.tracks[j].state;
      state = {dots(j, 0), dots(j, 1), dots(j, 2), state.energy,
               preconditioner.error_bound(dots(j, 1), dots(j, 2))};
    }
  }

  // Judges these columns by their true residuals, and returns those that fall short. Only the first
  // `moved` have left 0.
  Block start(const Indices& ids, Size moved) {
    Block block{ids, std::vector<Track>(ids.size()), selected(x_, ids), selected(b_, ids),
                filled(backend_, Real::f64, b_.rows, std::ssize(ids), 0)};
    if (moved > 0) system_.exact.multiply(block.x.col_range(0, moved), block.p.col_range(0, moved));
    const Matrix dots = system_.rows.column_dots({{block.x, block.r}, {block.x, block.p}});
    add(backend_, -1, block.p, block.r);
    measure(block, block.p);
    for (Size j = 0; j < std::ssize(ids); ++j) {
      Track& track = block.tracks[j];
      track.state.energy = 2 * dots(j, 0) - dots(j, 1);
      checked_result(track.state.energy + track.state.by_noise);
      track.first_preconditioned = track.state.preconditioned;
      CgColumn& column = result_.columns[ids[j]];
      column.state = track.state;
      column.excess = request_.goal(ids[j], track.state);
      track.is_done = column.excess <= 1;
    }
    drop_done(block);
    return block;
  }

  // Whether the last round gained enough on the columns that are left. A Lanczos recurrence cannot be
  // refined.
  bool quick_serves(const Block& left, const Indices& ids, const std::vector<Track>& before) const {
    for (Size j = 0; j < std::ssize(left.ids); ++j) {
      const Track& old = before[std::ranges::lower_bound(ids, left.ids[j]) - ids.begin()];
      if (is_lanczos(left.ids[j]) ||
          left.tracks[j].state.preconditioned > kQuickGain * old.state.preconditioned) {
        return false;
      }
    }
    return !has_used_quick_share();
  }
  bool has_used_quick_share() const { return 2 * result_.iterations >= request_.max_iterations; }

  // Sends back to 0 the Lanczos columns, and those that float32 has left worse off than that.
  Block restart_recurrences(Block block) {
    bool has_changed = false;
    for (const Size id : block.ids) {
      if (!is_lanczos(id) && result_.columns[id].state.energy >= 0) continue;
      set(backend_, x_.col_range(id, 1), 0);
      result_.columns[id].lanczos = {};
      has_changed = true;
    }
    return has_changed ? start(block.ids, std::ssize(block.ids)) : std::move(block);
  }

  void iterate(Block block) {
    while (!block.ids.empty()) {
      const double excess = step(block);
      ++result_.iterations;
      result_.hit_limit = result_.iterations >= request_.max_iterations;
      const bool must_stop = result_.hit_limit || (quick_ != nullptr && has_used_quick_share());
      report_progress(block, excess);
      // A finished column rides along, frozen, until dropping it saves a fair part of a product.
      const auto done = std::ranges::count_if(block.tracks, &Track::is_done);
      if (!must_stop && 8 * done < std::ssize(block.ids)) continue;
      for_each_run(block.ids, [&](Size at, Size first, Size count) {
        copy(backend_, block.x.col_range(at, count), x_.col_range(first, count));
      });
      if (must_stop) return;
      drop_done(block);
    }
  }

  // One iteration. Returns the largest excess of the columns that go on.
  double step(Block& block) {
    const Size count = std::ssize(block.ids);
    const DeviceMatrix q = (quick_ != nullptr ? *quick_ : system_.exact).times(block.p);
    const Vector curvature = system_.rows.column_dots({{block.p, q}});
    if (!curvature.allFinite()) {
      for (Track& track : block.tracks) track.is_done = true;
      return 0;
    }
    Vector gamma = Vector::Zero(count);
    Vector before(count);
    for (Size j = 0; j < count; ++j) {
      Track& track = block.tracks[j];
      before(j) = track.state.preconditioned;
      track.is_done = track.is_done || !(curvature(j) > 0 && before(j) > 0);
      if (!track.is_done) gamma(j) = before(j) / curvature(j);
      track.state.energy += gamma(j) * before(j);
    }
    add_scaled_columns(backend_, block.p, gamma, 1, block.x);
    add_scaled_columns(backend_, q, -gamma, 1, block.r);
    measure(block, q);

    // A recurrence that has drifted from the truth aims past the goal.
    const double aim = quick_ != nullptr || exact_rounds_ > 0 ? 0.25 : 1;
    Vector beta = Vector::Zero(count);
    double worst = 0;
    for (Size j = 0; j < count; ++j) {
      Track& track = block.tracks[j];
      if (track.is_done) continue;
      const Size id = block.ids[j];
      beta(j) = std::max(track.state.preconditioned, 0.0) / before(j);
      if (is_lanczos(id) && exact_rounds_ == 0) {
        result_.columns[id].lanczos.diagonal.push_back(1 / gamma(j) + track.carry);
        result_.columns[id].lanczos.off_diagonal.push_back(std::sqrt(beta(j)) / gamma(j));
        track.carry = beta(j) / gamma(j);
      }
      const double excess = request_.goal(id, track.state);
      const double reach = quick_ != nullptr && !is_lanczos(id) ? kQuickReach : 1e-32;
      track.is_done = excess <= aim || track.state.preconditioned <= reach * track.first_preconditioned;
      worst = std::max(worst, excess);
    }
    add_scaled_columns(backend_, block.p, beta, 0, block.p);
    add(backend_, 1, q, block.p);
    return worst;
  }

  void report_progress(const Block& block, double excess) {
    if (!is_watched(request_.progress)) return;
    const double distance = std::log(std::max(excess, 1.0));
    if (std::isfinite(distance)) farthest_ = std::max(farthest_, distance);
    if (farthest_ > 0) fraction_ = std::max(fraction_, 1 - distance / farthest_);
    const double residual =
        error_ratio(block.tracks[0].state.squared, result_.columns[block.ids[0]].right_side);
    report(request_.progress,
           {"solving by conjugate gradients", result_.iterations, fraction_, std::sqrt(residual)});
  }

  const CgSystem& system_;
  Backend& backend_;
  View b_;
  View x_;
  const CgRequest& request_;
  const Operator* quick_;
  int exact_rounds_ = 0;
  double farthest_ = 0;
  double fraction_ = 0;
  CgResult result_;
};

}  // namespace

double error_ratio(double error, double allowed) {
  if (error == 0) return 0;
  return allowed > 0 ? std::abs(error) / allowed : std::numeric_limits<double>::infinity();
}

bool CgResult::converged() const {
  return std::ranges::all_of(columns, [](const CgColumn& column) { return column.excess <= 1; });
}

double CgResult::residual(Size column) const {
  return std::sqrt(error_ratio(columns[column].state.squared, columns[column].right_side));
}

std::string CgResult::failure(const std::string& what) const {
  const Size worst = std::ranges::max_element(columns, {}, &CgColumn::excess) - columns.begin();
  return fmt::format(
      "conjugate gradients did not converge for {} in {} iterations: the relative residual is {:.2g}; {}",
      what, iterations, residual(worst),
      hit_limit ? "allow more iterations (max_iterations, --cg-iterations), raise the preconditioner's rank "
                  "(preconditioner_rank, --cg-rank) or add noise"
                : "rounding allows no better, so add noise, loosen the tolerance (--cg-tolerance) or use the "
                  "cholesky solver (--solver cholesky)");
}

void CgResult::require(const std::string& what) const {
  if (!converged()) throw NotConverged(failure(what));
}

CgResult solve_by_cg(const CgSystem& system, const View& b, const View& x, const CgRequest& request) {
  if (b.cols == 0) return {};
  return CgSolve(system, b, x, request).run();
}

}  // namespace krig::detail
