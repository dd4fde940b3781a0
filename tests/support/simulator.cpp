#include "support/simulator.hpp"

#include <cstdio>
#include <cstdlib>
#include <filesystem>

namespace krig::test {
namespace {

auto simulator_counter() {
  return reinterpret_cast<unsigned long (*)(const char*)>(dlsym(RTLD_DEFAULT, "gpusim_count"));
}

}  // namespace

bool is_simulated() { return simulator_counter() != nullptr; }
unsigned long simulator_count(const char* prefix) { return simulator_counter()(prefix); }

bool is_rerun() { return std::getenv("KRIG_TEST_RERUN") != nullptr; }

std::string rerun_with(const std::string& settings) {
  const ::testing::TestInfo& test = *::testing::UnitTest::GetInstance()->current_test_info();
  const std::string command =
      "KRIG_TEST_RERUN=1 " + settings + " '" + std::filesystem::canonical("/proc/self/exe").string() +
      "' --gtest_color=no --gtest_filter=" + test.test_suite_name() + "." + test.name() + " 2>&1";
  FILE* child = popen(command.c_str(), "r");
  std::string output;
  for (int c = 0; child != nullptr && (c = std::fgetc(child)) != EOF;) output += static_cast<char>(c);
  // A list of leaks always sets the status, since a GPU's handles last as long as the process.
  const bool ended_well =
      child != nullptr && (pclose(child) == 0 || settings.find("GPUSIM_LEAKS") != std::string::npos);
  const bool passed = ended_well && output.find("PASSED  ] 1 test") != std::string::npos;
  // CTest would take the child's word for a skip as this test's.
  for (std::size_t at = 0; (at = output.find("SKIPPED")) != std::string::npos;)
    output.replace(at, 7, "skipped");
  EXPECT_TRUE(passed) << settings << "\n" << output;
  return output;
}

}  // namespace krig::test
