#include "inference/latent_posterior.hpp"

#include "backend/tuning.hpp"
#include "core/checks.hpp"
#include "core/progress.hpp"

namespace krig::detail {

Size LatentPosterior::chunk_size() const {
  const Size points = tuning_of(backend()).chunk_entries / std::max<Size>(support_size(), 1);
  return std::clamp<Size>(points / 64 * 64, 128, 8192);
}

Vector LatentPosterior::known_mean(const MatrixRef& x) const {
  Vector result(x.rows());
  model_.mean.evaluate(x, result);
  return result;
}

void LatentPosterior::marginals(const MatrixRef& x, Vector& mean, Vector* variance) const {
  const Size chunk = chunk_size();
  for (Size first = 0; first < x.rows(); first += chunk) {
    note_progress("predicting", first, x.rows());
    const Size count = std::min(chunk, x.rows() - first);
    const ProbePtr points = probe(x.middleRows(first, count), ProbeUse::latent);
    download(backend(),
             {{points->means, view_of(mean).row_range(first, count)},
              variance != nullptr ? Transfer{points->variances, view_of(*variance).row_range(first, count)}
                                  : Transfer{}});
  }
}

DeviceMatrix LatentPosterior::joint_covariance(const MatrixRef& x, const Probe& probe) const {
  const DeviceMatrix own(backend(), model_.real(), x.rows(), x.rows());
  queue_covariance(probe, probe, own);
  return converted(backend(), Real::f64, own);
}

void LatentPosterior::multiply_covariance(const Probe& probe, const View& v, const View& out) const {
  const DeviceMatrix covariance(backend(), model_.real(), v.rows, v.rows);
  queue_covariance(probe, probe, covariance);
  backend().gemm(1, covariance, v, 0, out);
}

void LatentPosterior::weights_and_precision(Vector& /*weights*/, Vector& /*precision*/) const {
  throw Unsupported("this method of inference has no leave-one-out predictions");
}

std::unique_ptr<PathUpdates> LatentPosterior::path_updates(
    const Problem& /*problem*/, double /*jitter*/, const std::function<Matrix(const MatrixRef&)>& /*prior*/,
    Random& /*random*/) const {
  throw Unsupported("this method of inference has no sample paths");
}

}  // namespace krig::detail
