#include "inference/latent_posterior.hpp"

#include "backend/tuning.hpp"
#include "core/checks.hpp"
#include "core/progress.hpp"

namespace krig::detail {

Prediction LatentPosterior::term_marginals(const LoweredKernel& /*term*/, const MatrixRef& /*x*/,
                                           bool /*with_variances*/) const {
  throw Unsupported("this method of inference cannot predict one term of the kernel");
}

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

PredictionWithGradient LatentPosterior::marginals_with_gradient(const MatrixRef& x) const {
  const Size m = x.rows();
  PredictionWithGradient result{Vector(m), Vector(m), Matrix(m, x.cols()), Matrix(m, x.cols())};
  const Size chunk = chunk_size();
  for (Size first = 0; first < m; first += chunk) {
    note_progress("predicting", first, m);
    const Size count = std::min(chunk, m - first);
    const MatrixRef rows = x.middleRows(first, count);
    const ProbePtr points = probe(rows, ProbeUse::latent);
    const DeviceMatrix ones = filled(backend(), model().real(), count, 1, 1);
    const AdjointPtr of_mean = new_adjoint(*points);
    const AdjointPtr of_variance = new_adjoint(*points);
    of_mean->add_means(ones);
    of_variance->add_variances(ones);

    std::vector<Transfer> transfers{{points->means, view_of(result.mean).row_range(first, count)},
                                    {points->variances, view_of(result.variance).row_range(first, count)}};
    of_mean->queue_transfers(transfers);
    of_variance->queue_transfers(transfers);
    backend().download(transfers);
    result.mean_gradient.middleRows(first, count) = of_mean->gradient(rows, Vector::Ones(count));
    result.variance_gradient.middleRows(first, count) = of_variance->gradient(rows, Vector::Zero(count));
  }
  return result;
}

DeviceMatrix LatentPosterior::joint_covariance(const MatrixRef& x, const Probe& probe) const {
  const DeviceMatrix own(backend(), model_.real(), x.rows(), x.rows());
  queue_covariance(probe, probe, own);
  return converted(backend(), Real::f64, own);
}

void LatentPosterior::joint_moments(const MatrixRef& x, Vector& mean, Matrix& covariance) const {
  const ProbePtr points = probe(x, ProbeUse::latent);
  download(backend(), {{joint_covariance(x, *points), view_of(covariance)}, {points->means, view_of(mean)}});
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
