// Every call of a cuBLAS or cuSOLVER routine, through their 64-bit interfaces.

#include <string>

#include "backend/cuda/library_status.hpp"
#include "backend/cuda/operations.hpp"
#include "krig/errors.hpp"

namespace krig::detail::cuda {
namespace {

// trmm does half of GEMM's arithmetic, but that pays only for wide products with a moderate triangle.
constexpr Size kTrmmLeastColumns = 256;
constexpr Size kTrmmMostRows = 32768;

template <class T>
struct Cublas;
template <>
struct Cublas<double> {
  static constexpr auto gemm = cublasDgemm_v2_64;
  static constexpr auto gemm_batch = cublasDgemmStridedBatched_64;
  static constexpr auto trsm = cublasDtrsm_v2_64;
  static constexpr auto trmm = cublasDtrmm_v2_64;
};
template <>
struct Cublas<float> {
  static constexpr auto gemm = cublasSgemm_v2_64;
  static constexpr auto gemm_batch = cublasSgemmStridedBatched_64;
  static constexpr auto trsm = cublasStrsm_v2_64;
  static constexpr auto trmm = cublasStrmm_v2_64;
};

cublasOperation_t operation(const View& view) { return view.transposed ? CUBLAS_OP_T : CUBLAS_OP_N; }
cudaDataType data_type(const View& view) { return view.real == Real::f64 ? CUDA_R_64F : CUDA_R_32F; }

}  // namespace

void gemm(Context& context, double alpha, const View& a, const View& b, double beta, const View& c) {
  if (c.empty()) return;
  if (c.transposed) return gemm(context, alpha, b.t(), a.t(), beta, c.t());
  const Size inner = a.logical_cols();
  if (inner == 0) return combine(context, 0, {}, {}, beta, c);
  if (Chore::suits(context.block_share(c), inner)) {
    const Chore chore(alpha, logical_block(a, 0, 0, c.rows, 1), logical_block(b, 0, 0, 1, c.cols), beta, c);
    return context.hold_back(chore.summed(inner, Operand(a).col_step, Operand(b).row_step));
  }
  with_type(c.real, [&]<class T>(T) {
    const T scale = static_cast<T>(alpha);
    const T keep = static_cast<T>(beta);
    if (c.batch == 1) {
      check(Cublas<T>::gemm(context.blas(), operation(a), operation(b), c.rows, c.cols, inner, &scale,
                            a.as<T>(), a.ld, b.as<T>(), b.ld, &keep, c.as<T>(), c.ld),
            "calling gemm");
    } else {
      check(Cublas<T>::gemm_batch(context.blas(), operation(a), operation(b), c.rows, c.cols, inner, &scale,
                                  a.as<T>(), a.ld, item_step(a), b.as<T>(), b.ld, item_step(b), &keep,
                                  c.as<T>(), c.ld, c.stride, c.batch),
            "calling batched gemm");
    }
  });
}

void multiply_triangular(Context& context, const View& l, const View& b, const View& out) {
  if (out.empty() || out.batch > 1 || out.cols < kTrmmLeastColumns || out.rows > kTrmmMostRows) {
    return gemm(context, 1, l, b, 0, out);
  }
  with_type(out.real, [&]<class T>(T) {
    const T one = 1;
    check(Cublas<T>::trmm(context.blas(), CUBLAS_SIDE_LEFT, CUBLAS_FILL_MODE_LOWER, operation(l),
                          CUBLAS_DIAG_NON_UNIT, out.rows, out.cols, &one, l.as<T>(), l.ld, b.as<T>(), b.ld,
                          out.as<T>(), out.ld),
          "calling trmm");
  });
}

void library_solve(Context& context, const View& l, const View& b) {
  with_type(b.real, [&]<class T>(T) {
    const T one = 1;
    check(Cublas<T>::trsm(context.blas(), CUBLAS_SIDE_LEFT, CUBLAS_FILL_MODE_LOWER, operation(l),
                          CUBLAS_DIAG_NON_UNIT, b.rows, b.cols, &one, l.as<T>(), l.ld, b.as<T>(), b.ld),
          "calling trsm");
  });
}

void library_cholesky(Context& context, const View& a, int* info) {
  const cudaDataType type = data_type(a);
  std::size_t device_bytes = 0;
  std::size_t host_bytes = 0;
  check(cusolverDnXpotrf_bufferSize(context.solver(), nullptr, CUBLAS_FILL_MODE_LOWER, a.rows, type, a.data,
                                    a.ld, type, &device_bytes, &host_bytes),
        "sizing potrf");
  const Scratch<std::byte> workspace(context, std::max<Size>(device_bytes, 1));
  check(
      cusolverDnXpotrf(context.solver(), nullptr, CUBLAS_FILL_MODE_LOWER, a.rows, type, a.data, a.ld, type,
                       workspace.data(), device_bytes, context.host_workspace(host_bytes), host_bytes, info),
      "calling potrf");
}

void symmetric_eigen(Context& context, const View& a, const View& values) {
  if (a.empty()) return;
  const cudaDataType type = data_type(a);
  std::size_t device_bytes = 0;
  std::size_t host_bytes = 0;
  check(cusolverDnXsyevd_bufferSize(context.solver(), nullptr, CUSOLVER_EIG_MODE_VECTOR,
                                    CUBLAS_FILL_MODE_LOWER, a.rows, type, a.data, a.ld, type, values.data,
                                    type, &device_bytes, &host_bytes),
        "sizing syevd");
  const Scratch<std::byte> workspace(context, std::max<Size>(device_bytes, 1));
  const Scratch<int> device_info(context, 1);
  check(cusolverDnXsyevd(context.solver(), nullptr, CUSOLVER_EIG_MODE_VECTOR, CUBLAS_FILL_MODE_LOWER, a.rows,
                         type, a.data, a.ld, type, values.data, type, workspace.data(), device_bytes,
                         context.host_workspace(host_bytes), host_bytes, device_info.data()),
        "calling syevd");
  int info = 0;
  check(cudaMemcpyAsync(&info, device_info.data(), sizeof info, cudaMemcpyDeviceToHost, context.stream()),
        "running syevd");
  context.wait();
  if (info != 0) {
    throw NotConverged("the eigenvalues of a matrix of " + std::to_string(a.rows) +
                       " rows did not converge (syevd gave info " + std::to_string(info) + ")");
  }
}

}  // namespace krig::detail::cuda
