// Shares a kernel's work among the cores. TensorFlow's C API does not lend its own threads.
//
// No kernel lets the division of its work change the order of a sum, so results do not depend on
// the number of threads.
#pragma once

#include <immintrin.h>
#include <linux/futex.h>
#include <pthread.h>
#include <sched.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <atomic>
#include <cstdio>

#include "matrix.h"

// As in TensorFlow's threads. Arithmetic on denormal numbers is many times as slow.
class DenormalsAsZero {
 public:
  DenormalsAsZero() { _mm_setcsr(before_ | 0x8040); }
  ~DenormalsAsZero() { _mm_setcsr(before_); }

 private:
  unsigned before_ = _mm_getcsr();
};

inline long usable_cores() {
  const char* asked = std::getenv("TF_NUM_INTRAOP_THREADS");
  if (asked && std::atol(asked) > 0) return std::atol(asked);
  cpu_set_t set;
  long cores = sched_getaffinity(0, sizeof set, &set) ? 1 : CPU_COUNT(&set);
  // A container sees all of its host's cores, and waiting threads would use up its quota.
  if (FILE* file = std::fopen("/sys/fs/cgroup/cpu.max", "r")) {
    long quota, period;
    if (std::fscanf(file, "%ld %ld", &quota, &period) == 2 && period > 0) {
      cores = std::min(cores, ceiling(quota, period));
    }
    std::fclose(file);
  }
  return cores;
}

class Pool {
 public:
  using Task = void (*)(const void* context, long index);

  static Pool& shared() {
    static Pool* pool = new Pool;  // never destroyed, since its threads never end
    return *pool;
  }

  // How many threads a job that began now would have.
  long threads() const { return is_working_ ? 1 : threads_; }

  // The caller works too. Jobs take turns, and one that a task starts is done by that task alone.
  void run(long count, Task task, const void* context) {
    if (count < 2 || threads() < 2) {
      for (long index = 0; index < count; ++index) task(context, index);
      return;
    }
    pthread_mutex_lock(&turn_);
    is_working_ = true;
    task_ = task, context_ = context, count_ = count;
    unfinished_ = count;
    unclaimed_ = count;
    if (asleep_) futex(FUTEX_WAKE_PRIVATE, count - 1);
    while (help()) continue;
    while (unfinished_) wait_briefly([&] { return !unfinished_; });
    is_working_ = false;
    pthread_mutex_unlock(&turn_);
  }

 private:
  // Ops follow each other closely, and waking a thread takes longer than many of them.
  static constexpr unsigned long long kCyclesBeforeSleep = 500000;

  Pool() {
    const long wanted = usable_cores();
    for (pthread_t thread; threads_ < wanted && !pthread_create(&thread, nullptr, serve, this);) {
      pthread_detach(thread);
      ++threads_;
    }
  }

  // Pausing spares the core's other thread, and yielding lets any that is waiting run.
  template <typename Condition>
  static void wait_briefly(const Condition& is_over) {
    for (int i = 0; i < 100; ++i) {
      if (is_over()) return;
      _mm_pause();
    }
    sched_yield();
  }

  static void* serve(void* address) {
    Pool& pool = *static_cast<Pool*>(address);
    DenormalsAsZero scope;
    is_working_ = true;
    for (auto idle_since = __builtin_ia32_rdtsc();;) {
      if (pool.help()) {
        idle_since = __builtin_ia32_rdtsc();
      } else if (__builtin_ia32_rdtsc() - idle_since < kCyclesBeforeSleep) {
        wait_briefly([&] { return pool.unclaimed_ > 0; });
      } else {
        ++pool.asleep_;
        pool.futex(FUTEX_WAIT_PRIVATE, 0);
        --pool.asleep_;
        idle_since = __builtin_ia32_rdtsc();
      }
    }
  }

  // Does one task, if any is left. A job cannot end, nor its fields change, while a task is held.
  bool help() {
    int left = unclaimed_;
    while (left && !unclaimed_.compare_exchange_weak(left, left - 1)) continue;
    if (!left) return false;
    task_(context_, count_ - left);
    --unfinished_;
    return true;
  }

  void futex(int operation, int value) {
    syscall(SYS_futex, &unclaimed_, operation, value, 0, 0, 0);
  }

  long threads_ = 1, count_ = 0;
  Task task_ = nullptr;
  const void* context_ = nullptr;
  pthread_mutex_t turn_ = PTHREAD_MUTEX_INITIALIZER;
  static inline thread_local bool is_working_ = false;
  std::atomic<int> unclaimed_{0}, unfinished_{0}, asleep_{0};
};

// Calls task(index) for each index below `count`.
template <typename Task>
void for_each(long count, const Task& task) {
  Pool::shared().run(
      count, [](const void* task, long index) { (*static_cast<const Task*>(task))(index); }, &task);
}

// Calls task(index, scratch) for each index below `count`. Each thread has its own `size` values.
template <typename Task>
void for_each_with_scratch(long count, long size, const Task& task) {
  const Scratch scratch(std::min(count, Pool::shared().threads()), size);
  std::atomic<long> next{0};
  for_each(scratch.rows, [&](long thread) {
    for (long index; (index = next++) < count;) task(index, scratch[thread]);
  });
}

// Calls task(begin, end) for ranges that cover `count` items, of `width` values each.
template <typename Task>
void for_ranges(long count, long width, const Task& task) {
  constexpr long kValuesInRange = 1 << 14;
  const long items = ceiling(kValuesInRange, std::max(1L, width));
  for_each(ceiling(count, items),
           [&](long range) { task(range * items, std::min(count, (range + 1) * items)); });
}

// Calls task(row) for each row.
template <typename Task>
void for_rows(const Matrix& matrix, const Task& task) {
  for_ranges(matrix.rows, matrix.columns, [&](long begin, long end) {
    for (long row = begin; row < end; ++row) task(row);
  });
}
