#pragma once

// The two ways in which a study chooses points. Each gives fewer than `count` if the space runs out.

#include "study/surrogates.hpp"

namespace krig::detail {

// Whether the space-filling design goes on.
bool is_still_filling(const Campaign& campaign, const TrialRows& rows);
// Points far from each other and from all the rows.
Matrix space_filling_points(const Campaign& campaign, const TrialRows& rows, Index count);
// Points that promise the most, each with the earlier ones pending.
Matrix promising_points(const Campaign& campaign, const TrialRows& rows, const Surrogates& models,
                        Index count);

}  // namespace krig::detail
