#include "pool.h"

#include <algorithm>
#include <chrono>

namespace cluie {
namespace {

// Longer than the serial stretches inside a block, far shorter than the gap between frames.
constexpr auto kSpinTime = std::chrono::microseconds(400);

uint64_t pack(uint64_t first, uint64_t last) { return first << 32 | last; }

}  // namespace

Pool::Pool(int threads) : threads_(std::max(threads, 1)), shares_(threads_) {
  try {
    for (int thread = 1; thread < threads_; ++thread) helpers_.emplace_back(&Pool::serve, this, thread);
  } catch (...) {
    stop();
    throw;
  }
}

Pool::~Pool() { stop(); }

void Pool::stop() {
  stopping_ = true;
  wake_sleepers();
  for (std::thread& helper : helpers_) helper.join();
}

template <class Condition>
void Pool::wait_until(Condition met) {
  const auto patience = std::chrono::steady_clock::now() + kSpinTime;
  while (!met()) {
    if (std::chrono::steady_clock::now() < patience) continue;
    std::unique_lock<std::mutex> lock(mutex_);
    ++sleepers_;
    changed_.wait(lock, met);
    --sleepers_;
  }
}

void Pool::wake_sleepers() {
  if (sleepers_ == 0) return;
  const std::lock_guard<std::mutex> lock(mutex_);
  changed_.notify_all();
}

void Pool::dispatch(int count, const void* closure, Call call) {
  if (threads_ == 1 || count <= 1) {
    for (int index = 0; index < count; ++index) call(closure, index, 0);
    return;
  }
  closure_ = closure;
  call_ = call;
  unfinished_ = count;
  for (int64_t thread = 0; thread < threads_; ++thread) {
    shares_[thread].range = pack(count * thread / threads_, count * (thread + 1) / threads_);
  }
  ++round_;
  wake_sleepers();
  drain(0);
  // Only claimed tasks are waited for: a helper that never got a core costs nothing.
  wait_until([this] { return unfinished_ == 0; });
}

void Pool::drain(int thread) {
  int finished = 0;
  for (int step = 0; step < threads_; ++step) {
    std::atomic<uint64_t>& range = shares_[(thread + step) % threads_].range;
    const bool own = step == 0;
    for (uint64_t seen = range;;) {
      const uint32_t first = seen >> 32, last = static_cast<uint32_t>(seen);
      if (first >= last) break;
      const uint32_t count = std::clamp((last - first) / 8, 1u, 8u);
      if (!range.compare_exchange_weak(seen, own ? pack(first + count, last) : pack(first, last - count))) continue;
      for (uint32_t i = 0; i < count; ++i) call_(closure_, (own ? first : last - count) + i, thread);
      finished += count;
      seen = range;
    }
  }
  if (finished && (unfinished_ -= finished) == 0) wake_sleepers();
}

void Pool::serve(int thread) {
  for (uint64_t served = 0;;) {
    wait_until([&] { return stopping_ || round_ != served; });
    if (stopping_) return;
    served = round_;
    drain(thread);
  }
}

FramePool::FramePool(int threads) {
  constexpr int kMostThreads = 4;
  static std::mutex borrowed;
  static Pool* pools[kMostThreads + 1];  // never freed: Windows can't join a thread while it unloads a library
  if (threads < 2 || !(lock_ = std::unique_lock<std::mutex>(borrowed, std::try_to_lock))) return;
  Pool*& pool = pools[std::min(threads, kMostThreads)];
  pool_ = pool ? pool : pool = new Pool(std::min(threads, kMostThreads));
}

}  // namespace cluie
