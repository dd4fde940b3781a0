#pragma once

// Half of the symmetric matrix (L Lᵀ)⁻¹, a panel at a time, so that it is never stored. Each function calls
// use(lane, first, panel). The panels are dealt in turn to lanes, which may run side by side.

#include <functional>

#include "backend/device_matrix.hpp"

namespace krig::detail {

using PanelUse = std::function<void(Size lane, Size first, const View& panel)>;

// From w = L⁻¹, in n³/3: columns [first, first + panel.cols), from the top to the end of their diagonal
// block.
void for_each_inverse_column_panel(Backend& backend, const View& w, Size lanes, const PanelUse& use);

// From L, in 2n³/3, on the CPU: rows [first, first + panel.rows), from their diagonal block to the right.
void for_each_inverse_row_panel(Backend& backend, const View& l, Size lanes, const PanelUse& use);

}  // namespace krig::detail
