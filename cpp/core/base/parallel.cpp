#include "core/base/parallel.hpp"

#include <algorithm>
#include <system_error>
#include <thread>
#include <vector>

#ifdef _OPENMP
#include <omp.h>
#endif

namespace svcca {
namespace {

void run_team(int size, const std::function<void()>& work) {
#ifdef _OPENMP
  // libgomp keeps a pool for each thread that opens a region, and a forked child waits for ever on
  // its parent's. A pool that ends with a short-lived thread is never inherited.
  std::thread([&] {
#pragma omp parallel num_threads(size)
    work();
  }).join();
#else
  std::vector<std::thread> team;
  team.reserve(size);
  for (int i = 1; i < size; ++i) {
    try {
      team.emplace_back(work);
    } catch (const std::system_error&) {
      break;  // a smaller team still finishes the work
    }
  }
  work();
  for (std::thread& member : team) member.join();
#endif
}

}  // namespace

void parallel_for(Index count, const Job& job, const std::function<void(Index, int)>& body) {
  std::atomic<Index> next{0};
  std::atomic<int> joined{0};
  std::atomic<bool> failed{false};
  std::exception_ptr failure;
  const auto work = [&] {
    const int worker = joined++;
    try {
      for (Index item = next++; item < count && !failed; item = next++) {
        job.throw_if_cancelled();
        body(item, worker);
      }
    } catch (...) {
      if (!failed.exchange(true)) failure = std::current_exception();
    }
  };
  const auto size = static_cast<int>(std::min<Index>(job.workers(), count));
  if (size > 1) {
    run_team(size, work);
  } else {
    work();
  }
  if (failure) std::rethrow_exception(failure);
}

int processors() {
#ifdef _OPENMP
  return omp_get_num_procs();
#else
  return 0;
#endif
}

const char* threading_backend() {
#ifdef _OPENMP
  return "OpenMP";
#else
  return "std::thread";
#endif
}

}  // namespace svcca
