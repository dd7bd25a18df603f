// The frame of a chunked scan: a thread sums up one channel of one chunk, a block chains one channel's sums,
// and a thread walks its chunk again from the state before it. Neighbouring threads hold neighbouring
// channels, so a gather through the order still reads whole tokens.
#pragma once

#include "device.cuh"

namespace cluie {

constexpr int kChunk = 32;  // tokens
constexpr int kScanThreads = 128;
constexpr int kChainThreads = 256;

struct Sequence {
  const int32_t* order;
  int tokens, channels;

  __host__ __device__ int chunks() const { return ceil_div(tokens, kChunk); }
  dim3 grid(int batch) const { return dim3(ceil_div(1LL * chunks() * channels, kScanThreads), batch); }
};

// One thread's channel of one chunk.
struct Lane {
  int channel, first, count;  // `count` is 0 for a thread beyond the last chunk
  size_t slot;                // of its sum, in (batch, chunks, channels)

  __device__ explicit Lane(const Sequence& sequence) : sequence_(sequence) {
    const size_t index = size_t(blockIdx.x) * kScanThreads + threadIdx.x;
    channel = index % sequence.channels;
    first = index / sequence.channels * kChunk;
    count = first < sequence.tokens ? lesser(kChunk, sequence.tokens - first) : 0;
    slot = size_t(blockIdx.y) * sequence.chunks() * sequence.channels + index;
  }

  // Where the chunk's i-th token has this channel, in (batch, tokens, channels). An entry of the order that names no
  // token stands for its own place: the result is then wrong, but no other memory is touched.
  __device__ size_t at(int i) const {
    const size_t image = size_t(blockIdx.y) * sequence_.tokens;
    const unsigned token = sequence_.order[image + first + i];
    return (image + (token < unsigned(sequence_.tokens) ? token : first + i)) * sequence_.channels + channel;
  }

 private:
  Sequence sequence_;
};

// Replaces each chunk's sum with that of all the chunks before it, or after it if `kBackward`.
// Sum::nothing() is the empty one, and a.then(b) is a followed by b. The grid is (channels, batch).
template <class Sum, bool kBackward>
__global__ void __launch_bounds__(kChainThreads) chain(Sum* sums, int chunks) {
  __shared__ Sum totals[kChainThreads];
  const int thread = threadIdx.x, share = ceil_div(chunks, kChainThreads);
  const int first = lesser(thread * share, chunks), end = lesser(first + share, chunks);
  const auto sum = [&](int i) -> Sum& {
    return sums[(size_t(blockIdx.y) * chunks + (kBackward ? chunks - 1 - i : i)) * gridDim.x + blockIdx.x];
  };
  Sum total = Sum::nothing();
  for (int i = first; i < end; ++i) total = total.then(sum(i));
  totals[thread] = total;
  __syncthreads();
  for (int reach = 1; reach < lesser(chunks, kChainThreads); reach *= 2) {
    if (thread >= reach) total = totals[thread - reach].then(total);
    __syncthreads();
    totals[thread] = total;
    __syncthreads();
  }
  Sum before = thread ? totals[thread - 1] : Sum::nothing();
  for (int i = first; i < end; ++i) {
    const Sum own = sum(i);
    sum(i) = before;
    before = before.then(own);
  }
}

}  // namespace cluie
