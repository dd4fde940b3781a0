#pragma once

// What the examples share: "--name value" flags, and errors as one line.

#include <algorithm>
#include <functional>
#include <iostream>
#include <krig/krig.hpp>
#include <string>
#include <vector>

namespace example {

class Flags {
 public:
  Flags(int count, char** words) : words_(words + 1, words + count) {}

  std::string text(const std::string& name, const std::string& fallback) const {
    const auto found = std::ranges::find(words_, "--" + name);
    return words_.end() - found >= 2 ? found[1] : fallback;
  }
  int number(const std::string& name, int fallback) const {
    return std::stoi(text(name, std::to_string(fallback)));
  }
  // From --device auto|cpu|cuda[:N].
  krig::Options options() const { return {.device = krig::Device::parse(text("device", "auto"))}; }

 private:
  std::vector<std::string> words_;
};

// The exit status is 0 if `body` returns true, and 77, which tests count as skipped, if CUDA is asked for
// where there is no GPU.
inline int run(int count, char** words, const std::function<bool(const Flags&)>& body) {
  try {
    return body(Flags(count, words)) ? 0 : 1;
  } catch (const krig::DeviceError& error) {
    std::cerr << error.what() << '\n';
    return krig::system_info().gpus.empty() ? 77 : 1;
  } catch (const std::exception& error) {
    std::cerr << error.what() << '\n';
    return 1;
  }
}

}  // namespace example
