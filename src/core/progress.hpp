#pragma once

// Reports from long work. Each throws Cancelled if the callback that it reaches returns false.

#include <cstdint>
#include <string_view>

#include "krig/options.hpp"

namespace krig::detail {

// To the thread's ProgressScope, if it has one and a report is due.
void note_progress(std::string_view stage, std::int64_t done, std::int64_t total);
// To the callback, if there is one, and to the thread's ProgressScope, whether or not a report is due.
void report_at_once(const ProgressCallback& callback, const Progress& progress);
// To the scope when a report is due, repeating the last report. It is for steps that do not know what they
// are a part of.
void heartbeat();

}  // namespace krig::detail
