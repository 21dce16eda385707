// All of the core's threading: one loop, and the object through which a caller watches it.
#pragma once

#include <atomic>
#include <exception>
#include <functional>

#include "core/base/matrix.hpp"

namespace svcca {

struct Cancelled : std::exception {
  [[nodiscard]] const char* what() const noexcept override { return "the work was cancelled"; }
};

// One piece of work. Another thread may read its progress or cancel it at any time.
class Job {
 public:
  explicit Job(int workers) : workers_(workers) {}

  [[nodiscard]] int workers() const { return workers_; }
  [[nodiscard]] Index done() const { return done_.load(std::memory_order_relaxed); }
  void advance(Index count) { done_.fetch_add(count, std::memory_order_relaxed); }
  void cancel() { cancelled_ = true; }
  void throw_if_cancelled() const {
    if (cancelled_.load(std::memory_order_relaxed)) throw Cancelled();
  }

 private:
  int workers_;
  std::atomic<bool> cancelled_{false};
  std::atomic<Index> done_{0};
};

// Calls body(item, worker) for each item in [0, count), handing items out in order to whichever
// of job.workers() workers is free. The first exception stops the rest, and is rethrown here.
void parallel_for(Index count, const Job& job, const std::function<void(Index, int)>& body);

// Calls use(part, first, size) in parallel on one consecutive part of [0, count) for each worker.
template <class Use>
void in_parts(Index count, const Job& job, Use use) {
  const Index size = ceil_div(count, job.workers());
  parallel_for(ceil_div(count, size), job, [&](Index part, int) {
    use(part, part * size, std::min(size, count - part * size));
  });
}

// The processors that OpenMP may use, even if it has bound this thread to one; 0 without OpenMP.
int processors();

// "OpenMP" or "std::thread".
const char* threading_backend();

}  // namespace svcca
