#include "backend/cpu/thread_pool.hpp"

#include <pthread.h>

#include <atomic>
#include <chrono>
#include <condition_variable>
#include <exception>
#include <mutex>
#include <thread>

#include "backend/cpu/float_mode.hpp"

namespace krig::detail {
namespace {

// The jobs of one call, shared by the threads that run them.
class JobList {
 public:
  JobList(Size count, const std::function<void(Size)>& job) : count_(count), job_(job) {}

  void drain() noexcept {
    const FloatMode mode(float_mode_);
    for (Size index = next_++; index < count_; index = next_++) {
      try {
        heartbeat();
        job_(index);
      } catch (...) {
        next_ = count_;
        const std::lock_guard lock(mutex_);
        if (!error_ || index < failed_) {
          error_ = std::current_exception();
          failed_ = index;
        }
      }
    }
  }
  void rethrow() const {
    if (error_) std::rethrow_exception(error_);
  }

 private:
  const Size count_;
  const std::function<void(Size)>& job_;
  const std::uint64_t float_mode_ = FloatMode::current();
  std::atomic<Size> next_ = 0;
  std::mutex mutex_;
  std::exception_ptr error_;
  Size failed_ = 0;
};

// Waking a sleeping thread takes longer than the gap between two operations, so look for a while first.
template <class Ready>
bool spin_until(const Ready& ready) {
  const auto end = std::chrono::steady_clock::now() + std::chrono::microseconds(100);
  while (!ready()) {
    if (std::chrono::steady_clock::now() > end) return false;
  }
  return true;
}

class ThreadPool {
 public:
  // False if the pool is busy. The caller never waits for a worker that has not started on the list.
  bool try_run(JobList& list, int helpers) {
    if (busy_.exchange(true)) return false;
    grow(helpers);
    std::unique_lock lock(mutex_);
    list_ = &list;
    seats_ = helpers;
    const int to_wake = std::min(helpers - (workers_ - sleepers_), sleepers_);
    lock.unlock();
    for (int k = 0; k < to_wake; ++k) work_posted_.notify_one();

    list.drain();

    lock.lock();
    seats_ = 0;
    lock.unlock();
    const auto finished = [this] { return working_ == 0; };
    if (!spin_until(finished)) {
      lock.lock();
      work_done_.wait(lock, finished);
      lock.unlock();
    }
    busy_ = false;
    return true;
  }

 private:
  void grow(int helpers) noexcept {
    try {
      for (; workers_ < helpers; ++workers_) std::thread([this] { serve(); }).detach();
    } catch (const std::exception&) {
      return;  // At the system's limit on threads, those that exist do the work
    }
  }

  [[noreturn]] void serve() {
    const auto posted = [this] { return seats_ > 0; };
    for (;;) {
      const bool seen = spin_until(posted);
      std::unique_lock lock(mutex_);
      if (!seen) {
        ++sleepers_;
        work_posted_.wait(lock, posted);
        --sleepers_;
      }
      if (!posted()) continue;
      --seats_;
      ++working_;
      JobList& list = *list_;
      lock.unlock();
      list.drain();
      lock.lock();
      seats_ = 0;  // No job is left to start
      if (--working_ == 0) work_done_.notify_one();
    }
  }

  std::atomic<bool> busy_ = false;
  int workers_ = 0;  // Belongs to whoever set busy_
  std::mutex mutex_;
  std::condition_variable work_posted_;
  std::condition_variable work_done_;
  JobList* list_ = nullptr;
  int sleepers_ = 0;
  std::atomic<int> seats_ = 0;  // Like working_, written only under the mutex
  std::atomic<int> working_ = 0;
};

// Never destroyed. A forked child has none of the workers, so it builds a new pool over the old.
ThreadPool& thread_pool() {
  static ThreadPool* const pool = [] {
    pthread_atfork(nullptr, nullptr, [] { new (&thread_pool()) ThreadPool; });
    return new ThreadPool;
  }();
  return *pool;
}

// Made at load time, so that no fork can catch another thread half-way through making it.
[[maybe_unused]] const ThreadPool& pool_at_load = thread_pool();

}  // namespace

void run_on_pool(int threads, Size count, const std::function<void(Size)>& job) {
  heartbeat();  // Only the caller can report, and the workers may leave it no job
  JobList list(count, job);
  if (!thread_pool().try_run(list, static_cast<int>(std::min<Size>(threads, count)) - 1)) list.drain();
  list.rethrow();
}

}  // namespace krig::detail
