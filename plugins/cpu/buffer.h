// Cache-line aligned storage that only grows, so that a steady stream of frames allocates nothing.
#pragma once

#ifdef __linux__
#include <sys/mman.h>
#endif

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
      void* memory = ::operator new(count * sizeof(T), std::align_val_t{alignment});
#ifdef MADV_HUGEPAGE
      if (alignment == kHugePage) madvise(memory, count * sizeof(T), MADV_HUGEPAGE);
#endif
      items_ = {static_cast<T*>(std::memset(memory, 0, count * sizeof(T))), Free{alignment}};
      capacity_ = count;
    }
    return data();
  }

  T* data() const { return items_.get(); }

 private:
  static constexpr size_t kHugePage = 2 << 20;
  struct Free {
    size_t alignment;
    void operator()(T* items) const { ::operator delete(items, std::align_val_t{alignment}); }
  };
  std::unique_ptr<T, Free> items_{nullptr, Free{kCacheLine}};
  size_t capacity_ = 0;
};

}  // namespace cluie
