#include "core/progress.hpp"

#include <utility>

#include "core/checks.hpp"
#include "krig/errors.hpp"
#include "krig/progress_scope.hpp"

namespace krig {
namespace {

constexpr std::chrono::milliseconds kBetweenReports(50);

thread_local ProgressScope* innermost_scope = nullptr;

}  // namespace

ProgressScope::ProgressScope(ProgressCallback callback)
    : callback_(std::move(callback)),
      outer_(std::exchange(innermost_scope, callback_ ? this : nullptr)),
      due_(std::chrono::steady_clock::now() + kBetweenReports) {}

ProgressScope::~ProgressScope() { innermost_scope = outer_; }

namespace detail {

struct ScopedProgress {
  static Progress& latest(ProgressScope& scope) { return scope.latest_; }
  static void tell_if_due(ProgressScope& scope) {
    if (std::chrono::steady_clock::now() >= scope.due_) tell(scope, scope.latest_);
  }
  static void tell(ProgressScope& scope, const Progress& progress) {
    const ProgressScope silence({});  // The callback may itself call krig
    const bool goes_on = scope.callback_(progress);
    scope.due_ = std::chrono::steady_clock::now() + kBetweenReports;
    if (!goes_on) throw Cancelled("cancelled while " + progress.stage);
  }
};

void heartbeat() {
  if (ProgressScope* scope = innermost_scope) ScopedProgress::tell_if_due(*scope);
}

void note_progress(std::string_view stage, std::int64_t done, std::int64_t total) {
  if (innermost_scope == nullptr) return;
  Progress& latest = ScopedProgress::latest(*innermost_scope);
  latest.stage = stage;
  latest.step = done;
  latest.fraction = static_cast<double>(done) / static_cast<double>(std::max<std::int64_t>(total, 1));
  latest.value = 0;
  heartbeat();
}

void report_at_once(const ProgressCallback& callback, const Progress& progress) {
  if (callback && !callback(progress)) throw Cancelled("cancelled while " + progress.stage);
  if (innermost_scope != nullptr) ScopedProgress::tell(*innermost_scope, progress);
}

bool is_watched(const ProgressCallback& callback) { return callback || innermost_scope != nullptr; }

void report(const ProgressCallback& callback, const Progress& progress) {
  if (callback && !callback(progress)) throw Cancelled("cancelled while " + progress.stage);
  if (innermost_scope == nullptr) return;
  ScopedProgress::latest(*innermost_scope) = progress;
  heartbeat();
}

}  // namespace detail
}  // namespace krig
