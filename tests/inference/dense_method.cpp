#include "inference/dense_method.hpp"

#include <Eigen/Cholesky>
#include <numbers>

#include "backend/matrices.hpp"
#include "solvers/kernel_operator.hpp"

namespace krig::test {
namespace {

using detail::DeviceKernel;
using detail::DeviceMatrix;
using detail::Probe;
using detail::Problem;
using detail::Size;
using detail::View;
using detail::view_of;

Matrix kernel_matrix(const DeviceKernel& kernel, const View& a, const View& b) {
  return downloaded(kernel.backend(), kernel.matrix(a, b));
}

// A = K + noise + jitter, and α = A⁻¹(y − mean).
struct DenseSystem {
  DenseSystem(const Problem& problem, double jitter) {
    Matrix a = kernel_matrix(problem.kernel(), problem.features, problem.features);
    a.diagonal() += problem.noise_with(jitter);
    const Eigen::LLT<Matrix> factor(a);
    is_solved = factor.info() == Eigen::Success;
    inverse = factor.solve(Matrix::Identity(a.rows(), a.rows()));
    alpha = inverse * problem.residual;
    log_evidence = -0.5 * problem.residual.dot(alpha) - factor.matrixLLT().diagonal().array().log().sum() -
                   0.5 * static_cast<double>(a.rows()) * std::log(2 * std::numbers::pi);
  }

  bool is_solved;
  Matrix inverse;
  Vector alpha;
  double log_evidence;
};

struct DenseProbe final : Probe {
  static const DenseProbe& of(const Probe& probe) { return static_cast<const DenseProbe&>(probe); }

  DeviceMatrix features;
  Matrix cross;   // K(X, x)
  Matrix solved;  // A⁻¹K(X, x)
};

class DenseAdjoint final : public detail::ProbeAdjoint {
 public:
  DenseAdjoint(const Problem& problem, const Vector& alpha, const DenseProbe& probe)
      : problem_(problem),
        backend_(problem.backend()),
        alpha_(alpha),
        probe_(probe),
        by_cross_(Matrix::Zero(probe.cross.rows(), probe.cross.cols())),
        by_features_(filled(backend_, detail::Real::f64, probe.features.rows, probe.features.cols, 0)) {}

  void add_means(const View& weights) override {
    by_cross_ += alpha_ * downloaded(backend_, weights).transpose();
  }
  // A point is on both sides of its variance.
  void add_variances(const View& weights) override {
    add_pairs(probe_, Matrix((2 * downloaded(backend_, weights)).col(0).asDiagonal()));
  }
  void add_covariance(const Probe& other, const View& weights) override {
    Matrix blocks = Matrix::Zero(weights.rows * weights.batch, weights.cols * weights.batch);
    for (Size i = 0; i < weights.batch; ++i) {
      blocks.block(i * weights.rows, i * weights.cols, weights.rows, weights.cols) =
          downloaded(backend_, weights.item(i));
    }
    add_pairs(DenseProbe::of(other), blocks);
  }
  void queue_transfers(std::vector<detail::Transfer>& transfers) override {
    contract(problem_.features, by_cross_);
    host_features_.resize(by_features_.rows, by_features_.cols);
    transfers.push_back({by_features_, view_of(host_features_)});
  }
  Matrix gradient(const MatrixRef& x, const MatrixRef& by_mean) const override {
    Matrix result = Matrix::Zero(x.rows(), x.cols());
    problem_.kernel().lowered().pull_back(view_of(x), view_of(host_features_), view_of(result));
    if (problem_.model.mean.varies_with_x())
      problem_.model.mean.pull_back_points(x, by_mean, Matrix(x.rows(), 0), result);
    return result;
  }

 private:
  // For K(other, x) − K(other, X) A⁻¹K(X, x).
  void add_pairs(const DenseProbe& other, const Matrix& weights) {
    contract(other.features, weights);
    by_cross_ -= other.solved * weights;
  }
  void contract(const View& others, const Matrix& weights) const {
    problem_.kernel().contract_points(others, probe_.features, {uploaded_doubles(backend_, weights)},
                                      by_features_);
  }

