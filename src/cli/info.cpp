#include "krig/info.hpp"

#include <fmt/format.h>

#include "cli/bounds.hpp"
#include "cli/commands.hpp"
#include "cli/console.hpp"
#include "cli/gpu_check.hpp"
#include "cli/report.hpp"
#include "krig/errors.hpp"
#include "table/text.hpp"

namespace krig::cli {
namespace {

Report model_report(const Arguments& arguments) {
  const TableModel model = load_model(arguments);
  Report report = describe(model, {});
  report["relevance"] = relevance_report(model);
  for (Index target = 0; arguments.sobol && target < model.targets(); ++target) {
    std::vector<std::string> unused;
    const SobolIndices indices = sobol_indices(
        model.posterior(), search_box(model, arguments, target, unused), 8192, arguments.options.seed);
    Report& own = model.targets() > 1 ? report["sobol"][model.columns().targets[target]] : report["sobol"];
    for (Index k = 0; k < model.inputs(); ++k)
      own[model.columns().inputs[k].name] = {{"first_order", indices.first_order(k)},
                                             {"total", indices.total(k)}};
  }
  return report;
}

Report system_report() {
  const SystemInfo info = system_info();
  Report report;
  report["version"] = info.version;
  report["simd"] = info.simd;
  report["blas"] = info.blas;
  report["threads"] = info.threads;
  report["cuda_architectures"] = info.cuda_architectures;
  report["cuda_problem"] = info.cuda_problem;
  report["gpus"] = Report::array();
  for (const GpuInfo& gpu : info.gpus) {
    Report& entry = report["gpus"].emplace_back();
    entry["device"] = Device::cuda(gpu.index).to_string();
    entry["name"] = gpu.name;
    entry["architecture"] = gpu.architecture;
    entry["memory"] = gpu.memory;
    entry["problem"] = gpu.problem;
  }
  report["warnings"] = info.warnings;
  return report;
}

Report check_report(const GpuCheck& check) {
  Report report = system_report();
  Report& own = report["check"];
  own["device"] = Device::cuda(check.gpu.index).to_string();
  own["name"] = check.gpu.name;
  own["rows"] = check.rows;
  own["passed"] = check.failures() == 0;
  for (const Comparison& comparison : check.comparisons) {
    Report& entry = own["results"].emplace_back();
    entry["work"] = comparison.work;
    entry["precision"] = to_string(comparison.precision);
    entry["cpu_ms"] = 1e3 * comparison.cpu_seconds;
    entry["gpu_ms"] = 1e3 * comparison.gpu_seconds;
    entry["difference"] = comparison.difference;
    entry["allowed"] = comparison.allowed;
    entry["passed"] = comparison.passed();
    entry["problem"] = comparison.problem;
  }
  return report;
}

std::string check_table(const GpuCheck& check) {
  std::string text = fmt::format("cuda:{} ({}) against the CPU, at {} rows\n", check.gpu.index,
                                 detail::printable(check.gpu.name), check.rows);
  text += "work                     precision    CPU ms    GPU ms  speed-up  difference  allowed\n";
  for (const Comparison& c : check.comparisons) {
    text += fmt::format("{:<25}{:<9}", c.work, to_string(c.precision));
    text += !c.problem.empty()
                ? "  FAILED: " + detail::printable(c.problem) + "\n"
                : fmt::format("{:>10.2f}{:>10.2f}{:>10.3g}{:>12.1e}{:>9.1e}  {}\n", 1e3 * c.cpu_seconds,
                              1e3 * c.gpu_seconds, c.cpu_seconds / c.gpu_seconds, c.difference, c.allowed,
                              c.passed() ? "ok" : "FAILED");
  }
  return text;
}

void run_check(const Arguments& arguments) {
  const GpuCheck check = check_gpu(arguments.options);
  print_report(arguments.json ? check_report(check) : system_report(), arguments.json);
  if (!arguments.json) print("\n" + check_table(check));
  if (check.failures() > 0) {
    throw DeviceError(fmt::format("cuda:{} failed {} of {} comparisons with the CPU; do not rely on it",
                                  check.gpu.index, check.failures(), check.comparisons.size()));
  }
}

}  // namespace

void run_info(const Arguments& arguments) {
  if (arguments.check) return run_check(arguments);
  print_report(arguments.model.empty() ? system_report() : model_report(arguments), arguments.json);
}

}  // namespace krig::cli
