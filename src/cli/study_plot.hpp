#pragma once

#include "io/plot/figure.hpp"
#include "krig/study.hpp"

namespace krig::cli {

// The progress of each objective, and the front of each pair of the first four.
detail::Figure study_figure(const StudyOptions& options, const std::vector<Trial>& trials,
                            const std::vector<Trial>& front);

}  // namespace krig::cli
