// Every exchange starts with a roll call, at which a rank that has failed says so instead of taking part.
// So an error on one rank reaches the others at their next exchange, and none waits for ever.

#include "distributed/mpi_communicator.hpp"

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

// Any thread may ask this, at any level of thread support.
bool thread_may_call_mpi() {
  int level = MPI_THREAD_SINGLE;
  int is_main = 0;
  MPI_Query_thread(&level);
  MPI_Is_thread_main(&is_main);
  return is_main != 0 || level >= MPI_THREAD_SERIALIZED;
}

void check_thread_level() {
  if (thread_may_call_mpi()) return;
  throw InvalidArgument(
      "MPI allows calls only from the thread that started it; call krig from that thread, or start MPI with "
      "MPI_Init_thread and MPI_THREAD_SERIALIZED");
}

class MpiCommunicator : public Communicator {
 public:
  MpiCommunicator(MPI_Comm ranks, MPI_Errhandler on_error) {
    if (!mpi_is_running()) throw InvalidArgument("MPI is not running; call MPI_Init first");
    if (ranks == MPI_COMM_NULL) throw InvalidArgument("the MPI communicator is null");
    check_thread_level();
    check_mpi(MPI_Comm_dup(ranks, &ranks_));
    check_mpi(MPI_Comm_set_errhandler(ranks_, on_error));
    check_mpi(MPI_Comm_rank(ranks_, &rank_));
    check_mpi(MPI_Comm_size(ranks_, &size_));
    place_ = place_on_machine(ranks_);
  }
  MpiCommunicator(const MpiCommunicator&) = delete;
  MpiCommunicator& operator=(const MpiCommunicator&) = delete;
  // Where this may not free the duplicate, MPI_Finalize does.
  ~MpiCommunicator() override {
    if (can_exchange()) MPI_Comm_free(&ranks_);
  }

  int rank() const override { return rank_; }
  int size() const override { return size_; }
  int local_size() const override { return place_.ranks; }
  const MachinePlace& place() const { return place_; }

  // One rank adds and tells the rest, since MPI_Allreduce need not give each the same bits.
  void sum(std::span<double> values) override {
    roll_call(2 * std::ssize(values));
    for (std::size_t first = 0; first < values.size(); first += kLargestMessage) {
      const auto count = static_cast<int>(std::min(kLargestMessage, values.size() - first));
      double* part = values.data() + first;
      check_exchange(
          MPI_Reduce(rank_ == 0 ? MPI_IN_PLACE : part, part, count, MPI_DOUBLE, MPI_SUM, 0, ranks_));
      check_exchange(MPI_Bcast(part, count, MPI_DOUBLE, 0, ranks_));
    }
  }

  void gather(std::span<const double> mine, std::span<double> all) override {
    if (mine.size() > INT_MAX)
      throw Unsupported("a rank's share is too large for one MPI message; use more ranks");
    roll_call(2 * std::ssize(mine) + 1);
    const auto count = static_cast<int>(mine.size());
    check_exchange(MPI_Allgather(mine.data(), count, MPI_DOUBLE, all.data(), count, MPI_DOUBLE, ranks_));
  }

  void together(const std::function<void()>& work) override {
    if (mpi_is_running()) check_thread_level();  // Before the work, which may be long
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

  bool can_exchange() const { return !is_broken_ && mpi_is_running() && thread_may_call_mpi(); }

  // After an error of MPI's own, the ranks may be in different exchanges, and one more could wait for ever.
  void check_exchange(int status) {
    is_broken_ = is_broken_ || status != MPI_SUCCESS;
    check_mpi(status);
  }

  // `step` tells exchanges apart, so that ranks that make different calls find out.
  Roll answer(bool has_failed, std::int64_t step) {
    if (!mpi_is_running())
      throw InvalidArgument("MPI has been finalised, and this posterior needs its ranks");
    if (is_broken_) throw DeviceError("MPI failed in an earlier call, so these ranks cannot be used again");
    check_thread_level();
    std::array<std::int64_t, 3> least{has_failed ? rank_ : size_, step, -step};
    check_exchange(MPI_Allreduce(MPI_IN_PLACE, least.data(), 3, MPI_INT64_T, MPI_MIN, ranks_));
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

  Failure heard_from(int rank, Failure failure) {
    check_exchange(MPI_Bcast(failure.numbers.data(), 4, MPI_INT64_T, rank, ranks_));
    failure.message.resize(failure.numbers[1]);
    check_exchange(
        MPI_Bcast(failure.message.data(), static_cast<int>(failure.numbers[1]), MPI_CHAR, rank, ranks_));
    return failure;
  }

  // Tells the others of the exception being handled, unless they know of it already.
  void share_failure() {
    if (std::current_exception() == shared_ || !can_exchange()) return;
    shared_ = std::current_exception();
    heard_from(answer(true, kFinished).first_failed, current_failure());
  }

  MPI_Comm ranks_ = MPI_COMM_NULL;
  int rank_ = 0;
  int size_ = 1;
  MachinePlace place_;
  bool is_broken_ = false;
  std::exception_ptr shared_;  // The last exception that every rank has
};

}  // namespace

Membership join(MPI_Comm ranks, MPI_Errhandler on_error) {
  const auto joined = std::make_shared<MpiCommunicator>(ranks, on_error);
  return {joined, joined->place()};
}

std::shared_ptr<Communicator> communicator(MPI_Comm ranks) {
  return join(ranks, MPI_ERRORS_RETURN).communicator;
}

Options split(Options options, MPI_Comm ranks) {
  const Membership member = join(ranks, MPI_ERRORS_RETURN);
  options.iterative.communicator = member.communicator;
  share_machine(member.place, options);
  return options;
}

void together(const std::shared_ptr<Communicator>& communicator, const std::function<void()>& work) {
  if (!communicator) throw InvalidArgument("the communicator is null");
  communicator->together(work);
}

}  // namespace krig::mpi
