#include "posterior/fantasy/fantasy_state.hpp"

#include <fmt/core.h>

#include "core/memory_error.hpp"
#include "solvers/cholesky/cholesky.hpp"

namespace krig::detail {
namespace {

// Adds scale × the known mean of each point (b·Q) to its targets, where `rows` (Q) is 1.
void shift_targets(Matrix& targets, const Vector& known, const Vector& rows, double scale) {
  const Index samples = targets.size() / known.size();
  for (Index set = 0; set * samples < targets.cols(); ++set) {
    targets.middleCols(set * samples, samples).colwise() +=
        scale * known.segment(set * rows.size(), rows.size()).cwiseProduct(rows);
  }
}

}  // namespace

Fantasy make_fantasy(const Posterior& parent, const CandidateTable* earlier, const Candidates& candidates) {
  return guarded([&] {
    return Access::wrap<Fantasy>(std::make_shared<const FantasyState>(parent, earlier, candidates));
  });
}

void check_reach(const BoundModel& model, std::string_view name, const MatrixRef& x) {
  if (model.real() == Real::f32 && model.must_rebind_for(x)) {
    throw Unsupported(
        fmt::format("{} lies too many lengthscales from the data for a float32 fantasy; use float64", name));
  }
}

FantasyState::FantasyState(Posterior start, const CandidateTable* earlier, const Candidates& candidates)
    : parent(std::move(start)), table(model(), earlier, candidates), jitter(Vector::Zero(table.sets())) {
  check_reach(model(), "x_new", candidates.x_new);
  Backend& backend = model().backend();
  const Real real = model().real();
  factor = DeviceMatrix(backend, real, table.points(), table.x.rows());
  const Predictor moments = predictor();
  probe = moments.probe(table.x);
  if (is_sparse()) add(backend, -1, probe.left, probe.weighted);
  const DeviceMatrix means(backend, real, table.x.rows());
  moments.queue_means(probe, means);
  const Vector known = moments.known_mean(table.x);
  Matrix centred = table.targets;
  shift_targets(centred, known, table.is_given, -1);
  if (table.draws_targets()) is_given = uploaded(backend, real, view_of(table.is_given));

  const DeviceMatrix report(backend, Real::f64, kReportRows, table.sets());
  Matrix host_report(kReportRows, table.sets());
  Matrix drawn(centred.rows(), table.draws_targets() ? centred.cols() : 0);
  std::size_t attempt = 0;
  do {
    queue_factor(report);
    queue_whitened(centred, means.split_rows(table.sets()));
    // Y = μ_Z + R u
    const DeviceMatrix values(backend, real, drawn.rows(), drawn.cols());
    if (table.draws_targets()) {
      copy(backend, means.split_rows(table.sets()), by_set(values));
      backend.gemm(1, by_set(factor), by_set(whitened), 1, by_set(values));
    }
    download(backend, {{report, view_of(host_report)}, {values, view_of(drawn)}});
  } while (raise_jitter(host_report, attempt++));

  all_targets = table.targets;
  if (table.draws_targets()) {
    shift_targets(drawn, known, Vector::Ones(table.points()), 1);
    check_result(drawn);
    for (Index i = 0; i < table.points(); ++i) {
      if (table.is_given(i) == 0) all_targets.row(i) = drawn.row(i);
    }
  }
  y_samples = table.latest_of(all_targets);
}

void FantasyState::queue_factor(const View& report) const {
  Backend& backend = model().backend();
  const Size sets = table.sets();
  Matrix noise = Matrix::Map(table.noise.data(), table.points(), sets).array() + parent.summary().jitter;
  noise.rowwise() += jitter.transpose();
  const View points = probe.features.split_rows(sets);
  const View blocks = by_set(factor);
  is_sparse() ? set(backend, blocks, 0) : model().kernel->fill(points, points, blocks);
  const DeviceMatrix reference = uploaded(backend, factor.real, view_of(noise));
  add(backend, 1, by_set(reference).t(), blocks.diagonal());
  copy(backend, blocks.diagonal().t(), by_set(reference));
  backend.gemm(-1, by_set(probe.left).t(), by_set(probe.right()), 1, blocks);
  backend.cholesky(blocks, reference, pivot_tolerance(factor.real, probe.left.rows + table.points()), report);
}

// u = R̃⁻¹(t − g ∘ μ_Z), with g = is_given and t the given targets or the base samples.
void FantasyState::queue_whitened(const Matrix& centred, const View& means) {
  Backend& backend = model().backend();
  whitened = uploaded(backend, factor.real, view_of(centred));
  if (table.draws_targets()) {
    mixed_factor = DeviceMatrix(backend, factor.real, factor.rows, factor.cols);
    backend.combine(1, factor, is_given, 0, mixed_factor);
    const Vector is_drawn = 1 - table.is_given.array();
    add(backend, 1, uploaded(backend, factor.real, view_of(is_drawn)).t(), by_set(mixed_factor).diagonal());
  }
  backend.combine(-1, means, is_given, 1, by_set(whitened));
  backend.solve_triangular(system(), by_set(whitened));
}

// Gives the sets that failed more jitter, and returns whether there were any.
bool FantasyState::raise_jitter(const Matrix& report, std::size_t attempt) {
  const auto ladder = jitter_ladder(factor.real);
  bool raised = false;
  for (Index set = 0; set < table.sets(); ++set) {
    Factorisation own{.jitter = jitter(set)};
    std::copy_n(report.col(set).data(), kReportRows, own.report.begin());
    if (!own.failed()) continue;
    if (attempt == ladder.size() || !std::isfinite(own.trace())) {
      throw_unfactorisable("the covariance of a candidate set", own, set);
    }
    jitter(set) = ladder[attempt] * own.trace() / static_cast<double>(table.points());
    raised = true;
  }
  return raised;
}

}  // namespace krig::detail
