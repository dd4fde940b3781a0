// Joint moments of many small sets of points, and their gradient.

#include <fmt/core.h>

#include "backend/matrices.hpp"
#include "core/progress.hpp"
#include "posterior/composite.hpp"

namespace krig {
namespace {

// Calls visit(first row, its points, their probe) for whole sets, in pieces of bounded memory.
template <class Visit>
void for_each_piece_of_sets(const detail::PosteriorState& state, const MatrixRef& x, Index q, Visit visit) {
  require_plain(state, "batched joint moments");
  state.problem->model.check_points("x_test", x);
  if (q < 1 || x.rows() % q != 0)
    throw InvalidArgument(fmt::format("x_test has {} rows, which is not a multiple of q = {}", x.rows(), q));
  const Index most = std::max<Index>(state.latent->chunk_size() / q, 1) * q;
  for (Index first = 0; first < x.rows(); first += most) {
    detail::note_progress("predicting", first, x.rows());
    const MatrixRef points = x.middleRows(first, std::min(most, x.rows() - first));
    visit(first, points, *state.latent->probe(points, detail::ProbeUse::latent));
  }
}

}  // namespace

SetPrediction Posterior::predict_sets(const MatrixRef& x_test, Index q) const {
  using namespace detail;
  return guarded([&] {
    const LatentPosterior& latent = *state_->latent;
    SetPrediction result{Vector(x_test.rows()),
                         Matrix(x_test.rows(), std::clamp<Index>(q, 0, x_test.rows()))};
    for_each_piece_of_sets(*state_, x_test, q, [&](Index first, const MatrixRef& x, const Probe& probe) {
      const DeviceMatrix on_device(latent.backend(), latent.model().real(), q, x.rows());
      latent.queue_covariance(probe, probe, on_device.split_cols(x.rows() / q));
      Vector means(x.rows());
      Vector variances(x.rows());
      Matrix blocks(q, x.rows());
      download(latent.backend(), {{probe.means, view_of(means)},
                                  {probe.variances, view_of(variances)},
                                  {on_device, view_of(blocks)}});
      result.mean.segment(first, x.rows()) = means + latent.known_mean(x);
      for (Index i = 0; i < x.rows(); i += q) {
        auto block = result.covariance.middleRows(first + i, q);
        block = (blocks.middleCols(i, q) + blocks.middleCols(i, q).transpose()) / 2;
        block.diagonal() = variances.segment(i, q).cwiseMax(0);
      }
    });
    check_result(result.mean);
    check_result(result.covariance);
    return result;
  });
}

// A point is on both sides of its set's covariance, so it gets the weights plus their transpose.
Matrix Posterior::sets_gradient(const MatrixRef& x_test, const MatrixRef& mean_weights,
                                const MatrixRef& covariance_weights) const {
  using namespace detail;
  return guarded([&] {
    check_matrix("mean_weights", mean_weights, x_test.rows(), 1);
    check_matrix("covariance_weights", covariance_weights, x_test.rows(), kAnySize);
    const LatentPosterior& latent = *state_->latent;
    const Index q = covariance_weights.cols();
    Matrix gradient(x_test.rows(), x_test.cols());
    for_each_piece_of_sets(*state_, x_test, q, [&](Index first, const MatrixRef& x, const Probe& probe) {
      Matrix twice(q, x.rows());
      for (Index i = 0; i < x.rows(); i += q) {
        const auto block = covariance_weights.middleRows(first + i, q);
        twice.middleCols(i, q) = block + block.transpose();
      }
      const Matrix by_mean = mean_weights.middleRows(first, x.rows());
      const DeviceMatrix by_means = uploaded(latent.backend(), latent.model().real(), view_of(by_mean));
      const DeviceMatrix by_blocks = uploaded(latent.backend(), latent.model().real(), view_of(twice));
      const AdjointPtr adjoint = latent.new_adjoint(probe);
      adjoint->add_means(by_means);
      adjoint->add_covariance(probe, by_blocks.split_cols(x.rows() / q));
      std::vector<Transfer> transfers;
      adjoint->queue_transfers(transfers);
      latent.backend().download(transfers);
      gradient.middleRows(first, x.rows()) = adjoint->gradient(x, by_mean);
    });
    check_result(gradient);
    return gradient;
  });
}

}  // namespace krig
