#include "cli/console.hpp"

#include <fmt/format.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <chrono>
#include <cmath>
#include <cstdio>
#include <utility>

#include "cli/ranks.hpp"
#include "io/files.hpp"
#include "table/text.hpp"

namespace krig::cli {
namespace {

using Clock = std::chrono::steady_clock;

std::size_t progress_width = 0;  // Of the line on the screen

void clear_progress() {
  if (const std::size_t width = std::exchange(progress_width, 0)) {
    std::fputs(("\r" + std::string(width, ' ') + "\r").c_str(), stderr);
  }
}

std::string printable_lines(std::string_view text) {
  std::string result;
  for (std::size_t end = 0; (end = text.find('\n')) != std::string_view::npos; text.remove_prefix(end + 1))
    result += detail::printable(text.substr(0, end)) + '\n';
  return result + detail::printable(text);
}

void show_progress(const Progress& progress, double seconds) {
  constexpr std::size_t bar = 20;
  const auto done = static_cast<std::size_t>(
      std::lround(bar * (progress.fraction > 0 ? std::min(progress.fraction, 1.0) : 0)));
  std::string line = fmt::format("[{:<{}}] {:.0f} s  {}: step {}, {:.6g}", std::string(done, '#'), bar,
                                 seconds, progress.stage, progress.step, progress.value);
  winsize window{};
  const std::size_t room =
      ::ioctl(STDERR_FILENO, TIOCGWINSZ, &window) == 0 && window.ws_col > 0 ? window.ws_col - 1 : 79;
  progress_width = std::min(std::max(line.size(), progress_width), room);
  line.resize(progress_width, ' ');
  std::fputs(("\r" + line).c_str(), stderr);
}

}  // namespace

void print(std::string_view text) {
  if (!is_first_rank()) return;
  clear_progress();
  // A file gets names exactly as they are.
  const std::string shown = ::isatty(STDOUT_FILENO) ? printable_lines(text) : "";
  if (!shown.empty()) text = shown;
  if (std::fwrite(text.data(), 1, text.size(), stdout) != text.size() || std::fflush(stdout) != 0) {
    throw detail::file_error("write", "standard output", errno);
  }
}

void print_error(std::string_view message) {
  if (!is_first_rank()) return;
  clear_progress();
  std::fputs(("krig: " + detail::printable(message) + "\n").c_str(), stderr);
}

void print_warnings(const std::vector<std::string>& warnings) {
  for (const std::string& warning : warnings) print_error("warning: " + warning);
}

ProgressCallback progress_display() {
  if (!is_first_rank()) return {};
  return [start = Clock::now(), next = Clock::now(),
          is_terminal = ::isatty(STDERR_FILENO) != 0](const Progress& progress) mutable {
    // The options and the scope both pass an estimate on.
    static std::string last_advice;
    if (!progress.advice.empty()) {
      if (std::exchange(last_advice, progress.advice) != progress.advice)
        print_error("note: " + progress.advice);
    } else if (const Clock::time_point now = Clock::now(); is_terminal && now >= next) {
      show_progress(progress, std::chrono::duration<double>(now - start).count());
      next = now + std::chrono::milliseconds(100);
    }
    return true;
  };
}

}  // namespace krig::cli
