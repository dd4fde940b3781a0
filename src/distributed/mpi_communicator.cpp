// Every exchange starts with a roll call, at which a rank that has failed says so instead of taking part.
// So an error on one rank reaches the others at their next exchange, and none waits for ever.

#include <array>
#include <climits>
#include <utility>

#include "distributed/failure.hpp"
#include "distributed/machine.hpp"
#include "krig/errors.hpp"
#include "krig/mpi.hpp"
#include "solvers/communicator.hpp"

namespace krig::mpi {
namespace {

// MPI counts in int.
constexpr std::size_t kLargestMessage = std::size_t{1} << 24;

bool mpi_is_running() {
  int started = 0;
  int finished = 0;
  MPI_Initialized(&started);
  MPI_Finalized(&finished);
  return started != 0 && finished == 0;
}

void check_mpi(int status) {
  if (status == MPI_SUCCESS) return;
  std::array<char, MPI_MAX_ERROR_STRING> text{};
  int length = 0;
  MPI_Error_string(status, text.data(), &length);
  throw DeviceError(std::string("MPI failed: ") + text.data());
}

class MpiCommunicator : public Communicator {
 public:
  explicit MpiCommunicator(MPI_Comm ranks) {
    if (!mpi_is_running()) throw InvalidArgument("MPI is not running; call MPI_Init first");
    if (ranks == MPI_COMM_NULL) throw InvalidArgument("the MPI communicator is null");
    check_mpi(MPI_Comm_dup(ranks, &ranks_));
    MPI_Comm_rank(ranks_, &rank_);
    MPI_Comm_size(ranks_, &size_);
    local_size_ = place_on_machine(ranks_).ranks;
  }
  MpiCommunicator(const MpiCommunicator&) = delete;
  MpiCommunicator& operator=(const MpiCommunicator&) = delete;
  ~MpiCommunicator() override {
    if (mpi_is_running()) MPI_Comm_free(&ranks_);
  }

  int rank() const override { return rank_; }
  int size() const override { return size_; }
  int local_size() const override { return local_size_; }

  // One rank adds and tells the rest, since MPI_Allreduce need not give each the same bits.
  void sum(std::span<double> values) override {
    roll_call(2 * std::ssize(values));
    for (std::size_t first = 0; first < values.size(); first += kLargestMessage) {
      const auto count = static_cast<int>(std::min(kLargestMessage, values.size() - first));
      double* part = values.data() + first;
      check_mpi(MPI_Reduce(rank_ == 0 ? MPI_IN_PLACE : part, part, count, MPI_DOUBLE, MPI_SUM, 0, ranks_));
      check_mpi(MPI_Bcast(part, count, MPI_DOUBLE, 0, ranks_));
    }
  }

  void gather(std::span<const double> mine, std::span<double> all) override {
    if (mine.size() > INT_MAX)
      throw Unsupported("a rank's share is too large for one MPI message; use more ranks");
    roll_call(2 * std::ssize(mine) + 1);
    const auto count = static_cast<int>(mine.size());
    check_mpi(MPI_Allgather(mine.data(), count, MPI_DOUBLE, all.data(), count, MPI_DOUBLE, ranks_));
  }

  void together(const std::function<void()>& work) override {
    try {
      work();
      roll_call(kFinished);
    } catch (...) {
      share_failure();
      throw;
    }
  }

 private:
  static constexpr std::int64_t kFinished = -1;

  struct Roll {
    int first_failed;  // size() if none has
    bool is_in_step;
  };

  // `step` tells exchanges apart, so that ranks that make different calls find out.
  Roll answer(bool has_failed, std::int64_t step) const {
    if (!mpi_is_running())
      throw InvalidArgument("MPI has been finalised, and this posterior needs its ranks");
    std::array<std::int64_t, 3> least{has_failed ? rank_ : size_, step, -step};
    check_mpi(MPI_Allreduce(MPI_IN_PLACE, least.data(), 3, MPI_INT64_T, MPI_MIN, ranks_));
    return {static_cast<int>(least[0]), least[1] == -least[2]};
  }

  void roll_call(std::int64_t step) {
    shared_ = nullptr;
    const Roll roll = answer(false, step);
    try {
      if (roll.first_failed < size_) throw_failure(heard_from(roll.first_failed, {}), roll.first_failed);
      if (!roll.is_in_step) {
        throw InvalidArgument(
            "the ranks made different calls; each must make the same ones, with the same points");
      }
    } catch (...) {
      shared_ = std::current_exception();
      throw;
    }
  }

  Failure heard_from(int rank, Failure failure) const {
    check_mpi(MPI_Bcast(failure.numbers.data(), 4, MPI_INT64_T, rank, ranks_));
    failure.message.resize(failure.numbers[1]);
    check_mpi(
        MPI_Bcast(failure.message.data(), static_cast<int>(failure.numbers[1]), MPI_CHAR, rank, ranks_));
    return failure;
  }

  // Tells the others of the exception being handled, unless they know of it already.
  void share_failure() {
    if (std::current_exception() == shared_ || !mpi_is_running()) return;
    shared_ = std::current_exception();
    heard_from(answer(true, kFinished).first_failed, current_failure());
  }

  MPI_Comm ranks_ = MPI_COMM_NULL;
  int rank_ = 0;
  int size_ = 1;
  int local_size_ = 1;
  std::exception_ptr shared_;  // The last exception that every rank has
};

}  // namespace

std::shared_ptr<Communicator> communicator(MPI_Comm ranks) {
  return std::make_shared<MpiCommunicator>(ranks);
}

Options split(Options options, MPI_Comm ranks) {
  options.iterative.communicator = communicator(ranks);
  share_machine(place_on_machine(ranks), options);
  return options;
}

void together(const std::shared_ptr<Communicator>& communicator, const std::function<void()>& work) {
  if (!communicator) throw InvalidArgument("the communicator is null");
  communicator->together(work);
}

}  // namespace krig::mpi
