#include "posterior/fantasy/fantasy_state.hpp"

#include <fmt/core.h>

#include "core/memory_error.hpp"

namespace krig::detail {
namespace {

constexpr const char* kCandidateCovariance = "the covariance of a candidate set";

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

  const Vector known = latent().known_mean(table.x);
  if (!model().observations.is_gaussian() && !table.has_own_noise()) sites.emplace(latent(), table);
  Matrix centred = sites ? sites->targets : table.targets;
  shift_targets(centred, known, table.is_given, -1);
  whitened = DeviceMatrix(backend, real, centred.rows(), centred.cols());
  Matrix drawn(centred.rows(), table.draws_targets() ? centred.cols() : 0);
  const DeviceMatrix values(backend, real, drawn.rows(), drawn.cols());
  DeviceMatrix is_drawn;
  if (table.draws_targets()) {
    is_given = uploaded(backend, real, view_of(table.is_given));
    is_drawn = uploaded(backend, real, view_of(Vector(1 - table.is_given.array())));
    mixed_factor = DeviceMatrix(backend, real, factor.rows, factor.cols);
  }

  Matrix noise(table.points(), table.sets());
  const DeviceMatrix reference(backend, real, noise.rows(), noise.cols());
  const auto upload = [&] {
    Eigen::Map<Vector> by_point(noise.data(), noise.size());
    by_point = sites ? sites->noise : table.noise;
    for (Index set = 0; set < table.sets(); ++set) {
      model().add_jitter(table.x.middleRows(set * noise.rows(), noise.rows()),
                         parent.summary().jitter + jitter(set), noise.col(set));
    }
    backend.upload(view_of(noise), reference);
    backend.upload(view_of(centred), whitened);
  };
  // Before the probe, so that on a GPU the uploads share a launch with its own.
  upload();
  probe = latent().probe(table.x, ProbeUse::observed);

  const DeviceMatrix report(backend, Real::f64, kReportRows, table.sets());
  Matrix reports(kReportRows, table.sets());
  const auto factorises = [&] {
    queue_factor(reference, report);
    backend.item_by_item(table.sets(), [&] { queue_whitened(is_drawn, values); });
    download(backend, {{report, view_of(reports)}, {values, view_of(drawn)}});
    return reports.row(kFailedPivot).isZero(0);
  };
  // Each set that failed takes this share of its own mean diagonal as jitter.
  const auto factorises_with = [&](double share) {
    for (Index set = 0; set < table.sets(); ++set) {
      const Factorisation own = report_of(reports, set);
      if (!own.failed()) continue;
      if (!std::isfinite(own.trace())) throw_unfactorisable(kCandidateCovariance, own, set);
      double factors = 0;
      for (Index i = 0; i < table.points(); ++i)
        factors += model().jitter_factor(table.x, set * table.points() + i);
      jitter(set) = share * own.trace() / factors;
    }
    upload();
    return factorises();
  };
  if (!factorises() && !with_jitter(real, 1, 0, factorises_with)) {
    Index set = 0;
    while (!report_of(reports, set).failed()) ++set;
    throw_unfactorisable(kCandidateCovariance, report_of(reports, set), set);
  }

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

// R Rᵀ = C(Z, Z) + noise, where `reference` comes in as the noise.
void FantasyState::queue_factor(const View& reference, const View& report) const {
  Backend& backend = model().backend();
  latent().queue_noisy_covariance(*probe, reference, by_set(factor));
  const Size rows = latent().support_size() + model().mean.basis_size() + table.points();
  backend.cholesky(by_set(factor), reference, pivot_tolerance(factor.real, rows), report);
}

// u = R̃⁻¹(t − g ∘ μ_Z), with g = is_given and t the given targets or the base samples.
void FantasyState::queue_whitened(const View& is_drawn, const View& values) const {
  Backend& backend = model().backend();
  const View means = probe->means.split_rows(table.sets());
  if (table.draws_targets()) {
    multiply_elementwise(backend, by_set(factor), is_given, by_set(mixed_factor));
    add(backend, 1, is_drawn.t(), by_set(mixed_factor).diagonal());
  }
  add_elementwise_product(backend, -1, means, is_given, by_set(whitened));
  backend.solve_triangular(system(), by_set(whitened));
  if (!table.draws_targets()) return;
  // Y = μ_Z + R u
  copy(backend, means, by_set(values));
  backend.gemm(1, by_set(factor), by_set(whitened), 1, by_set(values));
}

Factorisation FantasyState::report_of(const Matrix& reports, Index set) const {
  Factorisation own{.jitter = jitter(set)};
  std::copy_n(reports.col(set).data(), kReportRows, own.report.begin());
  return own;
}

}  // namespace krig::detail
