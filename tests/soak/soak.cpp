// Repeats small factorisations, solves and fantasies from several threads, on shared posteriors, and
// compares every result bit for bit with the first. A rare fault of ordering shows as a difference.

#include <algorithm>
#include <atomic>
#include <chrono>
#include <cmath>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <functional>
#include <random>
#include <string>
#include <thread>
#include <vector>

#include "krig/krig.hpp"

namespace {

using krig::Index;
using krig::Matrix;

constexpr const char* kUsage =
    "usage: krig_soak [--device cuda[:N]|cpu] [--rounds 2500000] [--seconds MOST] [--threads 4]\n";
constexpr int kNoGpu = 77;

struct Settings {
  krig::Device device = krig::Device::cuda();
  long rounds = 2500000;
  double seconds = HUGE_VAL;  // No round starts after this long
  int threads = 4;
};

// Throws std::exception for wrong usage.
Settings read_settings(const std::vector<std::string>& words) {
  Settings settings;
  for (std::size_t at = 0; at < words.size(); at += 2) {
    if (words[at] == "--device") {
      settings.device = krig::Device::parse(words.at(at + 1));
    } else if (words[at] == "--rounds") {
      settings.rounds = std::stol(words.at(at + 1));
    } else if (words[at] == "--seconds") {
      settings.seconds = std::stod(words.at(at + 1));
    } else if (words[at] == "--threads") {
      settings.threads = std::stoi(words.at(at + 1));
    } else {
      throw std::invalid_argument(words[at]);
    }
  }
  if (settings.rounds < 1 || settings.threads < 1 || !(settings.seconds > 0))
    throw std::invalid_argument("not positive");
  return settings;
}

using Bits = std::vector<double>;

template <class... Parts>
Bits joined(const Parts&... parts) {
  Bits bits;
  (bits.insert(bits.end(), parts.data(), parts.data() + parts.size()), ...);
  return bits;
}

struct Job {
  std::string name;
  std::function<Bits()> run;
  Bits first{};
};

Matrix random_matrix(Index rows, Index cols) {
  static std::mt19937 random(1);
  Matrix result(rows, cols);
  std::generate_n(result.data(), result.size(), [] { return std::normal_distribution(0.0, 0.5)(random); });
  return result;
}

// Up to 128 rows one block factorises, and beyond that cuSOLVER. Up to 32 one warp solves, and then cuBLAS.
void add_jobs(const krig::Options& options, Index rows, Index set_size, Index sets, std::vector<Job>& jobs) {
  const krig::ExactGP gp(krig::matern({.lengthscale = 0.8}), krig::GaussianLikelihood(0.05));
  const Matrix x = random_matrix(rows, 3);
  const Matrix y = random_matrix(rows, 1);
  const Matrix x_test = random_matrix(3, 3);
  const krig::Candidates candidates{
      .x_new = random_matrix(sets * set_size, 3), .sets = sets, .base_samples = random_matrix(set_size, 2)};
  const krig::FantasyWeights weights{.mean = random_matrix(3 * sets, 2),
                                     .variance = random_matrix(3 * sets, 1)};
  const krig::Posterior shared = gp.condition(x, y, options);
  const krig::Fantasy shared_fantasy = shared.fantasize(candidates);

  const std::string shape = ", " + std::to_string(rows) + " rows, " + to_string(options.precision);
  jobs.push_back({"factorise and invert" + shape, [=] {
                    const krig::Prediction p = gp.condition(x, y, options).predict(x_test);
                    return joined(p.mean, p.variance);
                  }});
  jobs.push_back({"solve" + shape, [=] {
                    const krig::PredictionWithGradient p = shared.predict_with_gradient(x_test);
                    return joined(p.mean, p.variance, p.mean_gradient, p.variance_gradient);
                  }});
  jobs.push_back({"batch of fantasies" + shape, [=] {
                    const krig::Fantasy fantasy = shared.fantasize(candidates);
                    const krig::FantasyPrediction p = fantasy.predict(x_test);
                    return joined(fantasy.y_samples(), p.mean, p.variance);
                  }});
  jobs.push_back({"gradient of fantasies" + shape, [=] {
                    const krig::FantasyGradient g = shared_fantasy.gradient(x_test, weights);
                    return joined(g.x_new, g.y_new, g.x_test);
                  }});
  jobs.push_back({"stream" + shape, [=] {
                    krig::OnlinePosterior stream(shared, rows);
                    stream.add(x_test.topRows(1), y.topRows(1));
                    const krig::Prediction p = stream.predict(x_test);
                    return joined(p.mean, p.variance);
                  }});
}

// Returns what went wrong, or nothing.
std::string try_again(const Job& job) {
  try {
    const Bits bits = job.run();
    const bool is_same = bits.size() == job.first.size() &&
                         std::memcmp(bits.data(), job.first.data(), bits.size() * sizeof(double)) == 0;
    return is_same ? "" : "the result differs from the first";
  } catch (const krig::Error& error) {
    return error.what();
  }
}

int soak(const Settings& settings) {
  std::vector<Job> jobs;
  for (const krig::Precision precision : {krig::Precision::float64, krig::Precision::float32}) {
    const krig::Options options{.device = settings.device, .precision = precision};
    add_jobs(options, 24, 4, 8, jobs);
    add_jobs(options, 130, 33, 2, jobs);
  }
  for (Job& job : jobs) job.first = job.run();

  constexpr long kMostReports = 20;
  std::atomic<long> started = 0;
  std::atomic<long> faults = 0;
  const auto has_time = [&, start = std::chrono::steady_clock::now()] {
    return std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count() < settings.seconds;
  };
  const auto work = [&](int seed) {
    std::minstd_rand random(seed);
    for (long round = 0; faults < kMostReports && has_time() && (round = ++started) <= settings.rounds;) {
      const Job& job = jobs[random() % jobs.size()];
      if (const std::string fault = try_again(job); !fault.empty()) {
        ++faults;
        std::printf("round %ld (%s): %s\n", round, job.name.c_str(), fault.c_str());
      }
      if (round % 100000 == 0) std::fprintf(stderr, "%ld rounds\n", round);
    }
  };
  std::vector<std::jthread> threads;
  threads.reserve(settings.threads);
  for (int seed = 1; seed <= settings.threads; ++seed) threads.emplace_back(work, seed);
  threads.clear();
  std::printf("%ld faults in %ld rounds on %s, from %d threads\n", faults.load(),
              std::min(started.load(), settings.rounds), settings.device.to_string().c_str(),
              settings.threads);
  return faults == 0 ? 0 : 1;
}

}  // namespace

int main(int argc, char** argv) {
  Settings settings;
  try {
    settings = read_settings({argv + 1, argv + argc});
  } catch (const std::exception&) {
    std::fputs(kUsage, stderr);
    return 2;
  }
  try {
    return soak(settings);
  } catch (const krig::Error& error) {
    std::fprintf(stderr, "%s\n", error.what());
    const krig::SystemInfo info = krig::system_info();
    const bool lacks_gpu = info.gpus.empty() || !info.gpus.front().problem.empty();
    const bool may_skip = std::getenv("KRIG_REQUIRE_GPU") == nullptr;
    return settings.device.kind() == krig::Device::Kind::cuda && lacks_gpu && may_skip ? kNoGpu : 1;
  }
}
