// Cache-line aligned storage that only grows, so that a steady stream of frames allocates nothing.
#pragma once

#include <sys/mman.h>

#include <cstdlib>
#include <cstring>
#include <memory>
#include <new>

#include "simd.h"

namespace cluie {

template <class T>
class Buffer {
 public:
  // Room for `count` items. Growing drops the old ones; new memory reads as zero.
  T* reserve(size_t count) {
    if (count > capacity_) {
      items_.reset();
      capacity_ = 0;
      // Gathers in cluster order miss the TLB on every run of tokens unless the pages are huge.
      const size_t alignment = count * sizeof(T) >= kHugePage ? kHugePage : kCacheLine;
      void* memory = nullptr;
      if (posix_memalign(&memory, alignment, count * sizeof(T))) throw std::bad_alloc();
#ifdef MADV_HUGEPAGE
      if (alignment == kHugePage) madvise(memory, count * sizeof(T), MADV_HUGEPAGE);
#endif
      items_.reset(static_cast<T*>(std::memset(memory, 0, count * sizeof(T))));
      capacity_ = count;
    }
    return data();
  }

  T* data() const { return items_.get(); }

 private:
  static constexpr size_t kHugePage = 2 << 20;
  struct Free {
    void operator()(T* items) const { std::free(items); }
  };
  std::unique_ptr<T, Free> items_;
  size_t capacity_ = 0;
};

}  // namespace cluie