  const Problem& problem_;
  detail::Backend& backend_;
  const Vector& alpha_;
  const DenseProbe& probe_;
  Matrix by_cross_;
  DeviceMatrix by_features_;
  Matrix host_features_;
};

class DensePosterior final : public detail::LatentPosterior {
 public:
  DensePosterior(const Problem& problem, double jitter)
      : LatentPosterior(problem.model), problem_(problem), system_(problem, jitter) {
    if (!system_.is_solved) throw NotPositiveDefinite("the covariance matrix is singular", jitter, 0);
  }

  double log_evidence() const override { return system_.log_evidence; }
  Size support_size() const override { return problem_.rows(); }

  detail::ProbePtr probe(const MatrixRef& x, detail::ProbeUse /*use*/) const override {
    auto result = std::make_unique<DenseProbe>();
    result->features = problem_.kernel().embed(view_of(x));
    result->cross = kernel_matrix(problem_.kernel(), problem_.features, result->features);
    result->solved = system_.inverse * result->cross;
    result->means = uploaded_doubles(backend(), Matrix(result->cross.transpose() * system_.alpha));
    result->variances = uploaded_doubles(backend(), Matrix(covariance(*result, *result).diagonal()));
    return result;
  }
  void queue_covariance(const Probe& a, const Probe& b, const View& out) const override {
    upload_blocks(covariance(DenseProbe::of(a), DenseProbe::of(b)), out);
  }
  void queue_noisy_covariance(const Probe& observed, const View& noise, const View& out) const override {
    const DenseProbe& own = DenseProbe::of(observed);
    Matrix variances = downloaded(backend(), noise);
    Matrix noisy = covariance(own, own);
    noisy.diagonal() += variances.reshaped();
    upload_blocks(noisy, out);
    variances.reshaped() += kernel_matrix(problem_.kernel(), own.features, own.features).diagonal();
    backend().upload(view_of(variances), noise);
  }
  detail::AdjointPtr new_adjoint(const Probe& probe) const override {
    return std::make_unique<DenseAdjoint>(problem_, system_.alpha, DenseProbe::of(probe));
  }

 private:
  Matrix covariance(const DenseProbe& a, const DenseProbe& b) const {
    return kernel_matrix(problem_.kernel(), a.features, b.features) - a.cross.transpose() * b.solved;
  }
  void upload_blocks(const Matrix& all, const View& out) const {
    for (Size i = 0; i < out.batch; ++i)
      backend().upload(view_of(all).block(i * out.rows, i * out.cols, out.rows, out.cols), out.item(i));
  }

  const Problem& problem_;
  DenseSystem system_;
};

class DenseEvidence final : public detail::EvidenceFunction {
 public:
  explicit DenseEvidence(const Problem& problem) : problem_(problem) {}

  // The gradient by A is ½(ααᵀ − A⁻¹).
  bool evaluate(double jitter, detail::Evidence& out) override {
    const DenseSystem system(problem_, jitter);
    if (!system.is_solved) return false;
    const Matrix by_matrix = (system.alpha * system.alpha.transpose() - system.inverse) / 2;
    const DeviceKernel& kernel = problem_.kernel();
    const DeviceMatrix sums = kernel.new_sums();
    kernel.contract_parameters(problem_.features, problem_.features,
                               {uploaded_doubles(problem_.backend(), by_matrix)}, detail::Pairs::all, sums);
    out.value = system.log_evidence;
    out.by_kernel = parameter_gradient(kernel, sums);
    out.by_noise = by_matrix.diagonal();
    out.by_mean = system.alpha;
    return true;
  }

 private:
  const Problem& problem_;
};

class DenseMethod final : public detail::InferenceMethod {
 public:
  detail::MethodTraits traits() const override {
    return {.method = Method::exact,
            .solver = Solver::cholesky,
            .is_exact = true,
            .stores_dense_factor = true,
            .why_float64 = "the dense reference has no other precision"};
  }
  detail::LatentPtr condition(const Problem& problem, const Vector& /*saved*/,
                              Summary& summary) const override {
    return std::make_shared<DensePosterior>(problem, summary.jitter);
  }
  detail::EvidencePtr marginal_likelihood(const Problem& problem) const override {
    return std::make_unique<DenseEvidence>(problem);
  }
};

}  // namespace

const detail::InferenceMethod& dense_method() {
  static const DenseMethod method;
  return method;
}

}  // namespace krig::test
