// WKV, Eq. 8 and 9.
#include "scan.cuh"

namespace cluie {
namespace {

// A larger decay already leaves nothing of the previous token, and would cost the keys their precision.
constexpr float kMaxDecay = 1024.f;

// Eq. 8's two sums at the end of a stretch of tokens, both divided by e^peak. FP32: 65,536 tokens overflow half.
struct alignas(16) Sums {
  float numerator, denominator, peak;
  float fall;  // the decay across the stretch

  __device__ static Sums nothing() { return {0, 0, -1e30f, 0}; }

  // Whatever rounding takes from the new peak goes into the two factors.
  __device__ Sums then(const Sums& next) const {
    const float top = fmaxf(peak - next.fall, next.peak);
    const float older = expf(fminf((peak - top) - next.fall, 1.f)), newer = expf(next.peak - top);
    return {numerator * older + next.numerator * newer, denominator * older + next.denominator * newer, top,
            fall + next.fall};
  }

  // Returns the token's weight. `key` includes the decay since the chunk began: subtracting the decay from the
  // peak at every token would round a small one away.
  __device__ float absorb(float key, float value) {
    const float smaller = expf(-fabsf(key - peak));
    const float kept = key > peak ? smaller : 1.f, weight = key > peak ? 1.f : smaller;
    numerator = numerator * kept + weight * value;
    denominator = denominator * kept + weight;
    peak = fmaxf(peak, key);
    return weight;
  }
};

template <class T, bool kWalk>
__global__ void __launch_bounds__(kScanThreads)
    scan_chunks(const T* __restrict__ k, const T* __restrict__ v, const float* __restrict__ w, Sequence sequence,
                Sums* __restrict__ sums, T* __restrict__ y, float* __restrict__ shares) {
  const Lane lane(sequence);
  if (lane.count == 0) return;
  // All the gathers are under way before the first is needed. Past the end, the last token is read again.
  float keys[kChunk], values[kChunk];
#pragma unroll
  for (int i = 0; i < kChunk; ++i) {
    const size_t at = lane.at(lesser(i, lane.count - 1));
    keys[i] = read(k + at), values[i] = read(v + at);
  }
  const float decay = fminf(w[lane.channel], kMaxDecay);
  Sums state = kWalk ? sums[lane.slot] : Sums::nothing();
#pragma unroll
  for (int i = 0; i < kChunk; ++i) {
    if (i >= lane.count) break;
    const float weight = state.absorb(keys[i] + (i + 1) * decay, values[i]);
    if (kWalk) {
      const size_t at = lane.at(i);
      write(y + at, state.numerator / state.denominator);
      if (shares) shares[at] = weight / state.denominator;
    }
  }
  if (!kWalk) sums[lane.slot] = state.then({0, 0, Sums::nothing().peak, lane.count * decay});  // to the chunk's end
}

}  // namespace
}  // namespace cluie

using namespace cluie;

size_t cluie_cuda_wkv_workspace(int batch, int tokens, int channels) {
  return size_t(batch) * ceil_div(tokens, kChunk) * channels * sizeof(Sums);
}

int cluie_cuda_wkv(const void* k, const void* v, const float* w, const int32_t* order, int batch, int tokens,
                   int channels, int half, void* y, float* shares, void* workspace, cudaStream_t stream) {
  if (!fits(batch, 1, tokens, channels)) return cudaErrorInvalidValue;
  const Sequence sequence{order, tokens, channels};
  Sums* sums = static_cast<Sums*>(workspace);
  return with_type(half, [&](auto* type) {
    using T = std::remove_pointer_t<decltype(type)>;
    const T *keys = static_cast<const T*>(k), *values = static_cast<const T*>(v);
    T* out = static_cast<T*>(y);
    launch(scan_chunks<T, false>, sequence.grid(batch), kScanThreads, stream, keys, values, w, sequence, sums, out, shares);
    launch(chain<Sums, false>, dim3(channels, batch), kChainThreads, stream, sums, sequence.chunks());
    launch(scan_chunks<T, true>, sequence.grid(batch), kScanThreads, stream, keys, values, w, sequence, sums, out, shares);
  });
}
