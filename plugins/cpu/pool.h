// A parallel for. Tasks are cut the same way for any number of threads, so results never depend on it.
#pragma once

#include <atomic>
#include <condition_variable>
#include <cstdint>
#include <mutex>
#include <thread>
#include <vector>

namespace cluie {

class Pool {
 public:
  explicit Pool(int threads = 1);
  ~Pool();

  int threads() const { return threads_; }

  // Calls task(index, thread) for every index below `count`. A task must not throw.
  template <class Task>
  void run(int count, const Task& task) {
    dispatch(count, &task, [](const void* closure, int index, int thread) {
      (*static_cast<const Task*>(closure))(index, thread);
    });
  }

 private:
  using Call = void (*)(const void*, int, int);

  // The tasks [first, last) that a thread still owns, packed so that one exchange claims some. Each thread
  // walks its own stretch of the image and then takes from the far end of the others'.
  struct alignas(64) Share {
    std::atomic<uint64_t> range{0};
  };

  void dispatch(int count, const void* closure, Call call);
  void drain(int thread);
  void serve(int thread);
  void stop();
  template <class Condition>
  void wait_until(Condition met);
  void wake_sleepers();

  const int threads_;
  std::vector<Share> shares_;
  std::vector<std::thread> helpers_;
  const void* closure_ = nullptr;
  Call call_ = nullptr;
  alignas(64) std::atomic<int> unfinished_{0};
  alignas(64) std::atomic<uint64_t> round_{0};
  std::atomic<int> sleepers_{0};
  std::atomic<bool> stopping_{false};
  std::mutex mutex_;
  std::condition_variable changed_;
};

// A pool that outlives a frame, so that no frame waits for a helper to start or to end. While another thread has
// borrowed it, the work runs on the caller alone.
class FramePool {
 public:
  explicit FramePool(int threads);

  Pool* operator->() const { return pool_; }

 private:
  Pool alone_;
  Pool* pool_ = &alone_;
  std::unique_lock<std::mutex> lock_;
};

}  // namespace cluie
