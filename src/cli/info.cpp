#include "krig/info.hpp"

#include "cli/commands.hpp"
#include "cli/report.hpp"

namespace krig::cli {
namespace {

Report model_report(const TableModel& model) {
  Report report = describe(model, {});
  report["relevance"] = relevance_report(model);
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

}  // namespace

void run_info(const Arguments& arguments) {
  print_report(arguments.model.empty() ? system_report() : model_report(TableModel::load(arguments)),
               arguments.json);
}

}  // namespace krig::cli
