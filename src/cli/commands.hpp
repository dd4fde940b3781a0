#pragma once

#include "cli/arguments.hpp"

namespace krig::cli {

// Each throws krig::Error or UsageError.
void run_fit(const Arguments& arguments);
void run_update(const Arguments& arguments);
void run_predict(const Arguments& arguments);
void run_score(const Arguments& arguments);
void run_forecast(const Arguments& arguments);
void run_suggest(const Arguments& arguments);
void run_next(const Arguments& arguments);
void run_plot(const Arguments& arguments);
void run_info(const Arguments& arguments);

}  // namespace krig::cli
