#include "cli/interrupt.hpp"

#include <unistd.h>

#include <atomic>
#include <csignal>
#include <string_view>

namespace krig::cli {
namespace {

std::atomic<bool> is_holding = false;
std::atomic<int> held_signal = 0;

// Dying by the signal itself lets a calling shell stop its loop too.
void end_by(int signal) {
  constexpr std::string_view clear_line = "\r\x1b[K";
  constexpr std::string_view message = "\r\x1b[Kkrig: interrupted\n";
  const std::string_view text = message.substr(::isatty(STDERR_FILENO) ? 0 : clear_line.size());
  [[maybe_unused]] const auto written = ::write(STDERR_FILENO, text.data(), text.size());
  std::signal(signal, SIG_DFL);
  std::raise(signal);
}

void on_interrupt(int signal) {
  if (held_signal.exchange(signal) != 0 || !is_holding) end_by(signal);
}

}  // namespace

void handle_interrupts() {
  for (const int signal : {SIGINT, SIGTERM}) {
    // A shell has its background jobs ignore Ctrl-C.
    if (std::signal(signal, on_interrupt) == SIG_IGN) std::signal(signal, SIG_IGN);
  }
}

void finish_despite_interrupts() {
  is_holding = true;
  // A closed pipe is then an error to report, after which the temporary file is removed.
  std::signal(SIGPIPE, SIG_IGN);
}

}  // namespace krig::cli
