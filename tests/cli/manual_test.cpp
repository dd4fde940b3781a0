#include <fstream>

#include "cli/command_test.hpp"

namespace krig::test {
namespace {

class ManualPage : public CommandTest, public testing::WithParamInterface<std::string> {};

// Fitted numbers may differ between machines.
std::string without_figures(std::string text) {
  std::erase_if(text, [](char c) { return (c >= '0' && c <= '9') || c == '.' || c == '-'; });
  return text;
}

// In a console block, each line after "$ " succeeds and prints the lines below it.
TEST_P(ManualPage, SamplesRun) {
  std::filesystem::create_directory_symlink(std::filesystem::absolute("examples"), files / "examples");
  std::ifstream page("docs/" + GetParam() + ".md");
  bool is_sample = false;
  int commands = 0;
  std::string printed;
  for (std::string line; std::getline(page, line);) {
    if (line.starts_with("```")) {
      is_sample = line == "```console";
    } else if (is_sample && line.starts_with("$ ")) {
      const Outcome outcome = shell("PATH=\"${KRIG%/*}:$PATH\"; " + line.substr(2));
      ASSERT_EQ(outcome.status, 0) << line << "\n" << outcome.err;
      printed = without_figures("\n" + outcome.out + outcome.err);
      ++commands;
    } else if (is_sample && line != "...") {
      EXPECT_THAT(printed, HasSubstr("\n" + without_figures(line) + "\n"));
    }
  }
  EXPECT_GT(commands, 0);
}

INSTANTIATE_TEST_SUITE_P(, ManualPage,
                         testing::Values("command-line", "tables", "regression-tutorial", "campaign-tutorial",
                                         "forecast-tutorial", "maps"));

}  // namespace
}  // namespace krig::test
