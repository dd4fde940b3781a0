#include <csignal>
#include <map>
#include <new>

#include "cli/address_limit.hpp"
#include "cli/commands.hpp"
#include "cli/console.hpp"
#include "cli/interrupt.hpp"
#include "cli/ranks.hpp"
#include "krig/progress_scope.hpp"

int main(int argc, char** argv) {
  using namespace krig::cli;
  restart_if_memory_is_limited(argv);
  // A limit on file sizes is then an error to report, like a full disk.
  std::signal(SIGXFSZ, SIG_IGN);
  handle_interrupts();
  std::unique_ptr<krig::detail::Launch> ranks;
  const auto together = [&](const std::function<void()>& work) { ranks ? ranks->together(work) : work(); };
  try {
    ranks = join_ranks();
    Arguments arguments;
    together([&] { arguments = parse_arguments(argc, argv); });
    if (!arguments.help.empty()) {
      print(arguments.help);
      return 0;
    }
    arguments.options.progress = progress_display();
    const krig::ProgressScope scope(arguments.options.progress);
    const std::map<std::string, void (*)(const Arguments&)> commands{
        {"fit", run_fit},     {"update", run_update},   {"predict", run_predict},
        {"score", run_score}, {"suggest", run_suggest}, {"plot", run_plot},
        {"info", run_info},   {"next", run_next},       {"forecast", run_forecast}};
    together([&] {
      if (ranks) ranks->split(arguments.options);
      commands.at(arguments.command)(arguments);
    });
    return 0;
  } catch (const UsageError& error) {
    print_error(error.what());
    return 2;
  } catch (const std::bad_alloc&) {
    print_error("out of memory on the host; try a smaller table");
  } catch (const std::exception& error) {
    print_error(error.what());
  }
  return 1;
}
