// Every call of a cuBLAS or cuSOLVER routine, through their 64-bit interfaces.

#include <string>

#include "backend/cuda/library_status.hpp"
#include "backend/cuda/operations.hpp"
#include "backend/cuda/pieces.hpp"
#include "krig/errors.hpp"

namespace krig::detail::cuda {
namespace {

template <class T>
struct Cublas;
template <>
struct Cublas<double> {
  static constexpr auto gemm = cublasDgemm_v2_64;
  static constexpr auto gemm_batch = cublasDgemmStridedBatched_64;
  static constexpr auto trsm = cublasDtrsm_v2_64;
  static constexpr auto trmm = cublasDtrmm_v2_64;
  static constexpr auto syrk = cublasDsyrk_v2_64;
};
template <>
struct Cublas<float> {
  static constexpr auto gemm = cublasSgemm_v2_64;
  static constexpr auto gemm_batch = cublasSgemmStridedBatched_64;
  static constexpr auto trsm = cublasStrsm_v2_64;
  static constexpr auto trmm = cublasStrmm_v2_64;
  static constexpr auto syrk = cublasSsyrk_v2_64;
};

cublasOperation_t operation(const View& view) { return view.transposed ? CUBLAS_OP_T : CUBLAS_OP_N; }
cudaDataType data_type(const View& view) { return view.real == Real::f64 ? CUDA_R_64F : CUDA_R_32F; }

void library_gemm(Context& context, double alpha, const View& a, const View& b, double beta, const View& c) {
  const Size inner = a.logical_cols();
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

struct EigenWorkspace {
  std::size_t device_bytes = 0;
  std::size_t host_bytes = 0;
};

cusolverStatus_t size_syevd(Context& context, const View& a, const View& values, Size rows,
                            EigenWorkspace& size) {
  const cudaDataType type = data_type(a);
  return cusolverDnXsyevd_bufferSize(context.solver(), nullptr, CUSOLVER_EIG_MODE_VECTOR,
                                     CUBLAS_FILL_MODE_LOWER, rows, type, a.data, a.ld, type, values.data,
                                     type, &size.device_bytes, &size.host_bytes);
}

// syevd has 32-bit sizes inside. Their limit depends on cuSOLVER's version, so it is found by asking.
EigenWorkspace eigen_workspace(Context& context, const View& a, const View& values) {
  EigenWorkspace size;
  const cusolverStatus_t status = size_syevd(context, a, values, a.rows, size);
  if (status == CUSOLVER_STATUS_INVALID_VALUE || status == CUSOLVER_STATUS_NOT_SUPPORTED) {
    Size taken = 0;
    for (Size refused = a.rows; refused - taken > 1;) {
      const Size rows = (taken + refused) / 2;
      (size_syevd(context, a, values, rows, size) == CUSOLVER_STATUS_SUCCESS ? taken : refused) = rows;
    }
    if (taken > 0) {
      throw Unsupported("cuSOLVER's syevd finds the eigenvalues of at most " + std::to_string(taken) +
                        " rows, and this matrix has " + std::to_string(a.rows) +
                        "; use the CPU or another solver");
    }
  }
  check(status, "sizing syevd");
  return size;
}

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
  in_pieces(context, gemm_seconds(context, c.real, product_of(c.rows, c.cols, inner, c.batch)),
            box_of(c.batch, c.cols, c.rows, inner), [&](Range items, Range cols, Range rows, Range terms) {
              library_gemm(
                  context, alpha,
                  items_of(logical_block(a, rows.first, terms.first, rows.count, terms.count), items),
                  items_of(logical_block(b, terms.first, cols.first, terms.count, cols.count), items),
                  terms.first == 0 ? beta : 1,
                  items_of(c.block(rows.first, cols.first, rows.count, cols.count), items));
            });
}

void library_multiply(Context& context, const View& l, const View& b, const View& out) {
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
    check(Cublas<T>::trsm(context.blas(), b.transposed ? CUBLAS_SIDE_RIGHT : CUBLAS_SIDE_LEFT,
                          CUBLAS_FILL_MODE_LOWER, operation(b.transposed ? l.t() : l), CUBLAS_DIAG_NON_UNIT,
                          b.rows, b.cols, &one, l.as<T>(), l.ld, b.as<T>(), b.ld),
          "calling trsm");
  });
}

void library_downdate(Context& context, const View& a, const View& c) {
  with_type(c.real, [&]<class T>(T) {
    const T minus_one = -1;
    const T one = 1;
    check(Cublas<T>::syrk(context.blas(), CUBLAS_FILL_MODE_LOWER, CUBLAS_OP_N, a.rows, a.cols, &minus_one,
                          a.as<T>(), a.ld, &one, c.as<T>(), c.ld),
          "calling syrk");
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
  const auto [device_bytes, host_bytes] = eigen_workspace(context, a, values);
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
