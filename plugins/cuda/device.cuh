// What every kernel file shares.
#pragma once

#include <cuda_fp16.h>

#include <type_traits>

#include "kernels.h"

namespace cluie {

#ifdef __CUDACC__  // the tests bring their own, to run this source on the host
template <class... Parameters, class... Arguments>
void launch(void (*kernel)(Parameters...), dim3 grid, dim3 block, cudaStream_t stream, Arguments... arguments) {
  kernel<<<grid, block, 0, stream>>>(arguments...);
}
#endif

__host__ __device__ constexpr int ceil_div(long long a, int b) { return int((a + b - 1) / b); }
__host__ __device__ constexpr int lesser(int a, int b) { return a < b ? a : b; }

__device__ inline float read(const float* at) { return *at; }
__device__ inline float read(const __half* at) { return __half2float(*at); }
__device__ inline void write(float* at, float value) { *at = value; }
__device__ inline void write(__half* at, float value) { *at = __float2half(value); }

// Calls body(a null pointer to the features' type), and gives the first launch error.
template <class Body>
int with_type(int half, Body body) {
  half ? body(static_cast<__half*>(nullptr)) : body(static_cast<float*>(nullptr));
  return cudaGetLastError();
}

inline bool fits(int batch, long long height, long long width, int channels) {
  return batch > 0 && batch <= kMaxBatch && height > 0 && width > 0 && height * width <= kMaxTokens && channels > 0;
}

// Hands out a workspace's arrays in turn. With no memory it only adds up their size.
class Arena {
 public:
  explicit Arena(void* memory) : base_(reinterpret_cast<uintptr_t>(memory)) {}

  template <class T>
  __host__ __device__ T* take(size_t count) {
    T* array = reinterpret_cast<T*>(base_ + used_);
    used_ += (count * sizeof(T) + 15) / 16 * 16;
    return array;
  }

  __host__ __device__ size_t used() const { return used_; }

 private:
  uintptr_t base_;
  size_t used_ = 0;
};

}  // namespace cluie
