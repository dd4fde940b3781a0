#include "inference/same_problem.hpp"

#include <bit>

#include "krig/errors.hpp"

namespace krig::detail {
namespace {

// An FNV-1a hash over whole numbers, cut to what a double holds.
double fingerprint(std::initializer_list<std::span<const double>> parts) {
  std::uint64_t hash = 0xcbf29ce484222325;
  for (const auto part : parts) {
    for (const double value : part)
      hash = std::rotl((hash ^ std::bit_cast<std::uint64_t>(value)) * 0x100000001b3, 29);
  }
  return static_cast<double>(hash >> 12);
}

void require_same(const RowSplit& rows, const char* what, double value, double tolerance) {
  const double least = rows.least(value);
  const double most = -rows.least(-value);
  if (most - least <= tolerance * std::abs(most)) return;
  throw InvalidArgument(std::string("the processes were given different ") + what +
                        "; each needs the same model, options, points and all the rows");
}

}  // namespace

void check_same_points(const RowSplit& rows, const MatrixRef& x) {
  if (rows.processes() == 1) return;
  const Matrix packed = x;
  require_same(rows, "points", fingerprint({span_of(packed)}), 0);
}

void check_same_problem(const Problem& problem) {
  const IterativeOptions& options = problem.options.iterative;
  const RowSplit rows(problem.backend(), problem.rows(), options.communicator);
  if (rows.processes() == 1) return;
  require_same(rows, "data", fingerprint({span_of(problem.x), span_of(problem.y)}), 0);
  const std::array settings{options.tolerance,
                            options.variance_tolerance,
                            options.residual_tolerance,
                            static_cast<double>(options.max_iterations),
                            static_cast<double>(options.preconditioner_rank.value_or(-1)),
                            static_cast<double>(options.probes),
                            options.estimate_likelihood ? 1.0 : 0.0,
                            static_cast<double>(problem.options.seed)};
  require_same(rows, "options", fingerprint({settings}), 0);
  require_same(rows, "models", static_cast<double>(problem.model.parameter_count()), 0);
  const VecchiaOptions vecchia = problem.model.gp().vecchia().value_or(VecchiaOptions());
  std::vector<double> sets(vecchia.order.begin(), vecchia.order.end());
  sets.insert(sets.end(),
              {static_cast<double>(vecchia.neighbours), static_cast<double>(vecchia.prediction_neighbours)});
  require_same(rows, "models", fingerprint({sets}), 0);
  for (const double value : problem.kernel().lowered().parameters())
    require_same(rows, "models", value, 1e-12);
  require_same(rows, "models", problem.noise.sum(), 1e-12);
  require_same(rows, "models", problem.residual.stableNorm(), 1e-12);
}

}  // namespace krig::detail
