#include "solvers/cholesky/inverse_panels.hpp"

#include "backend/tuning.hpp"

namespace krig::detail {

void for_each_inverse_column_panel(Backend& backend, const View& w, Size lanes, const PanelUse& use) {
  const Size n = w.rows;
  const Size width = inverse_panel_width(backend, w.real, n);
  const auto run_lane = [&](Size lane) {
    const DeviceMatrix storage(backend, w.real, n, std::min(n, width));
    for (Size first = lane * width; first < n; first += lanes * width) {
      const Size count = std::min(width, n - first);
      const View panel = storage.block(0, 0, first + count, count);
      // These columns of w are zero above row `first`.
      backend.gemm(1, w.block(first, 0, n - first, first + count).t(),
                   w.block(first, first, n - first, count), 0, panel);
      use(lane, first, panel);
    }
  };
  backend.for_each(lanes, std::cref(run_lane));
}

// A trailing block of (L Lᵀ)⁻¹ is (T Tᵀ)⁻¹, where T is the same block of L.
void for_each_inverse_row_panel(Backend& backend, const View& l, Size lanes, const PanelUse& use) {
  const Size n = l.rows;
  const Size height = inverse_panel_width(backend, l.real, n);
  const auto run_lane = [&](Size lane) {
    const DeviceMatrix storage(backend, l.real, std::min(n, height), n);
    for (Size first = lane * height; first < n; first += lanes * height) {
      const View trailing = l.block(first, first, n - first, n - first);
      const View panel = storage.block(0, 0, std::min(height, n - first), n - first);
      set(backend, panel, 0);
      add_to_diagonal(backend, 1, panel.col_range(0, panel.rows));
      backend.solve_triangular(trailing, panel.t());
      backend.solve_triangular(trailing.t(), panel.t());
      use(lane, first, panel);
    }
  };
  backend.for_each(lanes, std::cref(run_lane));
}

}  // namespace krig::detail
